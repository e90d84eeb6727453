//! A thread's contexts over time.

use super::{ContextId, Profile, ThreadId};
use anyhow::Result;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    /// In order of time.
    pub samples: Vec<TraceSample>,
    /// Samples that were taken but are not here.
    pub lost: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceSample {
    /// From the start of the profile, by the clock of the thread's node.
    pub time_ns: u64,
    /// How long a span lasted from then on; 0 for a sample.
    pub duration_ns: u64,
    /// How much of the time until then a sample stands for; 0 in a full trace, where it is a period.
    pub weight_ns: u64,
    pub context: ContextId,
}

impl Profile {
    /// Whether any thread has a timeline, or the full trace of `hpcrun-rs -t`.
    pub fn has_traces(&self) -> bool {
        self.details.has_traces()
    }

    pub fn has_trace(&self, thread: ThreadId) -> bool {
        self.details.has_trace(thread)
    }

    /// Empty for a thread that has neither.
    pub fn trace(&self, thread: ThreadId) -> Result<Trace> {
        self.details.trace(thread, &self.tree)
    }
}
