//! How far a run's figures can be relied on.

use super::cost::ProfilingCost;
use super::phrases::{count, percent, ranks};
use super::{Analysis, ratio, seconds};
use crate::model::*;
use anyhow::Result;
use serde::Serialize;
use std::collections::BTreeMap;

/// With fewer samples, a share of a tenth is uncertain by more than half of itself.
const FEW_SAMPLES: u64 = 100;
/// Unsampled CPU time is worth a word from this share on.
const NOTABLE_UNSAMPLED: f64 = 0.05;

#[derive(Debug, Serialize)]
pub struct Trust {
    /// Of every source, whether whole, partial or dropped.
    pub samples: u64,
    pub partial_samples: u64,
    pub dropped_samples: u64,
    /// Partial samples by the reason that their unwind ended.
    pub partial_reasons: BTreeMap<String, u64>,
    pub handler: Handler,
    pub cost: ProfilingCost,
    pub sources: Vec<Source>,
    /// Sentences on all else that qualifies the figures: limits met, notes, substituted events.
    pub caveats: Vec<String>,
    /// What is missing or damaged: ranks, files, ends of runs, binaries.
    pub warnings: Vec<String>,
}

/// The time that the signal handler took, by its own clock.
#[derive(Debug, Serialize)]
pub struct Handler {
    pub mean_seconds: f64,
    pub worst_seconds: f64,
    pub share_of_cpu: f64,
}

/// A timer or event that took samples.
#[derive(Debug, Serialize)]
pub struct Source {
    pub metric: String,
    #[serde(skip)]
    pub role: Role,
    /// What really was sampled.
    pub event: String,
    pub samples: u64,
    /// Samples in a second of a thread's CPU time: its user time for a perf clock, and its elapsed
    /// time for `wall`.
    pub achieved_hz: f64,
    /// For a clock. Where the rate falls, it is the first.
    pub requested_hz: Option<f64>,
}

impl Trust {
    pub fn new(analysis: &Analysis) -> Result<Self> {
        let profile = analysis.profile;
        let threads = || profile.selected_threads(analysis.selection).map(|id| profile.thread(id));
        let sum =
            |field: fn(&Sampling) -> u64| threads().map(|it| field(&it.sampling)).sum::<u64>();
        let mut partial_reasons = BTreeMap::new();
        for (reason, samples) in threads().flat_map(|thread| &thread.sampling.partial) {
            *partial_reasons.entry(reason.clone()).or_default() += samples;
        }
        partial_reasons.retain(|_, samples| *samples > 0);
        let (samples, handler_ns) = (sum(|it| it.samples), sum(|it| it.handler_ns));
        let worst_ns = threads().map(|thread| thread.sampling.worst_handler_ns).max();
        let sources = sources(analysis)?;
        // Blocked threads are sampled from outside.
        let handled = sources.iter().filter(|it| it.role != Role::ElapsedTime).map(|it| it.samples);
        let cost = ProfilingCost::new(analysis);
        let doubt = super::rhythm::doubt(analysis)?.filter(|_| samples >= FEW_SAMPLES);
        Ok(Self {
            samples,
            partial_samples: partial_reasons.values().sum(),
            dropped_samples: sum(|it| it.dropped),
            partial_reasons,
            handler: Handler {
                mean_seconds: ratio(seconds(handler_ns), handled.sum::<u64>() as f64),
                worst_seconds: seconds(worst_ns.unwrap_or(0)),
                share_of_cpu: cost.handler,
            },
            cost,
            sources,
            caveats: doubt.into_iter().chain(caveats(analysis, samples)).collect(),
            warnings: profile.warnings.clone(),
        })
    }

    pub fn whole_share(&self) -> f64 {
        1.0 - ratio((self.partial_samples + self.dropped_samples) as f64, self.samples as f64)
    }
}

