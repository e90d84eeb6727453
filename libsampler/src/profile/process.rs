//! One process image: who it was, what it had loaded and what was measured.

use super::{Metric, Module, Position, Resident, Run, Track, Usage};
use serde::{Deserialize, Serialize};
use std::{string::String, vec::Vec};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Process {
    pub id: ProcessId,
    /// Of several records with one `id`, the one with the highest revision counts.
    pub revision: u32,
    pub ending: Ending,
    /// 0 also if it has not exited, or if that is not known.
    pub exit_status: u32,
    pub job: Job,
    /// `None` outside a parallel job. Helpers have the rank whose variables they inherited.
    pub rank: Option<u32>,
    /// A wrapper script or a child of a rank, rather than the rank's own program.
    pub helper: bool,
    pub parent_pid: u32,
    pub executable: Vec<u8>,
    pub arguments: Vec<String>,
    pub wall_ns: u64,
    /// The part of that in which the program had sampling stopped. Values and CPU times omit it.
    pub stopped_ns: u64,
    /// What the kernel charged to the image, including threads that were not sampled.
    pub cpu_ns: u64,
    pub peak_memory_bytes: u64,
    /// Threads that ended without a sample, and their usage summed.
    pub brief_threads: u64,
    pub brief_usage: Usage,
    /// The limits that were met, and how often. Each is a sentence that follows its count:
    /// "threads were not sampled because…".
    pub limits: Vec<(String, u64)>,
    /// Sentences for the report, such as why MPI calls were not counted.
    pub notes: Vec<String>,
    pub run: Run,
    /// In order of time.
    pub resident: Vec<Resident>,
    /// `None` if the kernel could not be asked in time.
    pub kernel_io: Option<KernelIo>,
    pub metrics: Vec<Metric>,
    pub modules: Vec<Module>,
    pub tracks: Vec<Track>,
    /// Where its threads were, unless it was brief or ran its course.
    pub positions: Vec<Position>,
}

/// The kernel's own count of a process's bytes read and written, and the part of each that was seen
/// to be no file's: that of pipes, sockets, devices and `/proc`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelIo {
    pub read: u64,
    pub written: u64,
    pub other_read: u64,
    pub other_written: u64,
}

impl Process {
    /// The index of the metric with this one's name. It is added if there is none.
    pub fn metric_index(&mut self, metric: Metric) -> u16 {
        let known = self.metrics.iter().position(|it| it.name == metric.name);
        known.unwrap_or_else(|| {
            self.metrics.push(metric);
            self.metrics.len() - 1
        }) as u16
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ProcessId {
    pub host: String,
    pub pid: u32,
    /// When this image started, in nanoseconds since 1970. Times in the record count from here.
    pub start_unix_ns: u64,
    /// How many profiled images this pid had before.
    pub exec: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// A checkpoint: whatever the process did afterwards is missing.
    #[default]
    Running,
    Exited,
    /// It called `exec`.
    Replaced,
    /// It ended without `exit`, as from a signal. Its samples are all here.
    Killed,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    /// The same in every record of a job, and different between jobs.
    pub key: String,
    /// How many ranks the launcher started, where it says.
    pub ranks: Option<u32>,
    /// Inclusive ranges of the ranks that were to be profiled. Empty means all.
    pub chosen_ranks: Vec<(u32, u32)>,
}
