//! A perf event whose samples carry a copy of the stack, and the ring that they arrive in.

use super::arch::PERF_MASK;
use super::record::Record;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};
use perf_event::{Builder, Clock};
use std::ffi::c_void;
use std::io;
use std::num::NonZero;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, IntoRawFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

/// Nearly the most that fits a record, whose size has 16 bits.
pub const STACK_COPY_BYTES: usize = 63 << 10;
const SMALLEST_RING: usize = 128 << 10;
/// `PERF_SAMPLE_TID`, `_TIME`, `_REGS_USER` and `_STACK_USER`.
const SAMPLE_FIELDS: u64 = 1 << 1 | 1 << 2 | 1 << 12 | 1 << 13;
const SAMPLE_PERIOD: u64 = 1 << 8;
/// Offsets in `perf_event_mmap_page`.
const HEAD: usize = 1024;
const TAIL: usize = 1032;

pub struct Ring {
    file: OwnedFd,
    start: NonNull<c_void>,
    page: usize,
    data_bytes: usize,
    /// Whether samples say their period. Asking for a fixed one makes the kernel ignore it.
    has_periods: bool,
}

// SAFETY: the mapping belongs to this value alone.
unsafe impl Send for Ring {}

impl Ring {
    /// Settles for less than `bytes` where the limits on locked memory demand it.
    pub fn open(mut event: Builder, bytes: usize) -> io::Result<Self> {
        let has_periods = event.attrs().freq() != 0;
        event.attrs_mut().sample_type = SAMPLE_FIELDS | if has_periods { SAMPLE_PERIOD } else { 0 };
        event.sample_regs_user(PERF_MASK).sample_stack_user(STACK_COPY_BYTES as u32);
        event.sample_id_all(true).clockid(Clock::MONOTONIC);
        let counter = event.build()?;
        // SAFETY: the counter gives up its descriptor.
        let file = unsafe { OwnedFd::from_raw_fd(counter.into_raw_fd()) };
        let descriptor = file.as_fd();
        fcntl(descriptor, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;

        let page =
            nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE)?.unwrap_or(4096) as usize;
        let mut data_bytes = bytes.max(SMALLEST_RING).next_power_of_two();
        loop {
            let length = NonZero::new(page + data_bytes).expect("a page is not empty");
            let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
            // SAFETY: a new mapping, at an address that the kernel picks.
            match unsafe { mmap(None, length, access, MapFlags::MAP_SHARED, descriptor, 0) } {
                Ok(start) => return Ok(Self { file, start, page, data_bytes, has_periods }),
                Err(_) if data_bytes > SMALLEST_RING => data_bytes /= 2,
                Err(error) => return Err(error.into()),
            }
        }
    }

    pub fn drain(&mut self) -> Vec<Record> {
        let mut records = Vec::new();
        let mut take = |bytes: &[u8]| records.extend(Record::parse(bytes, self.has_periods));
        let (head, mut tail) = (
            self.position(HEAD).load(Ordering::Acquire),
            self.position(TAIL).load(Ordering::Relaxed),
        );
        while tail < head {
            let start = tail as usize % self.data_bytes;
            let header = self.data(start, 8);
            let size = usize::from(u16::from_ne_bytes([header[6], header[7]])).max(header.len());
            match (start + size).checked_sub(self.data_bytes) {
                Some(wrapped) => {
                    take(&[self.data(start, size - wrapped), self.data(0, wrapped)].concat())
                }
                None => take(self.data(start, size)),
            }
            tail += size as u64;
            self.position(TAIL).store(tail, Ordering::Release);
        }
        records
    }

    fn position(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: an aligned word of the first page.
        unsafe { self.start.byte_add(offset).cast().as_ref() }
    }

    fn data(&self, start: usize, len: usize) -> &[u8] {
        assert!(start + len <= self.data_bytes);
        // SAFETY: in bounds, and the kernel leaves the bytes between tail and head alone.
        unsafe {
            std::slice::from_raw_parts(self.start.byte_add(self.page + start).cast().as_ptr(), len)
        }
    }
}

impl AsFd for Ring {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: our own mapping, and no slice of it outlives `self`.
        let _ = unsafe { munmap(self.start, self.page + self.data_bytes) };
    }
}
