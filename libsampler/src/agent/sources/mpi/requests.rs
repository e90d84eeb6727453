//! Remembers how many bytes each persistent request moves when it is started.
//!
//! Any thread may start a request, so the table is the process's. Nothing is removed: MPI reuses
//! the handles of freed requests, and preparing a request overwrites its handle's entry.

use super::abi::Handle;
use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// The table's pages cost nothing until they are used.
const INDEX_BITS: u32 = 16;
const MOST_PROBES: usize = 256;

struct Entry {
    handle: AtomicUsize,
    bytes: AtomicU64,
}

static ENTRIES: [Entry; 1 << INDEX_BITS] =
    [const { Entry { handle: AtomicUsize::new(0), bytes: AtomicU64::new(0) } }; 1 << INDEX_BITS];

fn probes(request: Handle) -> impl Iterator<Item = &'static Entry> {
    let first = super::hash(request.get(), INDEX_BITS);
    (first..first + MOST_PROBES).map(|index| &ENTRIES[index % ENTRIES.len()])
}

/// Returns whether there was room. The program orders this before any start of the request.
pub fn remember(request: Handle, bytes: u64) -> bool {
    let entry = probes(request).find(|entry| {
        let claim = entry.handle.compare_exchange(0, request.get(), Relaxed, Relaxed);
        claim.is_ok() || claim == Err(request.get())
    });
    entry.map(|entry| entry.bytes.store(bytes, Relaxed)).is_some()
}

pub fn bytes(request: Handle) -> u64 {
    probes(request)
        .take_while(|entry| entry.handle.load(Relaxed) != 0)
        .find(|entry| entry.handle.load(Relaxed) == request.get())
        .map_or(0, |entry| entry.bytes.load(Relaxed))
}
