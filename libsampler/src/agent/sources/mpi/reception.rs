//! `MPI_Recv`. Where calls come fast, it is counted before its message comes, and what came is noted at
//! the thread's next call.

use super::abi::{Arrival, Handle, Kind, Status};
use super::arguments::Arguments;
use super::meetings::{Attendance, Part};
use super::messages::{COMMUNICATOR, OUTCOME, PEER};
use super::repeats::{Arriving, Counting, Receiving};
use super::requests::Receipt;
use super::sequences::Link;
use super::stopwatch::Start;
use super::wrapper::{Visit, Wrapper, observe_plain_call};
use super::{STATE, State, has_several_threads};
use crate::agent::loader::redirect::{Call, Hook};
use crate::agent::record::{Counter, Thread};
use crate::agent::system::handler::local;
use crate::agent::system::machine::stubs::light_call;
use crate::shared::NEEDS;
use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;

/// A thread's last `MPI_Recv`, whose bytes and turn may be left for its next call to note.
pub struct Reception {
    receipt: Cell<Option<Receipt>>,
    communicator: Cell<Option<Handle>>,
    /// If the call named its peer. Only such a one may be owed: by the thread's next call another may have
    /// freed the communicator, so that MPI cannot be asked about it.
    link: Cell<Option<&'static Link>>,
    start: Cell<Start>,
    status: Cell<Status>,
}

impl Reception {
    /// MPI has stored such words, and a wider load would wait for every store before them.
    #[inline(always)]
    fn status_word(&self, index: usize) -> u32 {
        // SAFETY: a status has so many.
        unsafe { self.status.as_ptr().cast::<u32>().add(index % 6).read_volatile() }
    }
}

impl State {
    #[inline(always)]
    fn may_owe_reception(&self) -> bool {
        self.reception.start.get().0 == 0
            && self.reception.link.get().is_some()
            && !self.stopwatch.is_polling()
            && !has_several_threads()
    }

    #[inline(always)]
    pub fn settle(&self) {
        if local().owes_outcome.get() {
            self.settle_reception();
        }
    }

    #[inline(never)]
    fn settle_reception(&self) {
        if has_several_threads() || !self.settles_at_once() {
            self.stopwatch.skip();
            self.note_reception(None);
        }
    }

    /// Whether nothing is owed, once a message like the last one has been counted.
    #[inline(always)]
    pub fn settles_at_once(&self) -> bool {
        let reception = &self.reception;
        if !local().owes_outcome.get() {
            return true;
        }
        // SAFETY: nothing changes it while this lives.
        let Some(known) = (unsafe { &*self.repeats.arrival.as_ptr() }) else { return false };
        let mut is_same = true;
        for (index, &word) in known.status.iter().enumerate() {
            is_same = is_same && reception.status_word(index) == word;
        }
        if is_same {
            known.counted.add(u64::MAX);
            known.tally.add(1);
            known.sequence.skip();
            self.stopwatch.skip();
            local().owes_outcome.set(false);
        }
        is_same
    }

    #[inline(never)]
    fn note_reception(&self, attendance: Option<&Attendance>) -> Option<()> {
        let reception = &self.reception;
        local().owes_outcome.set(false);
        let receipt = reception.receipt.get()?;
        let library = receipt.hook.data.library;
        // SAFETY: the call has succeeded, and so filled it in.
        let arrival = unsafe { library.abi.arrival(reception.status.as_ptr() as usize) };
        receipt.add(arrival.map_or(0, |it| it.bytes));
        let Arrival { source, tag, bytes } = arrival?;
        let link = reception.link.get().or_else(|| {
            let communicator = (Kind::Communicator, reception.communicator.get()?);
            self.route(library, communicator, source)?.link.get()
        });
        let turn = link?.incoming(tag);
        if let Some(attendance) = attendance {
            return attendance.meet(turn, Part { flags: NEEDS, bytes, posted: 0 }).map(drop);
        }
        self.repeats.arrival.set(Some(Arriving {
            status: core::array::from_fn(|index| reception.status_word(index)),
            counted: Counter::at(receipt.cell)?,
            tally: receipt.site?.tally::<Wrapper>(bytes)?,
            sequence: turn.sequence(),
        }));
        Some(())
    }
}

