//! Functions, the modules that hold them, and their source files.

use super::{FileId, FunctionId, ModuleId, ModuleRole, Profile};
use anyhow::Result;
use serde::Deserialize;

/// A function of the source. Its clones, cold parts and inlined copies in one module are all one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Function {
    /// For reading: no parameters, and long template arguments left out, so overloads may share
    /// it. Under `--full-names` it equals `full_name`.
    pub name: String,
    /// Demangled and whole. Unless the function is unnamed, it is the same after a rebuild.
    pub full_name: String,
    pub kind: FunctionKind,
    /// `None` for a function that came with its name, such as an interpreter's or `MPI_Send`.
    pub module: Option<ModuleId>,
    pub definition: Option<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
pub enum FunctionKind {
    Named,
    /// No symbol covers it, so it is called `library+0x1a40`.
    Unnamed,
    /// Outlined by an OpenMP compiler: `parallel region in smooth`.
    ParallelRegion,
    /// Likewise: `task in smooth`.
    Task,
    /// A kernel or copy on a device.
    Kernel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    pub file: FileId,
    /// From 1.
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// Where it was during the run.
    pub path: String,
    pub role: ModuleRole,
    /// In hexadecimal.
    pub build_id: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// As the compiler recorded it.
    pub path: String,
    /// The text was saved after the run began, so its lines may have moved.
    pub edited_since_run: bool,
}

/// The last part of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

impl Module {
    pub fn name(&self) -> &str {
        file_name(&self.path)
    }
}

impl SourceFile {
    pub fn name(&self) -> &str {
        file_name(&self.path)
    }
}

impl Profile {
    pub fn module_of(&self, function: FunctionId) -> Option<&Module> {
        self.functions[function].module.map(|id| &self.modules[id])
    }

    /// Whether a function is the profiler's own, such as an MPI wrapper.
    pub fn is_agent(&self, function: FunctionId) -> bool {
        self.module_of(function).is_some_and(|module| module.role == ModuleRole::Agent)
    }

    /// A source file's text with `\n` line endings, or `None` if the file was not found.
    pub fn source(&self, file: FileId) -> Result<Option<String>> {
        self.details.source(file)
    }
}
