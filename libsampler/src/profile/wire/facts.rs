//! The small messages that processes and tracks share.

use crate::profile;
use prost::Message;
use std::{string::String, vec::Vec};

/// Ranges are stored as a first and a last number, in turns.
pub fn flattened(ranges: &[(u32, u32)]) -> Vec<u32> {
    ranges.iter().flat_map(|&(first, last)| [first, last]).collect()
}

pub fn pairs(numbers: &[u32]) -> Vec<(u32, u32)> {
    numbers.as_chunks().0.iter().map(|&[first, last]| (first, last)).collect()
}

/// Some words, and how often they applied.
#[derive(Message)]
pub struct Tally {
    #[prost(string, tag = 1)]
    words: String,
    #[prost(uint64, tag = 2)]
    count: u64,
}

impl Tally {
    pub fn list(tallies: &[(String, u64)]) -> Vec<Self> {
        tallies.iter().cloned().map(|(words, count)| Self { words, count }).collect()
    }

    pub fn read(tallies: Vec<Self>) -> Vec<(String, u64)> {
        tallies.into_iter().map(|it| (it.words, it.count)).collect()
    }
}

#[derive(Message)]
pub struct Usage {
    #[prost(uint64, tag = 1)]
    cpu_ns: u64,
    #[prost(uint64, tag = 2)]
    kernel_ns: u64,
    #[prost(uint64, tag = 3)]
    minor_faults: u64,
    #[prost(uint64, tag = 4)]
    major_faults: u64,
    #[prost(uint64, tag = 5)]
    voluntary_switches: u64,
    #[prost(uint64, tag = 6)]
    involuntary_switches: u64,
    #[prost(uint64, optional, tag = 7)]
    descheduled_ns: Option<u64>,
}

/// Converts between two structs that have these fields.
macro_rules! same_fields {
    ($one:ty, $other:ty: $($field:ident),+) => {
        impl From<$one> for $other {
            fn from(it: $one) -> Self {
                Self { $($field: it.$field),+ }
            }
        }

        impl From<$other> for $one {
            fn from(it: $other) -> Self {
                Self { $($field: it.$field),+ }
            }
        }
    };
}

same_fields!(Usage, profile::Usage: cpu_ns, kernel_ns, minor_faults, major_faults,
    voluntary_switches, involuntary_switches, descheduled_ns);

#[derive(Message)]
pub struct Awake {
    #[prost(uint64, tag = 1)]
    ns: u64,
    #[prost(uint64, tag = 2)]
    cpu_wait_ns: u64,
    #[prost(uint64, tag = 3)]
    samples: u64,
}

same_fields!(Awake, profile::Awake: ns, cpu_wait_ns, samples);

#[derive(Message)]
pub struct Run {
    #[prost(string, repeated, tag = 1)]
    command: Vec<String>,
    #[prost(string, tag = 2)]
    batch_job: String,
    #[prost(string, tag = 3)]
    cpu_model: String,
    #[prost(string, tag = 4)]
    mpi_library: String,
    #[prost(string, repeated, tag = 5)]
    variables: Vec<String>,
    #[prost(bool, tag = 6)]
    rate_falls: bool,
    #[prost(uint64, tag = 7)]
    collector_ns: u64,
}

same_fields!(Run, profile::Run: command, batch_job, cpu_model, mpi_library, variables, rate_falls,
    collector_ns);

#[derive(Message)]
pub struct Symbol {
    #[prost(uint64, tag = 1)]
    address: u64,
    #[prost(uint64, tag = 2)]
    size: u64,
    #[prost(string, tag = 3)]
    name: String,
}

same_fields!(Symbol, profile::Symbol: address, size, name);

#[derive(Message)]
pub struct KernelIo {
    #[prost(uint64, tag = 1)]
    read: u64,
    #[prost(uint64, tag = 2)]
    written: u64,
    #[prost(uint64, tag = 3)]
    other_read: u64,
    #[prost(uint64, tag = 4)]
    other_written: u64,
}

same_fields!(KernelIo, profile::KernelIo: read, written, other_read, other_written);
