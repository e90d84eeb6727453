//! Gives way to a command whose resource limits leave no room for a profiler beside it.

use anyhow::{Result, ensure};
use libsampler::room;
use nix::sys::resource::{Resource, getrlimit};
use nix::unistd::getuid;
use std::os::unix::fs::MetadataExt;

/// Each limit with its `ulimit` flag, and the least that it must be.
const LEAST: [(Resource, &str, u64); 4] = [
    (Resource::RLIMIT_AS, "the address space (ulimit -v)", room::ADDRESS_SPACE),
    (Resource::RLIMIT_DATA, "the data segment (ulimit -d)", room::DATA),
    (Resource::RLIMIT_STACK, "the stack (ulimit -s)", room::STACK),
    (Resource::RLIMIT_NOFILE, "the number of open files (ulimit -n)", 16),
];
/// The same for processes and threads, of which hpcrun-rs and the collector take four.
const LEAST_SPARE_TASKS: u64 = 32;
const LEAST_FILE_BYTES: u64 = 1 << 20;

pub fn require_room() -> Result<()> {
    for (resource, what, least) in LEAST {
        ensure!(
            getrlimit(resource)?.0 >= least,
            "the limit on {what} leaves no room for a profiler"
        );
    }
    // The agent's shared memory is a file too. It lifts the soft limit while it makes that.
    ensure!(
        getrlimit(Resource::RLIMIT_FSIZE)?.1 >= LEAST_FILE_BYTES,
        "the limit on file size (ulimit -f) leaves no room for a profiler"
    );
    // The limit does not bind root, and the user has no more tasks than the whole machine.
    let most_in_use = getrlimit(Resource::RLIMIT_NPROC)?.0.saturating_sub(LEAST_SPARE_TASKS);
    ensure!(
        getuid().is_root()
            || tasks_of_machine().is_some_and(|tasks| tasks <= most_in_use)
            || tasks_of_user() <= most_in_use,
        "the limit on processes (ulimit -u) leaves no room for a profiler"
    );
    Ok(())
}

fn tasks_of_machine() -> Option<u64> {
    let load = std::fs::read_to_string("/proc/loadavg").ok()?;
    load.split_once('/')?.1.split(' ').next()?.parse().ok()
}

fn tasks_of_user() -> u64 {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let processes = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let lists = processes.filter_map(|entry| entry.path().join("task").metadata().ok());
    // A directory has two links, and one more for each directory in it.
    lists.filter(|it| it.uid() == getuid().as_raw()).map(|it| it.nlink().saturating_sub(2)).sum()
}
