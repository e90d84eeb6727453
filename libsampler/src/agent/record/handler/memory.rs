//! Hands out the memory that is shared with the collector. `store` maps it.

use crate::shared::{Header, Limit, Plain, Region};
use core::sync::atomic::Ordering::{Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

/// Every allocation starts on a cache line, so that threads share none.
pub(in crate::agent::record) const ALIGNMENT: u64 = 64;

#[unsafe(link_section = ".bss.sample")]
pub(in crate::agent::record) static START: AtomicUsize = AtomicUsize::new(0);
#[unsafe(link_section = ".bss.sample")]
pub(in crate::agent::record) static MAPPED: AtomicUsize = AtomicUsize::new(0);
/// The capacity in the high half and the bytes used in the low one, so that they change together.
/// The header only mirrors them, since a wild write could reach it.
pub(in crate::agent::record) static EXTENT: AtomicU64 = AtomicU64::new(0);
/// The pages below this offset have been touched.
pub(in crate::agent::record) static TOUCHED: AtomicU32 = AtomicU32::new(0);

/// The current memory. There must be some.
#[inline(always)]
pub fn region() -> Region<'static> {
    // SAFETY: `store::create` mapped it, and only a forked child, which has one thread, unmaps it.
    unsafe { Region::new(START.load(Relaxed) as *const u8, MAPPED.load(Relaxed)) }
}

pub fn header() -> &'static Header {
    region().header()
}

/// The offset of `len` zeroed bytes.
pub fn allocate_bytes(len: usize) -> Option<u32> {
    /// Each failure means that another thread succeeded.
    const ATTEMPTS: usize = 1024;
    let len = (len as u64).next_multiple_of(ALIGNMENT);
    for _ in 0..ATTEMPTS {
        let extent = EXTENT.load(Relaxed);
        let end = u64::from(extent as u32) + len;
        if end > extent >> 32 {
            break;
        }
        if EXTENT.compare_exchange(extent, extent + len, Relaxed, Relaxed).is_ok() {
            header().used.fetch_max(end as u32, Release);
            return Some(extent as u32);
        }
    }
    None
}

/// A zeroed record and its offset.
pub fn allocate<T: Plain>() -> Option<(u32, &'static T)> {
    let offset = allocate_bytes(size_of::<T>())?;
    Some((offset, region().get(offset)?))
}

/// Whether using everything up to `end` touches a new page, which then counts as touched.
pub fn is_first_to_touch(end: u32) -> bool {
    const SMALLEST_PAGE: u32 = 4096;
    end > TOUCHED.load(Relaxed)
        && TOUCHED.fetch_max(end.next_multiple_of(SMALLEST_PAGE), Relaxed) < end
}

pub fn reached(limit: Limit) {
    header().limits[limit as usize].fetch_add(1, Relaxed);
}
