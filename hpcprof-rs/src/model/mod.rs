//! The merged profile: what every analysis, report and export reads.
//!
//! The tree, the names and the facts about processes are in memory. Values, traces and
//! source text are read on demand, so that memory does not grow with the number of threads.
//! A [`Profile`] is `Sync`, and reading many processes through rayon is the intended use.
//!
//! Every id that a profile hands out is valid in that profile, and no string in it holds a control
//! character (source text keeps `\n` and `\t`). Ids and order depend only on what was measured.

mod code;
pub mod details;
mod ids;
mod keys;
mod marker;
mod messages;
mod metric;
mod process;
mod selection;
mod stretches;
mod trace;
mod tree;
mod values;

pub use code::*;
pub use ids::*;
pub use keys::*;
pub use marker::*;
pub use messages::*;
pub use process::*;
pub use selection::*;
pub use stretches::*;
pub use trace::*;
pub use tree::*;
pub use values::*;

pub use libsampler::profile::{Accuracy, Combine, KernelIo, Key, Metric, Role, Unit};
pub use libsampler::profile::{Ending, ModuleRole, Resident, Run, Sampling, TrackKind, Usage};

use details::Details;

#[derive(Debug, Default)]
pub struct Profile {
    pub tree: Tree,
    pub functions: Table<FunctionId, Function>,
    pub modules: Table<ModuleId, Module>,
    pub files: Table<FileId, SourceFile>,
    /// The words of markers and of partial roots.
    pub labels: Table<LabelId, String>,
    /// CPU time is always there, as [`MetricId::CPU`].
    pub metrics: Table<MetricId, Metric>,
    /// By rank (those without one last), then host, start and pid. Never empty.
    /// A database keeps them as they were recorded, so later changes are not saved.
    pub processes: Table<ProcessId, Process>,
    /// In order of their `counted` contexts.
    pub call_sites: Table<CallSiteId, CallSite>,
    /// How many ranks the launcher started, where it said.
    pub launched_ranks: Option<u32>,
    /// When the first process started, in nanoseconds since 1970. All other times count from here.
    pub start_unix_ns: u64,
    /// What is missing or doubtful: damaged files, missing ranks, checkpoints, rebuilt binaries.
    /// Opening a profile prints them on stderr, and `--strict` makes them an error.
    pub warnings: Vec<String>,
    /// Sentences for the report that are about the whole run, and are no warnings.
    pub notes: Vec<String>,
    pub details: Details,
}

impl Profile {
    /// What to call a context: `solve`, `loop at cg.c:88`, `cg.c:90`, `[partial: no unwind table]`.
    pub fn label(&self, context: ContextId) -> String {
        match self.tree[context].scope {
            Scope::Root => "[program]".into(),
            Scope::Function(id) | Scope::Inlined(id) => self.functions[id].name.clone(),
            Scope::Loop(Loop::At(line)) => format!("loop at {}", self.place(line)),
            Scope::Loop(Loop::Offset(offset)) => format!("loop at {offset:#x}"),
            Scope::Line(line) => self.place(line),
            Scope::Marker(marker) => format!("[{}]", marker.words(self)),
            Scope::Partial(reason) => format!("[partial: {}]", self.labels[reason]),
            Scope::AnyCaller => "[any caller]".into(),
        }
    }

    /// `cg.c:88`.
    pub fn place(&self, location: Location) -> String {
        format!("{}:{}", self.files[location.file].name(), location.line)
    }

    /// Where a context is in the source. For a function, that is its definition.
    pub fn location(&self, context: ContextId) -> Option<Location> {
        match self.tree[context].scope {
            Scope::Function(id) | Scope::Inlined(id) => self.functions[id].definition,
            Scope::Loop(Loop::At(line)) | Scope::Line(line) => Some(line),
            _ => None,
        }
    }

    /// 0, unless the profile has been narrowed to a stretch.
    pub fn start_ns(&self) -> u64 {
        self.processes.iter().map(|process| process.start_ns).min().unwrap_or(0)
    }

    /// From the start of the run to the last process's end.
    pub fn wall_ns(&self) -> u64 {
        self.processes.iter().map(Process::end_ns).max().unwrap_or(0)
    }
}
