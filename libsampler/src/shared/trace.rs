//! The latest samples of a thread, in order, until the collector comes for them.

use super::{Node, Plain, plain};
use core::sync::atomic::{AtomicU32, AtomicU64};

/// The sizes that a ring may have. At the highest rate, the largest holds 0.4 seconds.
pub const FEWEST_TRACE_ENTRIES: usize = 256;
pub const MOST_TRACE_ENTRIES: usize = 4096;

/// A power of two of [`TraceSlot`]s follow it. One thread at a time writes them, overwriting the
/// oldest. Later threads reuse it.
#[repr(C)]
pub struct TraceRing {
    pub older: AtomicU32,
    /// The offset of the record of the latest of those threads.
    pub owner: AtomicU32,
    /// How many entries have ever been written.
    pub written: AtomicU64,
}
plain!(TraceRing, older);

/// A packed [`TraceEntry`].
pub type TraceSlot = [AtomicU64; 2];
// SAFETY: an array of atomic integers.
unsafe impl Plain for TraceSlot {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceEntry {
    /// When it ended, from [`crate::cycles`].
    pub cycles: u64,
    /// The offset of the cell that the sample went to, which also tells its thread.
    pub cell: u32,
    pub extent: Extent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// A sample that stands for so many nanoseconds of CPU time.
    CpuTime(u64),
    /// It lasted so many nanoseconds. An event's sample lasts 0.
    Span(u64),
}

const CELL_BITS: u32 = (super::LARGEST_REGION / size_of::<Node>()).ilog2();

impl TraceEntry {
    /// An extent has 39 bits, which is 9 minutes.
    #[inline(always)]
    pub fn pack(self) -> [u64; 2] {
        let (Extent::CpuTime(ns) | Extent::Span(ns)) = self.extent;
        let is_span = matches!(self.extent, Extent::Span(_));
        let extent = ns.min(u64::MAX >> (CELL_BITS + 1)) << 1 | u64::from(is_span);
        [self.cycles, (extent << CELL_BITS) | (u64::from(self.cell) / size_of::<Node>() as u64)]
    }

    pub fn unpack([cycles, word]: [u64; 2]) -> Self {
        let cell = (word & ((1 << CELL_BITS) - 1)) as u32 * size_of::<Node>() as u32;
        let kind = if word >> CELL_BITS & 1 == 1 { Extent::Span } else { Extent::CpuTime };
        Self { cycles, cell, extent: kind(word >> (CELL_BITS + 1)) }
    }
}
