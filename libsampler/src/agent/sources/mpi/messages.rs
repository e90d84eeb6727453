//! Sends and receives. Their whole latency may be 150 ns, so where calls come fast, a send is counted
//! after it has left.

use super::abi::{Arrival, Kind, Status};
use super::arguments::Arguments;
use super::meetings::{Attendance, Part};
use super::payload;
use super::peers::Route as PeerRoute;
use super::repeats::Sending;
use super::requests::{Receipt, Request};
use super::row::{Ending, Exchange, Receive, Role};
use super::sequences::Turn;
use super::stopwatch::Start;
use super::wrapper::{Route, Visit, Wrapper, observe_plain_call};
use super::{STATE, has_several_threads};
use crate::agent::loader::redirect::{Call, Hook, MOST_ARGUMENTS};
use crate::agent::sources::calls::{self, Direction, Site};
use crate::agent::system::handler::local;
use crate::shared::{GIVES, NEEDS};
use core::mem::MaybeUninit;

const COUNT: u8 = 1;
const DATATYPE: u8 = 2;
pub const PEER: u8 = 3;
pub const TAG: u8 = 4;
pub const COMMUNICATOR: u8 = 5;
/// A request or a status.
pub const OUTCOME: u8 = 6;

/// A message that has been counted.
#[derive(Clone, Copy)]
pub struct Sent {
    pub turn: Option<Turn>,
    pub route: Option<&'static PeerRoute>,
    pub cell: u32,
    pub bytes: u64,
}

impl Sent {
    pub fn part(&self) -> Part {
        Part { flags: GIVES, bytes: self.bytes, posted: 0 }
    }
}

#[inline(always)]
fn size(arguments: Arguments) -> u64 {
    let count = arguments.count(COUNT);
    count.and_then(|count| payload::message(arguments, count, DATATYPE, PEER)).unwrap_or(0)
}

impl Visit<'_> {
    #[inline(always)]
    fn send(&self, [peer, tag, communicator]: [u8; 3]) -> Sent {
        let (arguments, bytes) = (self.arguments, size(self.arguments));
        let cell = calls::count(self.hook, arguments.call, bytes).map_or(0, |it| it.calls.offset());
        let route =
            arguments.integer(peer).and_then(|it| self.route(Kind::Communicator, communicator, it));
        if let Some(traffic) = route.and_then(|route| route.traffic.get()) {
            traffic.add(Direction::Sent, 1, bytes);
        }
        let link = route.and_then(|route| route.link.get());
        Sent {
            turn: link.zip(arguments.integer(tag)).map(|(it, tag)| it.outgoing(tag)),
            route,
            cell,
            bytes,
        }
    }

    #[inline(always)]
    fn take_in(&self, communicator: u8, arrival: Option<Arrival>, attendance: Option<&Attendance>) {
        if let Some(Arrival { source, tag, bytes }) = arrival
            && let Some(route) = self.route(Kind::Communicator, communicator, source)
            && let Some(link) = route.link.get()
        {
            let turn = link.incoming(tag);
            attendance.map(|it| it.meet(turn, Part { flags: NEEDS, bytes, posted: 0 }));
        }
    }

    /// What the status says, if the call succeeded.
    #[inline(always)]
    fn arrival(&self, result: usize, last: u8, status: usize) -> Option<Arrival> {
        let is_filled = self.arguments.succeeded(result, last + 1) && status != 0;
        // SAFETY: the call has just filled it in.
        is_filled.then(|| unsafe { self.hook.data.library.abi.arrival(status) })?
    }
}

const PLACES: [u8; 3] = [PEER, TAG, COMMUNICATOR];

/// Blocking or not. Between the program and MPI stands as little as can be.
pub extern "C" fn send<const POSTS: bool>(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    if !local().is_hurried.get() {
        return timed_send::<POSTS>(hook, call);
    }
    let is_in_c = Arguments { call: &call, wrapper: &hook.data }.by_value();
    if !POSTS && is_in_c && hook.data.route == Route::Direct {
        hook.observe_afterwards(after_hurried_send);
    }
    // SAFETY: no binding has more arguments.
    let result = unsafe { call.make(hook.target, 8) };
    after_send::<POSTS>(hook, call, result, None)
}

