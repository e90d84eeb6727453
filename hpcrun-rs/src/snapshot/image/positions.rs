//! Where an image's threads are: for its own record, and for its node's live file.

use super::Image;
use crate::snapshot::live::LiveRecord;
use crate::snapshot::position::{Subject, Tracker};
use crate::snapshot::thread::ThreadState;
use crate::snapshot::{SnapshotContext, monotonic_ns};
use libsampler::profile::{Ending, LIVE_PERIOD_NS, Owner, Position};
use libsampler::shared::{RUNNING, Region, ThreadRecord};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// Each with the offset of its thread's record.
fn positions(
    threads: &mut BTreeMap<u32, ThreadState>,
    region: Region,
    now_ns: u64,
) -> Vec<(u32, Position)> {
    let running = |offset: u32| {
        region.get::<ThreadRecord>(offset).filter(|it| it.state.load(Acquire) == RUNNING)
    };
    let records = Vec::from_iter(threads.keys().copied().filter_map(running));
    let each = threads.iter_mut().filter_map(|(&offset, state)| {
        let (record, watched) = (running(offset)?, state.watched.as_deref()?);
        let tracker =
            state.tracker.get_or_insert_with(|| Tracker::new(record.start_ns.load(Relaxed)).into());
        let mut position =
            tracker.position(Subject { region, record, tree: &state.tree, watched }, now_ns);
        let lock = Some(record.locks.wanted.load(Relaxed)).filter(|&lock| lock != 0);
        let holder = lock.and_then(|lock| records.iter().find(|it| it.locks.holds(lock)));
        position.lock_holder = holder.map(|it| it.index.load(Relaxed));
        Some((offset, position))
    });
    each.collect()
}

impl Image {
    /// None for a process that ran its course. One that exits in the midst of a long wait does so
    /// from the handler of a signal.
    pub(super) fn last_positions(&mut self, ending: Ending, end_ns: u64) -> Vec<Position> {
        if ending == Ending::Replaced || end_ns.saturating_sub(self.start_ns) < LIVE_PERIOD_NS {
            return Vec::new();
        }
        let found = positions(&mut self.threads, self.memory.region(), end_ns);
        let waits = |it: &Position| !it.needs.is_empty() || it.lock_holder.is_some();
        let was_cut_off = ending != Ending::Exited || found.iter().any(|it| waits(&it.1));
        found.into_iter().filter(|_| was_cut_off).map(|(_, position)| position).collect()
    }

    /// Whether it is still the program that the agent is in.
    pub fn is_live(&self) -> bool {
        self.noted_end_ns().is_none() && self.facts.ending == Ending::Running
    }

    pub fn add_to_live(
        &mut self,
        live: &mut LiveRecord,
        owner: Owner,
        context: &mut SnapshotContext,
    ) {
        let region = self.memory.region();
        let (mut numbers, now_ns) = (BTreeMap::new(), monotonic_ns());
        for (offset, position) in positions(&mut self.threads, region, now_ns) {
            let state = &self.threads[&offset];
            let Some(tracker) = &state.tracker else { continue };
            let is_hot = tracker.is_busy(now_ns) || position.thread == 0 && !owner.helper;
            let position = Position { owner: Some(owner), ..position };
            live.add(position, (&state.tree, tracker), is_hot, |modules, index| {
                *numbers.entry(index).or_insert_with(|| {
                    self.modules.note(index, region, owner.pid, &mut context.files);
                    self.modules
                        .get(index)
                        .and_then(|(it, functions)| modules.number(it, functions))
                })
            });
        }
    }

    /// At least the main thread counts.
    pub fn busy_threads(&self) -> usize {
        let trackers = self.threads.values().filter_map(|it| it.tracker.as_ref());
        let now_ns = monotonic_ns();
        trackers.filter(|it| it.is_busy(now_ns)).count().max(1)
    }
}
