//! The run in a few slices of equal length: what threads did, and how much memory it took.

use super::calls::CallId;
use super::{Analysis, ratio, seconds};
use crate::model::{ContextId, Cost, Role, ThreadId};
use anyhow::{Result, ensure};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;

const SLICES: u64 = 20;

#[derive(Debug, Serialize)]
pub struct Slice {
    /// Seconds since the run began.
    pub from: f64,
    pub to: f64,
    /// How many threads did so, on average. Idle ones are left out.
    pub running_threads: f64,
    pub blocked_threads: f64,
    /// Of the largest process.
    pub memory_bytes: Option<u64>,
    /// The call with the most of that time in its own code, and its share.
    pub hottest: Option<String>,
    pub hottest_share: f64,
}

/// Nanoseconds by slice and context.
type Weights = FxHashMap<(usize, ContextId), f64>;

pub fn slices(analysis: &Analysis) -> Result<Vec<Slice>> {
    let (profile, selection) = (analysis.profile, analysis.selection);
    ensure!(profile.has_traces(), "this profile has no timeline; profile the program again");
    let processes = || profile.selected_processes(selection).map(|id| &profile.processes[id]);
    let start_ns = processes().map(|it| it.start_ns).min().unwrap_or(0);
    let end_ns = processes().map(|it| it.end_ns()).max().unwrap_or(0);
    let step_ns = (end_ns - start_ns).div_ceil(SLICES).max(1);
    let times = |slice: usize| {
        let [from, to] = [slice, slice + 1].map(|it| start_ns.saturating_add(it as u64 * step_ns));
        from..to.min(end_ns)
    };
    let slice_at =
        |time_ns: u64| (time_ns.saturating_sub(start_ns) / step_ns).min(SLICES - 1) as usize;
    let counts = |&id: &ThreadId| selection.thread.is_some() || !profile.thread(id).is_idle;
    let threads = Vec::from_iter(profile.selected_threads(selection).filter(counts));
    let add_thread = |mut weights: Weights, &id: &ThreadId| -> Result<Weights> {
        for extent in profile.extents(id)? {
            for slice in slice_at(extent.times.start)..=slice_at(extent.times.end) {
                *weights.entry((slice, extent.context)).or_default() +=
                    extent.weight_within(&times(slice));
            }
        }
        Ok(weights)
    };
    let join = |mut sums: Weights, more: Weights| {
        more.into_iter().for_each(|(key, weight)| *sums.entry(key).or_default() += weight);
        Ok(sums)
    };
    let weights = threads
        .par_iter()
        .try_fold(Weights::default, add_thread)
        .try_reduce(Weights::default, join)?;

    let blocked = FxHashMap::from_iter(analysis.values_for(Role::BlockedTime)?.iter());
    let cpu = FxHashMap::from_iter(analysis.cpu.iter());
    let blocked_share = |context| {
        let [blocked, cpu] =
            [&blocked, &cpu].map(|it| it.get(&context).map_or(0.0, |it| it.amount as f64));
        ratio(blocked, blocked + cpu)
    };
    let slice = |slice| {
        let own = || weights.iter().filter(move |it| it.0.0 == slice).map(|(key, &ns)| (key.1, ns));
        let costs =
            analysis.tree.costs(own().map(|(id, ns)| (id, Cost { amount: ns as u64, samples: 0 })));
        let (all_ns, hottest) = (costs.total().amount as f64, costs.hottest(CallId::ROOT));
        let blocked_ns = own().fold(0.0, |sum, (context, ns)| sum + ns * blocked_share(context));
        let times = times(slice);
        let length_ns = times.end.saturating_sub(times.start) as f64;
        Slice {
            from: seconds(times.start),
            to: seconds(times.end),
            running_threads: ratio((all_ns - blocked_ns).max(0.0), length_ns),
            blocked_threads: ratio(blocked_ns, length_ns),
            memory_bytes: processes().filter_map(|process| process.largest_size(&times)).max(),
            hottest: (all_ns > 0.0).then(|| analysis.describe(hottest)),
            hottest_share: ratio(costs.own(hottest).amount as f64, all_ns),
        }
    };
    Ok((0..SLICES as usize).map(slice).collect())
}