/// Only a receive in C is ever recalled.
pub extern "C" fn receive(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    let local = local();
    if local.is_hurried.get()
        && let Some(state) = STATE.current()
        && let Some(known) = state.repeats.receive.recall(hook, &call)
        && known.awaited.load(Relaxed) == call.return_address() as u64
        && !state.stopwatch.is_polling()
        && state.settles_at_once()
        && known.counting.add()
    {
        let own = state.reception.status.as_ptr() as usize;
        if call.argument(OUTCOME.into()) != hook.data.ignored_statuses[0] {
            return make_receive(hook, call, state);
        }
        // SAFETY: the argument is the callee's own copy.
        unsafe { *call.argument_place(OUTCOME.into()) = own };
        local.light_target.set(hook.target);
        return receive_lightly as *const () as usize;
    }
    new_receive(hook, call)
}

// The fewest instructions stand between the message and the program.
light_call!(receive_lightly, after_light_receive);

extern "C" fn after_light_receive(result: i32) -> i32 {
    STATE.current().filter(|_| result == 0).and_then(after_receive);
    result
}

#[inline(never)]
extern "C" fn new_receive(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    let Some(visit) = Visit::new(hook, &call) else { return observe_plain_call(hook, call) };
    let (state, arguments, receipt) =
        (visit.state, visit.arguments, Receipt::count(hook, &call, 0, true));
    let (reception, repeats) = (&state.reception, &state.repeats);
    reception.receipt.set(Some(receipt));
    reception.communicator.set(arguments.handle(Kind::Communicator, COMMUNICATOR));
    let route =
        arguments.integer(PEER).and_then(|it| visit.route(Kind::Communicator, COMMUNICATOR, it));
    let link = route.and_then(|route| route.link.get());
    let is_same_link =
        reception.link.replace(link).zip(link).is_some_and(|(a, b)| core::ptr::eq(a, b));
    let is_alike = |it: &Arriving| it.counted.offset() == receipt.cell && is_same_link;
    repeats.arrival.set(repeats.arrival.get().filter(|it| is_alike(it) && receipt.drawn.is_none()));
    arguments.statuses(OUTCOME, reception.status.as_ptr() as usize);
    visit.awaits_receive();
    reception.start.set(visit.start());
    repeats.receive.forget();
    if state.may_owe_reception()
        && arguments.by_value()
        && receipt.drawn.is_none()
        && let Some((site, awaited)) = receipt.site.zip(visit.thread.awaited())
        && let Some(tally) = site.tally::<Wrapper>(0)
    {
        let (counting, awaited) = (Counting::new(site, tally), &awaited.return_address);
        repeats.receive.keep(hook, &call, Receiving { counting, awaited });
    }
    make_receive(hook, call, state)
}

#[inline(never)]
fn make_receive(hook: &Hook<Wrapper>, call: Call, state: &'static State) -> usize {
    // SAFETY: no binding has more arguments.
    let result = unsafe { call.make(hook.target, 8) };
    end_receive(hook, call, result, state)
}

#[inline(never)]
fn end_receive(hook: &Hook<Wrapper>, call: Call, result: usize, state: &'static State) -> usize {
    let (arguments, reception) = (Arguments { call: &call, wrapper: &hook.data }, &state.reception);
    let (own, given) = (reception.status.as_ptr(), arguments.word(OUTCOME) as *const u8);
    if arguments.succeeded(result, OUTCOME + 1) && !given.is_null() {
        if given != own.cast() {
            // SAFETY: the call has filled it in, and ours has room for it.
            unsafe { hook.data.library.abi.copy_status(given, own) };
        }
        local().owes_outcome.set(true);
        if !(state.may_owe_reception() && local().is_hurried.get()) {
            after_receive(state);
        }
    }
    call.return_with(result)
}

#[inline(never)]
fn after_receive(state: &'static State) -> Option<()> {
    let (thread, reception) = (Thread::current()?, &state.reception);
    let span =
        state.stopwatch.complete(thread, reception.start.get(), reception.receipt.get()?.cell);
    state.note_reception(Attendance::new(state, thread, span).as_ref())
}
