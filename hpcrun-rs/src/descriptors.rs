//! Lets go of inherited descriptors. A pipe that we held would keep its reader waiting.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, RawFd};

/// Points these standard streams at `/dev/null`.
pub fn silence(streams: &[RawFd]) -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    for &stream in streams {
        // SAFETY: a standard stream stays open, so whoever uses it still may.
        nix::Error::result(unsafe { libc::dup2(null.as_raw_fd(), stream) })?;
    }
    Ok(())
}

/// For a child of `fork` that will never return to the owners of the other descriptors.
pub fn keep_only(kept: &[RawFd]) -> io::Result<()> {
    silence(&[0, 1, 2])?;
    let entries = std::fs::read_dir("/proc/self/fd")?.flatten();
    let open: Vec<RawFd> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|open| *open > 2 && !kept.contains(open)) {
        let _ = nix::unistd::close(descriptor);
    }
    Ok(())
}

/// Whether this descriptor can be kept for long, and still leave enough for passing needs.
pub fn can_spare(descriptor: &impl AsRawFd) -> bool {
    leaves(descriptor, limit() / 2)
}

/// Whether more than `count` numbers above this descriptor are allowed.
pub fn leaves(descriptor: &impl AsRawFd, count: usize) -> bool {
    descriptor.as_raw_fd() as usize + count < limit()
}

pub fn limit() -> usize {
    use nix::sys::resource::{Resource, getrlimit};
    getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft as usize)
}
