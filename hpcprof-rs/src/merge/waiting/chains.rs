//! Follows waits to their start. A rank that was late because it had waited itself passes the blame
//! on. What ends in a transfer is no waiting: it would vanish on an ideal network.

use super::Stop;
use super::waits::Wait;
use indexmap::IndexSet;
use std::collections::BTreeMap;

/// Each round follows chains one step further, and all rounds together take so many steps at most.
const MOST_STEPS: usize = 1 << 27;
const MOST_ROUNDS: usize = 10_000;
/// The share of the whole that may be left unfollowed.
const PRECISION: f64 = 1e-4;

/// Nanoseconds, for all the waits that one stands for.
pub struct Flow {
    /// Its own time that some rank's code caused.
    pub waiting: f64,
    /// What the late thread's code caused through it, with the waits that followed from it.
    pub blame: f64,
}

/// `explained` gives the part of a wait that the late thread's own code caused.
pub fn follow(
    waits: &[Wait],
    durations: &BTreeMap<Stop, f64>,
    explained: impl Fn(&Wait) -> f64,
) -> Vec<Flow> {
    let stops = IndexSet::<Stop>::from_iter(waits.iter().map(|it| (it.waiter, it.site)));
    let index = |stop| stops.get_index_of(&stop);
    let links = Vec::from_iter(waits.iter().map(|it| Link {
        from: index((it.waiter, it.site)).expect("it was entered"),
        to: index((it.late, it.stall_site)),
        direct: it.weight * explained(it),
        stalled: it.weight * it.stalled,
    }));
    // The time at each stop, of which only a part is waiting.
    let mut spans = vec![0.0; stops.len()];
    waits
        .iter()
        .zip(&links)
        .for_each(|(wait, it)| spans[it.from] += wait.weight * wait.length as f64);
    for (span, stop) in spans.iter_mut().zip(&stops) {
        *span = span.max(durations.get(stop).copied().unwrap_or(0.0)).max(f64::MIN_POSITIVE);
    }

    // The share of each stop's time that code caused, and how often its time is felt.
    let mut start = vec![0.0; stops.len()];
    links.iter().for_each(|it| start[it.from] += it.direct / spans[it.from]);
    let caused = sum_of_rounds(start, &links, &spans, |it| {
        Some((it.to?, it.from, it.stalled / spans[it.from]))
    });
    let felt = sum_of_rounds(vec![1.0; stops.len()], &links, &spans, |it| {
        Some((it.from, it.to?, it.stalled / spans[it.to?]))
    });
    let flow = |it: &Link| Flow {
        waiting: it.direct + it.to.map_or(0.0, |to| it.stalled * caused[to]),
        blame: it.direct * felt[it.from],
    };
    links.iter().map(flow).collect()
}

/// A wait, between two of the stops.
struct Link {
    from: usize,
    /// Where the late thread had been, if it ever waited there.
    to: Option<usize>,
    direct: f64,
    stalled: f64,
}

/// `step` gives the stop that passes a value on, the one that gets it, and the factor.
fn sum_of_rounds(
    start: Vec<f64>,
    links: &[Link],
    spans: &[f64],
    step: impl Fn(&Link) -> Option<(usize, usize, f64)>,
) -> Vec<f64> {
    let steps = Vec::from_iter(links.iter().filter_map(step).filter(|it| it.2 > 0.0));
    let (mut sums, mut moving, whole) = (start.clone(), start, spans.iter().sum::<f64>());
    for _ in 0..(MOST_STEPS / (steps.len() + spans.len()).max(1)).min(MOST_ROUNDS) {
        let mut next = vec![0.0; spans.len()];
        steps.iter().for_each(|&(from, to, factor)| next[to] += moving[from] * factor);
        sums.iter_mut().zip(&next).for_each(|(sum, more)| *sum += more);
        if next.iter().zip(spans).map(|(it, span)| it * span).sum::<f64>() < PRECISION * whole {
            break;
        }
        moving = next;
    }
    sums
}
