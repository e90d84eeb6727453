//! The private memory of sampled threads. It is reused, so churn maps nothing new.
//!
//! Each slot is a guard page, then a signal stack, then a [`Thread`].

use crate::agent::record::handler::{MOST_THREADS, SIGNAL_STACK_BYTES, Thread};
use crate::agent::record::store;
use crate::agent::system::{self, syscall};
use core::ops::Range;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};

/// A signal frame with the largest registers, and the building of a rule.
const TOUCHED_STACK_BYTES: usize = 24 << 10;

/// A slot's state is one of these, or the ID of its thread once that is ending.
const FREE: u32 = 0;
const BUSY: u32 = u32::MAX;

static STATES: [AtomicU32; MOST_THREADS] = [const { AtomicU32::new(FREE) }; _];
static THREADS: [AtomicPtr<Thread>; MOST_THREADS] =
    [const { AtomicPtr::new(core::ptr::null_mut()) }; _];
static LEN: AtomicUsize = AtomicUsize::new(0);

/// The slots that have ever been used.
pub fn len() -> usize {
    LEN.load(Acquire)
}

fn get(slot: usize) -> Option<&'static Thread> {
    // SAFETY: a slot's memory is never unmapped.
    unsafe { THREADS.get(slot)?.load(Acquire).as_ref() }
}

/// Another thread's state may only be used through its atomics.
pub fn all() -> impl Iterator<Item = &'static Thread> {
    (0..len()).filter_map(get)
}

pub fn acquire() -> Option<(usize, &'static Thread)> {
    let claim = |state: &AtomicU32| {
        state.load(Relaxed) == FREE && state.compare_exchange(FREE, BUSY, Acquire, Relaxed).is_ok()
    };
    let slot = STATES.iter().position(claim)?;
    if get(slot).is_none() {
        let memory = is_within_limits(slot).then(map).flatten();
        THREADS[slot].store(memory.unwrap_or_default(), Release);
    }
    let found = get(slot).map(|thread| (slot, thread));
    match found {
        Some(_) => _ = LEN.fetch_max(slot + 1, AcqRel),
        None => release(slot),
    }
    found
}

/// Whether one more than so many slots would leave the program nearly all that its limits allow.
/// Each has memory, and a timer, which counts as a pending signal.
fn is_within_limits(slots: usize) -> bool {
    const SHARE_OF_PENDING_SIGNALS: u64 = 4;
    let limit = |resource| system::limit(resource).rlim_cur;
    let memory = limit(libc::RLIMIT_AS).min(limit(libc::RLIMIT_DATA)) / store::SHARE_OF_LIMIT;
    (slots * slot_bytes()) as u64 <= memory
        && (slots as u64) < limit(libc::RLIMIT_SIGPENDING) / SHARE_OF_PENDING_SIGNALS
}

fn slot_bytes() -> usize {
    let page = system::page_size();
    (page + SIGNAL_STACK_BYTES + Thread::bytes() + page - 1) & !(page - 1)
}

/// The memory of every slot.
pub fn addresses() -> impl Iterator<Item = Range<u64>> {
    all().map(|thread| {
        let start = core::ptr::from_ref(thread) as usize - SIGNAL_STACK_BYTES - system::page_size();
        start as u64..(start + slot_bytes()) as u64
    })
}

fn map() -> Option<*mut Thread> {
    let guard = system::page_size();
    let start = system::map(slot_bytes(), None).ok()?;
    let thread = start + guard + SIGNAL_STACK_BYTES;
    // SAFETY: both ranges lie in the new mapping.
    unsafe {
        let _ = syscall!(SYS_mprotect, start, guard, libc::PROT_NONE);
        system::touch_pages(thread - TOUCHED_STACK_BYTES, TOUCHED_STACK_BYTES);
    }
    Some(thread as *mut Thread)
}

pub fn signal_stack(thread: &Thread) -> libc::stack_t {
    let start = core::ptr::from_ref(thread) as usize - SIGNAL_STACK_BYTES;
    libc::stack_t { ss_sp: start as _, ss_flags: 0, ss_size: SIGNAL_STACK_BYTES }
}

pub fn release(slot: usize) {
    STATES[slot].store(FREE, Release);
}

pub fn release_all() {
    (0..len()).for_each(release);
}

pub fn mark_ending(slot: usize, tid: u32) {
    STATES[slot].store(tid, Release);
}

/// Frees the slots of ending threads that the kernel no longer knows.
pub fn reclaim_ended(reclaim: impl Fn(&'static Thread)) {
    for (slot, state) in STATES.iter().enumerate().take(len()) {
        let tid = state.load(Relaxed);
        if !matches!(tid, FREE | BUSY)
            && system::signal_thread(tid, 0) == Err(libc::ESRCH)
            && state.compare_exchange(tid, BUSY, Acquire, Relaxed).is_ok()
        {
            get(slot).into_iter().for_each(&reclaim);
            release(slot);
        }
    }
}
