//! Narrows a profile to a stretch of its run, by its timelines.
//!
//! A context keeps the part of its values that its entries in the thread's timeline have within the
//! stretch. One that has no entry goes by the nearest context above it that has some below it.

use crate::database::{DetailsWriter, ProcessBlocks, Store};
use crate::model::details::blocks::MetricValues;
use crate::model::*;
use anyhow::{Result, ensure};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

const PROCESSES_AT_ONCE: usize = 256;

/// `times` count from the start of the profile.
pub fn narrow(profile: Profile, times: &Range<u64>) -> Result<Profile> {
    ensure!(
        profile.has_traces(),
        "this profile has no timeline, so it takes neither --from nor --to; profile the program again"
    );
    let (mut details, mut processes) = (DetailsWriter::new(Store::default()), Table::default());
    for batch in Vec::from_iter(profile.processes.ids()).chunks(PROCESSES_AT_ONCE) {
        let narrowed = batch.par_iter().map(|&id| narrow_process(&profile, id, times));
        for (process, blocks, sum) in narrowed.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            details.add_process(blocks, &sum)?;
            processes.push(process);
        }
    }
    ensure!(
        !processes.is_empty(),
        "no process ran in that stretch; the run lasted {:.3} s",
        profile.wall_ns() as f64 / 1e9
    );
    for file in profile.files.ids() {
        details.add_source(profile.source(file)?.as_deref().map(str::as_bytes))?;
    }
    let metrics = profile.metrics.iter().filter(|it| has_times(it)).cloned().collect();
    Ok(Profile { processes, metrics, details: details.finish()?, ..profile })
}

fn scale(number: &mut u64, share: f64) {
    *number = (*number as f64 * share).round() as u64;
}

fn scale_usage(usage: &mut Usage, share: f64) {
    let Usage { cpu_ns, kernel_ns, minor_faults, major_faults, descheduled_ns, .. } = usage;
    let switches = [&mut usage.voluntary_switches, &mut usage.involuntary_switches];
    let counts = [cpu_ns, kernel_ns, minor_faults, major_faults].into_iter().chain(switches);
    counts.chain(descheduled_ns).for_each(|count| scale(count, share));
}

/// `None` if it did not run then.
fn narrow_process(
    profile: &Profile,
    id: ProcessId,
    times: &Range<u64>,
) -> Result<Option<(Process, ProcessBlocks, MetricValues)>> {
    let whole = &profile.processes[id];
    let (mut blocks, mut threads) = (ProcessBlocks::default(), Vec::new());
    let (mut sums, mut longest_ns) = (vec![Vec::new(); profile.metrics.len()], 0);
    for thread_id in profile.threads_of(id) {
        let thread = profile.thread(thread_id);
        if share_within(&(thread.start_ns..thread.end_ns), times) == 0.0 {
            continue;
        }
        let (mut trace, extents) = (profile.trace(thread_id)?, profile.extents(thread_id)?);
        let shares = Shares::new(profile, thread_id, &extents, times)?;
        let mut values = narrow_values(profile, thread_id, &shares)?;
        let whole_cpu = profile.thread_values(thread_id, MetricId::CPU)?;
        if trace.samples.iter().any(|sample| sample.weight_ns > 0) {
            recount(&mut values[0].1, independent_samples(&extents, &whole_cpu, times));
        }
        let seen: f64 = extents.iter().map(|it| it.weight_within(times)).sum();
        longest_ns = longest_ns.max(seen as u64);
        let mut extents = extents.iter().map(|it| share_within(&it.times, times));
        trace.samples.retain_mut(|sample| clip(sample, extents.next().unwrap_or(0.0), times));
        blocks.add_thread(&values, &narrow_keys(profile, thread_id, &shares)?, Some(&trace));
        values.iter().for_each(|(metric, it)| sums[metric.0 as usize].extend(it.iter()));
        let cpu = [whole_cpu.total(), values[0].1.total()];
        threads.push(narrow_thread(thread.clone(), cpu, whole.stopped_ns > 0, times));
    }
    if threads.is_empty() {
        return Ok(None);
    }
    let sum = |((new, old), costs)| (new, Values::new(costs, profile.metrics[old].combine));
    let sum: MetricValues = kept_metrics(profile).zip(sums).map(sum).collect();
    blocks.add_sum(&sum);
    let (start_ns, cpu_ns) = (whole.start_ns.max(times.start), sum[0].1.total().amount);
    let mut process = Process {
        start_ns,
        wall_ns: whole.end_ns().min(times.end).saturating_sub(start_ns),
        cpu_ns,
        peak_memory_bytes: whole.largest_size(times).unwrap_or(whole.peak_memory_bytes),
        threads,
        ..whole.clone()
    };
    process.positions.retain(|_| whole.end_ns() <= times.end);
    let share = share_within(&(whole.start_ns..whole.end_ns()), times);
    let counts = [&mut process.brief_threads, &mut process.run.collector_ns];
    counts.into_iter().for_each(|count| scale(count, share));
    process.stopped_ns = whole.stopped_ns.min(process.wall_ns.saturating_sub(longest_ns));
    scale_usage(&mut process.brief_usage, share);
    let skipped_us = (start_ns - whole.start_ns) / 1000;
    let earlier = process.resident.partition_point(|point| point.time_us <= skipped_us);
    process.resident.drain(..earlier.saturating_sub(1));
    process.resident.iter_mut().for_each(|it| it.time_us = it.time_us.saturating_sub(skipped_us));
    process.resident.retain(|point| point.time_us <= process.wall_ns / 1000);
    Ok(Some((process, blocks, sum)))
}

