//! Publishes which locks and critical sections a thread wants and holds.

use super::status;
use crate::agent::loader::redirect::{Call, Hook};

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

pub extern "C" fn on_acquire(hook: &'static Hook<LockName>, call: Call) -> usize {
    let Some(status) = status() else { return hook.target };
    let lock = hook.data.of(&call);
    status.want(lock);
    // SAFETY: it is the call that the program made.
    let result = unsafe { call.make(hook.target, MOST_ARGUMENTS) };
    status.hold(lock);
    status.stop_wanting();
    call.return_with(result)
}

pub extern "C" fn on_try(hook: &'static Hook<LockName>, call: Call) -> usize {
    let Some(status) = status() else { return hook.target };
    // SAFETY: it is the call that the program made.
    let result = unsafe { call.make(hook.target, MOST_ARGUMENTS) };
    if result as i32 != 0 {
        status.hold(hook.data.of(&call));
    }
    call.return_with(result)
}

pub extern "C" fn on_release(hook: &'static Hook<LockName>, call: Call) -> usize {
    status().inspect(|status| status.release(hook.data.of(&call)));
    hook.target
}
