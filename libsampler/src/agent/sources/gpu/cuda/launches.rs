//! Remembers the paths of the latest launches by their correlation IDs, until their records come.
//!
//! Nothing tells when a launch has had its last record: a graph has many, and a launch that is being
//! captured has none. So entries are only ever displaced, the oldest of a cache line first.

use crate::agent::record::handler::table::mix;
use crate::agent::system;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU64, AtomicUsize};

/// Two megabytes. With 30,000 records outstanding, about one in a million loses its path.
const LINES: usize = 1 << 15;
type Line = [AtomicU64; 8];

static TABLE: AtomicUsize = AtomicUsize::new(0);

pub fn prepare() {
    TABLE.store(system::map(LINES * size_of::<Line>(), None).unwrap_or(0), Release);
}

fn line(id: u32) -> Option<&'static Line> {
    // SAFETY: it is null or was mapped for good.
    let table = unsafe { (TABLE.load(Acquire) as *const [Line; LINES]).as_ref() }?;
    Some(&table[(mix([id.into(), 0]) >> u32::BITS) as usize % LINES])
}

pub fn remember(id: u32, site: u32) {
    let Some(line) = line(id) else { return };
    // Another thread's launch may be a little newer than this one. IDs wrap around.
    let age = |entry: u64| match entry {
        0 => i64::MAX,
        _ => i64::from(id.wrapping_sub((entry >> 32) as u32) as i32).abs(),
    };
    for _ in line {
        let entries = line.iter().map(|place| (place, place.load(Relaxed)));
        let Some((place, old)) = entries.max_by_key(|&(_, entry)| age(entry)) else { return };
        let new = u64::from(id) << 32 | u64::from(site);
        if place.compare_exchange(old, new, Relaxed, Relaxed).is_ok() {
            return;
        }
    }
}

pub fn site(id: u32) -> Option<u32> {
    let mut entries = line(id)?.iter().map(|place| place.load(Relaxed));
    entries.find(|&entry| entry != 0 && (entry >> 32) as u32 == id).map(|entry| entry as u32)
}
