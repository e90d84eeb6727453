//! A perf event, in the kernel's numbers, as hpcrun-rs asks the agent for it.

use core::fmt;

/// The most events that one run may sample through perf.
pub const MOST_EVENTS: usize = 8;

/// Values of [`PerfEvent::class`].
pub const HARDWARE: u32 = 0;
pub const SOFTWARE: u32 = 1;
pub const CACHE: u32 = 3;
pub const RAW: u32 = 4;

/// The software events that count nanoseconds.
const CLOCKS: [u64; 2] = [0, 1];
/// The software events that count page faults: all, minor and major.
const PAGE_FAULTS: [u64; 3] = [2, 5, 6];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "format", derive(serde::Serialize, serde::Deserialize))]
pub enum Rate {
    /// One sample for so many events.
    Period(u64),
    /// So many samples a second, for which the kernel keeps adjusting the period.
    Frequency(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "format", derive(serde::Serialize, serde::Deserialize))]
pub struct PerfEvent {
    /// `perf_event_attr.type`.
    pub class: u32,
    pub config: u64,
    pub rate: Rate,
}

impl PerfEvent {
    pub fn counts_faults(&self) -> bool {
        self.class == SOFTWARE && PAGE_FAULTS.contains(&self.config)
    }

    pub fn is_clock(&self) -> bool {
        self.class == SOFTWARE && CLOCKS.contains(&self.config)
    }

    /// Reads what `Display` writes.
    pub fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split('-');
        let (class, config) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        let rate = fields.next()?;
        let rate = match rate.strip_prefix('f') {
            Some(hertz) => Rate::Frequency(hertz.parse().ok()?),
            None => Rate::Period(rate.parse().ok()?),
        };
        Some(Self { class, config, rate })
    }
}

impl fmt::Display for PerfEvent {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rate {
            Rate::Period(period) => write!(out, "{}-{}-{period}", self.class, self.config),
            Rate::Frequency(hertz) => write!(out, "{}-{}-f{hertz}", self.class, self.config),
        }
    }
}

/// `SIGSTKFLT`, which Linux itself never sends, and which does not queue. A perf event's would pile
/// up behind a real-time signal that is blocked, until the kernel sent a fatal `SIGIO`.
pub const SAMPLING_SIGNAL: i32 = 16;
