//! The latest samples of a thread, in order, until the collector comes for them.

use super::{Node, plain};
use core::sync::atomic::Ordering::{Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64};

/// At the highest rate, that is 0.4 seconds.
pub const TRACE_ENTRIES: usize = 4096;

/// One thread at a time writes it, overwriting the oldest entry. Later threads reuse it.
#[repr(C)]
pub struct TraceRing {
    pub older: AtomicU32,
    /// How many entries have ever been written.
    pub written: AtomicU64,
    /// Packed [`TraceEntry`]s.
    pub entries: [[AtomicU64; 2]; TRACE_ENTRIES],
}
plain!(TraceRing, older);

impl TraceRing {
    pub fn push(&self, entry: TraceEntry) {
        let written = self.written.load(Relaxed);
        let places = &self.entries[written as usize % TRACE_ENTRIES];
        places.iter().zip(entry.pack()).for_each(|(place, word)| place.store(word, Release));
        self.written.store(written + 1, Release);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceEntry {
    /// When it ended, from [`crate::cycles`].
    pub cycles: u64,
    /// The offset of the cell that the sample went to, which also tells its thread.
    pub cell: u32,
    /// 0 for a sample.
    pub length_ns: u64,
}

const CELL_BITS: u32 = (super::LARGEST_REGION / size_of::<Node>()).ilog2();

impl TraceEntry {
    /// A length has 40 bits, which is 18 minutes.
    pub fn pack(self) -> [u64; 2] {
        let length_ns = self.length_ns.min(u64::MAX >> CELL_BITS);
        [self.cycles, (length_ns << CELL_BITS) | (u64::from(self.cell) / size_of::<Node>() as u64)]
    }

    pub fn unpack([cycles, word]: [u64; 2]) -> Self {
        let cell = (word & ((1 << CELL_BITS) - 1)) as u32 * size_of::<Node>() as u32;
        Self { cycles, cell, length_ns: word >> CELL_BITS }
    }
}
