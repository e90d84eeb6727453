//! The result of `--overhead`, as data. Its fields are the keys of the JSON.

use super::account::Account;
use super::interval::{Change, median};
use super::trial::Cost;
use serde::Serialize;

#[derive(Serialize)]
pub struct Comparison {
    /// Of wall time.
    #[serde(flatten)]
    pub change: Change,
    pub within_noise: bool,
    pub runs: usize,
    pub wall_seconds: Quantity,
    pub cpu_seconds: Quantity,
    pub peak_memory_bytes: Quantity,
    pub agent: AgentCost,
    pub accounted: Accounted,
}

/// The sum of what each part of the profiler took, which the machine's noise hardly blurs. All are
/// percentages of the CPU time.
#[derive(Serialize)]
pub struct Accounted {
    pub percent_of_cpu: f64,
    /// Among the runs.
    pub least_percent: f64,
    pub most_percent: f64,
    pub signals_percent: f64,
    pub handler_percent: f64,
    pub wrappers_percent: f64,
    pub collector_percent: f64,
}

impl Accounted {
    fn new(account: &Account) -> Self {
        let percent = |[part, whole]: [u64; 2]| 100.0 * part as f64 / whole.max(1) as f64;
        let part = |ns| percent([ns, account.whole_ns()]);
        let before = [[0; 2]].iter().chain(&account.totals);
        let runs = before
            .zip(&account.totals)
            .map(|(old, new)| percent([0, 1].map(|it| new[it] - old[it])));
        Self {
            percent_of_cpu: account.totals.last().copied().map_or(0.0, percent),
            least_percent: runs.clone().reduce(f64::min).unwrap_or(0.0),
            most_percent: runs.fold(0.0, f64::max),
            signals_percent: part(account.signals_ns),
            handler_percent: part(account.handler_ns),
            wrappers_percent: part(account.wrappers_ns),
            collector_percent: part(account.collector_ns),
        }
    }
}

#[derive(Serialize)]
pub struct Quantity {
    /// Medians.
    pub native: f64,
    pub profiled: f64,
    #[serde(flatten)]
    pub change: Change,
}

#[derive(Serialize)]
pub struct AgentCost {
    pub samples_per_run: u64,
    pub mean_handler_ns: u64,
    pub worst_handler_ns: u64,
    pub handler_percent_of_cpu: f64,
}

impl Comparison {
    pub fn new(native: &[Cost], profiled: &[Cost], account: &Account) -> Self {
        let compare = |pick: fn(&Cost) -> f64| {
            // The kernel counts CPU time in microseconds, and a ratio needs more than none.
            let [native, profiled] = [native, profiled]
                .map(|costs| costs.iter().map(|cost| pick(cost).max(1e-6)).collect::<Vec<_>>());
            let change = Change::between(&native, &profiled);
            Quantity { native: median(&native), profiled: median(&profiled), change }
        };
        let wall_seconds = compare(|cost| cost.wall_seconds);
        Self {
            change: wall_seconds.change,
            within_noise: wall_seconds.change.is_within_noise(),
            runs: native.len(),
            wall_seconds,
            cpu_seconds: compare(|cost| cost.cpu_seconds),
            peak_memory_bytes: compare(|cost| cost.peak_memory_bytes),
            accounted: Accounted::new(account),
            agent: AgentCost {
                samples_per_run: account.samples / profiled.len() as u64,
                mean_handler_ns: account.handler_ns / account.samples.max(1),
                worst_handler_ns: account.worst_handler_ns,
                handler_percent_of_cpu: 100.0 * account.handler_ns as f64
                    / account.cpu_ns.max(1) as f64,
            },
        }
    }
}
