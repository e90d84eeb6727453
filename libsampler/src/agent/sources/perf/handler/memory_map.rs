//! What kind of memory an address is. The handler reads this for a fault; `mappings` writes it.
//!
//! It lists disjoint ranges of everything but the heap. It needs no lock, because threads that
//! change mappings at the same time change different addresses.

use crate::frame::{Frame, Marker};
use core::ops::Range;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

const MOST_RANGES: usize = 4096;

struct Entry {
    /// A packed [`Frame`], or 0 if the entry is free.
    frame: AtomicU64,
    start: AtomicU64,
    /// Written last, and cleared first.
    end: AtomicU64,
}

static ENTRIES: [Entry; MOST_RANGES] = [const {
    Entry { frame: AtomicU64::new(0), start: AtomicU64::new(0), end: AtomicU64::new(0) }
}; _];
static LEN: AtomicUsize = AtomicUsize::new(0);
static INCOMPLETE: AtomicBool = AtomicBool::new(false);

fn entries() -> impl Iterator<Item = (&'static Entry, Range<u64>)> {
    ENTRIES.iter().take(LEN.load(Acquire)).filter_map(|entry| {
        let end = entry.end.load(Acquire);
        (end != 0).then(|| (entry, entry.start.load(Relaxed)..end))
    })
}

/// A packed [`Frame`].
pub fn frame_at(address: u64) -> u64 {
    let rest = if INCOMPLETE.load(Relaxed) { Marker::UnknownMemory } else { Marker::HeapMemory };
    let found = entries().find(|(_, range)| range.contains(&address));
    found.map_or(Frame::Marker(rest).pack(), |(entry, _)| entry.frame.load(Relaxed))
}

pub fn insert(range: Range<u64>, frame: u64) {
    remove(range.clone());
    if frame != Frame::Marker(Marker::HeapMemory).pack() {
        add(range, frame);
    }
}

fn add(range: Range<u64>, frame: u64) {
    let claim = |entry: &Entry| {
        entry.frame.load(Relaxed) == 0
            && entry.frame.compare_exchange(0, frame, AcqRel, Relaxed).is_ok()
    };
    let Some(index) = ENTRIES.iter().position(claim) else {
        return INCOMPLETE.store(true, Relaxed);
    };
    ENTRIES[index].start.store(range.start, Relaxed);
    ENTRIES[index].end.store(range.end, Release);
    LEN.fetch_max(index + 1, Release);
}

pub fn remove(gone: Range<u64>) {
    for (entry, old) in entries().filter(|(_, old)| old.start < gone.end && gone.start < old.end) {
        let frame = entry.frame.load(Relaxed);
        if entry.end.compare_exchange(old.end, 0, AcqRel, Relaxed).is_ok() {
            entry.frame.store(0, Release);
            let remains = [old.start..gone.start, gone.end..old.end];
            remains.into_iter().filter(|part| !part.is_empty()).for_each(|part| add(part, frame));
        }
    }
}

pub fn ranges() -> impl Iterator<Item = (Range<u64>, u64)> {
    entries().map(|(entry, range)| (range, entry.frame.load(Relaxed)))
}
