//! Owns the memory that is shared with the collector, and stores texts and lists in it.

use super::handler::memory::{ALIGNMENT, EXTENT, MAPPED, START, TOUCHED, allocate_bytes};
pub use super::handler::memory::{allocate, header, reached, region};
use crate::agent::system::{self, Descriptor, syscall};
use crate::shared::{Header, Linked, MAGIC, NoteRecord, Region, Span};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU8, AtomicU32};

/// Address space only: a page costs memory once it is used.
const USUAL_BYTES: u64 = 256 << 20;
const LEAST_BYTES: u64 = 1 << 20;
/// The part of a limited address space that this memory may take. Threads' own may take as much.
pub const SHARE_OF_LIMIT: u64 = 64;
/// What the agent may take if the address space is limited to `limit`.
pub fn allowance(limit: u64) -> u64 {
    (limit / SHARE_OF_LIMIT).clamp(LEAST_BYTES, USUAL_BYTES) & !(LEAST_BYTES - 1)
}

/// Makes new, empty memory current. Memory inherited through `fork` stays mapped for the caller.
pub fn create() -> Result<Descriptor, &'static str> {
    // A file size limit applies to a memfd too, and passing it is a fatal signal.
    let file_limit = system::limit(libc::RLIMIT_FSIZE);
    let len = allowance(system::limit(libc::RLIMIT_AS).rlim_cur)
        .min(file_limit.rlim_max & !(LEAST_BYTES - 1));
    if len == 0 {
        return Err("the file size limit (ulimit -f) is below 1 MiB");
    }
    let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
    // SAFETY: the name is a C string.
    let file = unsafe { syscall!(SYS_memfd_create, c"hpcrun-rs".as_ptr(), flags) };
    let file = Descriptor(
        file.map_err(|_| "cannot create shared memory; is a descriptor free (ulimit -n)?")?,
    );
    let too_low = file_limit.rlim_cur < len;
    if too_low {
        system::set_limit(libc::RLIMIT_FSIZE, libc::rlimit { rlim_cur: len, ..file_limit });
    }
    let seals = libc::F_SEAL_SHRINK | libc::F_SEAL_GROW | libc::F_SEAL_SEAL;
    // SAFETY: these touch no memory.
    let sized = unsafe {
        syscall!(SYS_ftruncate, file.0, len).and(syscall!(
            SYS_fcntl,
            file.0,
            libc::F_ADD_SEALS,
            seals
        ))
    };
    if too_low {
        system::set_limit(libc::RLIMIT_FSIZE, file_limit);
    }
    let start = sized.and_then(|_| system::map(len as usize, Some(&file)));
    let start =
        start.map_err(|_| "cannot map shared memory; is the address space limited (ulimit -v)?")?;
    // SAFETY: it changes no contents. A core dump would otherwise fill in every page.
    let _ = unsafe { syscall!(SYS_madvise, start, len, libc::MADV_DONTDUMP) };

    START.store(start, Relaxed);
    MAPPED.store(len as usize, Relaxed);
    EXTENT.store(len << 32 | (size_of::<Header>() as u64).next_multiple_of(ALIGNMENT), Relaxed);
    TOUCHED.store(0, Relaxed);
    header().magic.store(MAGIC, Relaxed);
    header().capacity.store(len as u32, Relaxed);
    Ok(file)
}

/// Empty if there is none.
pub fn addresses() -> core::ops::Range<u64> {
    let start = START.load(Relaxed) as u64;
    start..start + MAPPED.load(Relaxed) as u64
}

/// Unmaps memory that is no longer current.
///
/// # Safety
/// Nothing may refer to it any more.
pub unsafe fn discard(region: Region) {
    // SAFETY: the caller's promise.
    unsafe { system::unmap(core::ptr::from_ref(region.header()) as usize, region.mapped_len()) };
}

/// Gives back address space, keeping `allowance` bytes or what is already in use.
pub fn shrink(allowance: u64) {
    let smaller = |extent: u64| allowance.max((extent as u32 as u64).next_multiple_of(LEAST_BYTES));
    let shrunk = EXTENT.fetch_update(SeqCst, Acquire, |extent| {
        (smaller(extent) < extent >> 32).then(|| smaller(extent) << 32 | extent as u32 as u64)
    });
    if let Ok(old) = shrunk {
        let kept = smaller(old) as usize;
        MAPPED.store(kept, Relaxed);
        header().capacity.store(kept as u32, Relaxed);
        // Another thread may still be touching pages up to there.
        let first = kept.max((TOUCHED.load(SeqCst) as usize).next_multiple_of(system::page_size()));
        if let Some(len @ 1..) = ((old >> 32) as usize).checked_sub(first) {
            // SAFETY: nothing there has been handed out, and now nothing will be.
            unsafe { system::unmap(START.load(Relaxed) + first, len) };
        }
    }
}

/// Gives back all the address space that is not in use. Returns whether there was any.
pub fn shrink_to_contents() -> bool {
    let before = MAPPED.load(Relaxed);
    shrink(LEAST_BYTES);
    MAPPED.load(Relaxed) < before
}

/// Touches what has been handed out and the next `len` free bytes, so that the handler will not fault
/// on them.
pub fn touch_ahead(len: usize) {
    let extent = EXTENT.load(Relaxed);
    let end = (extent as u32 as usize + len)
        .next_multiple_of(system::page_size())
        .min((extent >> 32) as usize);
    let start = TOUCHED.fetch_max(end as u32, SeqCst) as usize;
    // Either this sees what `shrink` has taken, or that sees what is about to be touched.
    let end = end.min((EXTENT.load(SeqCst) >> 32) as usize);
    if start < end {
        // SAFETY: it lies within the capacity.
        unsafe { system::touch_pages(START.load(Relaxed) + start, end - start) };
    }
}

/// Makes up for the touched bytes that other records have taken from the handler.
pub fn keep_ahead() {
    const LEAST_AHEAD: u32 = 24 << 10;
    const STEP: u32 = 16 << 10;
    let used = EXTENT.load(Relaxed) as u32;
    if TOUCHED.load(Relaxed) < used.saturating_add(LEAST_AHEAD) {
        // A large table may be meant to stay sparse.
        TOUCHED.fetch_max(used, Relaxed);
        touch_ahead((LEAST_AHEAD + STEP) as usize);
    }
}

/// Stores a copy of the bytes in `span`, which stays empty if there is no room.
pub fn save(span: &Span, bytes: impl Iterator<Item = u8> + Clone) {
    let len = bytes.clone().count();
    let Some(offset) = allocate_bytes(len) else { return };
    let room = region().slice::<AtomicU8>(offset, len).unwrap_or_default();
    room.iter().zip(bytes).for_each(|(slot, byte)| slot.store(byte, Relaxed));
    span.offset.store(offset, Relaxed);
    span.len.store(len as u32, Release);
}

/// Puts a finished record at the head of a list.
pub fn publish<T: Linked>(head: &AtomicU32, (offset, record): (u32, &T)) {
    let _ = head.fetch_update(Release, Acquire, |older| {
        record.older().store(older, Relaxed);
        Some(offset)
    });
}

/// Adds a sentence to the report.
pub fn note(text: &[u8]) {
    if let Some(note) = allocate::<NoteRecord>() {
        save(&note.1.text, text.iter().copied());
        publish(&header().notes, note);
    }
}
