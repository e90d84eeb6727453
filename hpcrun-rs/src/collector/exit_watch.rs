//! Notices the death of a process that is not our child.

use crate::procfs::Stat;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};

pub enum ExitWatch {
    /// A pidfd, which becomes readable.
    Signalled(OwnedFd),
    /// Before Linux 5.3, or when descriptors run short, `/proc` has to be asked again and again.
    Polled { pid: u32, start_ticks: Option<u64> },
}

impl ExitWatch {
    pub fn of(pid: u32) -> Self {
        // SAFETY: `pidfd_open` touches no memory, and what it returns is ours.
        let descriptor = unsafe {
            let opened = libc::syscall(libc::SYS_pidfd_open, pid, 0);
            (opened >= 0).then(|| OwnedFd::from_raw_fd(opened as i32))
        };
        descriptor.filter(crate::descriptors::can_spare).map_or_else(
            || Self::Polled { pid, start_ticks: Stat::of(pid).map(|stat| stat.start_ticks) },
            Self::Signalled,
        )
    }

    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        match self {
            Self::Signalled(descriptor) => Some(descriptor.as_fd()),
            Self::Polled { .. } => None,
        }
    }

    pub fn is_over(&self) -> bool {
        match self {
            Self::Signalled(descriptor) => is_readable(descriptor.as_fd()),
            Self::Polled { pid, start_ticks } => Stat::of(pid)
                .is_none_or(|stat| stat.ended || Some(stat.start_ticks) != *start_ticks),
        }
    }
}

pub fn is_readable(descriptor: BorrowedFd) -> bool {
    poll(&mut [PollFd::new(descriptor, PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(1)
}
