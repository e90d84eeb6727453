//! Each context's cost in each rank and thread, for the plot of the selection.

use super::{lanes::Lanes, profile::PageTree};
use crate::model::{Id, MetricId, ThreadId};
use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use std::collections::BTreeMap;

/// The values of one metric. Each takes about three bytes of the page.
const MOST_VALUES: usize = 1_500_000;

#[derive(Serialize)]
pub struct Spread {
    /// A context with a smaller total has its values in an ancestor's row.
    floor: u64,
    /// A context, the gaps between the lanes that have a value there, and those exclusive values.
    rows: Vec<(usize, Vec<usize>, Vec<u64>)>,
}

pub fn spread(shown: &PageTree, lanes: &Lanes, metric: MetricId) -> Result<Spread> {
    let read = |threads: &Vec<ThreadId>| shown.analysis.thread_values(threads, metric);
    let parents = &shown.outline.contexts.parent;
    let (mut counts, mut busy_lanes) = (vec![0; parents.len()], 0);
    for lane in &lanes.threads {
        let values = read(lane)?;
        values.iter().for_each(|(context, _)| counts[shown.position(context)] += 1);
        busy_lanes += usize::from(values.total().amount > 0);
    }
    let column = &shown.outline.metrics[metric.index()];
    let totals = column.inclusive(parents);
    let (floor, rows_of) = fit(parents, &totals, &counts, busy_lanes, MOST_VALUES);

    let lift = |lane| {
        let mut sums = BTreeMap::<usize, u64>::new();
        for (context, cost) in read(lane)?.iter() {
            let sum = sums.entry(rows_of[shown.position(context)]).or_default();
            *sum = column.combine().of(*sum, cost.amount);
        }
        Ok(Vec::from_iter(sums))
    };
    let lifted = lanes.threads.par_iter().map(lift).collect::<Result<Vec<_>>>()?;
    let mut rows = BTreeMap::<usize, (usize, Vec<usize>, Vec<u64>)>::new();
    for (lane, sums) in lifted.into_iter().enumerate() {
        for (row, amount) in sums {
            let (last_lane, gaps, amounts) = rows.entry(row).or_default();
            gaps.push(lane - std::mem::replace(last_lane, lane));
            amounts.push(amount);
        }
    }
    let rows = rows.into_iter().map(|(row, (_, gaps, amounts))| (row, gaps, amounts)).collect();
    Ok(Spread { floor, rows })
}

/// Raises a floor until the values fit. Returns it, and the row that takes each context's values.
fn fit(
    parents: &[usize],
    totals: &[u64],
    counts: &[usize],
    lanes: usize,
    most: usize,
) -> (u64, Vec<usize>) {
    let mut floor = 0;
    loop {
        let (mut rows, mut sizes) = (vec![0; parents.len()], vec![0; parents.len()]);
        for context in 0..parents.len() {
            rows[context] = if totals[context] >= floor { context } else { rows[parents[context]] };
            sizes[rows[context]] += counts[context];
        }
        let size: usize = sizes.iter().map(|&size| size.min(lanes)).sum();
        if size <= most || floor >= totals[0] {
            return (floor, rows);
        }
        floor = floor.saturating_add(floor / 4 + 1).max(totals[0] / most as u64).min(totals[0]);
    }
}

#[test]
fn small_contexts_give_their_values_to_ancestors() {
    let (parents, totals, counts) = ([0, 0, 1, 1, 0], [100, 90, 80, 5, 10], [0, 4, 4, 4, 4]);
    assert_eq!(fit(&parents, &totals, &counts, 4, 16), (0, vec![0, 1, 2, 3, 4]));
    assert_eq!(fit(&parents, &totals, &counts, 4, 12).1, [0, 1, 2, 1, 4]);
}
