//! A sample of the messages and collectives at which a thread met other ranks.

pub use crate::shared::{GIVES, NEEDS, POLLED};
use std::vec::Vec;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meetings {
    /// Equal where times can be compared as they are, which is within a node.
    pub clock: u64,
    /// The length of all calls that were timed, whether they are here or not.
    pub timed_ns: u64,
    /// In order of time.
    pub kept: Vec<Meeting>,
}

/// One call's part in one message or collective. Places are indices into the track's nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Meeting {
    /// The same for all who took part.
    pub id: u64,
    /// From the start of the process.
    pub entered_ns: u64,
    pub duration_ns: u64,
    /// How much earlier the request that it completed was posted, or 0.
    pub posted_before_ns: u64,
    /// How much earlier the thread was last in step with the others who took part.
    pub period_ns: u64,
    /// The thread's last long stay in MPI: how much earlier it ended, its length and its site.
    pub stalled_before_ns: u64,
    pub stalled_for_ns: u64,
    pub stall_site: Option<u32>,
    pub site: Option<u32>,
    /// Where the last sample within the period found the thread.
    pub sample: Option<u32>,
    /// Its chance of being kept, unless that is above 1. With chances so many times smaller as
    /// `margin`, it would just have been.
    pub chance: f32,
    pub margin: f32,
    /// [`GIVES`], [`NEEDS`] and [`POLLED`].
    pub flags: u8,
    /// Of its bytes.
    pub size_class: u8,
}
