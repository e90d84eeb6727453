//! Gives back reserved address space before it can count against the program.

use super::export_observed;
use crate::agent::{process, store, sys};

/// What is kept when every mapped page is about to be filled in and locked.
const LOCKED_BYTES: u64 = 2 << 20;

fn shrink(allowance: u64) {
    if process::owns_state() {
        store::shrink(allowance);
    }
}

fn before_limit(resource: usize, new: usize) {
    if resource as u32 == libc::RLIMIT_AS
        && process::is_profiled()
        // SAFETY: a limit is two integers.
        && let Some(limit) = unsafe { sys::copy_of::<libc::rlimit>(new as u64) }
    {
        shrink(store::allowance(limit.rlim_cur));
    }
}

export_observed!(|[resource, new, _]| before_limit(resource, new) => setrlimit, setrlimit64);
export_observed!(|[pid, resource, new]| if [0, sys::pid()].contains(&(pid as u32)) { before_limit(resource, new) }
    => prlimit, prlimit64);
export_observed!(|[flags, ..]| if flags as i32 & libc::MCL_CURRENT != 0 { shrink(LOCKED_BYTES) } => mlockall);