/// Keeps the `share` of an entry that lies within the times. Returns whether there is any.
fn clip(sample: &mut TraceSample, share: f64, times: &Range<u64>) -> bool {
    sample.time_ns = sample.time_ns.clamp(times.start, times.end);
    scale(&mut sample.duration_ns, share);
    scale(&mut sample.weight_ns, share);
    share > 0.0
}

/// On how many samples the CPU time within these times rests. A point of the usual weight is one
/// sample, however many were joined in it. A heavier one is several that found the same context.
fn independent_samples(extents: &[Extent], cpu: &Values, times: &Range<u64>) -> f64 {
    let contexts = FxHashSet::from_iter(cpu.iter().map(|it| it.0));
    let mut running = Vec::from_iter(extents.iter().filter(|it| contexts.contains(&it.context)));
    running.sort_unstable_by_key(|extent| extent.weight_ns);
    let usual_ns = running.get(running.len() / 2).map_or(1, |it| it.weight_ns);
    let samples = |it: &&Extent| it.weight_within(times) / it.weight_ns.min(usual_ns).max(1) as f64;
    running.iter().map(samples).sum()
}

/// Shares out so many samples by amount, among the contexts that had any.
fn recount(cpu: &mut Values, samples: f64) {
    let (each, mut reached) = (samples / cpu.total().amount.max(1) as f64, 0.5_f64);
    let costs = cpu.iter().map(|(context, cost)| {
        let before = reached.floor();
        reached += cost.amount as f64 * each;
        (context, Cost { samples: (reached.floor() - before) as u64, ..cost })
    });
    *cpu = Vec::from_iter(costs).into();
}

/// The kernel's counts and the agent's go with the thread's CPU time: all of it, and the part kept.
/// If sampling `was_stopped`, the kernel has counted more than was sampled.
fn narrow_thread(
    mut thread: Thread,
    [all, kept]: [Cost; 2],
    was_stopped: bool,
    times: &Range<u64>,
) -> Thread {
    let share_of_life = share_within(&(thread.start_ns..thread.end_ns), times);
    let share =
        |kept: u64, all: u64| if all > 0 { kept as f64 / all as f64 } else { share_of_life };
    let (of_time, of_samples) = (share(kept.amount, all.amount), share(kept.samples, all.samples));
    scale_usage(&mut thread.usage, if was_stopped { share_of_life } else { of_time });
    let Sampling { samples, partial, dropped, handler_ns, signals_ns, on_tick_ns, .. } =
        &mut thread.sampling;
    let counts = [samples, dropped].into_iter().chain(partial.iter_mut().map(|it| &mut it.1));
    counts.for_each(|count| scale(count, of_samples));
    [handler_ns, signals_ns, on_tick_ns].into_iter().for_each(|ns| scale(ns, of_time));
    Thread {
        start_ns: thread.start_ns.max(times.start),
        end_ns: thread.end_ns.min(times.end),
        ..thread
    }
}

/// The new and the old id of each metric that a stretch has. CPU time stays the first.
fn kept_metrics(profile: &Profile) -> impl Iterator<Item = (MetricId, MetricId)> {
    (0..).map(MetricId).zip(profile.metrics.ids().filter(|&id| has_times(&profile.metrics[id])))
}

