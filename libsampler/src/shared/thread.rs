//! What the agent tells the collector about one thread, and the rates that the collector sets.

use super::{Awaited, Locks, plain};
use crate::frame::Partial;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering};

/// Values of [`ThreadRecord::state`]. A record whose state is 0 is unused: skip it.
pub const RUNNING: u32 = 1;
pub const ENDED: u32 = 2;

#[repr(C, align(64))]
pub struct ThreadRecord {
    /// These two come first, so that the usual sample needs one cache line of this record.
    pub pacing: Pacing,
    pub sampling: SamplingCounters,
    pub timer: TimerCounters,
    /// The overflows of the events of `-e`.
    pub event_signals: AtomicU64,
    /// 1 while the thread must not be sent the sampling signal.
    pub is_silenced: AtomicU32,
    /// Above the descriptors that the signals of the thread's own perf events name.
    pub least_clock_descriptor: AtomicU32,
    pub older: AtomicU32,
    pub state: AtomicU32,
    /// Threads count up in order of creation; the main thread is 0. A record is reused if its
    /// thread ends without a sample, so this is what identifies a thread.
    pub index: AtomicU32,
    pub tid: AtomicU32,
    /// The collector sets this once it has samples of its own, so that the record is kept.
    pub watched: AtomicU32,
    /// The oldest [`Chunk`] of the thread's tree.
    pub tree: AtomicU32,
    /// Its [`super::MeetingLog`], if it has one.
    pub meetings: AtomicU32,
    pub start_ns: AtomicU64,
    /// 0 while the thread runs.
    pub end_ns: AtomicU64,
    /// The end of the thread's stack, for whoever unwinds it from outside.
    pub stack_top: AtomicU64,
    /// Its `pthread_t`, which leads to its Python frames.
    pub descriptor: AtomicU64,
    /// The kernel's counters when sampling began. Only a main thread's are not 0.
    pub usage_at_start: Usage,
    /// The same when the thread ended, or called `exit` or `exec`. For threads that are still
    /// running, the collector reads `/proc`.
    pub usage_at_end: Usage,
    /// The thread's name and CPU affinity at that time.
    pub name: [AtomicU64; 2],
    pub affinity: [AtomicU64; 16],
    pub faults: LatestFaults,
    pub locks: Locks,
    pub awaited: Awaited,
    /// 1 once it has been in an OpenMP region.
    pub is_in_pool: AtomicU32,
}
plain!(ThreadRecord, older);

/// The collector writes the first three, and the thread the others.
#[repr(C)]
pub struct Pacing {
    /// Of the perf clock that the collector holds on the thread's user time, or 0 if it holds none.
    pub clock_period_ns: AtomicU64,
    /// What the thread is to set its timer to, or 0 to leave that as it is.
    pub timer_period_ns: AtomicU64,
    /// The descriptor that the clock's signals name.
    pub clock_descriptor: AtomicU32,
    pub clock_signals: AtomicU32,
    /// The time that those signals stand for.
    pub user_ns: AtomicU64,
}

/// A ring of the samples that landed in a page fault: the offset of each one's cell, and the address.
#[repr(C)]
pub struct LatestFaults {
    pub written: AtomicU64,
    pub entries: [[AtomicU64; 2]; 8],
}

#[repr(C)]
pub struct TimerCounters {
    pub signals: AtomicU64,
    /// The time that they stand for, while sampling was not stopped.
    pub counted_ns: AtomicU64,
    /// The part of that in which the thread had no perf clock.
    pub alone_ns: AtomicU64,
    /// The time of those that came in the kernel, while it had one.
    pub kernel_ns: AtomicU64,
}

#[repr(C)]
pub struct SamplingCounters {
    /// Every sample of every source, whether whole, partial or dropped.
    pub samples: AtomicU64,
    /// In units of [`crate::cycles`].
    pub handler_cycles: AtomicU64,
    pub worst_handler_cycles: AtomicU64,
    /// Samples that could not be stored at their own context.
    pub dropped: AtomicU64,
    /// Unwind rules built because no cache had them.
    pub rules_built: AtomicU64,
    /// Pages of the tree that the handler was first to touch.
    pub handler_faults: AtomicU64,
    /// Stored samples whose unwind ended early, by reason.
    pub partial: [AtomicU64; Partial::ALL.len()],
}

#[repr(C)]
pub struct Usage {
    pub cpu_ns: AtomicU64,
    pub kernel_ns: AtomicU64,
    pub minor_faults: AtomicU64,
    pub major_faults: AtomicU64,
    pub voluntary_switches: AtomicU64,
    pub involuntary_switches: AtomicU64,
}

pub const NODES_PER_CHUNK: usize = 31;

/// A piece of one thread's tree. Nodes are in order of creation, so parents come first.
#[repr(C, align(32))]
pub struct Chunk {
    pub newer: AtomicU32,
    pub nodes: [Node; NODES_PER_CHUNK],
}
plain!(Chunk);

/// A calling context, or a cell: one quantity measured at one instruction in a context.
///
/// The contexts and cells that share a parent and a frame are one node of the profile's tree.
#[repr(C, align(32))]
pub struct Node {
    /// A packed [`super::Label`].
    pub frame: AtomicU64,
    /// In a cell, its quantity. In a context, CPU nanoseconds of samples that found the tree full.
    pub amount: AtomicU64,
    /// The parent's offset and the node's [`Kind`]; see [`Node::link`]. It is written last, and
    /// the first node in which it is 0 ends the tree.
    pub link: AtomicU32,
    pub samples: AtomicU32,
    /// The agent's search structure.
    pub branches: [AtomicU32; 2],
}
plain!(Node);

/// The most bytes that a region may have, so that a node's number fits beside its kind.
pub const LARGEST_REGION: usize = size_of::<Node>() << 24;

impl Node {
    #[inline(always)]
    pub const fn pack_link(parent: u32, kind: Kind) -> u32 {
        (parent / size_of::<Self>() as u32) << 8 | kind.0 as u32
    }

    /// The parent's offset, which is 0 for a root, and the kind. `None` until the node is in use.
    pub fn link(&self) -> Option<(u32, Kind)> {
        let link = self.link.load(Ordering::Acquire);
        (link != 0).then(|| ((link >> 8) * size_of::<Self>() as u32, Kind(link as u8)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind(pub u8);

impl Kind {
    pub const CONTEXT: Self = Self(1);

    /// That of the cells of the metric that was declared after so many others.
    pub fn of_metric(earlier: usize) -> Option<Self> {
        u8::try_from(earlier).ok()?.checked_add(Self::CONTEXT.0 + 1).map(Self)
    }
}
