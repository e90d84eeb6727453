//! The times of all ranks, or of one, and the means to test any set of them.

use super::alignment::{Aligned, NodeId};
use super::messages::Traffic;
use super::paths::{Part, PathId};
use super::runs::{Runs, TimeScope, Times};
use super::speed::{self, DRIFT, UNEVENNESS};
use super::statistics::{Noise, Series, mean};
use crate::analysis::folding::Activity;
use crate::analysis::ratio;
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};

/// Time that depends on others, or on the kernel, varies between runs by at least this share.
const WAITING_NOISE: f64 = 0.25;
/// A change is worth telling from this share of the time on, and from this many samples a run.
const LEAST_SHARE: f64 = 0.01;
const LEAST_SAMPLES: f64 = 4.0;
/// Code that seems unchanged is measured against no less than this share of its own time.
const LEAST_REFERENCE: f64 = 0.25;

pub struct Timings<'a> {
    pub runs: &'a Runs<'a>,
    pub nodes: &'a Aligned,
    pub traffic: Traffic,
    times: Times,
    /// The leaves that have any time.
    pub leaves: BTreeMap<NodeId, Series>,
    reference: BTreeSet<NodeId>,
    reference_time: Series,
    /// The least change in seconds that is worth telling, in the program's work and in its waiting.
    pub least: f64,
    pub least_wait: f64,
}

/// The time of some leaves, at one speed in all runs.
#[derive(Clone)]
pub struct Measured {
    pub series: Series,
    pub noise: Noise,
    /// The factor that was taken out of the new runs' time.
    pub speed: f64,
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

impl Measured {
    pub fn p_value(&self) -> f64 {
        self.series.p_value(self.noise)
    }
}

impl<'a> Timings<'a> {
    /// Takes out a run-wide factor near `expected`. Between runs of different sizes such a factor
    /// is a result, so none is expected.
    pub fn new(
        runs: &'a Runs<'a>,
        nodes: &'a Aligned,
        among: TimeScope,
        expected: Option<f64>,
    ) -> Result<Self> {
        let times = runs.times(among)?;
        let sum = |members: &[PathId]| {
            members.iter().filter_map(|it| times.get(it).cloned()).reduce(|a, b| a.plus(&b))
        };
        let leaves =
            nodes.entries().filter_map(|(id, node)| Some((id, sum(&node.members)?))).collect();
        let (traffic, reference) = (Traffic::new(runs, among)?, BTreeSet::new());
        let mut timings = Self {
            runs,
            nodes,
            traffic,
            times,
            leaves,
            reference,
            reference_time: runs.zero(),
            least: 0.0,
            least_wait: 0.0,
        };
        // Where messages take nearly all the time, a little work between them can delay them all.
        [timings.least, timings.least_wait] = [false, true].map(|with_waits| {
            let counts = |&leaf: &NodeId| with_waits || !timings.may_wait(leaf);
            let (base, new) = timings.sum(timings.leaves.keys().copied().filter(counts)).means();
            (LEAST_SHARE * base.min(new)).max(LEAST_SAMPLES * runs.period)
        });
        if let Some(expected) = expected {
            let steady = timings.leaves.iter().filter(|&(&leaf, _)| timings.is_steady(leaf));
            let steady: Vec<_> = steady.map(|(&leaf, series)| (leaf, series)).collect();
            timings.reference =
                speed::reference(nodes, &steady, runs.period, expected).into_iter().collect();
            timings.reference_time = timings.sum(timings.reference.iter().copied());
        }
        Ok(timings)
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
        !matches!(self.activity(leaf), Activity::Compute | Activity::Lock)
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

    /// Measures against the reference's other leaves, unless their own noise exceeds the drift, or
    /// they are a small part of it and so more likely to be what changed.
    pub fn measure(&self, leaves: &[NodeId]) -> Measured {
        let raw = self.sum(leaves.iter().copied());
        let own = self.sum(leaves.iter().copied().filter(|leaf| self.reference.contains(leaf)));
        let others = self.reference_time.combine(&own, |all, own| all - own);
        let (base, new) = others.means();
        let (series, drift, speed) = match self.error_of(&others) {
            Some(error) if base >= LEAST_REFERENCE * mean(&own.base) => {
                (raw.combine(&others, |time, speed| time * base / speed), error, new / base)
            }
            _ => (raw.clone(), self.runs.assumed(DRIFT), 1.0),
        };
        let steady = self.sum(leaves.iter().copied().filter(|&leaf| self.is_steady(leaf)));
        let unsteady = 1.0 - ratio(steady.larger_mean(), raw.larger_mean());
        Measured {
            series,
            speed,
            noise: Noise {
                period: self.period(leaves),
                relative: drift.max(unsteady * WAITING_NOISE),
            },
        }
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
            self.measure(&those).series.delta()
        };
        let [kernel, blocked, blame] = [Part::Kernel, Part::Blocked, Part::Blame]
            .map(|part| delta(&|it| self.part(it) == Some(part)));
        let locks = delta(&|leaf| self.activity(leaf) == Activity::Lock);
        Breakdown { all: delta(&|_| true), kernel, blocked, blame, locks }
    }

    fn error_of(&self, reference: &Series) -> Option<f64> {
        let shortest =
            reference.base.iter().chain(&reference.new).copied().fold(f64::INFINITY, f64::min);
        let error = (self.runs.assumed(UNEVENNESS).powi(2) + self.runs.period / shortest).sqrt();
        (shortest > 0.0 && error < DRIFT).then_some(error)
    }

    /// Whether the reference gives about this factor, whichever leaf is left out of it.
    pub fn all_leaves_agree_on(&self, factor: f64) -> bool {
        let without = |&leaf: &NodeId| self.measure(&[leaf]).speed;
        self.reference.iter().map(without).all(|speed| (speed / factor).ln().abs() <= UNEVENNESS)
    }

    /// How many times as long unchanged code took in the new runs, if there is enough of it.
    pub fn speed_factor(&self) -> Option<f64> {
        let (base, new) = self.reference_time.means();
        self.error_of(&self.reference_time).filter(|_| self.reference.len() > 1).map(|_| new / base)
    }
}
