//! Which file each descriptor leads to. Forgetting is always safe: the kernel is then asked.

use super::names::{self, Name};
use crate::agent::record::handler::table::Table;
use crate::agent::system::{self, process, syscall};
use crate::shared::{NOT_A_FILE, plain};
use core::ops::RangeInclusive;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

const PAGE_ENTRIES: u32 = 1024;

/// The offsets of files' records, or 0 where unknown.
#[repr(C)]
struct Page([AtomicU32; PAGE_ENTRIES as usize]);
plain!(Page);

static FIRST_PAGE: Page = Page([const { AtomicU32::new(0) }; _]);
static LATER_PAGES: Table<Page, 16> = Table::new();
/// Above every descriptor that has been known.
static END: AtomicU32 = AtomicU32::new(0);

/// A forked child's records start afresh.
pub fn start() {
    LATER_PAGES.clear();
    forget(0..=u32::MAX);
    END.store(0, Relaxed);
}

#[inline(always)]
fn entry(descriptor: u32) -> Option<&'static AtomicU32> {
    FIRST_PAGE.0.get(descriptor as usize).or_else(|| later_entry(descriptor))
}

#[cold]
#[inline(never)]
fn later_entry(descriptor: u32) -> Option<&'static AtomicU32> {
    process::is_profiled().then_some(())?;
    let page = LATER_PAGES.find([(descriptor / PAGE_ENTRIES).into(), 0])?;
    Some(&page.0[(descriptor % PAGE_ENTRIES) as usize])
}

#[inline(always)]
pub fn known(descriptor: u32) -> Option<u32> {
    Some(entry(descriptor)?.load(Relaxed)).filter(|&file| file != 0)
}

pub fn forget(descriptors: RangeInclusive<u32>) {
    let end = END.load(Relaxed).min(descriptors.end().saturating_add(1));
    (*descriptors.start()..end).filter_map(entry).for_each(|entry| entry.store(0, Relaxed));
}

/// A child of `vfork` closes only its own descriptors.
pub fn forget_all() {
    if process::owns_state() {
        forget(0..=u32::MAX);
    }
}

/// The state must be this process's own: a child of `vfork` has other descriptors.
fn remember(descriptor: u32, file: u32) -> u32 {
    if descriptor >= PAGE_ENTRIES {
        LATER_PAGES.find_or_add([(descriptor / PAGE_ENTRIES).into(), 0]);
    }
    END.fetch_max(descriptor.saturating_add(1), Relaxed);
    entry(descriptor).inspect(|entry| entry.store(file, Relaxed));
    file
}

/// The name does not tell a FIFO from a file, and `fstat` would make a parallel file system ask its
/// servers for the size.
fn unless_pipe(descriptor: u32, file: u32) -> u32 {
    // SAFETY: it touches no memory.
    let is_pipe = || unsafe { syscall!(SYS_fcntl, descriptor, libc::F_GETPIPE_SZ) }.is_ok();
    if file == NOT_A_FILE || is_pipe() { NOT_A_FILE } else { file }
}

/// A path such as `/dev/stdout` is no file's, but may have led to one.
pub fn opened(descriptor: u32, file: Option<u32>) -> Option<u32> {
    forget(descriptor..=descriptor);
    let file = file.filter(|&file| file != NOT_A_FILE && process::owns_state())?;
    Some(remember(descriptor, unless_pipe(descriptor, file)))
}

pub fn file(descriptor: u32) -> Option<u32> {
    known(descriptor).or_else(|| ask_kernel(descriptor))
}

#[cold]
#[inline(never)]
fn ask_kernel(descriptor: u32) -> Option<u32> {
    process::owns_state().then_some(())?;
    let mut name = Name::new();
    name.fill(|room| system::descriptor_path(descriptor, room).unwrap_or(0));
    let name = name.as_bytes();
    if name.is_empty() {
        // Without `/proc`, an open descriptor would be asked about at every call.
        // SAFETY: it touches no memory.
        let is_open = unsafe { syscall!(SYS_fcntl, descriptor, libc::F_GETFD) }.is_ok();
        return is_open.then(|| remember(descriptor, NOT_A_FILE));
    }
    let file = names::of_name(name.strip_suffix(b" (deleted)").unwrap_or(name))?;
    Some(remember(descriptor, unless_pipe(descriptor, file)))
}
