//! Calls that all ranks of a group make in the same order.

use super::abi::Kind;
use super::meetings::Part;
use super::payload;
use super::peers::Context;
use super::row::{Needs, Payload, Role, Together};
use super::sequences::Link;
use super::stopwatch::Start;
use super::wrapper::{Visit, Wrapper, observe_plain_call};
use crate::agent::loader::redirect::{Call, Hook, MOST_ARGUMENTS};
use crate::agent::sources::calls;
use crate::cycles;
use crate::shared::{GIVES, Members, NEEDS, Need};
use core::sync::atomic::Ordering::Relaxed;

impl Visit<'_> {
    /// The group's link, what this rank does in a call of so many bytes, and whom it needs.
    #[inline(always)]
    pub fn join(&self, together: Together, bytes: u64) -> Option<(&'static Link, Part, Need)> {
        let (arguments, Together { kind, position, needs, .. }) = (self.arguments, together);
        let library = self.hook.data.library;
        let context = Context::for_collective(library, kind, arguments.handle(kind, position)?)?;
        let (payload, link) = (self.hook.data.function.row.payload, context.link.get()?);
        let is_root = || match payload {
            Payload::Collective(call) => {
                call.root.and_then(|it| arguments.integer(it))
                    == Some(context.own_rank.load(Relaxed) as i32)
            }
            _ => false,
        };
        let flags = match needs {
            // A call that moves nothing may return at once.
            _ if bytes == 0 && matches!(payload, Payload::Collective(_)) => 0,
            Needs::Unknown => 0,
            Needs::AllOfAll => GIVES | NEEDS,
            Needs::AllOfRoot if is_root() => GIVES,
            Needs::RootOfAll if !is_root() => GIVES,
            Needs::AllOfRoot | Needs::RootOfAll => NEEDS,
        };
        let members = Members::unpack(context.members.load(Relaxed));
        let need = Need::Collective { members, needs_all: flags == GIVES | NEEDS };
        Some((link, Part { flags, bytes, posted: 0 }, need))
    }
}

pub extern "C" fn observe(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    let (Some(visit), Role::Collective(together)) =
        (Visit::new(hook, &call), hook.data.function.row.role)
    else {
        return observe_plain_call(hook, call);
    };
    let bytes = payload::bytes(visit.arguments).unwrap_or(0);
    let cell = calls::count(hook, &call, bytes).map_or(0, |it| it.calls.offset());
    visit.awaits_nothing();
    let Some((link, part, need)) = visit.join(together, bytes) else { return hook.target };
    visit.awaits([Some(need)]);
    let (turn, start) = (link.outgoing(0), visit.start());
    // SAFETY: no binding has more arguments.
    let result = unsafe { call.make(hook.target, MOST_ARGUMENTS) };
    let last = together.position + 1;
    if together.posts && visit.arguments.succeeded(result, last + 1) {
        visit.renew_request(last);
    }
    if let Some(attendance) = visit.stop(start, cell) {
        if !together.posts {
            attendance.meet(turn, part);
            attendance.synchronise(part);
        } else if let Some(chosen) =
            attendance.meet(turn, Part { flags: part.flags & GIVES, ..part })
            && visit.arguments.succeeded(result, last + 1)
            && let Some(request) = visit.request(last)
        {
            request.await_again(visit.state, chosen, Part { flags: part.flags & NEEDS, ..part });
        }
    }
    if together.posts && visit.arguments.succeeded(result, last + 1) {
        visit.posts(last, Some(need));
    }
    call.return_with(result)
}

/// Ranks that are done wait here for the last one. `cell` is at the call's site.
pub fn finalize(hook: &'static Hook<Wrapper>, call: Call, cell: u32) -> usize {
    let library = hook.data.library;
    let visit = Visit::new(hook, &call).filter(|_| library.has_world());
    let world = |_| Context::for_collective(library, Kind::Communicator, library.abi.world()?);
    let link = visit.as_ref().and_then(world).and_then(|it| it.link.get());
    library.finalizes();
    let Some((visit, link)) = visit.zip(link) else { return hook.target };
    let (turn, start) = (link.outgoing(0), Start(cycles::now()));
    // SAFETY: no binding has more arguments.
    let result = unsafe { call.make(hook.target, 1) };
    visit.stop(start, cell).inspect(|it| _ = it.meet(turn, Part { flags: 0, bytes: 0, posted: 0 }));
    call.return_with(result)
}
