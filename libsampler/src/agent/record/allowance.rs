//! Keeps what a thread spends on capturing the paths of its calls to a small part of its time.

use crate::agent::system::machine::cycles_per_microsecond;
use crate::cycles;
use core::cell::Cell;

/// A capture that takes longer has built rules, which is done once, or has lost its CPU.
const LONGEST_CAPTURE_US: u64 = 40;

/// When all will be paid off, in cycles. A capture is, after `TIME_DIVISOR` times its length. A thread
/// may be `LEAD_US` of captures ahead.
pub struct Allowance<const TIME_DIVISOR: u64, const LEAD_US: u64 = 1000>(Cell<u64>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Funds {
    Ample,
    Short,
    /// The lead is used up, and as much again is left.
    Reserve,
    Spent,
}

impl<const TIME_DIVISOR: u64, const LEAD_US: u64> Allowance<TIME_DIVISOR, LEAD_US> {
    fn lead() -> u64 {
        LEAD_US * TIME_DIVISOR * cycles_per_microsecond()
    }

    /// For a new thread. Unless there was a capture, it writes to no page.
    pub fn reset(&self) {
        if self.0.get() != 0 {
            self.0.set(0);
        }
    }

    pub fn funds(&self, now: u64) -> Funds {
        let lead = Self::lead();
        match self.0.get().saturating_sub(now) {
            debt if debt < lead / 4 => Funds::Ample,
            debt if debt < lead => Funds::Short,
            debt if debt < 2 * lead => Funds::Reserve,
            _ => Funds::Spent,
        }
    }

    /// For a capture that has just ended.
    pub fn charge(&self, start: u64) {
        let cost =
            cycles::now().saturating_sub(start).min(LONGEST_CAPTURE_US * cycles_per_microsecond());
        // Captures that could not be refused must not be paid for long after.
        let latest = start.saturating_add(3 * Self::lead());
        self.0.update(|until| until.max(start).saturating_add(cost * TIME_DIVISOR).min(latest));
    }
}
