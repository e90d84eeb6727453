//! The memory that a profiled process shares with its node's collector.
//!
//! The agent makes one sealed memfd per process image, lays a [`Header`] at its start, connects to
//! the collector's socket and sends the descriptor with one byte. It then closes both descriptors.
//! Everything else is allocated from the memory upwards, zeroed, never freed, and linked by offsets.
//! A record is complete before an offset to it is published with release ordering.
//!
//! A process that has something to lose sets [`Header::state`] to [`EXITING`] when it ends,
//! connects once more without sending a descriptor, and waits on that word as a futex, for at most
//! [`EXIT_WAIT_SECONDS`], until the collector stores [`RELEASED`] and wakes it.
//!
//! A wild write in the program can put anything here, so the collector checks every offset and
//! bounds every walk. Both ends come from one build, so this layout has no versions.

mod awaited;
mod device;
mod files;
mod heap;
mod label;
mod meeting;
mod metric;
mod process;
mod python;
mod started;
mod thread;
mod trace;

pub use awaited::*;
pub use device::*;
pub use files::*;
pub use heap::*;
pub use label::*;
pub use meeting::*;
pub use metric::*;
pub use process::*;
pub use python::*;
pub use started::*;
pub use thread::*;
pub use trace::*;

use core::sync::atomic::{AtomicU32, AtomicU64, Ordering};

/// A type that any bytes are a value of, and that another process may change at any time.
///
/// # Safety
/// The type must consist of atomic integers only.
pub unsafe trait Plain {}

/// A mapping of the shared memory. Offset 0 holds the header, so in a link it means "none".
#[derive(Clone, Copy)]
pub struct Region<'a> {
    bytes: &'a [core::sync::atomic::AtomicU8],
}

impl<'a> Region<'a> {
    /// # Safety
    /// `start` must be page-aligned and stay mapped for `len` bytes during `'a`, and `len` must
    /// hold a [`Header`].
    pub unsafe fn new(start: *const u8, len: usize) -> Self {
        // SAFETY: the caller's promise.
        Self { bytes: unsafe { core::slice::from_raw_parts(start.cast(), len) } }
    }

    pub fn mapped_len(self) -> usize {
        self.bytes.len()
    }

    pub fn header(self) -> &'a Header {
        // SAFETY: `new` was promised room for it.
        unsafe { &*self.bytes.as_ptr().cast() }
    }

    /// The `count` records at `offset`, unless that is 0, misaligned or out of bounds.
    #[inline(always)]
    pub fn slice<T: Plain>(self, offset: u32, count: usize) -> Option<&'a [T]> {
        let offset = offset as usize;
        let bytes = self.bytes.get(offset..)?.get(..count.checked_mul(size_of::<T>())?)?;
        // SAFETY: in bounds and aligned, and `Plain` types have no invalid values.
        (offset != 0 && offset.is_multiple_of(align_of::<T>()))
            .then(|| unsafe { core::slice::from_raw_parts(bytes.as_ptr().cast(), count) })
    }

    #[inline(always)]
    pub fn get<T: Plain>(self, offset: u32) -> Option<&'a T> {
        self.slice(offset, 1)?.first()
    }

    /// The record must lie in this region.
    pub fn offset_of<T: Plain>(self, record: &T) -> u32 {
        (core::ptr::from_ref(record).addr() - self.bytes.as_ptr().addr()) as u32
    }

    pub fn bytes(self, span: &Span) -> impl Iterator<Item = u8> + Clone + use<'a> {
        let len = span.len.load(Ordering::Acquire) as usize;
        let bytes =
            self.slice::<core::sync::atomic::AtomicU8>(span.offset.load(Ordering::Relaxed), len);
        bytes.unwrap_or_default().iter().map(|byte| byte.load(Ordering::Relaxed))
    }

    /// The records of a list with their offsets, newest first. Each lies below the one before it
    /// unless threads raced to add them, so the walk is bounded by count and not by order.
    pub fn list<T: Linked + 'a>(
        self,
        head: &AtomicU32,
    ) -> impl Iterator<Item = (u32, &'a T)> + use<'a, T> {
        let follow = move |link: &AtomicU32| {
            let offset = link.load(Ordering::Acquire);
            Some((offset, self.get::<T>(offset)?))
        };
        core::iter::successors(follow(head), move |(_, record)| follow(record.older()))
            .take(self.header().used.load(Ordering::Acquire) as usize / size_of::<T>() + 1)
    }
}

// SAFETY: an atomic integer.
unsafe impl Plain for core::sync::atomic::AtomicU8 {}

/// Adds to a counter that has one writer, and so needs no locked instruction.
#[inline(always)]
pub fn count(counter: &AtomicU64, amount: u64) {
    counter.store(counter.load(Ordering::Relaxed).wrapping_add(amount), Ordering::Relaxed);
}

/// A record in a list that only ever grows at its head.
pub trait Linked: Plain {
    fn older(&self) -> &AtomicU32;
}

/// Bytes elsewhere in the region.
#[repr(C)]
pub struct Span {
    pub offset: AtomicU32,
    pub len: AtomicU32,
}

/// Declares records that consist of atomics, and optionally the field that links them.
macro_rules! plain {
    ($name:ty $(, $older:ident)?) => {
        // SAFETY: every field is an atomic integer, or an array or record of them.
        unsafe impl $crate::shared::Plain for $name {}
        $(impl $crate::shared::Linked for $name {
            fn older(&self) -> &core::sync::atomic::AtomicU32 {
                &self.$older
            }
        })?
    };
}
pub(crate) use plain;
