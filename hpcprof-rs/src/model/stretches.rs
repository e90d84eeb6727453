//! A trace as stretches of time, for timelines.

use super::{ContextId, Profile, Role, ThreadId, TraceSample};
use anyhow::Result;

/// CPU-time timers fire at most once a tick, which is this long on the usual kernel.
const TICK_NS: u64 = 4_000_000;
/// A thread that took no sample for more periods than this was not running.
const LONGEST_GAP_PERIODS: u64 = 3;

/// It starts where the one before it ended, or with the profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stretch {
    pub end_ns: u64,
    /// `None` where no sample says what the thread did.
    pub context: Option<ContextId>,
}

impl Profile {
    /// Empty for a thread that was not traced. Neighbours differ in context.
    pub fn stretches(&self, thread: ThreadId) -> Result<Vec<Stretch>> {
        let clocks =
            [Role::CpuTime, Role::ElapsedTime].into_iter().filter_map(|role| self.metric_for(role));
        let period = clocks.map(|id| self.metrics[id].period).fold(TICK_NS, u64::max);
        Ok(stretches(&self.trace(thread)?.samples, self.thread(thread).start_ns, period))
    }
}

/// A sample stands for the time since the one before it, or after a long gap for one period. A span
/// stands for its own time, less what an earlier span overlaps.
fn stretches(samples: &[TraceSample], start_ns: u64, period: u64) -> Vec<Stretch> {
    let mut stretches = Vec::<Stretch>::new();
    let mut extend = |end_ns, context| match stretches.last_mut() {
        Some(last) if last.context == context => last.end_ns = end_ns,
        _ => stretches.push(Stretch { end_ns, context }),
    };
    let Some(first) = samples.first() else { return Vec::new() };
    let mut now = start_ns.min(first.time_ns);
    extend(now, None);
    for sample in samples {
        if sample.duration_ns > 0 {
            if sample.time_ns > now {
                extend(sample.time_ns, None);
            }
        } else if sample.time_ns.saturating_sub(now) > period.saturating_mul(LONGEST_GAP_PERIODS) {
            extend(sample.time_ns - period, None);
        }
        now = now.max(sample.time_ns.saturating_add(sample.duration_ns));
        extend(now, Some(sample.context));
    }
    stretches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sleep_is_charged_to_no_context() {
        let samples = [(110, 1), (121, 1), (130, 2), (500, 2)].map(|(time_ns, context)| {
            TraceSample { time_ns, duration_ns: 0, context: ContextId(context) }
        });
        let expected = [(100, None), (121, Some(1)), (130, Some(2)), (490, None), (500, Some(2))]
            .map(|(end_ns, context)| Stretch { end_ns, context: context.map(ContextId) });
        assert_eq!(stretches(&samples, 100, 10), expected);
    }

    #[test]
    fn a_span_covers_its_own_time_and_no_more() {
        let spans = [(110, 5, 1), (116, 100, 2), (200, 50, 3)].map(|(time_ns, duration_ns, id)| {
            TraceSample { time_ns, duration_ns, context: ContextId(id) }
        });
        let expected = [(110, None), (115, Some(1)), (116, None), (216, Some(2)), (250, Some(3))]
            .map(|(end_ns, context)| Stretch { end_ns, context: context.map(ContextId) });
        assert_eq!(stretches(&spans, 100, 10), expected);
    }
}
