//! Tells a machine that ran slower from code that did.
//!
//! Each context's time changed by some factor. The simplest account of those factors has one for
//! the whole run, near 1, and as few subtrees as possible with one of their own. The contexts
//! outside those subtrees are the reference against which everything is then measured.

use super::alignment::{Aligned, NodeId};
use super::statistics::Series;
use crate::model::Table;

/// How much a machine's speed differs between runs, as a standard deviation over the mean.
pub const DRIFT: f64 = 0.15;
/// How much one context's speed differs from that of the run.
pub const UNEVENNESS: f64 = 0.08;
/// What it costs to give a subtree its own factor, in squared standard deviations.
const PENALTY: f64 = 9.0;
/// The natural logarithms of the factors that are tried: `STEP × -REACH..=REACH`.
const STEP: f64 = 0.04;
const REACH: usize = 30;
const FACTORS: usize = 2 * REACH + 1;
/// A context with fewer samples on a side says little about speed.
const LEAST_SAMPLES: f64 = 5.0;

fn logarithm(factor: usize) -> f64 {
    (factor as f64 - REACH as f64) * STEP
}

/// The leaves, of those given, that changed only as the whole run did: by about `expected`.
pub fn reference(
    nodes: &Aligned,
    leaves: &[(NodeId, &Series)],
    period: f64,
    expected: f64,
) -> Vec<NodeId> {
    // The least cost of a subtree if its top has each factor.
    let mut costs = Table::<NodeId, Option<Box<[f64; FACTORS]>>>::from(vec![None; nodes.len()]);
    for &(leaf, series) in leaves {
        let samples = [&series.base, &series.new].map(|side| side.iter().sum::<f64>() / period);
        if samples.iter().all(|&samples| samples >= LEAST_SAMPLES) {
            let (base, new) = series.means();
            let variance = samples[0].recip() + samples[1].recip() + UNEVENNESS.powi(2);
            let seen = (new / base).ln().clamp(logarithm(0), logarithm(FACTORS - 1));
            costs[leaf] =
                Some(Box::new(std::array::from_fn(|it| (seen - logarithm(it)).powi(2) / variance)));
        }
    }
    let alone =
        |costs: &[f64; FACTORS]| PENALTY + costs.iter().copied().fold(f64::INFINITY, f64::min);
    for (id, node) in nodes.entries().rev() {
        for &child in &node.children {
            let Some(below) = costs[child].clone() else { continue };
            let (sum, alone) =
                (costs[id].get_or_insert_with(|| Box::new([0.0; FACTORS])), alone(&below));
            sum.iter_mut().zip(*below).for_each(|(sum, cost)| *sum += cost.min(alone));
        }
    }
    let Some(root) = &costs[NodeId::ROOT] else { return Vec::new() };
    let total =
        |factor: usize| root[factor] + ((logarithm(factor) - expected.ln()) / DRIFT).powi(2);
    let factor = (0..FACTORS).min_by(|&a, &b| total(a).total_cmp(&total(b))).unwrap_or(REACH);

    let follows =
        |&id: &NodeId| costs[id].as_ref().is_some_and(|costs| costs[factor] <= alone(costs));
    let (mut pending, mut unchanged) = (vec![NodeId::ROOT], Vec::new());
    while let Some(id) = pending.pop() {
        pending.extend(nodes[id].children.iter().copied().filter(follows));
        unchanged.extend(nodes[id].children.is_empty().then_some(id));
    }
    unchanged
}
