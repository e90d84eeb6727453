//! A process's exact account of its files. The paths of a few calls are in the trees.

use super::{Span, plain};
use crate::frame::Marker;
use core::sync::atomic::{AtomicU32, AtomicU64};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FileOperation {
    Read,
    Write,
    Open,
    Close,
    Stat,
    Sync,
}

impl FileOperation {
    pub const ALL: [Self; 6] =
        [Self::Read, Self::Write, Self::Open, Self::Close, Self::Stat, Self::Sync];

    /// The last frame of its paths.
    pub fn marker(self) -> Marker {
        use Marker::*;
        [FileRead, FileWrite, FileOpen, FileClose, FileStat, FileSync][self as usize]
    }
}

/// In place of a [`FileRecord`]'s offset: pipes, sockets, devices and the kernel's own trees.
pub const NOT_A_FILE: u32 = 1;

/// The cells of a drawn call are keyed by its [`FileTally`]'s offset, plus this if it stands only
/// for itself.
pub const ONLY_ITSELF: u64 = 1;
/// In those cells, one call counts as so many.
pub const CALL_PARTS: u64 = 256;

#[repr(C)]
pub struct FileAccount {
    /// The newest [`FileTally`].
    pub tallies: AtomicU32,
    /// 1 once the kernel's counts of the bytes read and written before this image are known, and
    /// unless the process ends without waiting for the collector to read the last ones.
    pub can_reconcile: AtomicU32,
    pub kernel_at_start: [AtomicU64; 2],
    /// Bytes that count as written, though the kernel will only get them after the profile is made.
    pub unflushed_bytes: AtomicU64,
}

/// A file, or a group of files for which there was no room one by one.
#[repr(C)]
pub struct FileRecord {
    pub name: Span,
    /// For a folder or the first of a family: how many other files have records of their own.
    pub members: AtomicU32,
    /// The numbers in which the names of the files that count here differ. See [`crate::file_names`].
    pub varying: AtomicU64,
}
plain!(FileRecord);

/// One kind of call on one file, by one thread at a time.
#[repr(C)]
pub struct FileTally {
    pub older: AtomicU32,
    pub file: AtomicU32,
    pub operation: AtomicU32,
    /// The index of the thread that used it last.
    pub thread: AtomicU32,
    pub calls: AtomicU64,
    pub bytes: AtomicU64,
    /// Of a long run of quick calls, only some are timed.
    pub timed_calls: AtomicU64,
    pub cycles: AtomicU64,
    /// The timed calls that were small enough to go untimed, and their sum with none counting as slow.
    /// Their mean stands in for the untimed calls.
    pub quick_calls: AtomicU64,
    pub quick_cycles: AtomicU64,
    /// Of one of its calls. Without draws of its own, it goes by those of the tallies that share it.
    pub fingerprint: AtomicU64,
}
plain!(FileTally, older);

/// The bytes read and written, from the start of a task's `io` in `/proc`.
pub fn parse_kernel_counts(text: &[u8]) -> Option<[u64; 2]> {
    let mut lines = text.split(|&byte| byte == b'\n');
    let mut count =
        |name: &[u8]| core::str::from_utf8(lines.next()?.strip_prefix(name)?).ok()?.parse().ok();
    Some([count(b"rchar: ")?, count(b"wchar: ")?])
}
