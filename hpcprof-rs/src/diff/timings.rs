//! The times of all ranks, or of one, and the means to test any set of them.

use super::alignment::{Aligned, NodeId};
use super::messages::Traffic;
use super::paths::{Part, PathId};
use super::runs::{Runs, TimeScope, Times};
use super::statistics::{
    Interval, LEAST_NOISE, Noise, Series, UNKNOWN_NOISE, two_sided, weighted_median,
};
use crate::analysis::folding::Activity;
use crate::analysis::ratio;
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};

/// Time in the kernel and in waits varies by at least this. It depends on caches and on other users'
/// load, which can stay the same for all of a few runs and then change.
const WAITING_NOISE: f64 = 0.1;
/// A change is worth telling from this share of the time on, and from this many samples a run.
const LEAST_SHARE: f64 = 0.01;
const LEAST_SAMPLES: f64 = 4.0;
/// A processor's clock and the layout of memory move a function's time by a few percent, and can stay
/// the same for all the runs of a side. Only the wall time can vouch for so small a change.
const LEAST_GROWTH: f64 = 0.05;
/// A context that has this share of a change in wall time that is beyond doubt is no longer one of
/// many that are tried, and takes a plain test.
const GOOD_PART: f64 = 0.25;
pub const PLAIN_LEVEL: f64 = 0.05;
const SURE_TOTAL: f64 = 0.01;
const ABOUT_ALL: std::ops::RangeInclusive<f64> = 0.5..=2.0;
/// A context may be measured against the other code if that changed by no more than this share of
/// its own change. Otherwise it is open which of the two has changed.
const STEADY_REST: f64 = 1.0 / 3.0;
/// Fewer samples than this on a side give no useful ratio.
const SAMPLES_FOR_A_RATIO: f64 = 100.0;

pub struct Timings<'a> {
    pub runs: &'a Runs<'a>,
    pub nodes: &'a Aligned,
    pub traffic: Traffic,
    times: Times,
    /// The leaves that have any time.
    pub leaves: BTreeMap<NodeId, Series>,
    /// The time of all leaves, of those on a CPU, and of the program's own work in user mode.
    total: f64,
    on_cpu: f64,
    work: Series,
    /// The same with its time in the kernel.
    busy: Series,
    /// How the typical context's time varies between runs, and how its share of the work does.
    scatter: f64,
    unevenness: f64,
    /// The change in wall time, if the runs are of one size, and whether it is beyond doubt.
    pub wall: Option<f64>,
    wall_is_sure: bool,
    threads: f64,
    /// The least change in seconds that is worth telling, in the program's work and in its waiting.
    pub least: f64,
    pub least_wait: f64,
}

/// The time of some leaves.
#[derive(Clone)]
pub struct Measured {
    pub series: Series,
    pub noise: Noise,
}

/// The seconds of a change, by kind. Those at locks are also among the others.
#[derive(Clone, Copy, Default)]
pub struct Breakdown {
    pub all: f64,
    pub kernel: f64,
    pub blocked: f64,
    pub blame: f64,
    pub locks: f64,
}

impl std::ops::AddAssign for Breakdown {
    fn add_assign(&mut self, other: Self) {
        self.all += other.all;
        self.kernel += other.kernel;
        self.blocked += other.blocked;
        self.blame += other.blame;
        self.locks += other.locks;
    }
}

/// The chance of a false alarm that a whole search may take.
#[derive(Clone, Copy)]
pub struct Budget {
    pub chance: f64,
    pub tests: usize,
}

impl Budget {
    /// Half is shared out evenly and half by time, since a change matters most where the time is.
    pub fn level(self, share_of_time: f64) -> f64 {
        self.chance * share_of_time.midpoint((self.tests.max(1) as f64).recip())
    }
}

impl Measured {
    pub fn p_value(&self) -> f64 {
        self.series.p_value(self.noise)
    }
}

