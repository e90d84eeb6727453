//! Learns of libraries as they come and go.
//!
//! `dlopen` picks its search path by its caller, so it cannot be wrapped, and `LD_AUDIT` slows every
//! call between libraries before glibc 2.35. But the start files give every library an `_init` that
//! calls `__gmon_start__` if someone defines it. That comes after relocation and before the
//! library's constructors, for libc's own hidden loads too.

use super::export_observed;
use crate::agent::handler::code_map;
use crate::agent::real::next;
use crate::agent::thread::local;
use crate::agent::{modules, process, redirect, sys};
use core::ffi::c_void;

#[unsafe(export_name = "__gmon_start__")]
pub extern "C" fn objects_relocated() {
    objects_loaded();
    if process::is_profiled() {
        redirect::announce_new_objects();
    }
}

fn objects_loaded() {
    process::start_once();
    local().load_pending.set(false);
    if process::is_profiled() {
        modules::refresh();
    }
    local().expects_new_code.set(false);
}

fn about_to_load() {
    // What is loaded before the agent starts would pass for a library that can never be unloaded.
    if code_map::len() == 0 {
        code_map::stop_reading_in_place();
    }
    local().load_pending.set(true);
    local().expects_new_code.set(true);
}

// A library without start files is noticed when the program first looks for a symbol. The loader's
// lock is not held then, so another thread's objects may be listed but not yet relocated.
export_observed!(|_| about_to_load() => dlopen, dlmopen);
export_observed!(|_| if local().load_pending.get() { objects_loaded() } => dlsym);

fn before_protecting(start: usize, len: usize, protection: usize) {
    if protection as i32 & libc::PROT_READ == 0 {
        let end = start.saturating_add(len).checked_next_multiple_of(sys::page_size());
        code_map::before_hiding(start as u64..end.unwrap_or(usize::MAX) as u64);
    }
}

export_observed!(|[start, len, protection]| before_protecting(start, len, protection) => mprotect, pkey_mprotect);

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut c_void) -> i32 {
    // SAFETY: that is its type, and the argument is the program's.
    let result = unsafe { next!(dlclose: fn(*mut c_void) -> i32)(handle) };
    if process::is_profiled() {
        modules::refresh();
    }
    result
}
