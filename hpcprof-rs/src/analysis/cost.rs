//! All that profiling cost.

use super::{Analysis, ratio};
use crate::model::{Cost, Sampling, Scope};
use serde::Serialize;

/// Each is a share of the CPU time of the program and the collector together.
#[derive(Debug, Default, Serialize)]
pub struct ProfilingCost {
    /// The sum of the others.
    pub share_of_cpu: f64,
    /// Modelled: counts of interruptions, times prices measured on each node.
    pub signals: f64,
    pub handler: f64,
    /// The samples that found a thread in the agent's own code.
    pub wrappers: f64,
    pub collector: f64,
}

impl ProfilingCost {
    pub fn new(analysis: &Analysis) -> Self {
        let profile = analysis.profile;
        let threads = || profile.selected_threads(analysis.selection).map(|id| profile.thread(id));
        let sum = |pick: fn(&Sampling) -> u64| {
            threads().fold(0.0, |sum, it| sum + pick(&it.sampling) as f64)
        };
        let in_agent = |&(context, _): &(_, Cost)| {
            let mut scopes = profile.tree.ancestry(context).map(|id| profile.tree[id].scope);
            matches!(scopes.find(|scope| scope.is_frame()),
                Some(Scope::Function(it) | Scope::Inlined(it)) if profile.is_agent(it))
        };
        let wrappers =
            analysis.cpu.iter().filter(in_agent).map(|it| it.1).sum::<Cost>().amount as f64;
        let cpu_ns = analysis.cpu.total().amount as f64;
        // A collector serves a whole node, so a selection bears its part by CPU time.
        let of_all = profile.processes.iter().map(|it| [it.run.collector_ns, it.cpu_ns]);
        let [of_collectors, of_all] =
            [0, 1].map(|nth| of_all.clone().map(|it| it[nth] as f64).sum::<f64>());
        let collector = cpu_ns * ratio(of_collectors, of_all);
        let within: [f64; 3] = [sum(|it| it.signals_ns), sum(|it| it.handler_ns), wrappers];
        // These are parts of the program's CPU time, and only estimates of them can exceed it.
        let whole = cpu_ns.max(within.iter().sum()) + collector;
        let [signals, handler, wrappers] = within.map(|ns| ratio(ns, whole));
        let collector = ratio(collector, whole);
        let share_of_cpu = signals + handler + wrappers + collector;
        Self { share_of_cpu, signals, handler, wrappers, collector }
    }

    pub fn parts(&self) -> [(&'static str, f64); 4] {
        let Self { signals, handler, wrappers, collector, .. } = *self;
        [
            ("signals", signals),
            ("handler", handler),
            ("wrappers", wrappers),
            ("collector", collector),
        ]
    }
}
