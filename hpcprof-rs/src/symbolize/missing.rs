//! Says why a binary could not be used, what the profile lacks for it, and what to do.

use crate::model::{Module, ModuleRole};
use crate::read;
use std::fmt;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

pub const HOW_TO_GET_DEBUG_INFORMATION: &str = "build your own code with -g and do not strip it. \
    For a distribution's code, install its debug package (-dbgsym or -debuginfo), or set \
    DEBUGINFOD_URLS to its server. -I DIR names a folder of debug files";

/// A profile that is read on another machine lacks dozens of libraries for one reason.
const MOST_OTHERS_NAMED: usize = 3;

#[derive(Clone)]
pub struct Missing {
    pub loss: Loss,
    pub cause: Cause,
    pub module: Module,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    Names,
    Lines,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Rebuilt,
    Changed,
    Unreadable(Obstacle),
    NotFound,
    Unidentified,
}

/// What keeps us from a file that may well be the right one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    Permission,
    Memory,
    Descriptors,
    Other(String),
}

impl Obstacle {
    /// `None` if the error says that no binary is there.
    pub fn of(error: &io::Error) -> Option<Self> {
        const TOO_MANY_FILES: [i32; 2] = [23, 24]; // ENFILE and EMFILE
        match (error.kind(), error.raw_os_error()) {
            (ErrorKind::NotFound | ErrorKind::NotADirectory, _) => None,
            (ErrorKind::PermissionDenied, _) => Some(Self::Permission),
            (ErrorKind::OutOfMemory, _) => Some(Self::Memory),
            (_, Some(code)) if TOO_MANY_FILES.contains(&code) => Some(Self::Descriptors),
            (_, code) => code.map(|_| Self::Other(error.to_string())),
        }
    }

    /// The first of these files that is there but cannot be mapped.
    pub fn among(paths: &[PathBuf]) -> Option<(&PathBuf, Self)> {
        paths.iter().find_map(|path| Some((path, Self::of(&read::map(path).err()?)?)))
    }

    pub fn fix(&self) -> &'static str {
        match self {
            Self::Memory => "raise `ulimit -v`, or run this on a node with more memory",
            Self::Descriptors => "raise `ulimit -n`",
            Self::Permission | Self::Other(_) => {
                "if you have a copy that you can read, name its directory with --search-path"
            }
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Permission => write!(out, "cannot be read (permission denied)"),
            Self::Memory => write!(out, "does not fit in the memory that this process may use"),
            Self::Descriptors => write!(out, "cannot be opened (too many open files)"),
            Self::Other(error) => write!(out, "cannot be read ({error})"),
        }
    }
}

impl Missing {
    /// One for each binary without names, and one for each cause among the others.
    pub fn warnings(mut all: Vec<Self>) -> Vec<String> {
        // The user's own binaries lead.
        all.sort_by_cached_key(|Self { loss, cause, module }| {
            let is_system = ["/usr/", "/lib", "/bin/"].iter().any(|it| module.path.starts_with(it));
            (*loss, cause.clone(), is_system, module.role != ModuleRole::Executable)
        });
        let alike = all.chunk_by(|a, b| a.loss == Loss::Lines && a.cause == b.cause);
        alike.map(|group| group[0].warning(&group[1..])).collect()
    }

    fn warning(&self, others: &[Self]) -> String {
        let search = "if you have the file that ran, name its directory with --search-path";
        let (problem, fix) = match &self.cause {
            Cause::Rebuilt => ("was rebuilt after the run (its build ID differs)".into(), search),
            Cause::Changed => {
                ("was changed after the run (its size or time differs)".into(), search)
            }
            Cause::Unreadable(obstacle) => (obstacle.to_string(), obstacle.fix()),
            Cause::NotFound => ("was not found".into(), search),
            Cause::Unidentified => ("cannot be matched with the file that ran".into(), search),
        };
        let loss = match self.loss {
            Loss::Names => "its code is shown as offsets",
            Loss::Lines => "its functions are shown without lines, loops and inlined calls",
        };
        let names =
            Vec::from_iter(others.iter().take(MOST_OTHERS_NAMED).map(|it| it.module.name()));
        let others = match others.len() - names.len() {
            _ if others.is_empty() => String::new(),
            0 => format!(". The same goes for {}", names.join(", ")),
            more => format!(". The same goes for {} and {more} more", names.join(", ")),
        };
        format!("{} {problem}, so {loss}; {fix}{others}", self.module.path)
    }
}
