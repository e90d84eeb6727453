//! Finds the command's file, and the user's program behind launchers and wrappers.

use crate::dynamic_symbols::imports_any;
use crate::job::{Placement, is_launcher};
use nix::unistd::{AccessFlags, access};
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const DEFAULT_PATH: &str = "/bin:/usr/bin";
/// Many other programs can start one that they are given, and yet do the work themselves.
const WRAPPERS: &str = "chrt env hwloc-bind ionice likwid-pin nice nohup numactl prlimit setarch \
                        stdbuf taskset time timeout";
const EXEC_FUNCTIONS: &[&str] = &["execvp", "execvpe", "execve", "execv"];

/// A command that cannot be run.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0:?}: command not found; check its spelling and PATH")]
    Missing(OsString),
    #[error("{0:?} is not on PATH; to run the one in this directory, write ./ before it")]
    OnlyHere(OsString),
    #[error("{0:?} is not an executable file; check the path, or allow it with chmod +x")]
    NotExecutable(OsString),
    #[error("{0:?} needs an interpreter that is missing; check its #! line, and its line endings")]
    NoInterpreter(OsString),
    #[error("cannot run {0:?}: {1}")]
    Other(OsString, io::Error),
}

impl Refusal {
    /// For a command that was found, but failed to start.
    pub fn new(name: &OsStr, error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound => Self::NoInterpreter(name.into()),
            _ => Self::Other(name.into(), error),
        }
    }

    /// As a shell would end.
    pub fn status(&self) -> ExitCode {
        match self {
            Self::Missing(_) | Self::OnlyHere(_) | Self::NoInterpreter(_) => 127.into(),
            Self::NotExecutable(_) | Self::Other(..) => 126.into(),
        }
    }
}

pub fn find(name: &OsStr) -> Result<PathBuf, Refusal> {
    let runs = |path: &Path| path.is_file() && access(path, AccessFlags::X_OK).is_ok();
    let here = Path::new(name);
    if name.as_bytes().contains(&b'/') {
        return match (runs(here), here.exists()) {
            (true, _) => Ok(here.into()),
            (false, true) => Err(Refusal::NotExecutable(name.into())),
            (false, false) => Err(Refusal::Missing(name.into())),
        };
    }
    let folders = std::env::var_os("PATH").unwrap_or(DEFAULT_PATH.into());
    let mut candidates =
        std::env::split_paths(&folders).map(|folder| Path::new(".").join(folder).join(name));
    candidates.find(|path| runs(path)).ok_or_else(|| match runs(here) {
        true => Refusal::OnlyHere(name.into()),
        false => Refusal::Missing(name.into()),
    })
}

/// Our own place in a parallel job, unless the program starts a job of its own.
pub fn place(program: &Path) -> Option<Placement> {
    Placement::own().filter(|placement| placement.has_peers() && !is_launcher(program))
}

/// Whether it only starts the program that a later word names.
fn passes_on(program: &Path) -> bool {
    let is_named = |name| WRAPPERS.split(' ').any(|known| name == known);
    is_launcher(program)
        || program.file_name().is_some_and(is_named)
            && imports_any(program, EXEC_FUNCTIONS) != Some(false)
}

/// The program that the user means to profile: the first word that names one and does not pass on.
pub fn application(program: &Path, words: &[OsString]) -> PathBuf {
    let mut named = words[1..].iter().filter_map(|word| match find(word) {
        Err(Refusal::OnlyHere(name)) => Some(name.into()),
        found => found.ok(),
    });
    let behind = passes_on(program).then(|| named.find(|path| !passes_on(path)));
    behind.flatten().unwrap_or_else(|| program.into())
}
