//! Samples that the collector takes itself: of blocked threads, and of events inside the kernel.
//! They go into the same trees as the agent's.

mod backoff;
mod code;
mod elapsed;
mod thread;

use super::metrics::{CPU, Metrics};
use super::trace::Traces;
use super::tree::Tree;
use super::weights::Weights;
use crate::events::{Plan, Sampler};
use crate::outside::{Binaries, Task};
use code::Code;
use libsampler::profile::{Marker, Sampling};
use libsampler::shared::{RUNNING, Region, ThreadRecord};
use std::io::ErrorKind;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
pub use thread::Watched;

const REFUSED_NOTE: &str = "The collector may not look into a process, as under Yama's ptrace_scope 2 \
                            or after it changed its user, so its elapsed time has no call paths";
const NO_RING_NOTE: &str =
    "Some threads lack an event, because `ulimit -l` or `ulimit -n` is too low";

/// One process. Here, a metric's number is its place in the plan.
#[derive(Default)]
pub struct Watch {
    code: Code,
    pub notes: std::collections::BTreeSet<&'static str>,
}

/// The thread that is being sampled, and where its samples go.
pub struct Target<'a> {
    pub region: Region<'a>,
    pub record: &'a ThreadRecord,
    pub tree: &'a mut Tree,
    pub task: Task,
    pub binaries: &'a mut Binaries,
    pub traces: Option<&'a mut Traces>,
}

/// One pass over a process's threads.
#[derive(Clone, Copy)]
pub struct Round<'a> {
    pub plan: &'a Plan,
    pub now_ns: u64,
    pub probing: Probing,
    /// That of the agent's timer.
    pub period_ns: u64,
    /// Whether earlier rounds have been left out.
    pub follows_gap: bool,
}

/// How a round finds out where threads are blocked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Probing {
    /// It does not; it only empties the rings of events.
    None,
    Usual,
    /// The collector is short of time.
    Hurried,
    /// The image has ended, so each thread is taken to have gone on as it was last seen.
    Last,
}

impl Watch {
    pub fn sample(&mut self, thread: &mut Option<Box<Watched>>, mut target: Target, round: Round) {
        let (record, header) = (target.record, target.region.header());
        thread.take_if(|thread| thread.index != record.index.load(Relaxed));
        let thread = thread.get_or_insert_with(|| Box::new(Watched::new(record)));
        let is_wanted = header.stopped_since_ns.load(Relaxed) == 0;
        thread.drain_events(&mut target, &mut self.code, is_wanted);
        let end_ns = if record.state.load(Acquire) != RUNNING {
            Some(record.end_ns.load(Relaxed))
        } else if header.state.load(Acquire) != 0 {
            Some(header.end_ns.load(Relaxed))
        } else {
            (round.probing == Probing::Last).then_some(round.now_ns)
        };
        if end_ns.is_some() {
            thread.rings = None;
        } else if thread.rings.is_none()
            && thread.open_events(target.task.tid, round.plan).is_err()
            && round.plan.samplers().any(|it| matches!(it, Sampler::Collector(_)))
        {
            self.notes.insert(NO_RING_NOTE);
        }
        let wall = round.plan.samplers().position(|it| matches!(it, Sampler::Blocked { .. }));
        let Some(wall) = wall.filter(|_| round.probing != Probing::None) else { return };
        let wall = wall as u16;
        if !is_wanted {
            thread.leave_out_until(round.now_ns, wall);
        } else if round.follows_gap {
            thread.lose_sight_until(end_ns.unwrap_or(round.now_ns), wall);
        } else if let Some(end_ns) = end_ns {
            thread.end(end_ns.min(round.now_ns), record, wall);
        } else if let Err(error) = thread.sample_elapsed(&mut target, &mut self.code, round, wall)
            && error.kind() == ErrorKind::PermissionDenied
        {
            self.notes.insert(REFUSED_NOTE);
            thread.lose_sight_until(round.now_ns, wall);
        }
    }
}

/// Adds a thread's values of the metrics that the agent does not record.
pub fn weigh(
    watched: Option<&Watched>,
    (sampling, weights, tree): (&mut Sampling, &mut Weights, &mut Tree),
    metrics: &mut Metrics,
    plan: &Plan,
) {
    if plan.measurements.is_empty() {
        return;
    }
    let places: Vec<_> = plan.measurements.iter().map(|it| metrics.place(&it.metric)).collect();
    if let Some(Watched { tally, .. }) = watched {
        tally.add_counts_to(sampling);
        for value in tally.weights.clone().into_values() {
            let nth = usize::from(value.metric);
            weights.add(places[nth], value.node, value.amount, value.samples);
            if let Sampler::KernelTime(_) = plan.measurements[nth].sampler {
                weights.add(CPU, value.node, value.amount, value.samples);
            }
        }
    }
    let mut cpu = weights.clone().into_values();
    cpu.retain(|value| value.metric == CPU && !tree.is(value.node, Marker::Stopped));
    for (sampler, &place) in plan.samplers().zip(&places) {
        match (sampler, watched) {
            (Sampler::SameAsTimer, _) => {
                cpu.iter()
                    .for_each(|value| weights.add(place, value.node, value.amount, value.samples));
            }
            // Where a thread is while it runs, the timer has found out.
            (Sampler::Blocked { .. }, Some(Watched { elapsed, unknown_ns, .. })) => {
                let total: u128 = cpu.iter().map(|value| u128::from(value.amount)).sum();
                let mut seen = 0;
                for value in &cpu {
                    let before = seen;
                    seen += u128::from(value.amount);
                    let share = |of: u64| {
                        (u128::from(of) * seen / total - u128::from(of) * before / total) as u64
                    };
                    weights.add(
                        place,
                        value.node,
                        share(elapsed.awake_ns()),
                        share(elapsed.awake_samples),
                    );
                }
                let unsampled_ns = if total == 0 { elapsed.awake_ns() } else { 0 };
                let unplaced_ns = unknown_ns + elapsed.unplaced_ns() + unsampled_ns;
                weights.add_root(tree, Marker::Unsampled, place, unplaced_ns);
            }
            _ => {}
        }
    }
}
