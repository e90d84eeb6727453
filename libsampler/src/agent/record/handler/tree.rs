//! The thread's calling-context tree, which lives in shared memory.
//!
//! A node is found by hashing its parent, kind and frame. Each bucket is a binary trie on the
//! hash's further bits, so the table never has to grow, and a search visits one node in a small
//! tree and about ten among a million.

use super::memory;
use crate::shared::{Chunk, Kind, NODES_PER_CHUNK, Node, Region, ThreadRecord, count};
use core::mem::offset_of;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Relaxed, Release};

const BUCKETS: usize = 2048;
const NODE_BYTES: u32 = size_of::<Node>() as u32;

#[repr(C)]
pub struct Tree {
    region: Region<'static>,
    /// The newest chunk, or 0, and how many of its nodes are in use.
    chunk: u32,
    used: u32,
    buckets: [AtomicU32; BUCKETS],
}

impl Tree {
    /// # Safety
    /// `this` must point to zeroed memory or to a tree that nothing is using.
    pub unsafe fn reset(this: *mut Self) {
        // SAFETY: the caller's promise.
        let this = unsafe {
            (&raw mut (*this).region).write(memory::region());
            &mut *this
        };
        (this.chunk, this.used, this.buckets) = (0, 0, [const { AtomicU32::new(0) }; _]);
    }

    /// The node's offset. `None` if it is new and memory is full.
    #[inline(always)]
    pub fn find_or_add(
        &mut self,
        parent: u32,
        kind: Kind,
        frame: u64,
        record: &ThreadRecord,
    ) -> Option<u32> {
        let link = Node::pack_link(parent, kind);
        let wide = u128::from(frame ^ u64::from(link).rotate_left(30)) * 0x9e37_79b9_7f4a_7c15;
        let mut hash = wide as u64 ^ (wide >> 64) as u64;
        let mut branch = &self.buckets[(hash >> (64 - BUCKETS.ilog2())) as usize];
        for _ in 0..u64::BITS {
            let offset = branch.load(Relaxed);
            let Some(node) = self.region.get::<Node>(offset) else {
                let offset = Self::append(self.region, (&mut self.chunk, &mut self.used), record)?;
                let node = self.region.get::<Node>(offset)?;
                node.frame.store(frame, Relaxed);
                node.link.store(link, Release);
                branch.store(offset, Relaxed);
                return Some(offset);
            };
            if node.frame.load(Relaxed) == frame && node.link.load(Relaxed) == link {
                return Some(offset);
            }
            branch = &node.branches[hash as usize & 1];
            hash >>= 1;
        }
        None
    }

    #[inline(always)]
    fn append(
        region: Region,
        (chunk, used): (&mut u32, &mut u32),
        record: &ThreadRecord,
    ) -> Option<u32> {
        if *chunk == 0 || *used == NODES_PER_CHUNK as u32 {
            (*chunk, *used) = (add_chunk(region.get(*chunk), record)?, 0);
        }
        *used += 1;
        Some(*chunk + offset_of!(Chunk, nodes) as u32 + (*used - 1) * NODE_BYTES)
    }

    #[inline(always)]
    pub fn node(&self, offset: u32) -> Option<&'static Node> {
        self.region.get(offset)
    }
}

#[cold]
fn add_chunk(last: Option<&Chunk>, record: &ThreadRecord) -> Option<u32> {
    let (offset, _) = memory::allocate::<Chunk>()?;
    if memory::is_first_to_touch(offset + size_of::<Chunk>() as u32) {
        count(&record.sampling.handler_faults, 1);
    }
    last.map_or(&record.tree, |last| &last.newer).store(offset, Release);
    Some(offset)
}
