//! What happens ahead of each call. One observer serves every row of the table.

use super::abi::{Handle, Kind};
use super::arguments::Arguments;
use super::library::Library;
use super::sites::{SITES, Tally};
use super::spelling::Function;
use super::table::Effect;
use super::thinning::{self, MILESTONE};
use super::{messages, payload, requests};
use crate::agent::loader::redirect::{Call, Hook, Observer};
use crate::agent::record::{start_stop, store};
use crate::agent::system::process;
use crate::shared::Limit;

#[derive(Clone, Copy)]
pub struct Wrapper {
    pub function: Function,
    pub library: &'static Library,
    pub in_place: Option<Handle>,
    /// `MPI_PROC_NULL`.
    pub no_process: i32,
    pub route: Route,
}

impl PartialEq for Wrapper {
    fn eq(&self, other: &Self) -> bool {
        core::ptr::eq(self.library, other.library)
            && (self.function, self.in_place, self.route)
                == (other.function, other.in_place, other.route)
    }
}

/// The executable reaches a PMPI tool that is linked into it by direct calls, which can be counted
/// only as they leave the tool. Libraries' calls are seen on the way in too, and must count once.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Direct,
    /// From the program's libraries.
    IntoTool,
    /// From a binding, whose caller has been counted, or from MPI itself.
    IntoToolUncounted,
    OutOfTool,
}

impl Wrapper {
    pub fn observer(&self) -> Observer<Self> {
        match (self.route, self.function.row.effect) {
            (Route::Direct, Effect::None) => {
                messages::observer(&self.function).unwrap_or(observe_plain_call)
            }
            _ => observe_any_call,
        }
    }
}

extern "C" fn observe_plain_call(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    let arguments = Arguments { call: &call, wrapper: &hook.data };
    count(arguments, payload::bytes(arguments)).map_or(hook.target, |(_, calls)| go_on(hook, calls))
}

/// Ends an observer whose call has brought its site's count to `calls`.
#[inline(always)]
pub fn go_on(hook: &'static Hook<Wrapper>, calls: u64) -> usize {
    if calls.is_multiple_of(MILESTONE) { thinning::at_milestone(hook) } else { hook.target }
}

extern "C" fn observe_any_call(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    let wrapper = &hook.data;
    if !is_first_sight(wrapper) {
        return hook.target;
    }
    match wrapper.function.row.effect {
        Effect::None => {}
        Effect::Initializes => wrapper.library.record_version(),
        Effect::StartsSession => {
            wrapper.library.record_version();
            wrapper.library.starts_session();
        }
        Effect::Finalizes => {
            SITES.current().inspect(|sites| sites.thinning.settle());
            wrapper.library.finalizes();
        }
        Effect::Prepares(position) => return prepare_request(hook, call, position),
    }
    observe_plain_call(hook, call)
}

fn is_first_sight(wrapper: &Wrapper) -> bool {
    let Some(sites) = SITES.current() else { return true };
    let name = wrapper.function.name;
    match wrapper.route {
        Route::Direct => true,
        Route::OutOfTool => sites.inside_tool.take() != Some(name),
        Route::IntoTool | Route::IntoToolUncounted => {
            sites.inside_tool.set(Some(name));
            wrapper.route == Route::IntoTool
        }
    }
}

/// The request's handle exists only after the call, so this wrapper alone keeps a frame.
fn prepare_request(hook: &Hook<Wrapper>, call: Call, position: u8) -> usize {
    let arguments = Arguments { call: &call, wrapper: &hook.data };
    let error_position = position + 1;
    count(arguments, None);
    // SAFETY: the request is the last argument but for Fortran's error code.
    let result = unsafe { call.make(hook.target, usize::from(error_position) + 1) };
    if arguments.succeeded(result, error_position)
        && let Some(request) = arguments.handle_in(Kind::Request, position, 0)
        && !requests::remember(request, payload::bytes(arguments).unwrap_or(0))
    {
        reached(Limit::MpiRequests);
    }
    call.return_with(result)
}

/// Returns where the call was counted, and the count there.
#[inline(always)]
pub fn count(arguments: Arguments, bytes: Option<u64>) -> Option<(Tally, u64)> {
    if start_stop::is_stopped() {
        return None;
    }
    let (function, caller) = (arguments.wrapper.function.name, arguments.call.return_address());
    let tally = SITES.current().and_then(|sites| sites.tally(function, caller, bytes.unwrap_or(0)));
    if tally.is_none() {
        reached(Limit::MpiCalls);
    }
    tally.map(|tally| (tally, tally.add()))
}

/// A forked child keeps its parent's redirections even if it could not be profiled.
#[cold]
fn reached(limit: Limit) {
    if process::is_profiled() {
        store::reached(limit);
    }
}
