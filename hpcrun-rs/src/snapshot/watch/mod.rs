//! The collector's rounds. It sets each thread's rates, and takes the samples of blocked threads and
//! of events inside the kernel. Those go into the same trees as the agent's.

mod backoff;
mod code;
mod elapsed;
mod events;
mod faults;
mod pacing;
mod thread;

use super::metrics::{CPU, Metrics};
use super::timeline::Timeline;
use super::trace::Traces;
use super::tree::Tree;
use super::weights::Weights;
use crate::events::{Plan, Sampler};
use crate::outside::{Binaries, Task};
use code::Code;
use libsampler::metric;
use libsampler::profile::{Marker, Track};
use libsampler::shared::{RUNNING, Region, ThreadRecord};
pub use pacing::{Rates, ran_ns};
use std::io::ErrorKind;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use thread::WAITS;
pub use thread::Watched;

const REFUSED_NOTE: &str = "The collector may not look into a process, as under Yama's ptrace_scope 2 \
                            or after it changed its user, so its blocked time has no call paths";
const NO_RING_NOTE: &str =
    "Some threads lack an event, because `ulimit -l` or `ulimit -n` is too low";

/// One process.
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
    pub timeline: &'a mut Timeline,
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
    pub rates: Rates,
    /// Whether earlier rounds have been left out.
    pub follows_gap: bool,
}

/// How a round finds out where threads are blocked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Probing {
    /// It does not; it only sets rates and empties the rings of events.
    None,
    Usual,
    /// The collector is short of time.
    Hurried,
    /// The image has ended, so each thread is taken to have gone on as it was last seen.
    Last,
}

impl Watch {
    /// Returns how long the thread can wait for the next round, if it needs one.
    pub fn sample(
        &mut self,
        thread: &mut Option<Box<Watched>>,
        mut target: Target,
        round: Round,
    ) -> Option<u64> {
        let (record, header) = (target.record, target.region.header());
        thread.take_if(|thread| thread.index != record.index.load(Relaxed));
        let thread = thread.get_or_insert_with(|| Box::new(Watched::new(record)));
        if thread.is_over {
            return None;
        }
        let is_wanted = header.stopped_since_ns.load(Relaxed) == 0;
        thread.events.drain(&mut target, &mut self.code, is_wanted);
        let end_ns = if record.state.load(Acquire) != RUNNING {
            Some(record.end_ns.load(Relaxed))
        } else if header.state.load(Acquire) != 0 {
            Some(header.end_ns.load(Relaxed))
        } else {
            (round.probing == Probing::Last).then_some(round.now_ns)
        };
        if round.probing != Probing::None {
            self.account(thread, &mut target, round, end_ns, is_wanted);
            thread.is_over |= record.state.load(Acquire) != RUNNING
                && end_ns.is_some_and(|it| it <= round.now_ns);
        }
        if end_ns.is_some() || thread.is_over {
            thread.pacer.close(record);
            thread.events.rings = None;
            return None;
        }
        if thread.events.rings.is_none()
            && thread.events.open(target.task.tid, round.plan).is_err()
            && round.plan.samplers().any(|it| matches!(it, Sampler::Collector(_)))
        {
            self.notes.insert(NO_RING_NOTE);
        }
        thread.faults.look_up(&record.faults, target.task.pid);
        let opened_clock = thread.pacer.review(record, &target.task, round.rates);
        Some(thread.patience_ns(round.now_ns, opened_clock))
    }

    fn account(
        &mut self,
        thread: &mut Watched,
        target: &mut Target,
        round: Round,
        end_ns: Option<u64>,
        is_wanted: bool,
    ) {
        let until_ns = end_ns.map_or(round.now_ns, |end_ns| end_ns.min(round.now_ns));
        if !is_wanted {
            thread.leave_out_until(until_ns, target, round);
        } else if end_ns.is_some() {
            thread.end(until_ns, target, round);
        } else if let Err(error) = thread.sample_elapsed(target, &mut self.code, round)
            && error.kind() == ErrorKind::PermissionDenied
        {
            self.notes.insert(REFUSED_NOTE);
        }
    }
}

/// Adds a thread's values of the metrics that the agent does not record.
pub fn weigh(
    watched: Option<&Watched>,
    (track, weights, tree): (&mut Track, &mut Weights, &mut Tree),
    metrics: &mut Metrics,
    plan: &Plan,
) {
    let places: Vec<_> = plan.measurements.iter().map(|it| metrics.place(&it.metric)).collect();
    // A reader completes the first from the second.
    let [_, blocked] = [metric::WALL, metric::BLOCKED].map(|it| metrics.place(&it.into()));
    if let Some(Watched { events, faults, waits, elapsed, .. }) = watched {
        faults.weigh(weights, tree, metrics);
        events.tally.add_counts_to(&mut track.sampling);
        for value in events.tally.weights.clone().into_values() {
            let nth = usize::from(value.metric);
            weights.add(places[nth], value.node, value.amount, value.samples);
            if let Sampler::KernelTime(_) = plan.measurements[nth].sampler {
                weights.add(CPU, value.node, value.amount, value.samples);
            }
        }
        // Otherwise a sleeping helper would make a run of few samples seem to have many.
        if plan.names_elapsed_time() {
            waits.add_counts_to(&mut track.sampling);
        }
        for (node, (amount, samples)) in waits.weights.of(WAITS) {
            weights.add(blocked, node, amount, samples);
        }
        weights.add_root(tree, Marker::Unsampled, blocked, elapsed.unplaced_ns());
        track.awake = Some(elapsed.awake());
    }
    for (_, &place) in plan.samplers().zip(&places).filter(|it| it.0 == Sampler::SameAsTimer) {
        let cpu = weights.of(CPU).filter(|&(node, _)| !tree.is(node, Marker::Stopped));
        for (node, (amount, samples)) in Vec::from_iter(cpu) {
            weights.add(place, node, amount, samples);
        }
    }
}
