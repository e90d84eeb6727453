//! When the collector next looks at its processes, for traces and for samples of its own.

use crate::events::Plan;
use std::time::{Duration, Instant};

/// Well within what a trace ring holds at the highest rate.
const TRACE_DRAIN_PERIOD: Duration = Duration::from_millis(100);
const TRACE_WRITE_PERIOD: Duration = Duration::from_secs(3);
/// With many threads the looks come less often, so that they take at most this part of a core.
const LARGEST_SHARE_DIVISOR: u32 = 10;

pub struct Looks {
    period: Duration,
    pub next: Instant,
    next_write: Instant,
}

impl Looks {
    /// `None` if the plan needs none.
    pub fn new(plan: &Plan) -> Option<Self> {
        let period = plan
            .watch_period()
            .into_iter()
            .chain(plan.trace.then_some(TRACE_DRAIN_PERIOD))
            .min()?;
        Some(Self { period, next: Instant::now(), next_write: Instant::now() + TRACE_WRITE_PERIOD })
    }

    /// Calls `look` if one is due, and tells it whether to write traces too.
    pub fn run(&mut self, look: impl FnOnce(bool)) {
        let (now, cpu_before) = (Instant::now(), own_cpu_time());
        if now < self.next {
            return;
        }
        let writes = now >= self.next_write;
        if writes {
            self.next_write = now + TRACE_WRITE_PERIOD;
        }
        look(writes);
        let rest = own_cpu_time().saturating_sub(cpu_before) * LARGEST_SHARE_DIVISOR;
        self.next = (self.next + self.period).max(now + rest.min(TRACE_DRAIN_PERIOD));
    }
}

fn own_cpu_time() -> Duration {
    nix::time::ClockId::CLOCK_THREAD_CPUTIME_ID.now().map(Duration::from).unwrap_or_default()
}
