//! The run in a few slices of equal length: what threads did, and how much memory it took.

use super::calls::CallId;
use super::{Analysis, ratio, seconds};
use crate::model::{ContextId, Cost, Extent, Role, ThreadId};
use anyhow::{Result, ensure};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

const SLICES: u64 = 20;

#[derive(Debug, Serialize)]
pub struct Slice {
    /// Seconds since the run began.
    pub from: f64,
    pub to: f64,
    /// How many threads did so, on average. The waits of idle ones are left out.
    pub running_threads: f64,
    pub blocked_threads: f64,
    /// How many of the devices' streams were at work, on average. `None` if there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy_streams: Option<f64>,
    /// Of the largest process.
    pub memory_bytes: Option<u64>,
    /// The call with the most running time in its own code, and its share. If no thread ran for half
    /// the slice, the same of the blocked time.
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
        let [from, to] =
            [slice, slice + 1].map(|it| start_ns.saturating_add(step_ns.saturating_mul(it as u64)));
        from..to.min(end_ns)
    };
    let slice_at =
        |time_ns: u64| (time_ns.saturating_sub(start_ns) / step_ns).min(SLICES - 1) as usize;
    let (threads, streams): (Vec<_>, Vec<_>) =
        profile.selected_threads(selection).partition(|&id| profile.thread(id).is_on_cpu());
    let add_thread = |mut weights: Weights, &id: &ThreadId| -> Result<Weights> {
        let (thread, mut extents) = (profile.thread(id), profile.extents(id)?);
        if let Some(metric) = profile.metric_for(Role::BlockedTime) {
            let waits = profile.thread_values(id, metric)?;
            if thread.is_idle && selection.thread.is_none() {
                let places = FxHashSet::from_iter(waits.iter().map(|it| it.0));
                extents.retain(|extent| !places.contains(&extent.context));
            } else if let Some((context, cost)) = waits.iter().find(|it| analysis.is_unplaced(it.0))
            {
                // Nothing says when that was.
                extents.push(Extent {
                    times: thread.start_ns..thread.end_ns,
                    weight_ns: cost.amount,
                    context,
                });
            }
        }
        for extent in extents {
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
    let weigh = |tracks: &[ThreadId]| {
        tracks.par_iter().try_fold(Weights::default, add_thread).try_reduce(Weights::default, join)
    };
    let (weights, of_streams) = (weigh(&threads)?, weigh(&streams)?);

    let blocked = FxHashMap::from_iter(analysis.values_for(Role::BlockedTime)?.iter());
    let cpu = FxHashMap::from_iter(analysis.cpu.iter());
    let blocked_share = |context| {
        let [blocked, cpu] =
            [&blocked, &cpu].map(|it| it.get(&context).map_or(0.0, |it| it.amount as f64));
        if analysis.is_unplaced(context) { blocked.min(1.0) } else { ratio(blocked, blocked + cpu) }
    };
    let slice = |slice| {
        let own = || weights.iter().filter(move |it| it.0.0 == slice).map(|(key, &ns)| (key.1, ns));
        let times = times(slice);
        let length_ns = times.end.saturating_sub(times.start) as f64;
        let costs = |share: &dyn Fn(ContextId) -> f64| {
            let cost =
                |(id, ns): (_, f64)| (id, Cost { amount: (ns * share(id)) as u64, samples: 0 });
            analysis.tree.costs(own().map(cost))
        };
        let [running, blocked] = [costs(&|id| 1.0 - blocked_share(id)), costs(&blocked_share)];
        let [running_threads, blocked_threads] =
            [&running, &blocked].map(|costs| ratio(costs.total().amount as f64, length_ns));
        // While some thread works, those that wait are probably waiting for it.
        let costs = if running_threads >= blocked_threads.min(0.5) { running } else { blocked };
        let (all_ns, hottest) = (costs.total().amount as f64, costs.hottest(CallId::ROOT));
        Slice {
            from: seconds(times.start),
            to: seconds(times.end),
            running_threads,
            blocked_threads,
            busy_streams: (!streams.is_empty()).then(|| {
                let own = of_streams.iter().filter(|it| it.0.0 == slice);
                ratio(own.fold(0.0, |sum, it| sum + it.1), length_ns)
            }),
            memory_bytes: processes().filter_map(|process| process.largest_size(&times)).max(),
            hottest: (all_ns > 0.0).then(|| analysis.describe(hottest)),
            hottest_share: ratio(costs.own(hottest).amount as f64, all_ns),
        }
    };
    Ok((0..SLICES as usize).map(slice).collect())
}
