//! The measurements of all runs, by path.

use super::paths::{Part, PathId, Paths, Step};
use super::statistics::Series;
use super::workers::Workers;
use crate::analysis::calls::CallId;
use crate::analysis::folding::Activity;
use crate::analysis::idle::{HOLDING_UP, is_c_call};
use crate::analysis::teams::{Lane, Team};
use crate::analysis::{Analysis, seconds};
use crate::model::*;
use anyhow::Result;
use std::collections::BTreeMap;

/// The timer's default, for a profile that does not say.
const USUAL_PERIOD: f64 = 0.004;

pub struct Run<'a> {
    pub analysis: &'a Analysis<'a>,
    pub path_of: Table<CallId, PathId>,
    /// What its amounts are multiplied by, to be what the other side's would be with ideal scaling.
    pub weight: f64,
    pub workers: Workers,
    /// For each team, the seconds for which its threads were blocked in the program's own code.
    pub stalls: Vec<f64>,
}

pub struct Runs<'a> {
    pub base: Vec<Run<'a>>,
    pub new: Vec<Run<'a>>,
    pub paths: Paths,
    /// The seconds that one sample stands for.
    pub period: f64,
    /// The same for each leaf of CPU time. It is longer late in a run, and in the kernel.
    pub periods: BTreeMap<PathId, f64>,
    /// Whether all runs measured time off the CPU.
    pub has_wall: bool,
}

/// Whose time is compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TimeScope {
    All,
    /// The team at this position in every run.
    Team(usize),
    /// Of each team, whichever thread computes most in that run.
    BusiestThreads,
    Helpers,
}

/// The seconds in each leaf.
pub type Times = BTreeMap<PathId, Series>;

impl<'a> Runs<'a> {
    pub fn new(base: &[&'a Analysis<'a>], new: &[&'a Analysis<'a>]) -> Result<Self> {
        let mut paths = Paths::default();
        let mut side = |analyses: &[&'a Analysis<'a>]| {
            analyses.iter().map(|it| Run::new(it, &mut paths)).collect::<Result<Vec<_>>>()
        };
        let all = || base.iter().chain(new).copied();
        let period = |analysis: &Analysis| {
            let sampled: Cost =
                analysis.cpu.iter().map(|it| it.1).filter(|it| it.samples > 0).sum();
            (sampled.samples > 0).then(|| seconds(sampled.amount) / sampled.samples as f64)
        };
        let mut runs = Self {
            base: side(base)?,
            new: side(new)?,
            paths,
            period: all().filter_map(period).reduce(f64::max).unwrap_or(USUAL_PERIOD),
            periods: BTreeMap::new(),
            has_wall: all()
                .all(|analysis| analysis.profile.metric_for(Role::ElapsedTime).is_some()),
        };
        for run in runs.base.iter().chain(&runs.new) {
            for (call, part) in run.own_times(TimeScope::All, runs.has_wall)?.into_keys() {
                let activity = runs.paths.all[call].activity;
                runs.paths.child(call, Step::Own(part), activity);
            }
        }
        runs.periods = runs.periods_of_leaves()?;
        Ok(runs)
    }

    fn periods_of_leaves(&self) -> Result<BTreeMap<PathId, f64>> {
        let mut sums = BTreeMap::<PathId, Cost>::new();
        for run in self.all() {
            let kernel = run.analysis.values_for(Role::KernelTime)?;
            for (part, values) in [(Part::User, &run.analysis.cpu), (Part::Kernel, &kernel)] {
                for (context, cost) in values.iter().filter(|it| it.1.samples > 0) {
                    let leaf = self.paths.leaf(run.path(context), part);
                    leaf.into_iter().for_each(|leaf| *sums.entry(leaf).or_default() += cost);
                }
            }
        }
        Ok(sums
            .into_iter()
            .map(|(leaf, it)| (leaf, seconds(it.amount) / it.samples as f64))
            .collect())
    }

