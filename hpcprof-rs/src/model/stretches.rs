//! A trace as stretches of time, for timelines.

use super::{ContextId, MetricId, Profile, Role, ThreadId, TraceSample};
use anyhow::Result;
use rustc_hash::FxHashMap;
use std::ops::Range;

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
    /// Empty for a thread without a trace. Neighbours differ in context.
    pub fn stretches(&self, thread: ThreadId) -> Result<Vec<Stretch>> {
        Ok(stretches(&self.trace(thread)?.samples, self.thread(thread).start_ns, self.period_ns()))
    }

    /// Each entry of a thread's trace, in order.
    pub fn extents(&self, thread: ThreadId) -> Result<Vec<Extent>> {
        let (period_ns, mut reached_ns) = (self.period_ns(), self.thread(thread).start_ns);
        let extent = |sample: TraceSample| {
            let TraceSample { time_ns, duration_ns, context, .. } = sample;
            let weight_ns = if duration_ns > 0 { duration_ns } else { sample.weight_or(period_ns) };
            let end_ns = time_ns.saturating_add(duration_ns);
            let start_ns = match duration_ns {
                0 => sample.start_after(reached_ns, period_ns),
                _ => time_ns,
            };
            reached_ns = reached_ns.max(end_ns);
            Extent { times: start_ns.min(end_ns.saturating_sub(1))..end_ns, weight_ns, context }
        };
        let samples = self.trace(thread)?.samples;
        let is_weighed = samples.iter().any(|sample| sample.weight_ns > 0);
        let mut extents = Vec::from_iter(samples.into_iter().map(extent));
        if !is_weighed {
            self.weigh(thread, &mut extents)?;
        }
        Ok(extents)
    }

    /// A full trace has samples of several sources and rates. Those of a context share its time.
    fn weigh(&self, thread: ThreadId, extents: &mut [Extent]) -> Result<()> {
        let mut sums = FxHashMap::<ContextId, [f64; 2]>::default();
        extents.iter().for_each(|it| sums.entry(it.context).or_default()[0] += it.weight_ns as f64);
        for metric in self.metrics_in_timeline() {
            for (context, cost) in self.thread_values(thread, metric)?.iter() {
                sums.entry(context).and_modify(|sums| sums[1] += cost.amount as f64);
            }
        }
        for extent in extents {
            let [supposed, measured] = sums[&extent.context];
            extent.weight_ns = ((extent.weight_ns as f64 * measured / supposed) as u64).max(1);
        }
        Ok(())
    }

    /// Together they are the time that a thread's trace shows.
    pub fn metrics_in_timeline(&self) -> Vec<MetricId> {
        let mut metrics =
            match [Role::BlockedTime, Role::ElapsedTime].map(|role| self.metric_for(role)) {
                [Some(blocked), _] => vec![MetricId::CPU, blocked],
                [None, wall] => vec![wall.unwrap_or(MetricId::CPU)],
            };
        metrics.extend(self.metric_for(Role::DeviceTime));
        metrics
    }

    /// What a sample of a full trace stands for.
    fn period_ns(&self) -> u64 {
        let clocks =
            [Role::CpuTime, Role::ElapsedTime].into_iter().filter_map(|role| self.metric_for(role));
        clocks.map(|id| self.metrics[id].period).fold(TICK_NS, u64::max)
    }
}

/// So much running or blocked time in a context, somewhere within these times.
pub struct Extent {
    pub times: Range<u64>,
    pub weight_ns: u64,
    pub context: ContextId,
}

impl Extent {
    /// The part of its weight that lies within these times.
    pub fn weight_within(&self, times: &Range<u64>) -> f64 {
        self.weight_ns as f64 * share_within(&self.times, times)
    }
}

/// How much of `part` lies within `times`. An instant lies within them or does not.
pub fn share_within(part: &Range<u64>, times: &Range<u64>) -> f64 {
    match part.end.saturating_sub(part.start) {
        0 => f64::from(times.contains(&part.start)),
        length => {
            part.end.min(times.end).saturating_sub(part.start.max(times.start)) as f64
                / length as f64
        }
    }
}

impl TraceSample {
    fn weight_or(&self, period_ns: u64) -> u64 {
        if self.weight_ns > 0 { self.weight_ns } else { period_ns }
    }

    /// From when on a sample says what the thread did, if that is known until `reached_ns`.
    fn start_after(&self, reached_ns: u64, period_ns: u64) -> u64 {
        let weight_ns = self.weight_or(period_ns);
        let longest_ns = weight_ns.saturating_mul(LONGEST_GAP_PERIODS);
        let follows_gap = self.time_ns.saturating_sub(reached_ns) > longest_ns;
        if follows_gap { self.time_ns - weight_ns } else { reached_ns }
    }
}

/// A sample stands for the time since the one before it, or after a long gap for its weight. A span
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
        } else if sample.start_after(now, period) > now {
            extend(sample.start_after(now, period), None);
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
            TraceSample { time_ns, duration_ns: 0, weight_ns: 0, context: ContextId(context) }
        });
        let expected = [(100, None), (121, Some(1)), (130, Some(2)), (490, None), (500, Some(2))]
            .map(|(end_ns, context)| Stretch { end_ns, context: context.map(ContextId) });
        assert_eq!(stretches(&samples, 100, 10), expected);
    }

    #[test]
    fn a_span_covers_its_own_time_and_no_more() {
        let spans = [(110, 5, 1), (116, 100, 2), (200, 50, 3)].map(|(time_ns, duration_ns, id)| {
            TraceSample { time_ns, duration_ns, weight_ns: 0, context: ContextId(id) }
        });
        let expected = [(110, None), (115, Some(1)), (116, None), (216, Some(2)), (250, Some(3))]
            .map(|(end_ns, context)| Stretch { end_ns, context: context.map(ContextId) });
        assert_eq!(stretches(&spans, 100, 10), expected);
    }
}
