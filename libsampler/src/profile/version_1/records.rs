//! The records of version 1. The order of the fields and variants is the encoding.
//!
//! Copy an imported type here before you change its fields or reorder its variants. The test that
//! opens the sample of version 1 fails otherwise.

use crate::frame::{Frame, Partial};
use crate::profile::{Ending, Job, Module, ProcessId, Usage};
pub use crate::shared::Limit;
use serde::Deserialize;
use std::{boxed::Box, string::String, vec::Vec};

#[derive(Deserialize)]
pub enum Record {
    Process(Box<Process>),
    Trace(TraceChunk),
    Warning(String),
}

/// The start of each variant of [`Record`].
#[derive(Deserialize)]
pub enum Head {
    Process { id: ProcessId, revision: u32, ending: Ending, job: Job },
    Trace { process: ProcessId },
    Warning(String),
}

#[derive(Deserialize)]
pub struct Process {
    pub id: ProcessId,
    pub revision: u32,
    pub ending: Ending,
    pub job: Job,
    pub rank: Option<u32>,
    pub helper: bool,
    pub parent_pid: u32,
    pub executable: Vec<u8>,
    pub arguments: Vec<String>,
    pub wall_ns: u64,
    pub stopped_ns: u64,
    pub cpu_ns: u64,
    pub peak_memory_bytes: u64,
    pub brief_threads: u64,
    pub brief_usage: Usage,
    pub limits: Vec<(Limit, u64)>,
    pub notes: Vec<String>,
    pub metrics: Vec<Metric>,
    pub modules: Vec<Module>,
    pub threads: Vec<Thread>,
}

#[derive(Deserialize)]
pub struct Metric {
    pub name: String,
    pub unit: Unit,
    pub source: String,
    pub period: u64,
    pub caveat: Option<String>,
}

#[derive(Deserialize)]
pub enum Unit {
    Nanoseconds,
    Count,
    Bytes,
}

#[derive(Deserialize)]
pub struct Thread {
    pub index: u32,
    pub tid: u32,
    pub name: String,
    pub start_ns: u64,
    pub end_ns: u64,
    pub usage: Usage,
    pub affinity: Vec<(u32, u32)>,
    pub numa_nodes: Vec<u32>,
    pub sampling: Sampling,
    pub nodes: Vec<Node>,
    pub values: Vec<Value>,
    pub mpi_sites: Vec<MpiSite>,
}

#[derive(Deserialize)]
pub struct Node {
    pub parent: Option<u32>,
    pub frame: Frame,
}

#[derive(Deserialize)]
pub struct Value {
    pub node: u32,
    pub metric: u16,
    pub amount: u64,
    pub samples: u64,
}

#[derive(Deserialize)]
pub struct Sampling {
    pub samples: u64,
    pub partial: Vec<(Partial, u64)>,
    pub dropped: u64,
    pub handler_ns: u64,
    pub worst_handler_ns: u64,
    pub rules_built: u64,
    pub handler_faults: u64,
}

#[derive(Deserialize)]
pub struct MpiSite {
    pub function: String,
    pub caller: Frame,
    pub calls: u64,
    pub bytes: u64,
    pub sizes: Vec<(u8, u64)>,
}

#[derive(Deserialize)]
pub struct TraceChunk {
    pub process: ProcessId,
    pub thread: u32,
    pub start_unix_ns: u64,
    pub gaps_us: Vec<u32>,
    pub nodes: Vec<u32>,
    pub lost: u64,
}
