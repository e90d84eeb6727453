//! The page's tree: the costliest contexts, and in place of the others a context that says so.

use super::frames::{Frame, Kind, NO_LIBRARY, Node};
use crate::analysis::{phrases::count, ratio};
use crate::model::Combine;
use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;

/// A browser still opens this many at once.
pub const MOST_CONTEXTS: usize = 120_000;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Contexts {
    #[serde(rename = "up", serialize_with = "as_distances")]
    pub parent: Vec<usize>,
    frame: Vec<usize>,
    activity: Vec<u8>,
    inlined: Vec<u8>,
    recursions: BTreeMap<usize, u32>,
    called_at: BTreeMap<usize, (u32, u32)>,
}

/// Small numbers are quicker to unpack.
fn as_distances<S: Serializer>(parents: &[usize], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(parents.iter().enumerate().map(|(context, parent)| context - parent))
}

/// Most metrics have a value in few contexts.
fn as_gaps_and_values<S: Serializer>(amounts: &[u64], out: S) -> Result<S::Ok, S::Error> {
    let (mut last, nonzero) = (0, amounts.iter().enumerate().filter(|it| *it.1 > 0));
    let pairs = nonzero.map(|(context, &it)| (context - std::mem::replace(&mut last, context), it));
    pairs.collect::<(Vec<usize>, Vec<u64>)>().serialize(out)
}

/// One metric's exclusive value in each context.
#[derive(Default, Serialize)]
pub struct Column {
    pub name: String,
    /// `nanoseconds`, `count`, `bytes`, or the name of any other unit.
    pub unit: String,
    /// Whether a total is the largest of its parts, rather than their sum.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub maxima: bool,
    pub description: String,
    pub caveat: Option<String>,
    /// Whether a stretch of the run has a known part of it.
    pub timed: bool,
    #[serde(serialize_with = "as_gaps_and_values")]
    pub exclusive: Vec<u64>,
}

impl Column {
    pub fn combine(&self) -> Combine {
        if self.maxima { Combine::Max } else { Combine::Sum }
    }

    /// Combines the values up a tree in preorder.
    pub fn inclusive(&self, parents: &[usize]) -> Vec<u64> {
        let mut totals = self.exclusive.clone();
        for (node, &parent) in parents.iter().enumerate().skip(1).rev() {
            totals[parent] = self.combine().of(totals[parent], totals[node]);
        }
        totals
    }
}

#[derive(Default, Serialize)]
pub struct Outline {
    pub frames: Vec<Frame>,
    pub contexts: Contexts,
    #[serde(skip)]
    pub metrics: Vec<Column>,
    /// For each node, the context that holds its cost.
    #[serde(skip)]
    pub position: Vec<usize>,
    /// For each node, whether that context is its own.
    #[serde(skip)]
    pub kept: Vec<bool>,
    #[serde(skip)]
    pub note: Option<String>,
    #[serde(skip)]
    frame_numbers: FxHashMap<Frame, usize>,
}

impl Outline {
    /// The nodes are in preorder, and the columns have a value for each.
    pub fn new(nodes: Vec<Node>, mut metrics: Vec<Column>, most: usize) -> Self {
        let parents: Vec<_> = nodes.iter().map(|node| node.parent.unwrap_or(0)).collect();
        let weights = weights(&parents, &metrics);
        let kept = heaviest(&weights, most);
        let is_pruned = |&node: &usize| !kept[node] && weights[node] > 0.0;
        let mut has_pruned = vec![false; nodes.len()];
        (0..nodes.len()).filter(is_pruned).for_each(|node| has_pruned[parents[node]] = true);
        let pruned = (0..nodes.len()).filter(is_pruned).count() as u64;

        let mut outline = Self::default();
        for (index, node) in nodes.into_iter().enumerate() {
            let parent = node.parent.map_or(0, |parent| outline.position[parent]);
            let position = match kept[index] {
                true => outline.push(parent, node),
                // The stand-in for a context's pruned children comes right after it.
                false => parent + usize::from(kept[parents[index]] && has_pruned[parents[index]]),
            };
            outline.position.push(position);
            if kept[index] && has_pruned[index] {
                let (name, library) = ("[pruned]".into(), Some(NO_LIBRARY.into()));
                let frame = Frame { name, library, kind: Kind::Pruned, ..Frame::default() };
                outline.push(position, Node { frame, ..Node::default() });
            }
        }
        for column in &mut metrics {
            let mut exclusive = vec![0_u64; outline.contexts.parent.len()];
            for (&position, &amount) in outline.position.iter().zip(&column.exclusive) {
                exclusive[position] = column.combine().of(exclusive[position], amount);
            }
            column.exclusive = exclusive;
        }
        let note = (pruned > 0).then(|| {
            format!(
                "The {} smallest contexts are pruned; their cost is in [pruned].",
                count(pruned)
            )
        });
        Self { metrics, kept, note, ..outline }
    }

