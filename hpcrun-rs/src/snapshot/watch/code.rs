//! A watched process's code: where it lies, and the agent's numbers for its modules.

use super::Target;
use crate::outside::{AddressSpace, Mapping};
use crate::snapshot::memory::list;
use crate::snapshot::{Context, modules};
use libsampler::frame::{Frame, Partial};
use libsampler::profile::Identity;
use libsampler::shared::ModuleRecord;
use std::collections::HashMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

#[derive(Default)]
pub struct Code {
    pub space: AddressSpace,
    /// The agent's count of the loader's changes when `space` was read.
    changes: Option<u32>,
    /// The agent's number for each of our binaries.
    numbers: HashMap<u16, u16>,
}

impl Code {
    pub fn catch_up(&mut self, target: &Target) {
        let changes = Some(target.region.header().loader_changes.load(Acquire));
        if self.changes != changes
            && let Some(maps) = target.task.read("maps").ok().filter(|maps| !maps.is_empty())
        {
            (self.space, self.changes) = (Mapping::all_executable(&maps).collect(), changes);
        }
    }

    /// Puts a path in the thread's tree, in the agent's numbers for modules.
    pub fn enter(&mut self, mut path: Vec<Frame>, target: &mut Target) -> Context {
        for at in (0..path.len()).rev() {
            let Frame::Code { module, .. } = &mut path[at] else { continue };
            let Some(number) = self.number(*module, target) else {
                path.splice(..=at, [Frame::Partial(Partial::NoModule)]);
                break;
            };
            *module = number;
        }
        target.record.watched.store(1, Relaxed);
        Context::of(&path, target.tree)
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