    pub fn all(&self) -> impl Iterator<Item = &Run<'a>> {
        self.base.iter().chain(&self.new)
    }

    pub fn series(&self, value: impl Fn(&Run) -> f64) -> Series {
        Series {
            base: self.base.iter().map(&value).collect(),
            new: self.new.iter().map(&value).collect(),
        }
    }

    pub fn zero(&self) -> Series {
        self.series(|_| 0.0)
    }

    /// A series for each key that any run has an amount for. Runs come in the order of [`Self::all`].
    pub fn tabulate<Key: Ord>(
        &self,
        mut amounts: impl FnMut(&Run) -> Result<Vec<(Key, f64)>>,
    ) -> Result<BTreeMap<Key, Series>> {
        let mut table = BTreeMap::new();
        for (index, run) in self.all().enumerate() {
            for (key, amount) in amounts(run)? {
                let series = table.entry(key).or_insert_with(|| self.zero());
                *match index.checked_sub(self.base.len()) {
                    None => &mut series.base[index],
                    Some(index) => &mut series.new[index],
                } += amount * run.weight;
            }
        }
        Ok(table)
    }

    pub fn times(&self, among: TimeScope) -> Result<Times> {
        self.tabulate(|run| {
            let leaf = |((call, part), time)| Some((self.paths.leaf(call, part)?, time));
            Ok(run.own_times(among, self.has_wall)?.into_iter().filter_map(leaf).collect())
        })
    }
}

/// A call that spends most of its time in its own code is placed at its hottest line.
fn places<'a>(analysis: &'a Analysis) -> impl Fn(CallId) -> Option<String> + 'a {
    let (profile, tree) = (analysis.profile, &analysis.tree);
    let mut hottest = Table::<CallId, _>::from(vec![(0, None); tree.calls.len()]);
    for (context, cost) in analysis.cpu.iter() {
        let (call, scope) = (tree.of_context[context], profile.tree[context].scope);
        if let (Scope::Line(line), Activity::Compute) = (scope, tree.calls[call].activity) {
            hottest[call] = hottest[call].max((cost.amount, Some(line)));
        }
    }
    let costs = tree.costs(analysis.cpu.iter());
    move |call| {
        let line =
            hottest[call].1.filter(|_| 2 * costs.own(call).amount > costs.inclusive(call).amount);
        let line = line.filter(|_| !analysis.is_system(call));
        line.map(|line| profile.place(line)).or_else(|| analysis.place(call))
    }
}

impl<'a> Run<'a> {
    fn new(analysis: &'a Analysis<'a>, paths: &mut Paths) -> Result<Self> {
        let (path_of, workers) = (paths.add(analysis, places(analysis)), Workers::of(analysis));
        let mut run = Self { analysis, path_of, weight: 1.0, workers, stalls: Vec::new() };
        for position in 0..analysis.teams.len() {
            let threads = run.threads(TimeScope::Team(position)).into_iter();
            let waits = run.blocked(&Vec::from_iter(threads.filter(|it| !run.is_helper(it))))?;
            let own =
                waits.iter().filter(|it| analysis.folding.activity(it.0) == Activity::Compute);
            run.stalls.push(seconds(own.map(|it| it.1).sum::<Cost>().amount));
        }
        Ok(run)
    }

    fn is_helper(&self, thread: &ThreadId) -> bool {
        self.workers.helpers.binary_search(thread).is_ok()
    }

    /// Where these threads were blocked. A wait without a path explains nothing. A helper sleeps for
    /// as long as the run lasts, whatever made it longer, so only its waits for files and locks count.
    fn blocked(&self, threads: &[ThreadId]) -> Result<Values> {
        let (analysis, profile) = (self.analysis, self.analysis.profile);
        let Some(metric) = profile.metric_for(Role::BlockedTime) else {
            return Ok(Values::default());
        };
        let (helpers, workers): (Vec<_>, Vec<_>) =
            threads.iter().partition(|it| self.is_helper(it));
        let holds_up = |&(context, _): &(ContextId, Cost)| {
            let mut calls =
                profile.tree.ancestry(context).filter_map(|it| profile.tree[it].scope.function());
            calls.any(|function| is_c_call(profile, function, HOLDING_UP))
        };
        let helpers = analysis.thread_values(&helpers, metric)?;
        let workers = analysis.thread_values(&workers, metric)?;
        let waits = workers.iter().chain(helpers.iter().filter(holds_up));
        Ok(Values::new(waits.filter(|it| !analysis.is_unplaced(it.0)).collect(), Combine::Sum))
    }