impl<'a> Timings<'a> {
    pub fn new(
        runs: &'a Runs<'a>,
        nodes: &'a Aligned,
        among: TimeScope,
        wall: Option<f64>,
        wall_is_sure: bool,
    ) -> Result<Self> {
        let times = runs.times(among)?;
        let sum = |members: &[PathId]| {
            members.iter().filter_map(|it| times.get(it).cloned()).reduce(|a, b| a.plus(&b))
        };
        let leaves =
            nodes.entries().filter_map(|(id, node)| Some((id, sum(&node.members)?))).collect();
        let threads = match among {
            TimeScope::All => runs.new[0].workers.count,
            TimeScope::Team(position) => runs.new[0].analysis.teams[position].lanes.len(),
            TimeScope::BusiestThreads | TimeScope::Helpers => runs.new[0].analysis.teams.len(),
        };
        let mut timings = Self {
            runs,
            nodes,
            traffic: Traffic::new(runs, among)?,
            times,
            leaves,
            total: 0.0,
            on_cpu: 0.0,
            work: runs.zero(),
            busy: runs.zero(),
            scatter: UNKNOWN_NOISE,
            unevenness: UNKNOWN_NOISE,
            wall,
            wall_is_sure,
            threads: threads as f64,
            least: 0.0,
            least_wait: 0.0,
        };
        // Where messages take nearly all the time, a little work between them can delay them all.
        [timings.least, timings.least_wait] = [false, true].map(|with_waits| {
            let counts = |&leaf: &NodeId| with_waits || !timings.may_wait(leaf);
            let (base, new) = timings.sum(timings.leaves.keys().copied().filter(counts)).means();
            (LEAST_SHARE * base.min(new)).max(LEAST_SAMPLES * runs.period)
        });
        let all = Vec::from_iter(timings.leaves.keys().copied());
        timings.total = timings.sum(all.iter().copied()).larger_mean();
        timings.on_cpu = timings.cpu_time(&all);
        timings.work = timings.work_in(&all);
        timings.busy = timings.sum(all.iter().copied().filter(|&leaf| {
            !timings.may_wait(leaf) && matches!(timings.part(leaf), Some(Part::User | Part::Kernel))
        }));
        if timings.work.freedom() > 0.0 {
            timings.scatter = timings.typical_scatter(Series::clone);
            timings.unevenness = timings.typical_scatter(|it| timings.at_one_speed(it, it));
        }
        Ok(timings)
    }

    /// The same runs, for some of their threads.
    pub fn narrowed(&self, among: TimeScope) -> Result<Self> {
        Self::new(self.runs, self.nodes, among, self.wall, self.wall_is_sure)
    }

    fn steady_leaves(&self) -> impl Iterator<Item = &Series> {
        self.leaves.iter().filter(|it| self.is_steady(*it.0)).map(|it| it.1)
    }

    fn typical_scatter(&self, adjusted: impl Fn(&Series) -> Series) -> f64 {
        let scatter = |it: &Series| (adjusted(it).scatter(self.runs.period), it.larger_mean());
        weighted_median(self.steady_leaves().map(scatter).collect()).unwrap_or(0.0).max(LEAST_NOISE)
    }

    fn cpu_time(&self, leaves: &[NodeId]) -> f64 {
        let runs = |&leaf: &NodeId| matches!(self.part(leaf), Some(Part::User | Part::Kernel));
        self.sum(leaves.iter().copied().filter(runs)).larger_mean()
    }

    fn work_in(&self, leaves: &[NodeId]) -> Series {
        self.sum(leaves.iter().copied().filter(|&leaf| self.is_steady(leaf)))
    }

    /// A time as it would be if the work outside `own` had taken equally long in every run.
    fn at_one_speed(&self, time: &Series, own: &Series) -> Series {
        let rest = self.work.combine(own, |all, own| all - own);
        let (usual, _) = rest.means();
        time.combine(&rest, |time, rest| if rest > 0.0 { time * usual / rest } else { time })
    }

    pub fn part(&self, leaf: NodeId) -> Option<Part> {
        self.runs.paths.part(self.nodes[leaf].members[0])
    }

    pub fn activity(&self, node: NodeId) -> Activity {
        self.runs.paths.all[self.nodes[node].members[0]].activity
    }

    pub fn is_steady(&self, leaf: NodeId) -> bool {
        self.activity(leaf) == Activity::Compute && self.part(leaf) == Some(Part::User)
    }

    /// Whether a leaf's time may be spent waiting for work elsewhere.
    pub fn may_wait(&self, leaf: NodeId) -> bool {
        !matches!(self.activity(leaf), Activity::Compute | Activity::Lock | Activity::Unknown)
    }

    /// The calls that these leaves belong to, in any run.
    pub fn calls(&self, leaves: &[NodeId]) -> Vec<PathId> {
        let members = leaves.iter().flat_map(|&leaf| &self.nodes[leaf].members);
        BTreeSet::from_iter(members.map(|&member| self.runs.paths.call(member)))
            .into_iter()
            .collect()
    }

    pub fn sum(&self, leaves: impl IntoIterator<Item = NodeId>) -> Series {
        let series = leaves.into_iter().filter_map(|leaf| self.leaves.get(&leaf));
        series.fold(self.runs.zero(), |sum, series| sum.plus(series))
    }

    /// Of the paths that count as these leaves, the one that changed most in the direction of `sign`.
    pub fn leading_path(&self, leaves: &[NodeId], sign: f64) -> PathId {
        let members = leaves.iter().flat_map(|&leaf| &self.nodes[leaf].members);
        let change = |member: &PathId| sign * self.times.get(member).map_or(0.0, Series::delta);
        *members.max_by(|a, b| change(a).total_cmp(&change(b))).unwrap_or(&PathId::ROOT)
    }

