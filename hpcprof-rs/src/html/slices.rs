//! How each cost is spread over the run, so that a stretch of the timeline can filter other views.
//!
//! The rule is that of [`crate::window`], for all slices in one pass: a context's value goes where
//! its thread's timeline has it, or else the nearest context above it.

use super::profile::PageTree;
use crate::model::*;
use crate::window::has_times;
use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::ops::Range;

/// With both, a metric takes at most about half a megabyte of the page.
const MOST_SLICES: u64 = 250;
const MOST_ROWS: usize = 2048;
/// Each has all the sums in memory.
const MOST_WORKERS: usize = 8;
/// What a row's weights add up to.
const WHOLE_WEIGHT: f64 = 1e5;

/// In microseconds.
#[derive(Clone, Copy, Serialize)]
pub struct Times {
    start: u64,
    pub length: u64,
    slice: u64,
}

#[derive(Serialize)]
pub struct Slices {
    /// The contexts that have a row. Any other counts in its nearest ancestor's.
    contexts: Vec<usize>,
    /// For each timed metric.
    metrics: Vec<Option<Vec<Row>>>,
}

/// The first slice that has any of a row's cost, and the weights from there on.
#[derive(Serialize)]
struct Row(usize, Vec<u32>);

/// The largest value within a stretch cannot be told from those of its threads' sum.
pub fn is_timed(metric: &Metric) -> bool {
    has_times(metric) && metric.combine == Combine::Sum
}

impl Times {
    /// Slices have a round length, so that their bounds are easy to give to `--from` and `--to`.
    pub fn new(profile: &Profile) -> Self {
        let start = profile.start_ns() / 1000;
        let length = profile.wall_ns() / 1000 - start + 1;
        let least = length.div_ceil(MOST_SLICES);
        let round = [1, 2, 5, 10].map(|factor| factor * 10_u64.pow(least.ilog10()));
        Self { start, length, slice: round.into_iter().find(|&it| it >= least).unwrap_or(least) }
    }

    fn count(self) -> usize {
        self.length.div_ceil(self.slice) as usize
    }

    /// Each slice that these nanoseconds touch, with its share of them.
    fn shares(self, times: &Range<u64>) -> impl Iterator<Item = (usize, f64)> {
        let at = move |ns: u64| {
            ((ns / 1000).saturating_sub(self.start) / self.slice).min(self.count() as u64 - 1)
        };
        let edge = move |slice: u64| (self.start + slice * self.slice).saturating_mul(1000);
        let (first, last) = (at(times.start), at(times.end));
        (first..=last).map(move |slice| {
            let from = if slice == first { 0 } else { edge(slice) };
            let to = if slice == last { u64::MAX } else { edge(slice + 1) };
            (slice as usize, share_within(times, &(from..to)))
        })
    }
}

pub fn slices(shown: &PageTree, times: Times) -> Result<Slices> {
    let (profile, selection) = (shown.analysis.profile, shown.analysis.selection);
    let (mut contexts, mut row_of) = (Vec::new(), Vec::new());
    for (context, has_row) in shown.outline.costliest(MOST_ROWS).into_iter().enumerate() {
        contexts.extend(has_row.then_some(context));
        let parent = shown.outline.contexts.parent[context];
        row_of.push(if has_row { contexts.len() - 1 } else { row_of[parent] });
    }
    let timed = Vec::from_iter(profile.metrics.ids().filter(|&id| is_timed(&profile.metrics[id])));
    let (count, threads) = (times.count(), Vec::from_iter(profile.selected_threads(selection)));
    let zeros = || vec![0.0; timed.len() * contexts.len() * count];
    let add = |threads: &[ThreadId]| -> Result<Vec<f64>> {
        let mut sums = zeros();
        for &thread in threads {
            let mut course = Course::new(profile, thread, times)?;
            for (&metric, sums) in timed.iter().zip(sums.chunks_mut(contexts.len() * count)) {
                for (context, cost) in profile.part_in_totals(thread, metric, selection)?.iter() {
                    let row = &mut sums[row_of[shown.position(context)] * count..][..count];
                    course.add(context, cost.amount as f64, row);
                }
            }
        }
        Ok(sums)
    };
    let each = threads.len().div_ceil(rayon::current_num_threads().min(MOST_WORKERS)).max(1);
    let sums = threads.par_chunks(each).map(add).try_reduce_with(|mut sums, more| {
        sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
        Ok(sums)
    });
    let sums = sums.unwrap_or_else(|| Ok(zeros()))?;
    let mut tables = sums.chunks(contexts.len() * count);
    let rows = |metric| {
        is_timed(metric).then(|| tables.next())?.map(|it| it.chunks(count).map(Row::new).collect())
    };
    let metrics = profile.metrics.iter().map(rows).collect();
    Ok(Slices { contexts, metrics })
}