fn narrow_values(profile: &Profile, thread: ThreadId, shares: &Shares) -> Result<MetricValues> {
    let narrowed = |(id, old): (MetricId, MetricId)| {
        let (metric, values) = (&profile.metrics[old], profile.thread_values(thread, old)?);
        let costs =
            values.iter().filter_map(|(at, cost)| Some((at, shares.part(metric, at, cost)?)));
        Ok((id, Values::new(costs.collect(), metric.combine)))
    };
    kept_metrics(profile).map(narrowed).collect()
}

fn narrow_keys(
    profile: &Profile,
    thread: ThreadId,
    shares: &Shares,
) -> Result<Vec<(MetricId, KeyedCost)>> {
    let mut keyed = Vec::new();
    for (id, old) in kept_metrics(profile) {
        for it in profile.keyed_costs(thread, old)? {
            let cost = shares.part(&profile.metrics[old], it.context, it.cost);
            keyed.extend(cost.map(|cost| (id, KeyedCost { cost, ..it })));
        }
    }
    Ok(keyed)
}

/// Whether a stretch of the run can be given its part of a metric. Exact counts have no times, and
/// nor has the heap.
pub fn has_times(metric: &Metric) -> bool {
    metric.accuracy == Accuracy::Estimated && !metric.role.is_of_heap()
        || matches!(metric.role, Role::CpuTime | Role::DeviceTime)
}

/// A weight within the stretch, and in the whole run.
type Weights = FxHashMap<ContextId, [f64; 2]>;

struct Shares<'a> {
    tree: &'a Tree,
    own: Weights,
    inclusive: Weights,
    of_life: f64,
    has_start: bool,
    /// Brings the estimates' sum to the time that the timeline has within the stretch.
    correction: f64,
}

impl<'a> Shares<'a> {
    fn new(
        profile: &'a Profile,
        id: ThreadId,
        extents: &[Extent],
        times: &Range<u64>,
    ) -> Result<Self> {
        let add = |sums: &mut Weights, context, [within, all]: [f64; 2]| {
            let sums = sums.entry(context).or_default();
            *sums = [sums[0] + within, sums[1] + all];
        };
        let (mut own, mut inclusive) = (Weights::default(), Weights::default());
        for extent in extents {
            add(&mut own, extent.context, [extent.weight_within(times), extent.weight_ns as f64]);
        }
        for (&context, &weights) in &own {
            profile.tree.ancestry(context).for_each(|above| add(&mut inclusive, above, weights));
        }
        let thread = profile.thread(id);
        let mut shares = Self {
            tree: &profile.tree,
            own,
            inclusive,
            of_life: share_within(&(thread.start_ns..thread.end_ns), times),
            has_start: times.contains(&profile.processes[id.process].start_ns),
            correction: 1.0,
        };
        let (mut estimated, mut all) = (0.0, 0.0);
        for metric in profile.metrics_in_timeline() {
            for (context, cost) in profile.thread_values(id, metric)?.iter() {
                if let Some(share) = shares.by_timeline(context) {
                    estimated += share * cost.amount as f64;
                    all += cost.amount as f64;
                }
            }
        }
        if let Some(share) = shares.by_timeline(ContextId::ROOT).filter(|_| estimated > 0.0) {
            shares.correction = share * all / estimated;
        }
        Ok(shares)
    }

    fn by_timeline(&self, context: ContextId) -> Option<f64> {
        let has_no_time =
            matches!(self.tree[context].scope, Scope::Marker(Marker::StartUp | Marker::Unsampled));
        let above = || self.tree.ancestry(context).find_map(|id| self.inclusive.get(&id));
        let [within, all] = self.own.get(&context).or_else(|| above().filter(|_| !has_no_time))?;
        Some(within / all * self.correction)
    }

    /// `None` if nothing is left.
    fn part(&self, metric: &Metric, context: ContextId, mut cost: Cost) -> Option<Cost> {
        let share = self.of(context);
        let is_peak = metric.combine == Combine::Max;
        scale(&mut cost.amount, if is_peak { share.ceil().min(1.0) } else { share });
        scale(&mut cost.samples, share);
        (cost.amount > 0).then_some(cost)
    }

    fn of(&self, context: ContextId) -> f64 {
        self.by_timeline(context).unwrap_or(match self.tree[context].scope {
            Scope::Marker(Marker::StartUp) => f64::from(self.has_start),
            _ => self.of_life,
        })
    }
}
