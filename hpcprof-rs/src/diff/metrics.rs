//! Compares every metric that is no part of the threads' time, by its description alone.

use super::paths::PathId;
use super::runs::{Run, Runs};
use super::statistics::{LEAST_NOISE, Noise, Series, UNKNOWN_NOISE};
use crate::analysis::phrases::{bytes, count, duration, roughly};
use crate::analysis::{ratio, reported};
use crate::model::{Accuracy, Combine, Cost, Metric, Role, Unit};
use anyhow::Result;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// The chance that one metric shows a change between equal runs.
const FALSE_ALARMS: f64 = 0.01;
/// A change is worth telling from this share of the metric's total on.
const LEAST_SHARE: f64 = 0.05;
/// Fewer faults than this cost a few milliseconds at most.
const LEAST_FAULTS: f64 = 2000.0;
/// So do fewer calls on files or of the allocator, and a library's start-up varies by a few hundred.
const LEAST_CALLS: f64 = 1000.0;
/// Less than these is too little to matter: of bytes, and of a time as a share of the wall time.
const LEAST_BYTES: f64 = 1e6;
const LEAST_TIME: f64 = 0.01;
const MOST_PATHS: usize = 3;

/// Amounts are means over a side's runs, summed over ranks and threads.
#[derive(Debug, Serialize)]
pub struct MetricChange {
    pub metric: String,
    /// `seconds`, `count`, `bytes`, or the name of any other unit.
    pub unit: String,
    pub base: f64,
    pub new: f64,
    /// The deepest paths that changed beyond the noise, the largest change first.
    pub paths: Vec<PathChange>,
}

#[derive(Debug, Serialize)]
pub struct PathChange {
    pub path: Vec<String>,
    pub place: Option<String>,
    pub base: f64,
    pub new: f64,
}

/// One metric in all runs.
pub struct Compared<'a> {
    metric: &'a Metric,
    /// Of each call's own code.
    own: BTreeMap<PathId, Series>,
    /// With all that it calls. The root has the total.
    inclusive: BTreeMap<PathId, Series>,
    noise: Noise,
    least: f64,
}

/// Whether the causes, the symptoms and the counts of messages already tell of it.
fn is_told_elsewhere(role: Role) -> bool {
    use Role::*;
    let is_time = matches!(role, CpuTime | KernelTime | ElapsedTime | BlockedTime | CpuWait);
    let is_traffic = matches!(role, SentMessages | SentBytes | FetchedMessages | FetchedBytes);
    is_time || is_traffic || matches!(role, IdleBlame | CommunicationCalls | CommunicationBytes)
}

/// The metrics that all runs have. One that a run lacks may not have been measured, so it is not 0.
pub fn gather<'a>(
    runs: &Runs<'a>,
    wall: f64,
    notes: &mut Vec<String>,
) -> Result<Vec<Compared<'a>>> {
    let all = runs.all().flat_map(|run| run.analysis.profile.metrics.iter());
    let (mut seen, mut compared, mut lacking) = (BTreeSet::new(), Vec::new(), Vec::new());
    for metric in all.filter(|it| !is_told_elsewhere(it.role) && seen.insert(&it.name)) {
        let has_it = |run: &Run| {
            let profile = run.analysis.profile;
            profile
                .metric_named(&metric.name)
                .is_some_and(|id| profile.metrics[id].unit == metric.unit)
        };
        match runs.all().all(has_it) {
            true => compared.push(Compared::new(runs, metric, wall)?),
            false if is_about_waiting(metric.role) => {}
            false => lacking.push(metric.name.as_str()),
        }
    }
    if !lacking.is_empty() {
        notes.push(format!("Not compared, since only some runs have it: {}", lacking.join(", ")));
    }
    Ok(compared)
}

/// These only add evidence to causes and symptoms.
fn is_about_waiting(role: Role) -> bool {
    matches!(role, Role::RankWait | Role::WaitBlame)
}

