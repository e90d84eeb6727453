//! Turns a thread's cells into the values of metrics, and squares them with the kernel's counts.

use super::metrics::{CPU, FAULTS, KERNEL, Metrics};
use super::tree::Tree;
use libsampler::frame::{Frame, Marker};
use libsampler::profile::{Key, Value};
use libsampler::shared::{Kind, Region};
use std::collections::BTreeMap;

/// Each of a thread's two clocks can lose up to a period at its start, and another at its end.
const ROUNDED_PERIODS: u64 = 4;

/// An amount, and the samples that it comes from.
type Sums = (u64, u64);

/// By metric and node, an order that compresses well.
#[derive(Clone, Default)]
pub struct Weights {
    plain: BTreeMap<(u16, u32), Sums>,
    /// Apart, since most values have no key and there may be millions.
    keyed: BTreeMap<(u16, u32, Key), Sums>,
}

/// What is known of the time in which a thread had a perf clock.
#[derive(Clone, Copy, Default)]
pub struct ClockAccount {
    /// The clock's whole periods and their time. Those that ended in the kernel sent no signal.
    pub periods: u64,
    pub due_ns: u64,
    /// The rest of its time: a part of a period at each change of that.
    pub left_over_ns: u64,
    /// The latest.
    pub period_ns: u64,
    /// The time that its samples stand for, and the timer's in the kernel meanwhile.
    pub user_ns: u64,
    pub kernel_ns: u64,
    pub switches: u64,
}

fn scaled(amount: u64, factor: f64) -> u64 {
    (amount as f64 * factor) as u64
}

impl Weights {
    pub fn new(region: Region, tree: &mut Tree, metrics: &mut Metrics) -> Self {
        let mut weights = Self::default();
        let mut overflows = Vec::new();
        for cell in super::paths::share_out(tree, tree.cells(region).collect()) {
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

    /// Adds to an exact count.
    pub fn add_keyed(&mut self, metric: u16, node: u32, key: Key, amount: u64) {
        let sums = self.keyed.entry((metric, node, key)).or_default();
        sums.0 = sums.0.saturating_add(amount);
    }

    /// Removes a metric's values that have a key, and gives each with its node.
    pub fn take_keyed(&mut self, metric: u16) -> impl Iterator<Item = (u32, Key, u64)> {
        let taken = self.keyed.extract_if(.., move |it, _| it.0 == metric);
        taken.map(|((_, node, key), (amount, _))| (node, key, amount))
    }

    /// Charges an amount that no sample stands for to a root of its own.
    pub fn add_root(&mut self, tree: &mut Tree, marker: Marker, metric: u16, amount: u64) {
        if amount != 0 {
            self.add(metric, tree.child(None, Frame::Marker(marker)), amount, 0);
        }
    }

    pub fn total(&self, metric: u16) -> u64 {
        self.of(metric).fold(0, |sum, (_, (amount, _))| sum.saturating_add(amount))
    }

    /// Samples on the tick say where the kernel's time went, but the clock's silences say better
    /// how much it was. Then all is scaled to `cpu_ns`, the kernel's own count.
    pub fn square_clocks(&mut self, clock: ClockAccount, cpu_ns: u64) {
        if clock.periods == 0 {
            return;
        }
        let sampled_ns = self.total(KERNEL);
        let user_ns = self.total(CPU).saturating_sub(sampled_ns);
        // A virtual CPU that is held up makes the first too large, and the second too small.
        let before_ns = sampled_ns.saturating_sub(clock.kernel_ns);
        let most_ns = clock.due_ns.saturating_sub(clock.user_ns).saturating_add(before_ns);
        let least_ns = cpu_ns.saturating_sub(clock.left_over_ns).saturating_sub(user_ns);
        let kernel_ns = sampled_ns.clamp(
            least_ns.min(most_ns).saturating_sub(clock.period_ns),
            most_ns.saturating_add(clock.period_ns),
        );
        // A few samples cannot stand for much more than chance explains. The rest has no known path.
        let samples: f64 = self.of(KERNEL).map(|(_, sums)| sums.1 as f64).sum();
        let factor = (kernel_ns as f64 / sampled_ns.max(1) as f64).min(1.0 + 3.0 / samples.sqrt());
        for (node, amount) in Vec::from_iter(self.of(KERNEL).map(|(node, sums)| (node, sums.0))) {
            for metric in [CPU, KERNEL] {
                self.plain.entry((metric, node)).and_modify(|(sum, _)| {
                    *sum = sum.saturating_sub(amount).saturating_add(scaled(amount, factor));
                });
            }
        }
        let total_ns = self.total(CPU);
        let known_ns = total_ns.saturating_add(clock.left_over_ns);
        let is_rounding =
            cpu_ns.saturating_sub(known_ns) <= clock.period_ns.saturating_mul(ROUNDED_PERIODS);
        let factor = if is_rounding { cpu_ns } else { known_ns } as f64 / total_ns as f64;
        for (_, (amount, _)) in self.plain.range_mut((CPU, 0)..=(KERNEL, u32::MAX)) {
            *amount = scaled(*amount, factor);
        }
    }

    /// The values of a metric that have no key, by node.
    pub fn of(&self, metric: u16) -> impl Iterator<Item = (u32, Sums)> {
        let values = self.plain.range((metric, 0)..=(metric, u32::MAX));
        values.map(|(&(_, node), &sums)| (node, sums))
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The CPU time of a user and a kernel context, in a second of which the clock heard 600 ms.
    fn squared(kernel_ms: u64, kernel_samples: u64) -> [u64; 2] {
        const MS: u64 = 1_000_000;
        let mut weights = Weights::default();
        weights.add(CPU, 0, 600 * MS, 600);
        for metric in [CPU, KERNEL] {
            weights.add(metric, 1, kernel_ms * MS, kernel_samples);
        }
        let (due_ns, user_ns, kernel_ns) = (1000 * MS, 600 * MS, kernel_ms * MS);
        let clock =
            ClockAccount { periods: 1000, due_ns, user_ns, kernel_ns, ..Default::default() };
        weights.square_clocks(clock, 1000 * MS);
        [0, 1].map(|node| (weights.plain[&(CPU, node)].0 + MS / 2) / MS)
    }

    #[test]
    fn the_clock_says_how_much_kernel_time_there_was() {
        assert_eq!(squared(1000, 125), [600, 400]);
        assert_eq!(squared(320, 40), [600, 400]);
        assert_eq!(squared(8, 1), [600, 32]);
    }

    #[test]
    fn what_rounding_takes_from_a_short_thread_is_given_back() {
        let mut weights = Weights::default();
        weights.add(CPU, 0, 180_000, 20);
        let clock = ClockAccount { periods: 20, period_ns: 8000, ..Default::default() };
        weights.square_clocks(clock, 202_500);
        assert_eq!(weights.total(CPU), 202_500);
    }
}
