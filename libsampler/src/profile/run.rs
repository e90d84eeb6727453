//! What a process says of the run that it was a part of, and of what profiling cost there.

use serde::{Deserialize, Serialize};
use std::{string::String, vec::Vec};

/// What is not known is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// The words after `hpcrun-rs` and its flags.
    pub command: Vec<String>,
    pub batch_job: String,
    pub cpu_model: String,
    pub mpi_library: String,
    /// The `NAME=value` entries that [`crate::tuning::is_listed`] picks.
    pub variables: Vec<String>,
    /// Whether the user left the rate of samples to the profiler, which lets it fall.
    pub rate_falls: bool,
    /// The CPU time of the node's collector, shared out among the node's records.
    pub collector_ns: u64,
}
