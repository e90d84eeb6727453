//! The profile format, which `docs/profile-format.md` specifies.
//!
//! A profile is a directory of files, and a file is a series of self-contained, checksummed
//! [`Record`]s. The `container` frames each record, and `wire` lays out its fields. A record of
//! [`version_1`] is converted as it is read.

pub mod column;
mod container;
mod frame;
mod meeting;
mod metric;
mod module;
mod position;
mod process;
mod run;
mod timeline;
mod trace;
mod track;
pub mod version_1;
pub mod wire;

pub use crate::frame::{Marker, Partial};
pub use crate::metric::{Accuracy, Combine, Role, Unit};
pub use container::*;
pub use frame::*;
pub use meeting::*;
pub use metric::*;
pub use module::*;
pub use position::*;
pub use process::*;
pub use run::*;
pub use timeline::*;
pub use trace::*;
pub use track::*;

use std::{boxed::Box, string::String};

pub const VERSION: u16 = 2;

/// The ending of a file that records are appended to.
pub const PROFILE_EXTENSION: &str = "hpcrs";
/// The ending of a file that holds running processes, and is replaced as a whole.
pub const CHECKPOINT_EXTENSION: &str = "hpcrs-checkpoint";
/// The file by which a job claims its directory. It holds no measurements, and readers skip it.
pub const CLAIM_FILE: &str = "job-key";

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    Process(Box<Process>),
    Trace(TraceChunk),
    /// Something that went wrong in collecting, for the report to repeat.
    Warning(String),
    /// Of a kind that a later release added. Readers skip it.
    Unknown,
}

/// The start of a record, which is enough to choose among records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Head {
    Process { id: ProcessId, revision: u32, ending: Ending, job: Job },
    Trace { process: ProcessId },
    Warning(String),
    Unknown,
}
