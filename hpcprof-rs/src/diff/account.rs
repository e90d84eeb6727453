//! What became of the threads' time as a whole: its kinds, and how evenly the ranks share the work.

use super::paths::Part;
use super::runs::{Run, Runs};
use super::statistics::{Noise, Series};
use super::timings::Timings;
use crate::analysis::folding::Activity;
use crate::analysis::ratio;
use crate::analysis::resources::descheduled;
use crate::analysis::teams::Team;
use serde::Serialize;

/// The busiest rank's lead over the mean must change by this share of its time to be worth a line.
const NOTABLE_LEAD: f64 = 0.03;
const LEVEL: f64 = 0.02;

/// One kind of time, in seconds summed over ranks and threads.
#[derive(Debug, Serialize)]
pub struct Kind {
    pub kind: &'static str,
    pub base_seconds: f64,
    pub new_seconds: f64,
}

/// The ranks' mean work over the busiest one's, on each side.
#[derive(Debug, Serialize)]
pub struct Balance {
    pub base: f64,
    pub new: f64,
    /// How much longer the busiest rank works than the mean one, less what it did in the base runs.
    pub lead_seconds: f64,
    /// The position of the busiest team on the less even side.
    #[serde(skip)]
    pub busiest: usize,
}

pub fn kinds(timings: &Timings) -> Vec<Kind> {
    let mut sums = indexmap::IndexMap::<_, Series>::new();
    for (&leaf, series) in &timings.leaves {
        let kind = match (timings.activity(leaf), timings.part(leaf)) {
            (_, Some(Part::Blame)) => continue,
            (Activity::StartUp, _) => "start-up",
            (Activity::Compute, Some(Part::Kernel)) => "kernel",
            (Activity::Compute, Some(Part::Blocked)) => "blocked",
            (Activity::Compute, _) => "compute",
            (Activity::Mpi | Activity::Communication, _) => "communication",
            (Activity::OpenMpRuntime, _) => "OpenMP runtime",
            (Activity::OpenMpIdle | Activity::Lock | Activity::Wait, _) => "waiting for threads",
        };
        sums.entry(kind)
            .and_modify(|sum| *sum = sum.plus(series))
            .or_insert_with(|| series.clone());
    }
    sums.insert("waiting for a CPU", cpu_wait(timings.runs));
    let kind = |(kind, series): (_, Series)| {
        let (base_seconds, new_seconds) = series.means();
        Kind { kind, base_seconds, new_seconds }
    };
    let mut kinds = Vec::from_iter(sums.into_iter().map(kind));
    let size = |it: &Kind| (it.new_seconds - it.base_seconds).abs();
    kinds.sort_by(|a, b| size(b).total_cmp(&size(a)));
    kinds
}

pub fn cpu_wait(runs: &Runs) -> Series {
    runs.series(|run| {
        let threads = run.analysis.teams.iter().flat_map(Team::threads);
        run.weight * threads.map(|id| descheduled(run.analysis.profile.thread(id))).sum::<f64>()
    })
}

/// For each thread of a team. Time that it is blocked in its own code holds the others up as well.
pub fn work(run: &Run, position: usize) -> f64 {
    let team = &run.analysis.teams[position];
    ratio(team.time.useful() + team.time.locks + run.stalls[position], team.lanes.len() as f64)
}

/// `None` unless it changed. The runs have the same number of ranks.
pub fn balance(runs: &Runs) -> Option<Balance> {
    let count = runs.new[0].analysis.teams.len();
    let works = Vec::from_iter((0..count).map(|team| runs.series(|run| work(run, team))));
    let most =
        works.iter().cloned().reduce(|a, b| a.combine(&b, f64::max)).filter(|_| count > 1)?;
    let mean = works.iter().fold(runs.zero(), |sum, it| sum.plus(it)).map(|it| it / count as f64);
    let lead = most.combine(&mean, |most, mean| most - mean);
    let excess = most.combine(&mean, ratio);
    let noise = Noise { period: ratio(runs.period, mean.larger_mean()), relative: NOTABLE_LEAD };
    if lead.delta().abs() < NOTABLE_LEAD * most.larger_mean() || excess.p_value(noise) > LEVEL {
        return None;
    }
    let uneven = |team: &usize| match works[*team].means() {
        (_, new) if excess.delta() > 0.0 => new,
        (base, _) => base,
    };
    let busiest = (0..count).max_by(|a, b| uneven(a).total_cmp(&uneven(b)))?;
    let (base, new) = mean.combine(&most, ratio).means();
    Some(Balance { base, new, lead_seconds: lead.delta(), busiest })
}
