//! The profile of one thread, or of one stream of a device.

use super::{Frame, Meetings, Moment};
use crate::frame::coded_enum;
use serde::{Deserialize, Serialize};
use std::{string::String, sync::Arc, vec::Vec};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Track {
    pub kind: TrackKind,
    /// Differs between a process's tracks. Threads count up as they are created, from 0.
    pub index: u32,
    pub tid: u32,
    pub name: String,
    /// From the start of the process.
    pub start_ns: u64,
    pub end_ns: u64,
    /// The kernel's own counts between those times.
    pub usage: Usage,
    /// Inclusive ranges of the CPUs that the thread was allowed, and the NUMA nodes of those.
    pub affinity: Vec<(u32, u32)>,
    pub numa_nodes: Vec<u32>,
    pub sampling: Sampling,
    /// The calling-context tree. Parents come before their children. A node that a trace may refer
    /// to keeps its place in later revisions.
    pub nodes: Vec<Node>,
    /// Exclusive values, at most one for each node, metric and key. They are smallest on disk in
    /// order of metric and then of node.
    pub values: Vec<Value>,
    /// With this, no values of elapsed time are stored. A reader takes those of the blocked time,
    /// and spreads this over the contexts of the CPU time.
    pub awake: Option<Awake>,
    /// In order of time.
    pub timeline: Vec<Moment>,
    pub meetings: Option<Meetings>,
}

/// The time in which a thread was not blocked, by the scheduler's account.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Awake {
    pub ns: u64,
    /// The part of that in which it waited for a CPU.
    pub cpu_wait_ns: u64,
    /// How often the collector found it so.
    pub samples: u64,
}

coded_enum! {
    #[derive(Default)]
    TrackKind {
        #[default]
        Thread => "thread",
        /// A queue of work on a device. It has no `tid`, `usage` or `affinity`.
        Stream => "stream",
        /// Anything else that is not a thread.
        Other => "track",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// An index into the track's nodes; `None` for a root.
    pub parent: Option<u32>,
    pub frame: Frame,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Value {
    pub node: u32,
    /// An index into the process's metrics.
    pub metric: u16,
    /// The metric says what it means. A node's value is that of all its keys together.
    pub key: Option<Key>,
    pub amount: u64,
    /// How many samples the amount comes from; 0 for an exact count.
    pub samples: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Key {
    Number(u64),
    /// A thin pointer, which keeps every [`Value`] small.
    Text(Arc<String>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub cpu_ns: u64,
    pub kernel_ns: u64,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub voluntary_switches: u64,
    pub involuntary_switches: u64,
    /// Time spent runnable but waiting for a CPU, where the kernel told.
    pub descheduled_ns: Option<u64>,
}

/// The agent's account of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sampling {
    /// Every sample of every source, whether whole, partial or dropped.
    pub samples: u64,
    /// Partial samples, by the words for why their unwind ended.
    pub partial: Vec<(String, u64)>,
    pub dropped: u64,
    pub handler_ns: u64,
    pub worst_handler_ns: u64,
    pub rules_built: u64,
    pub handler_faults: u64,
    /// Those of the clock off the tick, and of the timer on it.
    pub clock_signals: u64,
    pub timer_signals: u64,
    /// What the kernel took to interrupt the thread: counts, times prices measured on the node.
    pub signals_ns: u64,
    /// CPU time that was sampled on the kernel's tick alone.
    pub on_tick_ns: u64,
}

impl Track {
    /// Returns the new node's index.
    pub fn add_node(&mut self, parent: Option<u32>, frame: Frame) -> u32 {
        self.nodes.push(Node { parent, frame });
        self.nodes.len() as u32 - 1
    }
}