impl<'a> Compared<'a> {
    fn new(runs: &Runs, metric: &'a Metric, wall: f64) -> Result<Self> {
        let join = |a: f64, b: f64| if metric.combine == Combine::Max { a.max(b) } else { a + b };
        let sampled = std::cell::Cell::new(Cost::default());
        let lightest = std::cell::Cell::new(u64::MAX);
        let own = runs.tabulate(|run| {
            let mut amounts = BTreeMap::<_, f64>::new();
            let Some(id) = run.analysis.profile.metric_named(&metric.name) else {
                return Ok(vec![]);
            };
            for (context, cost) in run.analysis.values(id)?.iter() {
                let amount = amounts.entry(run.path(context)).or_default();
                *amount = join(*amount, reported(cost.amount, metric.unit));
                if let Some(weight) = cost.amount.checked_div(cost.samples) {
                    sampled.set([sampled.get(), cost].into_iter().sum());
                    lightest.set(lightest.get().min(weight));
                }
            }
            Ok(amounts.into_iter().collect())
        })?;
        let mut inclusive = own.clone();
        for (id, path) in runs.paths.all.entries().rev() {
            if let Some((parent, series)) = path.parent.zip(inclusive.get(&id).cloned()) {
                let sum = inclusive.entry(parent).or_insert_with(|| runs.zero());
                *sum = sum.combine(&series, join);
            }
        }
        let total = inclusive.entry(PathId::ROOT).or_insert_with(|| runs.zero());
        let Cost { amount, samples } = sampled.get();
        let step = reported(1, metric.unit);
        // A block larger than the sampling interval is always seen, and weighs only itself.
        let weight = match (metric.accuracy, metric.unit) {
            _ if samples == 0 => step,
            (Accuracy::Exact, _) => step,
            (Accuracy::Estimated, Unit::Bytes) => lightest.get() as f64,
            (Accuracy::Estimated, unit) => ratio(reported(amount, unit), samples as f64),
        };
        // With so few samples, their weight says nothing of their chance. Replicates do.
        let most = if total.freedom() >= 2.0 { LEAST_SHARE * total.larger_mean() } else { weight };
        let period = weight.min(most).max(step);
        // Equal work gives equal counts, but not equal times.
        let is_unknown = total.freedom() == 0.0 && metric.unit == Unit::Nanoseconds;
        let noise =
            Noise { period, relative: if is_unknown { UNKNOWN_NOISE } else { LEAST_NOISE } };
        let floor = match metric.unit {
            _ if metric.role == Role::Faults => LEAST_FAULTS,
            _ if matches!(metric.role, Role::FileCalls | Role::HeapAllocations) => LEAST_CALLS,
            Unit::Bytes => LEAST_BYTES,
            Unit::Nanoseconds => LEAST_TIME * wall,
            _ => step,
        };
        let least = (LEAST_SHARE * total.larger_mean()).max(floor);
        Ok(Self { metric, own, inclusive, noise, least })
    }

    pub fn change(&self, runs: &Runs) -> Option<MetricChange> {
        let large = self.inclusive.iter().filter(|(_, it)| it.delta().abs() >= self.least);
        // The callers of a path repeat its test, so only those with an amount of their own count.
        let tests = self.own.values().filter(|it| it.larger_mean() >= self.least).count().max(1);
        let mut changed = Vec::from_iter(
            large.filter(|it| it.1.p_value(self.noise) <= FALSE_ALARMS / tests as f64),
        );
        if changed.is_empty() || is_about_waiting(self.metric.role) {
            return None;
        }
        let callers = changed.iter().flat_map(|it| runs.paths.ancestry(*it.0).skip(1));
        let callers = BTreeSet::from_iter(callers.chain([PathId::ROOT]));
        changed.retain(|(path, _)| !callers.contains(path));
        changed.sort_by(|a, b| b.1.delta().abs().total_cmp(&a.1.delta().abs()));
        let paths = changed.into_iter().take(MOST_PATHS).map(|(&path, series)| {
            let ((base, new), place) = (series.means(), runs.paths.all[path].place.clone());
            PathChange { path: runs.paths.names(path), place, base, new }
        });
        let (base, new) = self.inclusive[&PathId::ROOT].means();
        let (metric, unit) = (self.metric.name.clone(), self.unit().into());
        Some(MetricChange { metric, unit, base, new, paths: paths.collect() })
    }

    fn unit(&self) -> &str {
        if self.metric.unit == Unit::Nanoseconds { "seconds" } else { self.metric.unit_name() }
    }

    /// What it adds to a change of `seconds` in the time of these calls.
    pub fn evidence(&self, calls: &[PathId], seconds: f64) -> Option<String> {
        /// A part of a change is named from this share of it on.
        const NOTABLE: f64 = super::changes::NOTABLE;
        let series = calls.iter().filter_map(|call| self.own.get(call)).cloned();
        let series =
            series.reduce(|a, b| a.plus(&b)).filter(|_| self.metric.combine == Combine::Sum)?;
        let size = series.delta() * seconds.signum();
        let (more, longer) = if seconds > 0.0 { ("more", "longer") } else { ("fewer", "less") };
        let is_real = || size >= self.least && series.p_value(self.noise) <= FALSE_ALARMS;
        match self.metric.role {
            Role::RankWait | Role::WaitBlame if size < NOTABLE * seconds.abs() => None,
            Role::RankWait => Some(format!("waits {} {longer} for a late rank", duration(size))),
            Role::WaitBlame => Some(format!("other ranks wait {} {longer} for it", duration(size))),
            Role::Faults => {
                is_real().then(|| format!("{} {more} page faults (estimated)", roughly(size)))
            }
            _ => is_real().then(|| {
                format!("{} {}", self.metric.name, signed_amount(series.delta(), self.unit()))
            }),
        }
    }
}

pub fn amount(value: f64, unit: &str) -> String {
    match unit {
        "seconds" => duration(value),
        "bytes" => bytes(value.round() as u64),
        "count" => count(value.round() as u64),
        other => format!("{} {other}", count(value.round() as u64)),
    }
}

pub fn signed_amount(value: f64, unit: &str) -> String {
    format!("{}{}", if value < 0.0 { "-" } else { "+" }, amount(value.abs(), unit))
}
