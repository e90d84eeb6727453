//! Values that are split by a key, such as a size class, a peer or a file.

use super::{ContextId, Cost, Key, MetricId, Profile, Selection, ThreadId};
use anyhow::Result;
use std::collections::BTreeMap;

/// A part of a context's exclusive cost.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyedCost {
    pub context: ContextId,
    pub key: Key,
    pub cost: Cost,
}

impl Profile {
    /// In no order, and with repeats.
    pub fn keyed_costs(&self, thread: ThreadId, metric: MetricId) -> Result<Vec<KeyedCost>> {
        self.details.keyed_costs(thread, metric, &self.tree)
    }

    /// The cost of each key over all contexts.
    pub fn costs_by_key(
        &self,
        metric: MetricId,
        selection: Selection,
    ) -> Result<BTreeMap<Key, Cost>> {
        let mut costs = BTreeMap::<Key, Cost>::new();
        for thread in self.selected_threads(selection) {
            for KeyedCost { key, cost, .. } in self.keyed_costs(thread, metric)? {
                costs.entry(key).or_default().join(cost, self.metrics[metric].combine);
            }
        }
        Ok(costs)
    }
}
