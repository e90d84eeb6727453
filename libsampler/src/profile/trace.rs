//! A track's contexts over time.

use super::ProcessId;
use std::vec::Vec;

/// A stretch of one track's trace. An entry is a sample, or a span if it has a duration.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TraceChunk {
    pub process: ProcessId,
    /// The track's `index`.
    pub track: u32,
    /// Nanoseconds since 1970, by the node's clock.
    pub start_unix_ns: u64,
    /// For each entry, the microseconds since the one before it began, or since the chunk's start.
    pub gaps_us: Vec<u32>,
    /// For each entry, an index into the track's nodes. If the job was killed, the last few may
    /// lie beyond the last revision of the track.
    pub nodes: Vec<u32>,
    /// For each entry, how long it lasted from then on, or 0 for a sample. Empty if all are samples.
    pub durations_ns: Vec<u64>,
    /// Entries that were overwritten before the collector came for them.
    pub lost: u64,
}
