//! What an interruption takes from a running thread on this node, which no handler can see.
//!
//! Now and then the collector has a timer interrupt it while it reads the clock in a loop, and notes
//! the gap. Trials far apart find the caches as cold as a program's samples do.

use super::clocks::monotonic_ns;
use super::weights::ClockAccount;
use nix::sys::signal::{SaFlags, SigAction, SigEvent, SigHandler, SigSet, SigevNotify, Signal};
use nix::sys::time::TimeSpec;
use nix::sys::timer::{Expiration, Timer, TimerSetTimeFlags};
use nix::time::ClockId;
use std::time::Duration;

const FEWEST_TRIALS: usize = 5;
const ATTEMPTS_PER_TRIAL: usize = 3;
/// Each pause between trials is longer than the last by this part of it.
const FIRST_PAUSE_NS: u64 = 150_000_000;
const PAUSE_GROWTH_DIVISOR: u64 = 3;
/// When the timer runs out, and how much longer the loop goes on.
const DELAY_NS: u64 = 40_000;
const PATIENCE_NS: u64 = 20_000;
/// Any would do.
const SIGNAL: Signal = Signal::SIGUSR2;

#[derive(Default)]
pub struct Prices {
    /// For each trial: the gap with a signal, the gap without, and the time to set the timer.
    trials: Vec<[u64; 3]>,
    next_trial_ns: u64,
    pause_ns: u64,
}

impl Prices {
    /// Makes a trial if one is due.
    pub fn keep_up(&mut self) {
        let now_ns = monotonic_ns();
        if now_ns >= self.next_trial_ns {
            self.pause_ns =
                FIRST_PAUSE_NS.max(self.pause_ns + self.pause_ns / PAUSE_GROWTH_DIVISOR);
            self.next_trial_ns = now_ns + self.pause_ns;
            self.trials.extend(trial());
        }
    }

    /// The timer's signals ride on the tick, which comes anyway. The clock needs its own interrupts.
    pub fn of(&mut self, signals: u64, clock: ClockAccount) -> u64 {
        if signals == 0 {
            return 0;
        }
        let missing = FEWEST_TRIALS.saturating_sub(self.trials.len());
        self.trials.extend((0..ATTEMPTS_PER_TRIAL * missing).filter_map(|_| trial()).take(missing));
        if self.trials.is_empty() {
            return 0;
        }
        let [with_signal_ns, interrupt_ns, setting_ns] = [0, 1, 2].map(|nth| {
            let middle = self.trials.len() / 2;
            self.trials.select_nth_unstable_by_key(middle, |trial| trial[nth]).1[nth]
        });
        let parts = [
            (signals, with_signal_ns.saturating_sub(interrupt_ns)),
            (clock.periods, interrupt_ns),
            (clock.switches, 2 * setting_ns),
        ];
        parts.into_iter().fold(0, |sum, (count, ns)| sum.saturating_add(count.saturating_mul(ns)))
    }
}

/// `None` if it was disturbed. The calling thread must have every signal blocked.
fn trial() -> Option<[u64; 3]> {
    extern "C" fn nothing(_: i32) {}
    let action = SigAction::new(SigHandler::Handler(nothing), SaFlags::empty(), SigSet::all());
    // SAFETY: the handler does nothing.
    unsafe { nix::sys::signal::sigaction(SIGNAL, &action) }.ok()?;
    let (signal, thread_id) = (SIGNAL, nix::unistd::gettid().as_raw());
    let event = SigEvent::new(SigevNotify::SigevThreadId { signal, thread_id, si_value: 0 });
    let (mut timer, set) =
        (Timer::new(ClockId::CLOCK_MONOTONIC, event).ok()?, SigSet::from(SIGNAL));
    set.thread_unblock().ok()?;
    let with_signal = interruption(&mut timer);
    set.thread_block().ok()?;
    let [interrupt_ns, setting_ns] = interruption(&mut timer)?;
    Some([with_signal?[0], interrupt_ns, setting_ns]).filter(|it| it[0] > it[1])
}

/// The longest gap after setting the timer, and the time that the setting took.
fn interruption(timer: &mut Timer) -> Option<[u64; 2]> {
    let (start_ns, delay) = (monotonic_ns(), TimeSpec::from(Duration::from_nanos(DELAY_NS)));
    timer.set(Expiration::OneShot(delay), TimerSetTimeFlags::empty()).ok()?;
    let set_ns = monotonic_ns();
    let (mut last_ns, mut longest_ns) = (set_ns, 0);
    while last_ns < set_ns + DELAY_NS + PATIENCE_NS {
        let before_ns = std::mem::replace(&mut last_ns, monotonic_ns());
        longest_ns = longest_ns.max(last_ns - before_ns);
    }
    (set_ns - start_ns < DELAY_NS).then_some([longest_ns, set_ns - start_ns])
}
