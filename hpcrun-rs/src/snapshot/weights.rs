//! Turns a thread's cells into the values of metrics, and squares them with the kernel's counts.

use super::tree::Tree;
use crate::events::{Plan, Sampler};
use libsampler::format::{Frame, Marker, Metric, Unit, Value};
use libsampler::shared::{Kind, Region};
use std::collections::BTreeMap;

/// The places of the metrics that every process has.
pub const CPU: u16 = 0;
pub const KERNEL: u16 = 1;
pub const FAULTS: u16 = 2;
/// Those of the agent's events follow, in the order of their kinds.
const FIRST_EVENT: u16 = 3;

/// A process's metrics.
pub struct Metrics(pub Vec<Metric>);

impl Metrics {
    pub fn new(period_ns: u64, plan: &Plan) -> Self {
        let faults = Metric {
            unit: Unit::Count,
            caveat: Some("exact per thread, estimated per context".into()),
            ..timed(Metric::FAULTS, 0)
        };
        let events = plan.measurements.iter().filter(|it| matches!(it.sampler, Sampler::Agent(_)));
        let usual = [timed(Metric::CPU, period_ns), timed(Metric::KERNEL, period_ns), faults];
        Self(usual.into_iter().chain(events.map(|event| event.metric.clone())).collect())
    }

    /// Finds or adds a metric that only some processes have.
    pub fn place(&mut self, metric: Metric) -> u16 {
        let known = self.0.iter().position(|known| known.name == metric.name);
        known.unwrap_or_else(|| {
            self.0.push(metric);
            self.0.len() - 1
        }) as u16
    }
}

fn timed(name: &str, period: u64) -> Metric {
    Metric {
        name: name.into(),
        unit: Unit::Nanoseconds,
        source: "CPUTIME".into(),
        period,
        caveat: None,
    }
}

/// Amounts and sample counts by metric and node, an order that compresses well.
#[derive(Clone, Default)]
pub struct Weights(BTreeMap<(u16, u32), (u64, u64)>);

impl Weights {
    pub fn new(region: Region, tree: &mut Tree, metrics: &mut Metrics) -> Self {
        let mut weights = Self::default();
        let mut overflows = Vec::new();
        for cell in tree.cells(region) {
            let mut add = |metric, node| weights.add(metric, node, cell.amount, cell.samples);
            match cell.kind {
                Kind::CONTEXT => overflows.push(cell),
                Kind::USER_TIME => add(CPU, cell.node),
                Kind::SYSTEM_CALL_TIME | Kind::FAULT_TIME => {
                    add(CPU, cell.node);
                    add(KERNEL, cell.node);
                }
                Kind::FAULTS => add(FAULTS, cell.node),
                Kind::IDLE_BLAME => add(metrics.place(timed(Metric::IDLE_BLAME, 0)), cell.node),
                Kind(code) => {
                    let event = code
                        .checked_sub(Kind::FIRST_EVENT.0)
                        .map(|nth| FIRST_EVENT + u16::from(nth));
                    event
                        .filter(|&place| usize::from(place) < metrics.0.len())
                        .into_iter()
                        .for_each(|place| add(place, cell.node));
                }
            }
        }
        for cell in overflows {
            let leaf = tree.child(Some(cell.node), Frame::Marker(Marker::TreeFull));
            weights.add(CPU, leaf, cell.amount, cell.samples);
        }
        weights
    }

    pub fn add(&mut self, metric: u16, node: u32, amount: u64, samples: u64) {
        let sums = self.0.entry((metric, node)).or_default();
        *sums = (sums.0.saturating_add(amount), sums.1.saturating_add(samples));
    }

    /// Charges an amount that no sample stands for to a root of its own.
    pub fn add_root(&mut self, tree: &mut Tree, marker: Marker, metric: u16, amount: u64) {
        if amount != 0 {
            self.add(metric, tree.child(None, Frame::Marker(marker)), amount, 0);
        }
    }

    pub fn total(&self, metric: u16) -> u64 {
        self.0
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
        for (_, (amount, _)) in self.0.range_mut((FAULTS, 0)..=(FAULTS, u32::MAX)) {
            seen = seen.saturating_add(*amount);
            *amount = (u128::from(seen) * u128::from(exact) / estimated) as u64 - given;
            given += *amount;
        }
    }

    pub fn into_values(self) -> Vec<Value> {
        let values = self.0.into_iter().map(|((metric, node), (amount, samples))| Value {
            node,
            metric,
            amount,
            samples,
        });
        values.filter(|value| value.amount != 0).collect()
    }
}
