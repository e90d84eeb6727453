//! The four metrics of files together.

use crate::analysis::Analysis;
use crate::model::{ContextId, Key, KeyedCost, MetricId, ProcessId};
use anyhow::Result;
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub read: u64,
    pub written: u64,
    pub calls: u64,
    pub ns: u64,
}

impl Traffic {
    /// `nth` counts the fields.
    pub(super) fn of_metric(nth: usize, amount: u64) -> Self {
        let [read, written, calls, ns] =
            std::array::from_fn(|it| if it == nth { amount } else { 0 });
        Self { read, written, calls, ns }
    }

    pub fn bytes(&self) -> u64 {
        self.read.saturating_add(self.written)
    }
}

impl std::ops::AddAssign for Traffic {
    fn add_assign(&mut self, more: Self) {
        self.read = self.read.saturating_add(more.read);
        self.written = self.written.saturating_add(more.written);
        self.calls = self.calls.saturating_add(more.calls);
        self.ns = self.ns.saturating_add(more.ns);
    }
}

impl std::iter::Sum for Traffic {
    fn sum<Each: Iterator<Item = Self>>(each: Each) -> Self {
        let mut sum = Self::default();
        each.for_each(|more| sum += more);
        sum
    }
}

type ByFile = BTreeMap<Arc<String>, BTreeMap<ContextId, Traffic>>;

/// What a process's selected threads did.
pub(super) fn by_file(
    analysis: &Analysis,
    process: ProcessId,
    metrics: [MetricId; 4],
) -> Result<ByFile> {
    let mut files = ByFile::new();
    for thread in analysis.profile.threads_in(process, analysis.selection) {
        for (nth, metric) in metrics.into_iter().enumerate() {
            for KeyedCost { context, key, cost } in analysis.profile.keyed_costs(thread, metric)? {
                if let Key::Text(name) = key {
                    *files.entry(name).or_default().entry(context).or_default() +=
                        Traffic::of_metric(nth, cost.amount);
                }
            }
        }
    }
    Ok(files)
}