/// Only of a blocking send in C.
extern "C" fn after_hurried_send(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    if call.result() as i32 == 0
        && local().is_hurried.get()
        && let Some(state) = STATE.current()
        && state.settles_at_once()
        && let Some(known) = state.repeats.send.recall(hook, &call)
        && known.site.passes_undrawn()
    {
        known.tally.add(1);
        known.traffic.add(1);
        known.sequence.skip();
        state.stopwatch.skip();
        return call.return_with(0);
    }
    after_new_send(hook, call)
}

#[inline(never)]
extern "C" fn after_new_send(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    let result = call.result();
    if result as i32 != 0 || !local().is_hurried.get() {
        return after_send::<false>(hook, call, result, None);
    }
    let count = |visit: Visit| {
        let sent = visit.send(PLACES);
        visit.state.stopwatch.skip();
        // The handle of a derived datatype may come to stand for another size.
        visit
            .arguments
            .handle(Kind::Datatype, DATATYPE)
            .filter(|&it| hook.data.library.abi.is_predefined(it))?;
        let site = Site::of(hook, call.return_address())?;
        let sending = Sending {
            site,
            tally: site.tally::<Wrapper>(sent.bytes)?,
            traffic: sent.route?.traffic.get()?.tally(Direction::Sent, sent.bytes)?,
            sequence: sent.turn?.sequence(),
        };
        visit.state.repeats.send.keep(hook, &call, sending);
        Some(())
    };
    Visit::new(hook, &call).and_then(count);
    call.return_with(0)
}

#[inline(never)]
extern "C" fn timed_send<const POSTS: bool>(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    let Some(visit) = Visit::new(hook, &call) else { return observe_plain_call(hook, call) };
    visit.awaits_send();
    let before = (visit.send(PLACES), visit.start());
    // SAFETY: no binding has more arguments.
    let result = unsafe { call.make(hook.target, 8) };
    after_send::<POSTS>(hook, call, result, Some(&before))
}

#[inline(never)]
fn after_send<const POSTS: bool>(
    hook: &'static Hook<Wrapper>,
    call: Call,
    result: usize,
    before: Option<&(Sent, Start)>,
) -> usize {
    let has_succeeded =
        Arguments { call: &call, wrapper: &hook.data }.succeeded(result, OUTCOME + u8::from(POSTS));
    let Some(visit) = Visit::new(hook, &call) else { return call.return_with(result) };
    if POSTS && has_succeeded {
        visit.renew_request(OUTCOME);
    }
    if let Some((sent, start)) =
        before.copied().or_else(|| has_succeeded.then(|| (visit.send(PLACES), Start(0))))
        && let Some((attendance, turn)) = visit.stop(start, sent.cell).zip(sent.turn)
        && let Some(chosen) = attendance.meet(turn, sent.part())
        && POSTS
        && has_succeeded
        && let Some(request) = visit.request(OUTCOME)
    {
        request.await_again(visit.state, chosen, Part { flags: 0, ..sent.part() });
        request.set_need(None);
    }
    visit.has_sent((POSTS && has_succeeded).then_some(OUTCOME));
    call.return_with(result)
}

/// `MPI_Irecv`, and the receives of a message that a probe has matched.
pub extern "C" fn other_receive(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    let (Some(visit), Role::Receive(Receive { is_matched, ending })) =
        (Visit::new(hook, &call), hook.data.function.row.role)
    else {
        return observe_plain_call(hook, call);
    };
    let (arguments, most_bytes) = (visit.arguments, payload::bytes(visit.arguments).unwrap_or(0));
    let (receipt, start) = (Receipt::count(hook, &call, 0, true), visit.start());
    let mut spare = MaybeUninit::<Status>::uninit();
    let status = ending.status(arguments, &mut spare);
    // SAFETY: no binding has more arguments.
    let result = unsafe { call.make(hook.target, 8) };
    let peer = if is_matched { 0 } else { arguments.integer(PEER).unwrap_or(hook.data.no_process) };
    match ending {
        Ending::Status(last) => {
            receipt.add(visit.arrival(result, last, status).map_or(0, |it| it.bytes))
        }
        Ending::Request(last)
            if arguments.succeeded(result, last + 1) && peer != hook.data.no_process =>
        {
            let communicator =
                (!is_matched).then(|| arguments.handle(Kind::Communicator, COMMUNICATOR));
            if let Some(request) = visit.request(last) {
                let ends = request.receive(visit.state, receipt, most_bytes, start.0);
                ends.set(visit.state, &hook.data, communicator.flatten(), peer);
                request.set_need(if is_matched { None } else { visit.need_of_receive() });
            }
        }
        Ending::Request(_) => receipt.add(0),
    }
    call.return_with(result)
}

