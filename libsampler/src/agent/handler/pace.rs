//! Leaves the program time to run, however long a stack takes to unwind.
//!
//! After a sample that outlasts its source's period, the next signal is already pending, and finds the
//! same stack. Without a rest, the program would never get further.

use crate::arch::{cycles, machine::cycles_per_microsecond};

/// A rest lasts this many times as long as the samples that called for it.
const REST_PER_SAMPLE: u64 = 4;

/// A sample that costs less than its signal is not worth leaving out, however soon the next comes.
const SIGNAL_US: u64 = 10;

/// One source's last unwinding, in cycles.
#[derive(Default)]
pub struct Pace {
    end: u64,
    took: u64,
    rest: u64,
}

impl Pace {
    #[inline(always)]
    pub fn is_resting(&self) -> bool {
        self.rest != 0 && cycles().wrapping_sub(self.end) < self.rest
    }

    #[inline(always)]
    pub fn record(&mut self, start: u64, took: u64) {
        // One slow sample means little: its thread may have been descheduled.
        let usual = took.min(self.took);
        let rest = usual.saturating_mul(REST_PER_SAMPLE);
        let is_crowded =
            start.wrapping_sub(self.end) / 2 < rest && usual > SIGNAL_US * cycles_per_microsecond();
        *self = Self { end: start + took, took, rest: if is_crowded { rest } else { 0 } };
    }
}