    pub fn measure(&self, leaves: &[NodeId]) -> Measured {
        let series = self.sum(leaves.iter().copied());
        let unsteady = 1.0 - ratio(self.work_in(leaves).larger_mean(), series.larger_mean());
        // The total CPU time is exact, so samples err only in how they divide it.
        let others = (1.0 - ratio(self.cpu_time(leaves), self.on_cpu)).max(LEAST_SHARE);
        let relative = self.scatter.max(unsteady * WAITING_NOISE);
        Measured { series, noise: Noise { period: self.period(leaves) * others, relative } }
    }

    /// Whether a change is in the direction of a change in wall time that is beyond doubt.
    pub fn follows_wall(&self, delta: f64) -> bool {
        self.wall.is_some_and(|wall| self.wall_is_sure && wall * delta > 0.0)
    }

    /// Whether the time of these leaves changed beyond the noise.
    pub fn stands_out(&self, leaves: &[NodeId], budget: Budget) -> bool {
        let Measured { series, noise } = self.measure(leaves);
        let explains_wall = || {
            let Interval { low, high, .. } = series.interval(noise.period);
            self.follows_wall(series.delta())
                && self.wall.is_some_and(|wall| series.delta() / wall >= GOOD_PART * self.threads)
                && low * high > 0.0
        };
        explains_wall()
            || self.explains_total(leaves, &series)
            || self.stands_out_by_itself(leaves, budget)
    }

    /// The total of the work has no sampling error. If that changed, by about as much as these leaves
    /// did, then a change in their share is a second witness, and neither needs to be as sure.
    fn explains_total(&self, leaves: &[NodeId], series: &Series) -> bool {
        let total = &self.busy;
        let error = total.variance().sqrt() * total.error_of_delta();
        total.freedom() >= 2.0
            && series.growth().abs() >= LEAST_GROWTH
            && ABOUT_ALL.contains(&(series.delta() / total.delta()))
            && two_sided(total.delta(), error, total.freedom()) <= SURE_TOTAL
            && self.p_value_of_share(leaves, series) / 2.0 <= PLAIN_LEVEL
    }

    /// The same, whatever the totals did.
    pub fn stands_out_by_itself(&self, leaves: &[NodeId], budget: Budget) -> bool {
        let measured = self.measure(leaves);
        let level = budget.level(ratio(measured.series.larger_mean(), self.total));
        measured.series.growth().abs() >= LEAST_GROWTH
            && (measured.p_value() <= level
                || self.p_value_of_share(leaves, &measured.series) <= level)
    }

    /// A machine whose speed drifts hides a change in seconds, but not one in the share of the work.
    fn p_value_of_share(&self, leaves: &[NodeId], series: &Series) -> f64 {
        let own = self.work_in(leaves);
        let rest = self.work.combine(&own, |all, own| all - own);
        let change = |series: &Series| {
            let (base, new) = series.means();
            (new / base).ln().abs()
        };
        let is_fair = own == *series
            && rest.larger_mean() >= own.larger_mean()
            && change(&rest) <= STEADY_REST * change(series);
        if !is_fair {
            return 1.0;
        }
        let relative = self.unevenness.hypot((self.runs.period / rest.larger_mean()).sqrt());
        self.at_one_speed(series, &own).p_value(Noise { period: self.period(leaves), relative })
    }

    /// What a sample of these leaves stands for. A sum's variance goes by their shares of the time.
    fn period(&self, leaves: &[NodeId]) -> f64 {
        let (mut weighed, mut all) = (0.0, 0.0);
        for member in leaves.iter().flat_map(|&leaf| &self.nodes[leaf].members) {
            let time = self.times.get(member).map_or(0.0, Series::larger_mean);
            weighed += time * self.runs.periods.get(member).unwrap_or(&self.runs.period);
            all += time;
        }
        ratio(weighed, all).max(self.runs.period)
    }

    pub fn breakdown(&self, leaves: &[NodeId]) -> Breakdown {
        let delta = |counts: &dyn Fn(NodeId) -> bool| {
            let those: Vec<_> = leaves.iter().copied().filter(|&leaf| counts(leaf)).collect();
            self.sum(those).delta()
        };
        let [kernel, blocked, blame] = [Part::Kernel, Part::Blocked, Part::Blame]
            .map(|part| delta(&|it| self.part(it) == Some(part)));
        let locks = delta(&|leaf| self.activity(leaf) == Activity::Lock);
        Breakdown { all: delta(&|_| true), kernel, blocked, blame, locks }
    }

    /// How many times as long the typical context took in the new runs, if there are several.
    pub fn typical_factor(&self) -> Option<f64> {
        let least = SAMPLES_FOR_A_RATIO * self.runs.period;
        let times = self.steady_leaves().map(Series::means).filter(|it| it.0.min(it.1) >= least);
        let factors = Vec::from_iter(times.map(|(base, new)| (new / base, 1.0)));
        (factors.len() > 2).then(|| weighted_median(factors))?
    }
}