    pub fn path(&self, context: ContextId) -> PathId {
        self.path_of[self.analysis.tree.of_context[context]]
    }

    pub fn teams(&self, among: TimeScope) -> &[Team] {
        let teams = &self.analysis.teams;
        if let TimeScope::Team(position) = among { &teams[position..=position] } else { teams }
    }

    fn threads(&self, among: TimeScope) -> Vec<ThreadId> {
        let (profile, teams) = (self.analysis.profile, self.teams(among).iter());
        match among {
            TimeScope::Helpers => return self.workers.helpers.clone(),
            TimeScope::BusiestThreads => {}
            TimeScope::All | TimeScope::Team(_) => {
                let processes = teams.flat_map(|team| &team.processes);
                let threads =
                    processes.flat_map(|&it| profile.cpu_threads_in(it, self.analysis.selection));
                return threads.filter(|&id| !profile.thread(id).is_idle).collect();
            }
        }
        let by_work = |a: &&Lane, b: &&Lane| a.time.useful().total_cmp(&b.time.useful());
        let busiest = teams.filter_map(|team| team.lanes.iter().max_by(by_work));
        busiest.flat_map(|lane| lane.threads.iter().copied()).collect()
    }

    fn own_times(
        &self,
        among: TimeScope,
        with_wall: bool,
    ) -> Result<BTreeMap<(PathId, Part), f64>> {
        let analysis = self.analysis;
        let values = |role| match (analysis.profile.metric_for(role), among) {
            (None, _) => Ok(Values::default()),
            (Some(metric), TimeScope::All) => analysis.values(metric),
            (Some(metric), TimeScope::Team(position)) => analysis.profile.group_values(
                &analysis.teams[position].processes,
                metric,
                analysis.selection,
            ),
            (Some(metric), TimeScope::BusiestThreads | TimeScope::Helpers) => {
                analysis.thread_values(&self.threads(among), metric)
            }
        };
        let mut times = BTreeMap::new();
        let mut add = |values: &Values, part, sign: f64| {
            // A runtime's time in the kernel is a way of waiting like any other.
            let told_apart = |context| analysis.folding.activity(context) == Activity::Compute;
            let is_kernel = part == Part::Kernel || (part == Part::User && sign < 0.0);
            for (context, cost) in values.iter().filter(|it| !is_kernel || told_apart(it.0)) {
                *times.entry((self.path(context), part)).or_insert(0.0) +=
                    sign * seconds(cost.amount);
            }
        };
        let kernel = values(Role::KernelTime)?;
        add(&values(Role::CpuTime)?, Part::User, 1.0);
        add(&kernel, Part::User, -1.0);
        add(&kernel, Part::Kernel, 1.0);
        add(&values(Role::IdleBlame)?, Part::Blame, 1.0);
        let measured = |role| analysis.profile.metric_for(role).filter(|_| with_wall);
        let threads = self.threads(among);
        if measured(Role::BlockedTime).is_some() {
            add(&self.blocked(&threads)?, Part::Blocked, 1.0);
        } else if let Some(wall) = measured(Role::ElapsedTime) {
            let workers = Vec::from_iter(threads.into_iter().filter(|it| !self.is_helper(it)));
            add(&analysis.thread_values(&workers, wall)?, Part::Blocked, 1.0);
            add(&analysis.thread_values(&workers, MetricId::CPU)?, Part::Blocked, -1.0);
        }
        times.retain(|_, time| *time > 0.0);
        Ok(times)
    }
}
