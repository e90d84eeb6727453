//! The first pass: the distinct modules, call paths and metrics of all processes.

use super::metrics::Metrics;
use crate::model::Marker;
use crate::progress::Progress;
use crate::read::{Files, Planned};
use crate::symbolize::Recorded;
use indexmap::{IndexMap, IndexSet};
use libsampler::profile::{
    self as recorded, Frame, FrameKind, Identity, NamedFrame, Process, ProcessId, Track,
};
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// An index into [`Survey::paths`].
pub type PathId = u32;

/// A frame, in terms that are the same for all processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Step {
    Code(Address),
    /// One that the analyses know. Any other is `Named`.
    Marker(Marker),
    /// The path of a call site is `AnyCaller`, the caller's frame, and a named operation.
    AnyCaller,
    /// An index into [`Survey::named_frames`].
    Named(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Address {
    /// An index into [`Survey::modules`].
    pub module: u32,
    pub offset: u64,
}

/// Equal for modules that hold the same code.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ModuleKey(Identity, Vec<u8>, Vec<recorded::Symbol>);

#[derive(Default, Serialize, Deserialize)]
pub struct Survey {
    pub modules: IndexMap<ModuleKey, Recorded, FxBuildHasher>,
    /// Each is a step and the path that it extends, which comes earlier.
    pub paths: IndexSet<(Option<PathId>, Step), FxBuildHasher>,
    pub named_frames: IndexSet<Arc<NamedFrame>, FxBuildHasher>,
    pub metrics: Metrics,
    processes: Vec<(Order, Planned)>,
    warnings: Vec<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Order {
    has_no_rank: bool,
    rank: Option<u32>,
    host: String,
    start_unix_ns: u64,
    id: ProcessId,
}

impl ModuleKey {
    pub fn of(module: &recorded::Module) -> Self {
        let (path, symbols) = match module.identity {
            Identity::BuildId(_) => (vec![], vec![]),
            Identity::File { .. } => (module.path.clone(), vec![]),
            Identity::Unknown => (module.path.clone(), module.symbols.clone()),
        };
        Self(module.identity.clone(), path, symbols)
    }
}

impl Step {
    /// `modules` has the survey's index for each of the process's.
    pub fn of(
        frame: &Frame,
        modules: &[u32],
        index_of: impl FnOnce(&Arc<NamedFrame>) -> Option<usize>,
    ) -> Option<Self> {
        let named = match frame {
            &Frame::Code { module, address: offset } => {
                return Some(Self::Code(Address { module: modules[usize::from(module)], offset }));
            }
            _ if frame.is(recorded::Marker::AnyCaller) => return Some(Self::AnyCaller),
            Frame::Named(named) => named,
        };
        let marker = Marker::known_as(&named.name).filter(|_| named.kind == FrameKind::Marker);
        marker.map(Self::Marker).or_else(|| Some(Self::Named(index_of(named)? as u32)))
    }
}

impl Survey {
    pub fn of(files: &Files, processes: Vec<Planned>) -> Self {
        let progress = Progress::new("Reading processes", processes.len());
        // A bridge makes one survey for each core, where splitting would make many.
        let each = processes.into_iter().par_bridge().fold(Self::default, |mut survey, mut it| {
            if let Some(process) = it.read(files, &mut survey.warnings) {
                survey.add_process(process, it);
            }
            progress.step();
            survey
        });
        each.reduce_with(Self::join).unwrap_or_default()
    }

    pub fn join(mut self, other: Self) -> Self {
        let modules: Vec<_> =
            other.modules.into_iter().map(|(key, module)| self.add_module(key, module)).collect();
        let mut paths: Vec<PathId> = Vec::with_capacity(other.paths.len());
        for (parent, step) in other.paths {
            let step = match step {
                Step::Code(it) => Step::Code(Address { module: modules[it.module as usize], ..it }),
                Step::Named(frame) => {
                    Step::Named(self.add_frame(&other.named_frames[frame as usize]) as u32)
                }
                Step::Marker(_) | Step::AnyCaller => step,
            };
            paths.push(self.add_path(parent.map(|parent| paths[parent as usize]), step));
        }
        self.metrics.join(other.metrics);
        self.processes.extend(other.processes);
        self.warnings.extend(other.warnings);
        self
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        self.warnings.sort();
        std::mem::take(&mut self.warnings)
    }

    /// The processes that could be read, in the model's order, and when the first started.
    pub fn take_processes(&mut self) -> (Vec<Planned>, u64) {
        let mut processes = std::mem::take(&mut self.processes);
        processes.sort_by(|a, b| a.0.cmp(&b.0));
        let start = processes.iter().map(|(order, _)| order.start_unix_ns).min().unwrap_or(0);
        (processes.into_iter().map(|(_, planned)| planned).collect(), start)
    }

    /// The steps of a path, from its last to its first.
    pub fn steps(&self, path: Option<PathId>) -> impl Iterator<Item = Step> {
        let entry = |path: Option<PathId>| path.map(|path| self.paths[path as usize]);
        std::iter::successors(entry(path), move |&(parent, _)| entry(parent)).map(|(_, step)| step)
    }

    /// The instruction that makes the call, if this step is a named operation.
    pub fn call_site(&self, caller: Option<PathId>, step: Step) -> Option<Address> {
        let (Some(Step::Code(call)), Step::Named(frame)) = (self.steps(caller).next(), step) else {
            return None;
        };
        (self.named_frames[frame as usize].kind == FrameKind::Operation).then_some(call)
    }

    fn add_process(&mut self, process: Process, planned: Planned) {
        let Process { id, rank, modules, metrics, tracks, .. } = process;
        self.add_tables(modules, &metrics, &tracks);
        let (host, start_unix_ns) = (id.host.clone(), id.start_unix_ns);
        let order = Order { has_no_rank: rank.is_none(), rank, host, start_unix_ns, id };
        self.processes.push((order, planned));
    }

    pub fn add_tables(
        &mut self,
        modules: Vec<recorded::Module>,
        metrics: &[recorded::Metric],
        tracks: &[Track],
    ) {
        let modules: Vec<_> =
            modules.into_iter().map(|it| self.add_module(ModuleKey::of(&it), it.into())).collect();
        metrics.iter().for_each(|metric| self.metrics.add(metric));
        tracks.iter().for_each(|track| self.add_track(track, &modules));
    }

    fn add_track(&mut self, track: &Track, modules: &[u32]) {
        let mut paths: Vec<PathId> = Vec::with_capacity(track.nodes.len());
        for node in &track.nodes {
            let parent = node.parent.map(|parent| paths[parent as usize]);
            let step = Step::of(&node.frame, modules, |frame| Some(self.add_frame(frame)));
            paths.push(self.add_path(parent, step.expect("a new frame is added")));
        }
    }

    fn add_path(&mut self, parent: Option<PathId>, step: Step) -> PathId {
        self.paths.insert_full((parent, step)).0 as PathId
    }

    fn add_module(&mut self, key: ModuleKey, module: Recorded) -> u32 {
        let entry = self.modules.entry(key);
        let index = entry.index();
        match entry {
            indexmap::map::Entry::Occupied(known) => known.into_mut().join(module),
            indexmap::map::Entry::Vacant(new) => drop(new.insert(module)),
        }
        index as u32
    }

    fn add_frame(&mut self, frame: &Arc<NamedFrame>) -> usize {
        self.named_frames.insert_full(frame.clone()).0
    }
}
