//! Keeps the agent's memory from counting against the program's limits.

use super::{export_observed, memory_lock};
use crate::agent::loader::libc_originals::{fail, next};
use crate::agent::record::store;
use crate::agent::system::recovery::guarded;
use crate::agent::system::{self, process};

pub fn before_limit(pid: usize, resource: usize, new: usize) {
    if resource as u32 == libc::RLIMIT_AS
        && process::owns_state()
        && [0, system::pid()].contains(&(pid as u32))
        // SAFETY: a limit is two integers.
        && let Some(limit) = unsafe { system::copy_of::<libc::rlimit>(new as u64) }
    {
        store::shrink(store::allowance(limit.rlim_cur));
    }
}

export_observed!(|[resource, new, _]| before_limit(0, resource, new) => setrlimit, setrlimit64);
export_observed!(|[pid, resource, new]| before_limit(pid, resource, new) => prlimit, prlimit64);

#[unsafe(no_mangle)]
pub extern "C" fn mlockall(flags: i32) -> i32 {
    match guarded(|| memory_lock::lock_all(flags)).flatten() {
        Some(result) => result.map_or_else(fail, |()| 0),
        // SAFETY: that is its type.
        None => unsafe { next!(mlockall: fn(i32) -> i32)(flags) },
    }
}