    fn push(&mut self, parent: usize, node: Node) -> usize {
        let frame = *self.frame_numbers.entry(node.frame).or_insert_with_key(|frame| {
            self.frames.push(frame.clone());
            self.frames.len() - 1
        });
        let context = self.contexts.parent.len();
        self.contexts.parent.push(parent);
        self.contexts.frame.push(frame);
        self.contexts.activity.push(node.activity as u8);
        self.contexts.inlined.push(node.inlined.into());
        self.contexts
            .recursions
            .extend((node.recursions > 0).then_some((context, node.recursions)));
        self.contexts.called_at.extend(node.called_at.map(|line| (context, line)));
        context
    }

    /// For each context, whether it is among the `most` with the largest share of any metric.
    pub fn costliest(&self, most: usize) -> Vec<bool> {
        heaviest(&weights(&self.contexts.parent, &self.metrics), most)
    }
}

/// Each node's largest share of any metric.
fn weights(parents: &[usize], metrics: &[Column]) -> Vec<f64> {
    let mut weights = vec![0.0_f64; parents.len()];
    for totals in metrics.iter().map(|column| column.inclusive(parents)) {
        for (weight, &total) in weights.iter_mut().zip(&totals) {
            *weight = weight.max(ratio(total as f64, totals[0] as f64));
        }
    }
    weights
}

/// A parent weighs no less than its children and the sort is stable, so no kept node loses its own.
fn heaviest(weights: &[f64], most: usize) -> Vec<bool> {
    let mut order: Vec<_> = (0..weights.len()).filter(|&it| it == 0 || weights[it] > 0.0).collect();
    order.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
    let mut kept = vec![false; weights.len()];
    order.into_iter().take(most).for_each(|node| kept[node] = true);
    kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn pruning_changes_no_kept_total(steps in vec((0..4_usize, 0..3_u64), 1..60), most in 1..30_usize, maxima: bool) {
            // Each node hangs a few steps above the one before it, which gives a preorder.
            let mut parents = Vec::new();
            for (node, &(climb, _)) in steps.iter().enumerate() {
                parents.push((0..climb).fold(node.saturating_sub(1), |at, _| *parents.get(at).unwrap_or(&0)));
            }
            let node = |(index, &parent): (usize, &usize)| Node {
                parent: (index > 0).then_some(parent),
                ..Node::default()
            };
            let exclusive: Vec<_> = steps.iter().map(|&(_, amount)| amount).collect();
            let column = Column { maxima, exclusive: exclusive.clone(), ..Column::default() };
            let before = column.inclusive(&parents);
            let outline = Outline::new(parents.iter().enumerate().map(node).collect(), vec![column], most);

            let after = outline.metrics[0].inclusive(&outline.contexts.parent);
            for node in (0..parents.len()).filter(|&node| outline.kept[node]) {
                prop_assert_eq!(after[outline.position[node]], before[node]);
                prop_assert_eq!(outline.metrics[0].exclusive[outline.position[node]], exclusive[node]);
            }
            let costly = before.iter().filter(|&&total| total > 0).count();
            prop_assert_eq!(outline.note.is_some(), costly > most);
        }
    }
}