/// Whether a metric has samples of its own, rather than being a by-product or an exact count.
fn is_source(metric: &Metric) -> bool {
    matches!(metric.role, Role::CpuTime | Role::ElapsedTime | Role::Event)
}

fn sources(analysis: &Analysis) -> Result<Vec<Source>> {
    let sampled = analysis.cpu.iter().filter(|(_, cost)| cost.samples > 0);
    let cpu_ns: u64 = sampled.map(|(_, cost)| cost.amount).sum();
    let user_ns = cpu_ns.saturating_sub(analysis.values_for(Role::KernelTime)?.total().amount);
    let source = |(id, metric): (MetricId, &Metric)| {
        let total = analysis.values(id)?.total();
        let is_clock = metric.unit == Unit::Nanoseconds && metric.period > 0;
        let span = match metric.role {
            Role::ElapsedTime => total.amount,
            Role::Event if is_clock => user_ns,
            _ => cpu_ns,
        };
        Ok(Source {
            metric: metric.name.clone(),
            role: metric.role,
            event: metric.source.clone(),
            samples: total.samples,
            achieved_hz: ratio(total.samples as f64, seconds(span)),
            requested_hz: is_clock.then(|| seconds(metric.period).recip()),
        })
    };
    analysis.profile.metrics.entries().filter(|(_, metric)| is_source(metric)).map(source).collect()
}

fn caveats(analysis: &Analysis, samples: u64) -> Vec<String> {
    let profile = analysis.profile;
    let mut caveats = Vec::new();
    if samples < FEW_SAMPLES {
        caveats.push("With so few samples the shares are rough; a longer run would help".into());
    }
    let unsampled =
        |&(id, _): &(ContextId, Cost)| profile.tree[id].scope == Scope::Marker(Marker::Unsampled);
    let unsampled: u64 = analysis.cpu.iter().filter(unsampled).map(|(_, cost)| cost.amount).sum();
    // A brief process misses less than a period, which only adds up over a great many.
    let (processes, in_tree) =
        (profile.selected_processes(analysis.selection), analysis.cpu.total());
    let counted: u64 = processes.map(|id| profile.processes[id].cpu_ns).sum();
    let is_comparable = analysis.selection.thread.is_none() && samples >= FEW_SAMPLES;
    let missing = if is_comparable { counted.saturating_sub(in_tree.amount) } else { 0 };
    let unsampled = ratio((unsampled + missing) as f64, (in_tree.amount + missing) as f64);
    if unsampled >= NOTABLE_UNSAMPLED {
        caveats.push(format!("No sample accounts for {} of the CPU time", percent(unsampled)));
    }

    caveats.extend(super::uncounted::caveat(analysis).map(String::from));

    let mut limits = indexmap::IndexMap::<&str, u64>::new();
    let mut notes = BTreeMap::from_iter(profile.notes.iter().map(|note| (&**note, Vec::new())));
    for process in profile.selected_processes(analysis.selection).map(|id| &profile.processes[id]) {
        for (limit, times) in process.limits.iter().filter(|(_, times)| *times > 0) {
            *limits.entry(limit).or_default() += times;
        }
        let killed = process.ending == Ending::Killed && !process.helper;
        let killed = killed.then_some("A process ended without calling exit, as from a signal, so its memory, faults and switches are as last seen");
        for note in process.notes.iter().map(String::as_str).chain(killed) {
            notes.entry(note).or_default().extend(process.rank);
        }
    }
    caveats.extend(limits.iter().map(|(limit, &times)| format!("{} {limit}", count(times))));
    for (note, mut noted) in notes {
        noted.dedup();
        let everywhere = noted.is_empty() || noted.len() >= analysis.teams.len();
        caveats.push(if everywhere { note.into() } else { format!("{note} ({})", ranks(&noted)) });
    }
    let sources = profile.metrics.iter().filter(|metric| is_source(metric));
    caveats.extend(sources.filter_map(|it| Some(format!("{}: {}", it.name, it.caveat.as_ref()?))));
    caveats
}
