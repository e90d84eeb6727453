//! A watched process's code: where it lies, and the agent's numbers for its modules.

use super::Target;
use crate::outside::python::Level;
use crate::outside::{AddressSpace, Binaries, Blocked, Mapping, Origin, Task};
use crate::snapshot::memory::list;
use crate::snapshot::{Context, modules, monotonic_ns, python};
use libsampler::frame::{Frame, Partial};
use libsampler::profile::{Identity, Module};
use libsampler::shared::{Label, ModuleRecord, Region};
use std::collections::HashMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// Asking the kernel for a process's mappings takes milliseconds. Each pause is twice the last.
const CLOSER_LOOK_PAUSE_NS: u64 = 2_000_000_000;
const MOST_DOUBLINGS: u32 = 8;

#[derive(Default)]
pub struct Code {
    space: AddressSpace,
    /// The agent's count of the loader's changes when `space` was made.
    changes: Option<u32>,
    next_closer_look_ns: u64,
    closer_looks: u32,
    /// The agent's number for each of our binaries.
    numbers: HashMap<u16, u16>,
}

impl Code {
    /// Of a sample that the kernel took a while ago, so that it has no Python frames.
    pub fn path(
        &mut self,
        target: &mut Target,
        unwind: impl Fn(&Task, &AddressSpace, &mut Binaries) -> Vec<Frame>,
    ) -> Vec<Level> {
        self.levels(target, |task, space, binaries| {
            unwind(task, space, binaries).into_iter().map(Level::Native).collect()
        })
    }

    pub fn blocked_path(&mut self, target: &mut Target, at: Blocked) -> Vec<Level> {
        let thread = target.record.descriptor.load(Relaxed);
        let python = python::interpreter(target.region).map(|it| (it, thread));
        self.levels(target, |task, space, binaries| task.path(at, python, space, binaries))
    }

    /// Runs `unwind` with the modules that the agent knows. If that gives only a part of the path,
    /// it may be for code that the program has generated, which only the kernel knows.
    fn levels(
        &mut self,
        target: &mut Target,
        unwind: impl Fn(&Task, &AddressSpace, &mut Binaries) -> Vec<Level>,
    ) -> Vec<Level> {
        self.catch_up(target.region);
        let path = unwind(&target.task, &self.space, target.binaries);
        if matches!(path.first(), Some(Level::Native(Frame::Partial(_))))
            && monotonic_ns() >= self.next_closer_look_ns
            && let Some(maps) = target.task.read("maps").ok().filter(|maps| !maps.is_empty())
        {
            self.next_closer_look_ns = monotonic_ns() + (CLOSER_LOOK_PAUSE_NS << self.closer_looks);
            self.closer_looks = MOST_DOUBLINGS.min(self.closer_looks + 1);
            self.space = Mapping::all_executable(&maps).collect();
            return unwind(&target.task, &self.space, target.binaries);
        }
        path
    }

    fn catch_up(&mut self, region: Region) {
        let changes = Some(region.header().loader_changes.load(Acquire));
        if std::mem::replace(&mut self.changes, changes) == changes {
            return;
        }
        let mut records = list::<ModuleRecord>(region, &region.header().modules);
        records.sort_by_cached_key(|(_, record)| record.loaded_at.load(Relaxed));
        let mapping = |(_, record): (_, &ModuleRecord)| {
            let Module { path, identity, .. } = modules::describe(region, record);
            let [start, end] = record.code.each_ref().map(|it| it.load(Relaxed));
            let origin = Origin::Loaded { bias: record.bias.load(Relaxed), identity };
            Mapping { addresses: start..end, origin, path }
        };
        self.space = records.into_iter().map(mapping).collect();
    }

    /// Puts a path in the thread's tree, in the agent's numbers for modules.
    pub fn enter(&mut self, mut path: Vec<Level>, target: &mut Target) -> Context {
        for at in (0..path.len()).rev() {
            let Level::Native(Frame::Code { module, .. }) = &mut path[at] else { continue };
            let Some(number) = self.number(*module, target) else {
                path.splice(..=at, [Level::Native(Frame::Partial(Partial::NoModule))]);
                break;
            };
            *module = number;
        }
        target.record.watched.store(1, Relaxed);
        let label = |level| match level {
            Level::Native(frame) => Label::Frame(frame),
            Level::Named(name) => target.tree.label_of(name),
        };
        let path = Vec::from_iter(path.into_iter().map(label));
        Context::labelled(&path, target.tree)
    }

    fn number(&mut self, binary: u16, target: &Target) -> Option<u16> {
        if let Some(&known) = self.numbers.get(&binary) {
            return Some(known);
        }
        let (region, ours) = (target.region, target.binaries.module(binary));
        let records = list::<ModuleRecord>(region, &region.header().modules);
        let (_, record) = records.into_iter().find(|(_, record)| {
            let theirs = modules::describe(region, record);
            theirs.identity == ours.identity
                && (ours.identity != Identity::Unknown || theirs.path == ours.path)
        })?;
        Some(*self.numbers.entry(binary).or_insert(record.index.load(Relaxed) as u16))
    }
}
