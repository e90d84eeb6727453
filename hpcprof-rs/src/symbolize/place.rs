//! What an address turns out to be.

use crate::model::FunctionKind;
use std::sync::Arc;

#[derive(Default)]
pub struct Place {
    /// From the outermost, which is always a function.
    pub levels: Vec<Level>,
    /// The compiler split this code off its function, which calls it.
    pub is_split_off: bool,
    /// For a call to a runtime: the function that was really called here, and that jumped on to it.
    pub tail_caller: Option<Arc<Routine>>,
}

pub enum Level {
    Function(Arc<Routine>),
    Inlined(Arc<Routine>),
    LoopAt(SourceLine),
    LoopAtOffset(u64),
    Line(SourceLine),
    /// Only ever the last.
    Spinning,
}

/// For an outlined function, the names are its host's, and empty where the symbol does not tell.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Routine {
    pub name: String,
    pub full_name: String,
    pub kind: FunctionKind,
    pub definition: Option<SourceLine>,
    /// For an inlined function whose name has no class or module: which one it is in its binary.
    pub origin: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SourceLine {
    pub file: Arc<str>,
    pub line: u32,
}

impl Place {
    /// From the outermost.
    pub fn routines(&self) -> std::vec::IntoIter<&Arc<Routine>> {
        let routines = self.levels.iter().filter_map(|level| match level {
            Level::Function(routine) | Level::Inlined(routine) => Some(routine),
            _ => None,
        });
        Vec::from_iter(routines).into_iter()
    }
}

impl Routine {
    pub fn plain(name: String, kind: FunctionKind) -> Self {
        Self { full_name: name.clone(), name, kind, definition: None, origin: None }
    }

    pub fn is_outlined(&self) -> bool {
        matches!(self.kind, FunctionKind::ParallelRegion | FunctionKind::Task)
    }
}