impl Row {
    /// What rounding takes from one slice goes to the next.
    fn new(amounts: &[f64]) -> Self {
        let first = amounts.iter().position(|&it| it > 0.0).unwrap_or(0);
        let end = amounts.iter().rposition(|&it| it > 0.0).map_or(0, |last| last + 1);
        let (scale, mut reached) = (WHOLE_WEIGHT / amounts.iter().sum::<f64>(), 0.0_f64);
        let weight = |amount: &f64| {
            let before = reached.round();
            reached += amount * scale;
            (reached.round() - before) as u32
        };
        Self(first, amounts[first..end].iter().map(weight).collect())
    }
}

/// Slices, and the share of something in each.
type Shares = Vec<(usize, f64)>;

/// When one thread was in each context.
struct Course<'a> {
    tree: &'a Tree,
    times: Times,
    /// In order of context, so that those under one context stand together.
    extents: Vec<Extent>,
    /// By the range of the extents that they come from.
    known: FxHashMap<Range<usize>, Shares>,
    of_life: Shares,
    at_start: Shares,
    /// For each slice, what brings the estimates' sum to the time that the timeline has there.
    corrections: Vec<f64>,
}

impl<'a> Course<'a> {
    fn new(profile: &'a Profile, id: ThreadId, times: Times) -> Result<Self> {
        let (thread, mut extents) = (profile.thread(id), profile.extents(id)?);
        extents.sort_by_key(|extent| extent.context);
        let start_ns = profile.processes[id.process].start_ns;
        let mut course = Self {
            tree: &profile.tree,
            times,
            extents,
            known: FxHashMap::default(),
            of_life: times.shares(&(thread.start_ns..thread.end_ns)).collect(),
            at_start: times.shares(&(start_ns..start_ns)).collect(),
            corrections: vec![1.0; times.count()],
        };
        let (mut estimated, mut all) = (vec![0.0; times.count()], 0.0);
        for metric in profile.metrics_in_timeline() {
            for (context, cost) in profile.thread_values(id, metric)?.iter() {
                if course.extents_of(context).is_some() {
                    course.add(context, cost.amount as f64, &mut estimated);
                    all += cost.amount as f64;
                }
            }
        }
        for (slice, share) in course.shares(0..course.extents.len()) {
            if estimated[slice] > 0.0 {
                course.corrections[slice] = share * all / estimated[slice];
            }
        }
        Ok(course)
    }

    /// A context's own extents, or those under the nearest context above it that has any.
    fn extents_of(&self, context: ContextId) -> Option<Range<usize>> {
        let position = |bound| self.extents.partition_point(|it| it.context < bound);
        let own = position(context)..position(ContextId(context.0 + 1));
        let has_no_time =
            matches!(self.tree[context].scope, Scope::Marker(Marker::StartUp | Marker::Unsampled));
        let above = self.tree.ancestry(context).filter(|_| !has_no_time);
        let under = above.map(|id| position(id)..position(self.tree[id].end));
        [own].into_iter().chain(under).find(|range| !range.is_empty())
    }

    fn shares(&self, range: Range<usize>) -> Shares {
        let extents = &self.extents[range];
        let all = extents.iter().map(|it| it.weight_ns as f64).sum::<f64>().max(1.0);
        let mut shares = Shares::from_iter(extents.iter().flat_map(|extent| {
            let weight = extent.weight_ns as f64 / all;
            self.times.shares(&extent.times).map(move |(slice, share)| (slice, share * weight))
        }));
        shares.sort_by_key(|it| it.0);
        let sum = |same: &[(usize, f64)]| (same[0].0, same.iter().map(|it| it.1).sum());
        shares.chunk_by(|a, b| a.0 == b.0).map(sum).collect()
    }

    fn add(&mut self, context: ContextId, amount: f64, row: &mut [f64]) {
        let Some(range) = self.extents_of(context) else {
            let is_start = self.tree[context].scope == Scope::Marker(Marker::StartUp);
            let shares = if is_start { &self.at_start } else { &self.of_life };
            return shares.iter().for_each(|&(slice, share)| row[slice] += amount * share);
        };
        if !self.known.contains_key(&range) {
            self.known.insert(range.clone(), self.shares(range.clone()));
        }
        for &(slice, share) in &self.known[&range] {
            row[slice] += amount * share * self.corrections[slice];
        }
    }
}
