//! Leaves the program time to run, however long a stack takes to unwind.
//!
//! After a sample that outlasts its source's period, the next signal is already pending, and finds the
//! same stack. Without a rest, the program would never get further.

use crate::agent::system::machine::cycles_per_microsecond;
use core::cell::Cell;

/// Unwinding may run ahead of its share by this much, so that a short burst of events loses none.
const BURST_US: u64 = 2000;
/// Leaving a sample out would not save its signal, so only its time beyond this counts.
const SIGNAL_US: u64 = 10;
/// One slow sample means little, since its thread may have been descheduled. So a sample counts as at
/// most this many times as slow as the recent ones.
const LARGEST_JUMP: u64 = 4;
/// How many times larger the deepest of the slow stacks is than a shallow one.
const DEEP_TO_SHALLOW: u64 = 16;
/// The scheduler lends a CPU to another thread for longer than this, and a sample rarely needs it.
const TIME_SLICE_US: u64 = 500;

/// One source's recent unwinding in one thread, in cycles. It starts as zeros.
///
/// It may take one part in `SHARE_DIVISOR` of the thread's time. What it evicts from the caches costs
/// the program about as much again.
pub struct Pace<const SHARE_DIVISOR: u64> {
    /// The slowest of the recent samples. It fades.
    slowest: Cell<u64>,
    /// When the program will have had its due share of the time, for all samples so far. Shallow
    /// stacks have the second account, so that they are not lost for a deep one's cost.
    paid_at: [Cell<u64>; 2],
    /// A stack with fewer bytes than this is shallow.
    shallow: Cell<u64>,
}

impl<const SHARE_DIVISOR: u64> Pace<SHARE_DIVISOR> {
    #[inline(always)]
    pub(super) fn is_resting(&self, start: u64, depth: u64) -> bool {
        let allowed = BURST_US * SHARE_DIVISOR * cycles_per_microsecond();
        self.account(depth).get().saturating_sub(start) > allowed
    }

    #[inline(always)]
    fn account(&self, depth: u64) -> &Cell<u64> {
        &self.paid_at[usize::from(depth < self.shallow.get())]
    }

    /// Returns how much of the sample's time its thread probably spent on a CPU.
    #[inline(always)]
    pub(super) fn record(&self, start: u64, took: u64, depth: u64) -> u64 {
        let (signal, slowest) = (SIGNAL_US * cycles_per_microsecond(), self.slowest.get());
        let counted = took.min(slowest.max(signal).saturating_mul(LARGEST_JUMP));
        self.slowest.set(counted.max(slowest - slowest / 8));
        if counted > signal {
            let is_settled = self.paid_at.iter().all(|paid_at| paid_at.get() <= start);
            self.shallow
                .update(|bytes| if is_settled { 0 } else { bytes }.max(depth / DEEP_TO_SHALLOW));
            let owed = (counted - signal).saturating_mul(SHARE_DIVISOR);
            self.account(depth).update(|paid_at| paid_at.max(start).saturating_add(owed));
        }
        if took > TIME_SLICE_US * cycles_per_microsecond() { counted } else { took }
    }
}
