//! What the page calls each context.

use crate::analysis::Analysis;
use crate::analysis::calls::{CallId, CallTree};
use crate::analysis::folding::{self, Folding};
use crate::model::{Scope, file_name};
use serde::Serialize;

pub const NO_LIBRARY: &str = "[no library]";

#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Frame {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub full_name: Option<String>,
    pub kind: Kind,
    pub module: String,
    /// Its group in the flat view, where that is not its module.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub library: Option<String>,
    pub file: Option<u32>,
    pub line: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Function,
    Loop,
    Marker,
    Pruned,
}

/// As many kinds of work as colours tell apart at a glance, in the order of `ACTIVITIES`.
#[derive(Clone, Copy, Default)]
pub enum Activity {
    Compute,
    Communication,
    Idle,
    #[default]
    Other,
}

/// A context before pruning. A parent comes before its children.
#[derive(Default)]
pub struct Node {
    pub parent: Option<usize>,
    pub frame: Frame,
    pub activity: Activity,
    pub inlined: bool,
    /// How many levels of direct recursion it stands for, beyond its own.
    pub recursions: u32,
    /// For a call into a runtime or the C library, the file and line that make it.
    pub called_at: Option<(u32, u32)>,
}

impl Node {
    pub fn of_call(analysis: &Analysis, folding: &Folding, tree: &CallTree, id: CallId) -> Self {
        let (profile, call) = (analysis.profile, &tree.calls[id]);
        let (name, scope) = (&tree.names[call.name], profile.tree[call.context].scope);
        let kind = if matches!(scope, Scope::Loop(_)) { Kind::Loop } else { Kind::of(&name.text) };
        // A renamed frame, such as an MPI call, is the same whichever function stands for it.
        let function = name.function.map(|function| &profile.functions[function]);
        let location = match kind {
            Kind::Loop => profile.location(call.context),
            _ => function.and_then(|function| function.definition),
        };
        let owner = match kind {
            Kind::Loop => profile.tree[profile.tree.frame(call.context)].scope.function(),
            _ => name.function,
        };
        let module = owner.and_then(|it| profile.module_of(it)).map_or("", |it| it.name());
        let library = match location {
            // An MPI call stands for all the libraries that it runs in.
            _ if name.text.starts_with("MPI_") => "MPI",
            // Interpreted code has only its file.
            Some(location) => file_name(&profile.files[location.file].path),
            None => NO_LIBRARY,
        };
        let called_at = match folding.contexts[call.context].system && kind != Kind::Loop {
            true => analysis.line_of_program(call.context),
            false => call.location.filter(|&it| Some(it) != location),
        };
        let frame = Frame {
            name: name.text.clone(),
            full_name: function.map(|it| it.full_name.clone()).filter(|full| *full != name.text),
            kind,
            module: module.into(),
            library: module.is_empty().then(|| library.into()),
            file: location.map(|location| location.file.0),
            line: location.map_or(0, |location| location.line),
        };
        Self {
            parent: call.parent.map(|parent| parent.0 as usize),
            frame,
            activity: Activity::new(call.activity, kind),
            inlined: matches!(scope, Scope::Inlined(_)),
            recursions: call.levels - 1,
            called_at: called_at.map(|it| (it.file.0, it.line)),
        }
    }
}

impl Kind {
    pub fn of(frame: &str) -> Self {
        if frame.starts_with('[') { Self::Marker } else { Self::Function }
    }
}

impl Activity {
    pub fn new(activity: folding::Activity, kind: Kind) -> Self {
        use folding::Activity::*;
        match activity {
            Compute if kind == Kind::Marker => Self::Other,
            Compute => Self::Compute,
            Mpi | Communication => Self::Communication,
            OpenMpIdle | Lock | Wait | GpuWait => Self::Idle,
            OpenMpRuntime | GpuRuntime | StartUp | Unknown => Self::Other,
        }
    }
}
