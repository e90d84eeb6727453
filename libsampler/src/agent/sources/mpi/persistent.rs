//! Requests that are prepared once, and started many times.

use super::abi::Kind;
use super::meetings::Part;
use super::messages::{COMMUNICATOR, PEER, TAG};
use super::payload;
use super::requests::{Plan, Receipt, Request};
use super::row::{Payload, Prepares, Role};
use super::wrapper::{Visit, Wrapper, observe_plain_call};
use crate::agent::loader::redirect::{Call, Hook, MOST_ARGUMENTS};
use crate::agent::sources::calls::{self, Direction, Traffic};
use crate::shared::{GIVES, NEEDS};
use core::sync::atomic::Ordering::Relaxed;

/// The request's handle exists only after the call.
pub extern "C" fn prepare(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    let row = hook.data.function.row;
    let (Some(visit), Role::Prepares(Prepares { request: last, plan, together })) =
        (Visit::new(hook, &call), row.role)
    else {
        return observe_plain_call(hook, call);
    };
    calls::count(hook, &call, 0);
    // SAFETY: no binding has more arguments.
    let result = unsafe { call.make(hook.target, MOST_ARGUMENTS) };
    let arguments = visit.arguments;
    if arguments.succeeded(result, last + 1) {
        visit.renew_request(last);
    }
    if arguments.succeeded(result, last + 1)
        && let Some(request @ Request { prepared, .. }) = visit.request(last)
    {
        let bytes = payload::bytes(arguments).unwrap_or(0);
        let shift = u8::from(matches!(row.payload, Payload::Partitioned { .. }));
        let peer = together.is_none().then(|| arguments.integer(PEER + shift)).flatten();
        let is_void = peer == Some(hook.data.no_process);
        prepared.plan.store(if is_void { Plan::Plain } else { plan } as u32, Relaxed);
        prepared.bytes.store(bytes, Relaxed);
        if let Some(peer) = peer {
            let route = visit.route(Kind::Communicator, COMMUNICATOR + shift, peer);
            let traffic = route.and_then(|route| route.traffic.get());
            prepared.peer.store(traffic.map_or(-1, |it| it.rank() as i32), Relaxed);
            prepared.tag.store(arguments.integer(TAG + shift).unwrap_or(0), Relaxed);
            let communicator = arguments.handle(Kind::Communicator, COMMUNICATOR + shift);
            prepared.ends.set(visit.state, &hook.data, communicator, peer);
            let sends = matches!(plan, Plan::Send);
            let message = visit.message(sends, [PEER, TAG, COMMUNICATOR].map(|it| it + shift));
            request.set_need(message.filter(|_| shift == 0));
        } else {
            let joined = together.and_then(|together| visit.join(together, bytes));
            prepared.ends.link.set(joined.map(|it| it.0));
            prepared.flags.store(joined.map_or(0, |it| it.1.flags.into()), Relaxed);
            request.set_need(joined.map(|it| it.2));
        }
    }
    call.return_with(result)
}

/// `MPI_Start` and `MPI_Startall`. A persistent request's handle outlives both.
pub extern "C" fn start<const MANY: bool>(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    let Some(visit) = Visit::new(hook, &call) else { return observe_plain_call(hook, call) };
    let (arguments, state) = (visit.arguments, visit.state);
    let count = if MANY { arguments.integer(0).unwrap_or(0).max(0) as usize } else { 1 };
    let requests = (0..count).filter_map(|index| {
        Request::find(arguments.handle_in(Kind::Request, MANY.into(), index)?)
    });
    let is = |request: &Request, plan: Plan| request.prepared.plan.load(Relaxed) == plan as u32;
    let bytes_of = |request: &Request| request.prepared.bytes.load(Relaxed);
    let known = requests.clone().filter(|it| !is(it, Plan::Receive));
    let bytes = known.clone().fold(0, |sum: u64, it| sum.wrapping_add(bytes_of(it)));
    let is_alone = count == 1 && requests.clone().any(|it| is(it, Plan::Receive));
    let (receipt, start) = (Receipt::count(hook, &call, bytes, is_alone), visit.start());
    let attendance = (start.0 != 0).then(|| visit.stop(start, receipt.cell)).flatten();
    for request in requests {
        let (prepared, bytes) = (&request.prepared, bytes_of(request));
        if is(request, Plan::Receive) {
            request.receive(state, receipt, bytes, start.0).copy(&prepared.ends);
            continue;
        }
        if (is(request, Plan::Send) || is(request, Plan::PartitionedSend))
            && let Ok(peer) = prepared.peer.load(Relaxed).try_into()
        {
            Traffic::with(peer).inspect(|traffic| traffic.add(Direction::Sent, 1, bytes));
        }
        let (tag, flags) = match () {
            () if is(request, Plan::Send) => (prepared.tag.load(Relaxed), GIVES),
            () if is(request, Plan::Collective) => (0, prepared.flags.load(Relaxed) as u8),
            () => continue,
        };
        let part = |mask| Part { flags: flags & mask, bytes, posted: 0 };
        let turn = prepared.ends.link.get().map(|link| link.outgoing(tag));
        let chosen =
            attendance.as_ref().zip(turn).and_then(|(it, turn)| it.meet(turn, part(GIVES)));
        chosen.inspect(|&chosen| request.await_again(state, chosen, part(NEEDS)));
        request.follow(state);
    }
    hook.target
}
