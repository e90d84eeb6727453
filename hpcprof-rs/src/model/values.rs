//! Metric values: sparse for one thread or process, dense for a whole selection.

use super::details::Block;
use super::{
    Combine, ContextId, MetricId, ProcessId, Profile, Role, Selection, Table, ThreadId, Tree,
};
use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    /// In the metric's unit.
    pub amount: u64,
    /// How many samples the amount comes from; 0 for an exact count.
    pub samples: u64,
}

impl Cost {
    pub fn join(&mut self, other: Self, combine: Combine) {
        self.amount = combine.of(self.amount, other.amount);
        self.samples = self.samples.saturating_add(other.samples);
    }
}

/// For a metric that is known to be summed, as all with a role are.
impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.join(other, Combine::Sum);
    }
}

impl std::iter::Sum for Cost {
    fn sum<Costs: Iterator<Item = Self>>(costs: Costs) -> Self {
        let mut sum = Self::default();
        costs.for_each(|cost| sum += cost);
        sum
    }
}

/// One metric's exclusive costs, in order of context, for the contexts that have any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Values {
    costs: Vec<(ContextId, Cost)>,
    pub combine: Combine,
}

impl Values {
    /// Sorts the costs, and combines those of one context.
    pub fn new(mut costs: Vec<(ContextId, Cost)>, combine: Combine) -> Self {
        costs.sort_unstable_by_key(|&(context, _)| context);
        costs.dedup_by(|later, kept| {
            if later.0 == kept.0 {
                kept.1.join(later.1, combine);
            }
            later.0 == kept.0
        });
        Self { costs, combine }
    }

    pub fn iter(&self) -> impl Iterator<Item = (ContextId, Cost)> {
        self.costs.iter().copied()
    }

    pub fn total(&self) -> Cost {
        self.combined(&self.costs)
    }

    /// The cost of a context and all under it.
    pub fn inclusive(&self, tree: &Tree, context: ContextId) -> Cost {
        let position = |bound| self.costs.partition_point(|&(id, _)| id < bound);
        self.combined(&self.costs[position(context)..position(tree[context].end)])
    }

    fn combined(&self, costs: &[(ContextId, Cost)]) -> Cost {
        let mut all = Cost::default();
        costs.iter().for_each(|&(_, cost)| all.join(cost, self.combine));
        all
    }
}

/// For costs that are summed.
impl From<Vec<(ContextId, Cost)>> for Values {
    fn from(costs: Vec<(ContextId, Cost)>) -> Self {
        Self::new(costs, Combine::Sum)
    }
}

/// One metric's costs in every context.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Totals {
    /// On the context itself. A function's own cost is mostly on its lines: see [`Tree::frame`].
    pub exclusive: Table<ContextId, Cost>,
    pub inclusive: Table<ContextId, Cost>,
    pub combine: Combine,
}

impl Totals {
    pub fn new(tree: &Tree, values: &Values) -> Self {
        let mut exclusive = Table::from(vec![Cost::default(); tree.len()]);
        values.iter().for_each(|(context, cost)| exclusive[context] = cost);
        let mut inclusive = exclusive.clone();
        for (id, context) in tree.entries().rev() {
            if let Some(parent) = context.parent {
                let cost = inclusive[id];
                inclusive[parent].join(cost, values.combine);
            }
        }
        Self { exclusive, inclusive, combine: values.combine }
    }

    pub fn total(&self) -> Cost {
        self.inclusive[ContextId::ROOT]
    }

    pub fn values(&self) -> Values {
        let costs = self.exclusive.entries().map(|(context, &cost)| (context, cost));
        Values { costs: costs.filter(|(_, cost)| cost.amount > 0).collect(), combine: self.combine }
    }
}

impl Profile {
    /// One read, whatever the number of working threads, if everything is selected.
    pub fn totals(&self, metric: MetricId, selection: Selection) -> Result<Totals> {
        let values = if selection == Selection::default() {
            let all = self.stored_values(self.details.job_block(metric), metric)?;
            self.without_idle(all, metric, self.selected_threads(selection))?
        } else {
            let processes: Vec<_> = self.selected_processes(selection).collect();
            let each = processes.par_iter().map(|&id| self.process_values(id, metric, selection));
            let joined = |costs| Values::new(costs, self.metrics[metric].combine);
            each.try_reduce(|| joined(Vec::new()), |a, b| Ok(joined([a.costs, b.costs].concat())))?
        };
        Ok(Totals::new(&self.tree, &values))
    }

    /// The values of a process's selected threads together. It is one read, however many they are.
    pub fn process_values(
        &self,
        process: ProcessId,
        metric: MetricId,
        selection: Selection,
    ) -> Result<Values> {
        match self.threads_in(process, selection).next() {
            None => Ok(Values::new(Vec::new(), self.metrics[metric].combine)),
            Some(thread) if selection.thread.is_some() => self.thread_values(thread, metric),
            Some(_) => {
                let all =
                    self.stored_values(self.details.process_block(process, metric), metric)?;
                self.without_idle(all, metric, self.threads_of(process))
            }
        }
    }

    /// The same for a few processes, such as those of one rank.
    pub fn group_values(
        &self,
        processes: &[ProcessId],
        metric: MetricId,
        selection: Selection,
    ) -> Result<Values> {
        let mut costs = Vec::new();
        for &process in processes {
            costs.extend(self.process_values(process, metric, selection)?.costs);
        }
        Ok(Values::new(costs, self.metrics[metric].combine))
    }

    pub fn thread_values(&self, thread: ThreadId, metric: MetricId) -> Result<Values> {
        self.stored_values(self.details.thread_block(thread, metric), metric)
    }

    /// A thread's part in the totals of a selection.
    pub fn part_in_totals(
        &self,
        thread: ThreadId,
        metric: MetricId,
        selection: Selection,
    ) -> Result<Values> {
        let summed = selection.thread.is_none().then_some(thread);
        self.without_idle(self.thread_values(thread, metric)?, metric, summed.into_iter())
    }

    /// The metric whose values in idle threads are left out of sums of this one.
    pub fn idle_part_of(&self, metric: MetricId) -> Option<MetricId> {
        let has_one = matches!(self.metrics[metric].role, Role::ElapsedTime | Role::BlockedTime);
        self.metric_for(Role::BlockedTime).filter(|_| has_one)
    }

    fn without_idle(
        &self,
        mut values: Values,
        metric: MetricId,
        threads: impl Iterator<Item = ThreadId>,
    ) -> Result<Values> {
        let Some(blocked) = self.idle_part_of(metric) else { return Ok(values) };
        for thread in threads.filter(|&id| self.thread(id).is_idle) {
            for (context, idle) in self.thread_values(thread, blocked)?.iter() {
                if let Ok(at) = values.costs.binary_search_by_key(&context, |it| it.0) {
                    let Cost { amount, samples } = &mut values.costs[at].1;
                    *amount = amount.saturating_sub(idle.amount);
                    *samples = samples.saturating_sub(idle.samples);
                }
            }
        }
        values.costs.retain(|(_, cost)| cost.amount > 0);
        Ok(values)
    }

    fn stored_values(&self, block: Block, metric: MetricId) -> Result<Values> {
        Ok(Values::new(
            self.details.costs(block, metric, &self.tree)?,
            self.metrics[metric].combine,
        ))
    }
}
