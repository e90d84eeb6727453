//! The heap in a few figures, for a run under `-e HEAP`.

use super::Analysis;
use super::culprits::Culprit;
use crate::model::{ProcessId, Role, Values};
use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

/// All are estimates.
#[derive(Debug, Serialize)]
pub struct Heap {
    /// Of the process with the highest peak.
    pub peak_bytes: u64,
    pub peak_rank: Option<u32>,
    /// The code that held most of that.
    pub peak_holder: Option<String>,
    /// Over all processes.
    pub at_exit_bytes: u64,
    pub allocated_bytes: u64,
    pub allocations: u64,
}

impl Heap {
    /// `None` if the run did not measure it.
    pub fn new(analysis: &Analysis) -> Result<Option<Self>> {
        let processes = Vec::from_iter(analysis.profile.selected_processes(analysis.selection));
        let Some((largest, peak)) = analysis.largest_heap(&processes, Role::HeapPeak)? else {
            return Ok(None);
        };
        let total = |role| analysis.values_for(role).map(|it| it.total().amount);
        Ok(Some(Self {
            peak_bytes: peak.total().amount,
            peak_rank: analysis.profile.processes[largest].rank,
            peak_holder: analysis.holders(&peak).first().map(|it| it.0.to_string()),
            at_exit_bytes: total(Role::HeapAtExit)?,
            allocated_bytes: total(Role::HeapAllocated)?,
            allocations: total(Role::HeapAllocations)?,
        }))
    }
}

impl Analysis<'_> {
    /// The one of these processes that has most of a role's metric, and its values.
    pub fn largest_heap(
        &self,
        processes: &[ProcessId],
        role: Role,
    ) -> Result<Option<(ProcessId, Values)>> {
        let Some(metric) = self.profile.metric_for(role) else { return Ok(None) };
        let values = |id| self.profile.process_values(id, metric, self.selection);
        let totals = processes.par_iter().map(|&id| Ok((values(id)?.total().amount, id)));
        let largest = totals.collect::<Result<Vec<_>>>()?.into_iter().max();
        largest.map(|(_, id)| Ok((id, values(id)?))).transpose()
    }

    /// The most first.
    pub fn holders(&self, values: &Values) -> Vec<(Culprit, f64)> {
        self.by_culprit(values.iter().map(|(context, cost)| (context, cost.amount as f64)))
    }
}
