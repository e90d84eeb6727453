//! Combines sparse values up the tree, in time that follows the values rather than the tree.

use crate::model::{ContextId, Tree, Values};
use std::collections::BTreeMap;

/// Each context's own amount, combined with the results of those children for which `passes_up` holds.
pub fn propagate(
    tree: &Tree,
    values: &Values,
    passes_up: impl Fn(ContextId) -> bool,
) -> BTreeMap<ContextId, u64> {
    let own = values.iter().map(|(context, cost)| (context, cost.amount));
    let mut pending: BTreeMap<_, _> = own.filter(|&(_, amount)| amount > 0).collect();
    let mut sums = Vec::new();
    // In preorder, the last context has no descendant left to wait for.
    while let Some((context, sum)) = pending.pop_last() {
        if let Some(parent) = tree[context].parent.filter(|_| passes_up(context)) {
            let above = pending.entry(parent).or_default();
            *above = values.combine.of(*above, sum);
        }
        sums.push((context, sum));
    }
    sums.into_iter().rev().collect()
}
