//! Leaves the program time to run, however long a stack takes to unwind.
//!
//! After a sample that outlasts its source's period, the next signal is already pending, and finds the
//! same stack. Without a rest, the program would never get further.

use crate::arch::{cycles, machine::cycles_per_microsecond};

/// Unwinding may take one part in so many of a thread's time. What it evicts from the caches costs the
/// program about as much again.
const SHARE_DIVISOR: u64 = 10;
/// A sample that costs less than its signal is not worth leaving out, however soon the next comes.
const SIGNAL_US: u64 = 10;
/// One slow sample means little, since its thread may have been descheduled. So a sample counts as at
/// most this many times as slow as the recent ones.
const LARGEST_JUMP: u64 = 4;

/// One source's recent unwinding, in cycles.
#[derive(Default)]
pub struct Pace {
    /// The slowest of the recent samples. It fades.
    slowest: u64,
    /// When the last sample began, and how long after that the next one may.
    start: u64,
    rest: u64,
}

impl Pace {
    #[inline(always)]
    pub fn is_resting(&self) -> bool {
        self.rest != 0 && cycles().wrapping_sub(self.start) < self.rest
    }

    #[inline(always)]
    pub fn record(&mut self, start: u64, took: u64) {
        let signal = SIGNAL_US * cycles_per_microsecond();
        let counted = took.min(self.slowest.max(signal).saturating_mul(LARGEST_JUMP));
        let rest = if counted > signal { counted.saturating_mul(SHARE_DIVISOR) } else { 0 };
        *self = Self { slowest: counted.max(self.slowest - self.slowest / 8), start, rest };
    }
}