/// `MPI_Sendrecv` and its kin. Their bytes are those that they send.
pub extern "C" fn exchange(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    let (Some(visit), Role::Exchange(Exchange { source, ending })) =
        (Visit::new(hook, &call), hook.data.function.row.role)
    else {
        return observe_plain_call(hook, call);
    };
    let (arguments, communicator, start) = (visit.arguments, source + 2, visit.start());
    let sent = visit.send([PEER, TAG, communicator]);
    visit.awaits_exchange(source);
    let mut spare = MaybeUninit::<Status>::uninit();
    let status = ending.status(arguments, &mut spare);
    // SAFETY: no binding has more arguments.
    let result = unsafe { call.make(hook.target, MOST_ARGUMENTS) };
    let attendance = visit.complete(start, sent.cell);
    attendance.as_ref().zip(sent.turn).map(|(it, turn)| it.meet(turn, sent.part()));
    match ending {
        Ending::Status(last) => {
            visit.take_in(communicator, visit.arrival(result, last, status), attendance.as_ref());
        }
        // Its status is not to be relied on, so the message only takes its place in the sequence.
        Ending::Request(last) => {
            if arguments.succeeded(result, last + 1) {
                visit.renew_request(last);
            }
            let named = arguments.integer(source).zip(arguments.integer(source + 1));
            let arrival = named.map(|(source, tag)| Arrival { source, tag, bytes: 0 });
            visit.take_in(communicator, arrival, None);
        }
    }
    call.return_with(result)
}

/// `MPI_Mprobe` and `MPI_Improbe`, which take the message from the queue.
pub extern "C" fn matching_probe<const POLLS: bool>(
    hook: &'static Hook<Wrapper>,
    call: Call,
) -> usize {
    const PROBED: u8 = 2;
    const FLAG: u8 = 3;
    let Some(visit) = Visit::new(hook, &call) else { return observe_plain_call(hook, call) };
    let cell = calls::count(hook, &call, 0).map_or(0, |it| it.calls.offset());
    visit.awaits_probe(POLLS);
    let (last, start) = (4 + u8::from(POLLS), visit.begin_wait(POLLS));
    let mut spare = MaybeUninit::<Status>::uninit();
    let status = visit.arguments.statuses(last, spare.as_mut_ptr() as usize);
    // SAFETY: no binding has more arguments.
    let result = unsafe { call.make(hook.target, 8) };
    if !POLLS || visit.arguments.element::<i32>(FLAG, 0).is_some_and(|flag| flag != 0) {
        let arrival = visit.arrival(result, last, status);
        visit.take_in(PROBED, arrival, visit.complete(start, cell).as_ref());
    }
    call.return_with(result)
}

impl Ending {
    /// 0 for a request.
    fn status(self, arguments: Arguments, spare: &mut MaybeUninit<Status>) -> usize {
        let Self::Status(position) = self else { return 0 };
        arguments.statuses(position, spare.as_mut_ptr() as usize)
    }
}

impl Visit<'_> {
    /// Call it once, when the call has stored a request in this argument.
    #[inline(always)]
    pub fn renew_request(&self, position: u8) {
        if has_several_threads() {
            Request::renew(self.arguments.handle_in(Kind::Request, position, 0));
        }
    }

    /// That which the call has stored in this argument.
    #[inline(always)]
    pub fn request(&self, position: u8) -> Option<&'static Request> {
        Request::of(self.arguments.handle_in(Kind::Request, position, 0)?)
    }
}
