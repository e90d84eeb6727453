//! Keeps the agent's memory from counting against the program's limits.

use super::{export_observed, memory_lock};
use crate::agent::loader::libc_originals::{fail, next};
use crate::agent::record::store;
use crate::agent::system::recovery::guarded;
use crate::agent::system::{self, process};
use crate::launchers::preload;
use crate::room;
use core::ffi::{CStr, c_char};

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

/// Blanks the agent in an environment for `exec`, if the loader might fail for lack of room for it.
///
/// # Safety
/// The list must be null, or one that `exec` could take.
pub unsafe fn spare_successor(list: *const *const c_char) {
    let least = [
        (libc::RLIMIT_AS, room::ADDRESS_SPACE),
        (libc::RLIMIT_DATA, room::DATA),
        (libc::RLIMIT_STACK, room::STACK),
    ];
    if list.is_null() || least.iter().all(|&(it, least)| system::limit(it).rlim_cur >= least) {
        return;
    }
    // SAFETY: the caller's promise. The agent's path is in no constant, so it can be written.
    unsafe {
        for entry in (0..).map(|index| *list.add(index)).take_while(|entry| !entry.is_null()) {
            let rest = CStr::from_ptr(entry).to_bytes().strip_prefix(preload::VARIABLE.as_bytes());
            if let Some(agent) = rest.and_then(|it| preload::agent_in(it.strip_prefix(b"=")?)) {
                let (start, len) = (agent.as_ptr().addr() - entry.addr(), agent.len());
                entry.cast_mut().add(start).write_bytes(b' ', len);
            }
        }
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
