//! Publishes which locks and critical sections a thread wants and holds.

use super::status;
use crate::agent::loader::redirect::{Call, Hook};
use crate::agent::record::Thread;
use crate::shared::Locks;
use core::sync::atomic::Ordering::Relaxed;

const MOST_ARGUMENTS: usize = 4;

/// What tells one lock from another.
#[derive(Clone, Copy, PartialEq)]
pub enum LockName {
    /// The argument that holds its address.
    Argument(usize),
    Fixed(usize),
}

impl LockName {
    #[inline(always)]
    fn of(self, call: &Call) -> usize {
        match self {
            Self::Argument(index) => call.argument(index),
            Self::Fixed(name) => name,
        }
    }
}

/// The collector's copy of the calling thread's locks. A status has its own, since a sample reads
/// those of many threads, and a thread has one only from its first region on.
#[inline(always)]
fn published() -> Option<&'static Locks> {
    Thread::current()?.locks()
}

pub extern "C" fn on_acquire(hook: &'static Hook<LockName>, call: Call) -> usize {
    let Some(locks) = published() else { return hook.target };
    let (lock, status) = (hook.data.of(&call), status());
    status.inspect(|status| status.want(lock));
    locks.wanted.store(lock as u64, Relaxed);
    // SAFETY: it is the call that the program made.
    let result = unsafe { call.make(hook.target, MOST_ARGUMENTS) };
    locks.wanted.store(0, Relaxed);
    locks.replace_held(0, lock as u64);
    if let Some(status) = status {
        status.hold(lock);
        status.stop_wanting();
    }
    call.return_with(result)
}

pub extern "C" fn on_try(hook: &'static Hook<LockName>, call: Call) -> usize {
    let Some(locks) = published() else { return hook.target };
    // SAFETY: it is the call that the program made.
    let result = unsafe { call.make(hook.target, MOST_ARGUMENTS) };
    if result as i32 != 0 {
        let lock = hook.data.of(&call);
        locks.replace_held(0, lock as u64);
        status().inspect(|status| status.hold(lock));
    }
    call.return_with(result)
}

pub extern "C" fn on_release(hook: &'static Hook<LockName>, call: Call) -> usize {
    let lock = hook.data.of(&call);
    published().inspect(|locks| locks.replace_held(lock as u64, 0));
    status().inspect(|status| status.release(lock));
    hook.target
}
