//! What an interruption takes from a running thread on this node, which no handler can see.
//!
//! The collector has a timer interrupt it a few times while it reads the clock in a loop, and takes
//! the median gap.

use super::clocks::monotonic_ns;
use super::weights::ClockAccount;
use nix::sys::signal::{SaFlags, SigAction, SigEvent, SigHandler, SigSet, SigevNotify, Signal};
use nix::sys::time::TimeSpec;
use nix::sys::timer::{Expiration, Timer, TimerSetTimeFlags};
use nix::time::ClockId;
use std::time::Duration;

const TRIALS: usize = 5;
/// When the timer runs out, and how much longer the loop goes on.
const DELAY_NS: u64 = 20_000;
const PATIENCE_NS: u64 = 60_000;
const SIGNAL: Signal = Signal::SIGSTKFLT;

#[derive(Clone, Copy, Default)]
pub struct Prices {
    /// A timer's interrupt, and delivering its signal.
    interrupt_ns: u64,
    signal_ns: u64,
    /// Setting the hardware's timer.
    setting_ns: u64,
}

impl Prices {
    /// Zeros if no timer can be had. The calling thread must have every signal blocked.
    pub fn measure() -> Self {
        extern "C" fn nothing(_: i32) {}
        let measured = || {
            let action =
                SigAction::new(SigHandler::Handler(nothing), SaFlags::empty(), SigSet::all());
            // SAFETY: the handler does nothing.
            unsafe { nix::sys::signal::sigaction(SIGNAL, &action) }?;
            let (signal, thread_id) = (SIGNAL, nix::unistd::gettid().as_raw());
            let event =
                SigEvent::new(SigevNotify::SigevThreadId { signal, thread_id, si_value: 0 });
            let (mut timer, set) =
                (Timer::new(ClockId::CLOCK_MONOTONIC, event)?, SigSet::from(SIGNAL));
            let [setting_ns, interrupt_ns] = medians(&mut timer);
            set.thread_unblock()?;
            let [_, with_signal_ns] = medians(&mut timer);
            set.thread_block()?;
            let signal_ns = with_signal_ns.saturating_sub(interrupt_ns);
            nix::Result::Ok(Self { interrupt_ns, signal_ns, setting_ns })
        };
        measured().unwrap_or_default()
    }

    /// The timer's signals ride on the tick, which comes anyway.
    pub fn of(self, signals: u64, clock: ClockAccount) -> u64 {
        let parts = [
            (signals, self.signal_ns),
            (clock.periods, self.interrupt_ns),
            (clock.switches, 2 * self.setting_ns),
        ];
        parts.into_iter().fold(0, |sum, (count, ns)| sum.saturating_add(count.saturating_mul(ns)))
    }
}

/// Of the time that setting the timer took, and of the longest gap afterwards.
fn medians(timer: &mut Timer) -> [u64; 2] {
    let trials: [_; TRIALS] = std::array::from_fn(|_| {
        let (start_ns, delay) = (monotonic_ns(), TimeSpec::from(Duration::from_nanos(DELAY_NS)));
        let _ = timer.set(Expiration::OneShot(delay), TimerSetTimeFlags::empty());
        let set_ns = monotonic_ns();
        let (mut last_ns, mut longest_ns) = (set_ns, 0);
        while last_ns < set_ns + DELAY_NS + PATIENCE_NS {
            let before_ns = std::mem::replace(&mut last_ns, monotonic_ns());
            longest_ns = longest_ns.max(last_ns - before_ns);
        }
        [set_ns - start_ns, longest_ns]
    });
    [0, 1].map(|nth| *trials.map(|trial| trial[nth]).select_nth_unstable(TRIALS / 2).1)
}
