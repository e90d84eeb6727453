//! An image's part in the collector's rounds.

use super::{Image, in_use};
use crate::outside::Task;
use crate::procfs;
use crate::snapshot::devices::Devices;
use crate::snapshot::position::{CHECK_PERIOD_NS, Subject, Tracker};
use crate::snapshot::thread::ThreadState;
use crate::snapshot::watch::{Probing, Round, Target};
use crate::snapshot::{SnapshotContext, monotonic_ns};
use libsampler::profile::Ending;
use libsampler::shared::RUNNING;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Duration;

impl Image {
    /// Fetches the agent's samples, and takes those that are the collector's to take. Returns how
    /// long the image can wait for the next round, if it needs one.
    pub fn watch(&mut self, probing: Probing, context: &mut SnapshotContext) -> Option<Duration> {
        self.catch_up(context);
        self.drain_rings(context);
        self.follow_devices(context);
        let is_unsure = probing != Probing::Last && self.may_be_another_program();
        let is_replaced = self.silent_successor.is_some() || self.facts.ending == Ending::Replaced;
        let probing = match () {
            () if is_replaced => Probing::Last,
            () if is_unsure => Probing::None,
            () => probing,
        };
        let end_ns = self.noted_end_ns();
        let round = Round {
            plan: &context.plan,
            now_ns: end_ns.filter(|_| probing == Probing::Last).unwrap_or_else(monotonic_ns),
            probing,
            rates: context.rates,
            follows_gap: context.has_stopped_watching,
        };
        let (region, pid, threads) = (self.memory.region(), self.facts.id.pid, self.threads.len());
        // After `exec`, the size would be another program's.
        if probing != Probing::None
            && !is_replaced
            && (end_ns.is_none() || self.memory.is_exiting())
        {
            let age_ns = round.now_ns.saturating_sub(self.start_ns);
            self.sizes.follow(age_ns, || procfs::resident_kibibytes(pid));
        }
        let each = in_use(&mut self.threads, region).filter_map(|(offset, state, record)| {
            let ThreadState { tree, timeline, watched, tracker, .. } = state;
            let tid = record.tid.load(Relaxed);
            let task = Task { pid, tid };
            let (binaries, traces) =
                (&mut context.binaries, round.plan.trace.then_some(&mut self.traces));
            let target = Target { region, record, tree, timeline, task, binaries, traces };
            let patience_ns = self.watch.sample(watched, target, round);
            if probing != Probing::None {
                if !round.plan.gpus.is_empty() {
                    self.devices.observe(offset, tid == pid, timeline.pending(), &context.devices);
                }
                let start_ns = record.start_ns.load(Relaxed);
                if round.now_ns.saturating_sub(start_ns) >= CHECK_PERIOD_NS
                    && record.state.load(Acquire) == RUNNING
                    && let Some(watched) = watched.as_deref()
                {
                    let thread = Subject { region, record, tree, watched };
                    let tracker = tracker.get_or_insert_with(|| Tracker::new(start_ns).into());
                    tracker.follow(thread, timeline.pending(), round.now_ns);
                } else {
                    *tracker = None;
                }
                timeline.settle(threads);
            }
            patience_ns
        });
        let patience_ns = each.min()?.min(Devices::patience_ns(region));
        Some(Duration::from_nanos(patience_ns))
    }

    /// Whether it has called `exec`, and is not known to have failed.
    fn may_be_another_program(&mut self) -> bool {
        if self.memory.is_exiting() || self.noted_end_ns().is_none() {
            return false;
        }
        if self.silent_successor.is_none() && self.facts.ending == Ending::Running {
            self.silent_successor = self.successor();
            if self.silent_successor.is_none() {
                self.outlive_failed_exec();
            }
        }
        self.noted_end_ns().is_some()
    }

    pub(super) fn catch_up_with_trees(&mut self, context: &mut SnapshotContext) {
        match self.memory.used() > self.memory.region().mapped_len() {
            true => self.reading(context, |_, _| ()),
            false => self.grow(context),
        }
    }

    fn drain_rings(&mut self, context: &mut SnapshotContext) {
        let entries = context.plan.ring_entries();
        let samples = self.traces.drain(self.memory.region(), entries, &context.clocks);
        if samples.is_empty() {
            return;
        }
        self.catch_up_with_trees(context);
        self.traces.place(samples, self.memory.region(), &mut self.threads, context.plan.trace);
    }
}
