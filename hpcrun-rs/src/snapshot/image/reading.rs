//! Keeps our copy of an image's trees up to date, within the memory that the collector may use.

use super::{Image, SPARE_BYTES, in_use, newest};
use crate::limits;
use crate::snapshot::SnapshotContext;
use crate::snapshot::memory::{bytes, list};
use crate::snapshot::modules::describe;
use libsampler::shared::{ModuleRecord, ThreadRecord};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// Mapped beyond what is in use, for records that the agent adds while threads are being watched.
const HEADROOM_BYTES: usize = 32 << 10;
/// Our copy of a tree, its record and their encoding take at most so many times its shared memory.
const COPIES: usize = 3;

impl Image {
    /// Maps the memory, brings our copy up to date, does the `work`, and unmaps what it can.
    pub(super) fn reading<T>(
        &mut self,
        context: &mut SnapshotContext,
        work: impl FnOnce(&mut Self, &mut SnapshotContext) -> T,
    ) -> T {
        let used = self.memory.used();
        let room = limits::memory_left().saturating_add(self.memory.region().mapped_len());
        let left_after = |bytes: usize| room.checked_sub(SPARE_BYTES + bytes);
        // Whatever is mapped beyond `used` serves for what the agent adds while we read.
        // If it has added nothing since the last time, the headroom will do.
        let is_quiet = used == self.read_bytes && !self.memory.is_exiting();
        let extra = |left: usize| if is_quiet { HEADROOM_BYTES.min(left) } else { left / 2 };
        self.is_cut_short = !left_after(used + COPIES * used.max(context.most_read))
            .is_some_and(|left| self.memory.resize(used + extra(left)));
        if self.is_cut_short {
            let most = left_after((COPIES - 1) * context.most_read).unwrap_or(0);
            self.memory.resize(used.min(most).max(self.read_bytes));
        }
        self.children.read(self.memory.region().header());
        self.read_lists();
        self.hold_files(context);
        self.grow(context);
        let result = work(self, context);
        self.memory.resize(self.read_bytes + HEADROOM_BYTES);
        result
    }

    pub(super) fn read_lists(&mut self) {
        let (region, header) = (self.memory.region(), self.memory.region().header());
        let [thread, module] = newest(header);
        if thread != self.newest[0] && region.get::<ThreadRecord>(thread).is_some() {
            self.newest[0] = thread;
            for (offset, _) in list::<ThreadRecord>(region, &header.threads) {
                self.threads.entry(offset).or_default();
            }
        }
        if module != self.newest[1] && region.get::<ModuleRecord>(module).is_some() {
            self.newest[1] = module;
            let path = |span| std::ffi::OsStr::from_bytes(&bytes(region, span)).into();
            let records = list::<ModuleRecord>(region, &header.modules);
            self.module_paths = records.into_iter().map(|(_, record)| path(&record.path)).collect();
        }
    }

    fn hold_files(&mut self, context: &mut SnapshotContext) {
        if self.held_files.len() < self.module_paths.len() && !self.memory.is_exiting() {
            let region = self.memory.region();
            let records = list::<ModuleRecord>(region, &region.header().modules);
            let new = records.into_iter().skip(self.held_files.len());
            self.held_files.extend(new.map(|(_, it)| context.files.hold(&describe(region, it))));
        }
    }

    pub(super) fn grow(&mut self, context: &mut SnapshotContext) {
        let (region, pid) = (self.memory.region(), self.facts.id.pid);
        for (_, state, record) in in_use(&mut self.threads, region) {
            state.become_thread(record.index.load(Relaxed));
            let knows_module = |module| self.modules.note(module, region, pid, &mut context.files);
            if !self.is_cut_short {
                state.tree.grow(region, record.tree.load(Acquire), &mut self.chunks, knows_module);
            }
        }
        if !self.is_cut_short {
            self.read_bytes = self.memory.used().min(region.mapped_len()).max(self.read_bytes);
            context.most_read = context.most_read.max(self.read_bytes);
        }
    }
}
