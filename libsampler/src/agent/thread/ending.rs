//! Learns that a thread is ending, whether it returns, exits or is cancelled.

use super::{Thread, current, slots};
use crate::agent::real::next;
use crate::agent::recovery::guarded;
use crate::agent::{mappings, openmp, process, sys};
use crate::shared::ENDED;
use core::ffi::c_void;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Relaxed, Release};

/// The key whose destructor tells, plus one; 0 if there is none yet.
static KEY: AtomicU32 = AtomicU32::new(0);

/// The thread must be the calling one.
pub fn watch(thread: &Thread) {
    let mut key = KEY.load(Relaxed).wrapping_sub(1);
    // SAFETY: those are their types. Before glibc 2.34 they only exist once libpthread is loaded.
    unsafe {
        if key == u32::MAX {
            let create = next!(pthread_key_create: fn(*mut u32, extern "C" fn(*mut c_void)) -> i32);
            if create(&raw mut key, on_end) != 0 {
                return;
            }
            KEY.store(key + 1, Relaxed);
        }
        next!(pthread_setspecific: fn(u32, *const Thread) -> i32)(key, thread);
    }
}

extern "C" fn on_end(_: *mut c_void) {
    guarded(end);
}

fn end() {
    if let Some(thread) = current().filter(|_| process::owns_state()) {
        thread.record_end();
        thread.record().state.store(ENDED, Release);
        mappings::stack_ended(thread.stack());
        openmp::withdraw(thread);
        slots::reclaim_ended(Thread::reclaim);
        slots::mark_ending(thread.slot.get(), sys::tid());
    }
}
