//! Turns a thread's cells into the values of metrics, and squares them with the kernel's counts.

use super::metrics::{CPU, FAULTS, Metrics};
use super::tree::Tree;
use libsampler::frame::{Frame, Marker};
use libsampler::profile::{Key, Value};
use libsampler::shared::{Kind, Region};
use std::collections::BTreeMap;

/// An amount, and the samples that it comes from.
type Sums = (u64, u64);

/// By metric and node, an order that compresses well.
#[derive(Clone, Default)]
pub struct Weights {
    plain: BTreeMap<(u16, u32), Sums>,
    /// Apart, since most values have no key and there may be millions.
    keyed: BTreeMap<(u16, u32, Key), Sums>,
}

impl Weights {
    pub fn new(region: Region, tree: &mut Tree, metrics: &mut Metrics) -> Self {
        let mut weights = Self::default();
        let mut overflows = Vec::new();
        for cell in tree.cells(region) {
            if cell.kind == Kind::CONTEXT {
                overflows.push(cell);
            } else if let Some((metric, combine)) = metrics.of_cells(cell.kind) {
                let sums = match cell.key {
                    None => weights.plain.entry((metric, cell.node)).or_default(),
                    Some(key) => weights.keyed.entry((metric, cell.node, key)).or_default(),
                };
                *sums = (combine.of(sums.0, cell.amount), sums.1.saturating_add(cell.samples));
            }
        }
        for cell in overflows {
            let leaf = tree.child(Some(cell.node), Frame::Marker(Marker::TreeFull));
            weights.add(CPU, leaf, cell.amount, cell.samples);
        }
        weights
    }

    pub fn add(&mut self, metric: u16, node: u32, amount: u64, samples: u64) {
        let sums = self.plain.entry((metric, node)).or_default();
        *sums = (sums.0.saturating_add(amount), sums.1.saturating_add(samples));
    }

    /// Charges an amount that no sample stands for to a root of its own.
    pub fn add_root(&mut self, tree: &mut Tree, marker: Marker, metric: u16, amount: u64) {
        if amount != 0 {
            self.add(metric, tree.child(None, Frame::Marker(marker)), amount, 0);
        }
    }

    pub fn total(&self, metric: u16) -> u64 {
        self.plain
            .range((metric, 0)..=(metric, u32::MAX))
            .fold(0, |sum, (_, (amount, _))| sum.saturating_add(*amount))
    }

    pub fn faults(&self) -> u64 {
        self.total(FAULTS)
    }

    /// Scales the estimates of faults so that they add up to exactly this.
    pub fn scale_faults(&mut self, tree: &mut Tree, exact: u64) {
        let estimated = u128::from(self.faults());
        if estimated == 0 {
            return self.add_root(tree, Marker::Unsampled, FAULTS, exact);
        }
        // Rounding the running sum leaves no remainder.
        let (mut seen, mut given) = (0_u64, 0);
        for (_, (amount, _)) in self.plain.range_mut((FAULTS, 0)..=(FAULTS, u32::MAX)) {
            seen = seen.saturating_add(*amount);
            *amount = (u128::from(seen) * u128::from(exact) / estimated) as u64 - given;
            given += *amount;
        }
    }

    pub fn into_values(self) -> Vec<Value> {
        let value = |metric, node, key, (amount, samples): Sums| {
            (amount != 0).then_some(Value { node, metric, key, amount, samples })
        };
        let plain =
            self.plain.into_iter().map(|((metric, node), it)| value(metric, node, None, it));
        let keyed = self.keyed.into_iter();
        let keyed = keyed.map(|((metric, node, key), it)| value(metric, node, Some(key), it));
        let mut values = Vec::with_capacity(plain.len() + keyed.len());
        values.extend(plain.chain(keyed).flatten());
        values
    }
}
