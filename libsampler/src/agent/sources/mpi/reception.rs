//! `MPI_Recv`. Where calls come fast, it is counted before its message comes, and what came is noted at
//! the thread's next call.

use super::abi::{Arrival, Handle, Kind, Status};
use super::arguments::Arguments;
use super::meetings::{Attendance, Part};
use super::messages::{COMMUNICATOR, OUTCOME};
use super::repeats::Entry;
use super::requests::Receipt;
use super::stopwatch::Start;
use super::wrapper::{Visit, Wrapper, observe_plain_call};
use super::{State, has_several_threads};
use crate::agent::loader::redirect::{Call, Hook};
use crate::agent::record::{Counter, Thread, start_stop};
use crate::agent::system::handler::local;
use crate::shared::NEEDS;
use core::cell::Cell;

/// A thread's last `MPI_Recv`, whose bytes and turn may be left for its next call to note.
pub struct Reception {
    is_owed: Cell<bool>,
    receipt: Cell<Option<Receipt>>,
    communicator: Cell<Option<Handle>>,
    start: Cell<Start>,
    status: Cell<Status>,
}

impl Reception {
    /// Only once it is owed.
    #[inline(always)]
    fn arrival(&self, receipt: &Receipt) -> Option<Arrival> {
        // SAFETY: the call has succeeded, and so filled it in.
        unsafe { receipt.hook.data.library.abi.arrival(self.status.as_ptr() as usize) }
    }

    #[inline(always)]
    fn key(
        &self,
        Arrival { source, tag, bytes }: Arrival,
        receipt: &Receipt,
    ) -> Option<[usize; 5]> {
        Some([
            receipt.cell as usize,
            self.communicator.get()?.get(),
            source as usize,
            tag as usize,
            bytes as usize,
        ])
    }

    pub fn forget(&self) {
        self.is_owed.set(false);
    }
}

impl State {
    #[inline(always)]
    fn may_owe_reception(&self) -> bool {
        self.reception.start.get().0 == 0 && !self.stopwatch.is_polling() && !has_several_threads()
    }

    #[inline(always)]
    pub fn settle(&self) {
        if self.reception.is_owed.get() {
            self.stopwatch.skip();
            if self.repeat_reception().is_none() {
                self.note_reception(None);
            }
        }
    }

    #[inline(always)]
    fn repeat_reception(&self) -> Option<()> {
        let reception = &self.reception;
        let receipt = reception.receipt.get().filter(|it| it.drawn.is_none())?;
        let (key, counted) =
            (reception.key(reception.arrival(&receipt)?, &receipt)?, Counter::at(receipt.cell)?);
        self.repeats.arrival.recall(key).filter(|it| it.stamp.holds())?.add();
        counted.add(u64::MAX);
        reception.is_owed.set(false);
        Some(())
    }

    /// MPI may have ended too, so it is asked nothing.
    pub fn settle_at_end(&self) {
        self.reception.communicator.set(None);
        self.repeats.forget();
        self.settle();
    }

    #[inline(never)]
    fn note_reception(&self, attendance: Option<&Attendance>) -> Option<()> {
        let reception = &self.reception;
        reception.is_owed.set(false);
        let receipt = reception.receipt.get()?;
        let (library, arrival) = (receipt.hook.data.library, reception.arrival(&receipt));
        receipt.add(arrival.map_or(0, |it| it.bytes));
        let arrival @ Arrival { source, tag, bytes } = arrival?;
        let route =
            self.route(library, (Kind::Communicator, reception.communicator.get()?), source)?;
        let turn = route.link.get()?.incoming(tag);
        if let Some(attendance) = attendance {
            return attendance.meet(turn, Part { flags: NEEDS, bytes, posted: 0 }).map(drop);
        }
        let entry =
            Entry { tally: receipt.site?.tally::<Wrapper>(bytes)?, turn, stamp: route.stamp()? };
        self.repeats.arrival.keep(reception.key(arrival, &receipt)?, entry);
        Some(())
    }
}

pub extern "C" fn receive(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    let Some(state) = before_receive(hook, &call) else { return observe_plain_call(hook, call) };
    let (arguments, reception) = (Arguments { call: &call, wrapper: &hook.data }, &state.reception);
    let has_own_status = arguments.word(OUTCOME) == reception.status.as_ptr() as usize;
    if !(has_own_status && arguments.by_value() && state.may_owe_reception()) {
        // SAFETY: no binding has more arguments.
        let result = unsafe { call.make(hook.target, 8) };
        return end_receive(hook, call, result, state);
    }
    // SAFETY: C has no more arguments.
    let result = unsafe { call.make(hook.target, 7) };
    if result as i32 != 0 || !local().is_hurried.get() {
        return end_receive(hook, call, result, state);
    }
    reception.is_owed.set(true);
    call.return_with(0)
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
        reception.is_owed.set(true);
        if !(state.may_owe_reception() && local().is_hurried.get()) {
            after_receive(state);
        }
    }
    call.return_with(result)
}

#[inline(never)]
fn before_receive(hook: &'static Hook<Wrapper>, call: &Call) -> Option<&'static State> {
    let visit = Visit::new(hook, call)?;
    let (state, communicator) =
        (visit.state, visit.arguments.handle(Kind::Communicator, COMMUNICATOR));
    let [place, epoch] = [call.return_address(), start_stop::epoch() as usize];
    let key = [place, core::ptr::from_ref(hook).addr(), epoch, communicator.map_or(0, Handle::get)];
    match state.repeats.receive.recall(key) {
        Some((site, tally)) if site.passes_undrawn() => drop(tally.calls.add(1)),
        _ => state.count_receive(hook, call, communicator, key),
    }
    visit.arguments.statuses(OUTCOME, state.reception.status.as_ptr() as usize);
    visit.awaits_receive(communicator);
    state.reception.start.set(visit.start());
    Some(state)
}

impl State {
    #[inline(never)]
    fn count_receive(
        &self,
        hook: &'static Hook<Wrapper>,
        call: &Call,
        communicator: Option<Handle>,
        key: [usize; 4],
    ) {
        let receipt = Receipt::count(hook, call, 0, true);
        self.reception.receipt.set(Some(receipt));
        self.reception.communicator.set(communicator);
        let site = receipt.site.filter(|_| receipt.drawn.is_none());
        match site.and_then(|site| Some((site, site.tally::<Wrapper>(0)?))) {
            Some(counted) => self.repeats.receive.keep(key, counted),
            None => self.repeats.receive.forget(),
        }
    }
}

#[inline(never)]
fn after_receive(state: &'static State) -> Option<()> {
    let (thread, reception) = (Thread::current()?, &state.reception);
    let span =
        state.stopwatch.complete(thread, reception.start.get(), reception.receipt.get()?.cell);
    state.note_reception(Attendance::new(state, thread, span).as_ref())
}
