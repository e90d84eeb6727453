//! Puts the agent's account of each allocating path on that path.

use super::balance::Draft;
use super::memory::list;
use super::metrics::Metrics;
use super::thread::ThreadState;
use libsampler::frame::{Frame, Marker};
use libsampler::metric::OF_HEAP;
use libsampler::shared::{CALL_PARTS, HeapPath, Region};
use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering::Relaxed;

/// A path grows steadily only if it gains something in each of so many parts of the run.
const PARTS_OF_RUN: usize = 4;
/// It may lose at most this part of its gain on the way, and must make this part in the second half.
const DIP_DIVISOR: u64 = 10;
const SECOND_HALF_DIVISOR: u64 = 5;

/// The process ended, or is being looked at, when the counter was at `end_cycles`.
pub fn weigh(
    region: Region,
    (drafts, threads): (&mut [Draft], &mut BTreeMap<u32, ThreadState>),
    metrics: &mut Metrics,
    end_cycles: u64,
) {
    let account = &region.header().heap;
    let paths = list::<HeapPath>(region, &account.paths);
    if paths.is_empty() || drafts.is_empty() {
        return;
    }
    let places = OF_HEAP.map(|it| metrics.place(&it.into()));
    let positions: HashMap<u32, usize> = drafts.iter().map(|it| it.offset).zip(0..).collect();
    let (peak, period) = (account.peak.load(Relaxed), account.period.load(Relaxed).max(1));
    let age = end_cycles.saturating_sub(account.start_cycles.load(Relaxed));
    for (_, path) in paths.into_iter().filter(|(_, path)| path.allocated.load(Relaxed) != 0) {
        let draft = &mut drafts[positions.get(&path.thread.load(Relaxed)).copied().unwrap_or(0)];
        let Some(ThreadState { tree, .. }) = threads.get_mut(&draft.offset) else { continue };
        let node = tree.node_at(path.cell.load(Relaxed));
        let node = node.unwrap_or_else(|| tree.child(None, Frame::Marker(Marker::Unsampled)));
        let [samples, allocations, allocated, live] =
            [&path.samples, &path.allocations, &path.allocated, &path.live]
                .map(|it| it.load(Relaxed));
        let growth = steady_growth(&Vec::from_iter(path.history(age)));
        let held = |bytes: u64| (bytes.min(allocated), samples.min(bytes.div_ceil(period)));
        let costs = [
            held(path.at_peak(peak)),
            held(live),
            (allocated, samples),
            (allocations.saturating_add(CALL_PARTS / 2) / CALL_PARTS, samples),
            held(growth),
        ];
        for (place, (amount, samples)) in places.into_iter().zip(costs) {
            draft.weights.add(place, node, amount, samples);
        }
    }
}

/// What a path gained, if it did so all through these evenly spaced moments. Otherwise 0.
fn steady_growth(held: &[u64]) -> u64 {
    let Some(last) = held.len().checked_sub(1) else { return 0 };
    let marks: [u64; PARTS_OF_RUN + 1] =
        std::array::from_fn(|part| held[last * part / PARTS_OF_RUN]);
    let gain = held[last].saturating_sub(held[0]);
    let lost = held.windows(2).map(|it| it[0].saturating_sub(it[1])).fold(0, u64::saturating_add);
    // The first part may all be start-up.
    let is_steady = marks[1..].is_sorted_by(|earlier, later| earlier < later)
        && lost <= gain / DIP_DIVISOR
        && held[last] - marks[PARTS_OF_RUN / 2] >= gain / SECOND_HALF_DIVISOR;
    if is_steady { held[last] } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::steady_growth;

    #[test]
    fn only_what_keeps_rising_has_grown() {
        assert_eq!(steady_growth(&[0, 0, 0, 10, 20, 30, 29, 50, 60]), 60);
        for held in [
            [90, 90, 90, 90, 90, 90, 90, 90, 90],
            [0, 20, 40, 60, 80, 80, 80, 80, 80],
            [0, 50, 10, 60, 20, 70, 30, 80, 40],
            [0, 0, 90, 91, 92, 93, 94, 95, 96],
        ] {
            assert_eq!(steady_growth(&held), 0, "{held:?}");
        }
        assert_eq!(steady_growth(&[]), 0);
    }
}
