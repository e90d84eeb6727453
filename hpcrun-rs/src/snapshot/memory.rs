//! Our mapping of one process's shared memory.
//!
//! A node's processes must all fit under one `ulimit -v`. So a mapping is wide only while it is being
//! read, and is resized with `mremap`, which needs no descriptor.

use anyhow::{Context, Result, ensure};
use libsampler::shared::{EXITING, Header, LARGEST_REGION, Linked, MAGIC, RELEASED, Region, Span};
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::mman::{MRemapFlags, MapFlags, MmapAdvise, ProtFlags, madvise, mmap, mremap, munmap};
use std::collections::HashSet;
use std::ffi::c_void;
use std::os::fd::OwnedFd;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering};

/// Longer than any path, command line or note that the agent stores.
const LONGEST_TEXT: usize = 16 << 10;
/// Faulting in so few pages again would cost more than they are worth.
const MOST_KEPT_BYTES: usize = 256 << 10;

pub struct Memory {
    start: NonNull<c_void>,
    len: usize,
    file_len: usize,
}

// SAFETY: the memory is only ever reached through atomics.
unsafe impl Send for Memory {}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: every `Region` borrows the mapping, so none is left.
        let _ = unsafe { munmap(self.start, self.len) };
    }
}

impl Memory {
    /// Maps the header alone.
    pub fn map(file: &OwnedFd) -> Result<Self> {
        // A file that shrank under us would be SIGBUS.
        let seals = fcntl(file, FcntlArg::F_GET_SEALS)
            .map_or(SealFlag::empty(), SealFlag::from_bits_retain);
        ensure!(seals.contains(SealFlag::F_SEAL_SHRINK), "its memory is not sealed");
        let file_len = usize::try_from(nix::sys::stat::fstat(file)?.st_size)?;
        ensure!(
            (size_of::<Header>()..=LARGEST_REGION).contains(&file_len),
            "its memory has a wrong size"
        );
        let len = size_of::<Header>();
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: a new mapping, at an address of the kernel's choice.
        let start = unsafe { mmap(None, len.try_into()?, access, MapFlags::MAP_SHARED, file, 0) }
            .context("cannot map its memory; raise ulimit -v")?;
        let memory = Self { start, len, file_len };
        ensure!(
            memory.region().header().magic.load(Ordering::Acquire) == MAGIC,
            "its memory is not an agent's"
        );
        Ok(memory)
    }

    pub fn region(&self) -> Region<'_> {
        // SAFETY: `map` checked the size, and the mapping lasts as long as `self`.
        unsafe { Region::new(self.start.as_ptr().cast(), self.len) }
    }

    /// How many bytes the agent has handed out.
    pub fn used(&self) -> usize {
        self.file_len.min(self.region().header().used.load(Ordering::Acquire) as usize)
    }

    /// Maps the first `len` bytes, but at least the header and at most all. Returns false if there
    /// is no room, and then nothing has changed.
    pub fn resize(&mut self, len: usize) -> bool {
        let len = len.clamp(size_of::<Header>(), self.file_len);
        if len != self.len {
            // SAFETY: no `Region` borrows the mapping, and the file cannot shrink.
            let moved =
                unsafe { mremap(self.start, self.len, len, MRemapFlags::MREMAP_MAYMOVE, None) };
            let Ok(start) = moved else { return false };
            (self.start, self.len) = (start, len);
        }
        true
    }

    /// Takes the pages out of our resident size. They keep their contents.
    pub fn drop_pages(&self) {
        if self.used() > MOST_KEPT_BYTES {
            // SAFETY: in a shared mapping, the next access finds the same page.
            let _ = unsafe { madvise(self.start, self.len, MmapAdvise::MADV_DONTNEED) };
        }
    }

    pub fn is_exiting(&self) -> bool {
        self.region().header().state.load(Ordering::Acquire) == EXITING
    }

    /// Tells the process that its place in the job is known, and who its collector is.
    pub fn acknowledge(&self, may_inspect: bool) {
        let header = self.region().header();
        header.is_closed_to_collector.store((!may_inspect).into(), Ordering::Relaxed);
        announce(&header.collector_pid, std::process::id());
    }

    /// Lets a process that waits for its profile to be written go on.
    pub fn release(&self) {
        announce(&self.region().header().state, RELEASED);
    }
}

/// Stores a word, and wakes the agent if it waits for that.
fn announce(word: &AtomicU32, value: u32) {
    word.store(value, Ordering::Release);
    // SAFETY: the word is mapped, and FUTEX_WAKE reads no other argument.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
}

/// The records of a list, oldest first, and each once even if the list has been bent into a loop.
pub fn list<'a, T: Linked + 'a>(region: Region<'a>, head: &AtomicU32) -> Vec<(u32, &'a T)> {
    let mut seen = HashSet::new();
    let mut records: Vec<_> =
        region.list(head).take_while(|(offset, _)| seen.insert(*offset)).collect();
    records.reverse();
    records
}

pub fn bytes(region: Region, span: &Span) -> Vec<u8> {
    region.bytes(span).take(LONGEST_TEXT).collect()
}

pub fn text(region: Region, span: &Span) -> String {
    String::from_utf8_lossy(&bytes(region, span)).into_owned()
}
