//! The resource limits that a collector inherits from the job.

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit, setrlimit};
use std::time::Duration;

fn limit(resource: Resource) -> Option<u64> {
    getrlimit(resource).ok().map(|(soft, _)| soft).filter(|&soft| soft != RLIM_INFINITY)
}

/// Makes the most of them. It must be called before a second thread starts.
pub fn economize() {
    for resource in [Resource::RLIMIT_FSIZE, Resource::RLIMIT_DATA] {
        let _ = getrlimit(resource).and_then(|(_, hard)| setrlimit(resource, hard, hard));
    }
    // SAFETY: no other thread is allocating.
    unsafe {
        // An arena for a second thread would reserve 64 MiB of address space.
        libc::mallopt(libc::M_ARENA_MAX, 1);
        // Once set, the threshold no longer rises, so large blocks go back to the kernel.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        // Smaller ones are reused, since a fresh page costs more than filling it.
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 << 20);
    }
}

/// How many more bytes may be mapped or allocated under `ulimit -v` and `ulimit -d`.
pub fn memory_left() -> usize {
    let left = |(resource, field)| {
        Some(limit(resource)?.saturating_sub(crate::procfs::size_bytes("self", field)?) as usize)
    };
    let limited = [(Resource::RLIMIT_AS, "VmSize"), (Resource::RLIMIT_DATA, "VmData")];
    limited.into_iter().filter_map(left).min().unwrap_or(usize::MAX)
}

pub fn largest_file() -> Option<u64> {
    limit(Resource::RLIMIT_FSIZE)
}

/// The CPU time at which the kernel kills us.
pub fn cpu_time() -> Option<Duration> {
    limit(Resource::RLIMIT_CPU).map(Duration::from_secs)
}
