//! Where a thread was when it was last seen, since when, and what it waited for.
//!
//! These are their own protocol buffers. A new field takes a new tag.

use prost::{Enumeration, Message};
use serde::{Deserialize, Serialize};
use std::{string::String, vec::Vec};

/// A node's live file is `.`, the host, `-`, a word without `-`, `.` and this.
pub const LIVE_EXTENSION: &str = "hpcrs-live";
/// How often it is written. A process has positions from this age on.
pub const LIVE_PERIOD_NS: u64 = 5_000_000_000;
/// A thread is at a place once it has not left it for this long.
pub const SHORTEST_STAY_NS: u64 = 2_000_000_000;

/// Times are lengths that end where the record does.
#[derive(Clone, PartialEq, Eq, Message, Serialize, Deserialize)]
pub struct Position {
    /// Only in a live file, whose record stands for all of a node's processes.
    #[prost(message, optional, tag = 1)]
    pub owner: Option<Owner>,
    /// The thread's number. The nodes are in its track, or in a live file in the only one.
    #[prost(uint32, tag = 2)]
    pub thread: u32,
    /// From the outermost. There are none if the thread has not been seen lately.
    #[prost(message, repeated, tag = 3)]
    pub stays: Vec<Stay>,
    /// Where else the call of the last stay has led.
    #[prost(uint32, repeated, tag = 4)]
    pub other_callees: Vec<u32>,
    /// Since it made a call that is counted and is no poll.
    #[prost(uint64, tag = 5)]
    pub without_call_ns: u64,
    /// Since it used a notable share of a CPU.
    #[prost(uint64, tag = 6)]
    pub idle_ns: u64,
    /// If it is blocked, since it last ran.
    #[prost(uint64, optional, tag = 7)]
    pub blocked_ns: Option<u64>,
    /// If it does nothing but poll.
    #[prost(message, optional, tag = 8)]
    pub polling: Option<Polling>,
    /// What its call, or its latest poll, was given to wait for. Some of that may be done.
    #[prost(message, repeated, tag = 9)]
    pub needs: Vec<Need>,
    /// The thread that holds the OpenMP lock which it wants.
    #[prost(uint32, optional, tag = 10)]
    pub lock_holder: Option<u32>,
    /// Whether it was reading or writing when it was last found blocked.
    #[prost(bool, tag = 11)]
    pub moves_data: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Message, Serialize, Deserialize)]
pub struct Owner {
    #[prost(uint32, optional, tag = 1)]
    pub rank: Option<u32>,
    #[prost(bool, tag = 2)]
    pub helper: bool,
    #[prost(uint32, tag = 3)]
    pub pid: u32,
    #[prost(uint32, tag = 4)]
    pub parent_pid: u32,
}

/// For so long, every sample lay under the call that leads to this node's function.
#[derive(Clone, Copy, PartialEq, Eq, Message, Serialize, Deserialize)]
pub struct Stay {
    #[prost(uint32, tag = 1)]
    pub node: u32,
    #[prost(uint64, tag = 2)]
    pub ns: u64,
}

#[derive(Clone, PartialEq, Eq, Message, Serialize, Deserialize)]
pub struct Polling {
    #[prost(string, tag = 1)]
    pub function: String,
    #[prost(uint64, tag = 2)]
    pub ns: u64,
}

/// Ranks are those of the whole job.
#[derive(Clone, Copy, PartialEq, Eq, Message, Serialize, Deserialize)]
pub struct Need {
    #[prost(enumeration = "NeedKind", tag = 1)]
    pub kind: i32,
    /// A message's other end, unless any will do. A collective's first rank.
    #[prost(uint32, optional, tag = 2)]
    pub peer: Option<u32>,
    #[prost(uint32, optional, tag = 3)]
    pub tag: Option<u32>,
    /// How many ranks a collective has, and how far apart they are if that is even. 0 where unknown.
    #[prost(uint32, tag = 4)]
    pub size: u32,
    #[prost(uint32, tag = 5)]
    pub stride: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum NeedKind {
    Unknown = 0,
    Receive = 1,
    Send = 2,
    Collective = 3,
    /// No rank can leave it before all have come.
    CollectiveOfAll = 4,
}

impl Position {
    pub fn nodes_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        self.stays.iter_mut().map(|stay| &mut stay.node).chain(&mut self.other_callees)
    }
}
