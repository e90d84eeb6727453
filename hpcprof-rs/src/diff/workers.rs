//! Tells the threads that share the program's work from those that do something else beside it.

use crate::analysis::teams::{Lane, Team};
use crate::analysis::{Analysis, ratio};
use crate::model::{FunctionId, MetricId, Scope, ThreadId};
use anyhow::Result;
use std::collections::BTreeMap;

/// Two threads do the same work if most of their time is in the same functions.
const SAME_WORK: f64 = 0.5;

#[derive(Default)]
pub struct Workers {
    /// How many processors the work is divided among, over all ranks.
    pub count: usize,
    /// Such as a logger or a progress thread. A main thread is never one.
    pub helpers: Vec<ThreadId>,
}

impl Workers {
    pub fn of(analysis: &Analysis) -> Result<Self> {
        let (profile, mut workers) = (analysis.profile, Self::default());
        for team in &analysis.teams {
            let lanes = sharing(analysis, team)?;
            workers.count += lanes.len();
            let threads = |&process| profile.cpu_threads_in(process, analysis.selection);
            workers.helpers.extend(team.processes.iter().flat_map(threads).filter(|id| {
                profile.thread(*id).number != 0 && lanes.iter().all(|it| !it.threads.contains(id))
            }));
        }
        workers.helpers.sort_unstable();
        Ok(workers)
    }
}

fn sharing<'a>(analysis: &Analysis, team: &'a Team) -> Result<Vec<&'a Lane>> {
    let openmp = Vec::from_iter(team.lanes.iter().filter(|lane| lane.openmp));
    let busiest = team.lanes.iter().max_by(|a, b| a.time.useful().total_cmp(&b.time.useful()));
    let Some(busiest) = busiest.filter(|_| openmp.is_empty() && team.lanes.len() > 1) else {
        return Ok(if openmp.is_empty() { team.lanes.iter().collect() } else { openmp });
    };
    let model = shares(analysis, busiest)?;
    let mut lanes = Vec::new();
    for lane in &team.lanes {
        let common = |(function, share): (_, f64)| share.min(*model.get(&function).unwrap_or(&0.0));
        let overlap: f64 = shares(analysis, lane)?.into_iter().map(common).sum();
        if overlap >= SAME_WORK || std::ptr::eq(lane, busiest) {
            lanes.push(lane);
        }
    }
    Ok(lanes)
}

/// A lane's CPU time by the program's innermost function that was not inlined.
fn shares(analysis: &Analysis, lane: &Lane) -> Result<BTreeMap<Option<FunctionId>, f64>> {
    let (tree, cpu) =
        (&analysis.profile.tree, analysis.thread_values(&lane.threads, MetricId::CPU)?);
    let (mut shares, total) = (BTreeMap::new(), cpu.total().amount as f64);
    for (context, cost) in cpu.iter() {
        let function = tree.ancestry(context).find_map(|id| {
            let fold = analysis.folding.contexts[id];
            match tree[id].scope {
                Scope::Function(function) if fold.shown == id && !fold.system => Some(function),
                _ => None,
            }
        });
        *shares.entry(function).or_default() += ratio(cost.amount as f64, total);
    }
    Ok(shares)
}
