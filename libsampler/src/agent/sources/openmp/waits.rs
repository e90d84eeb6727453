//! Marks a thread as idle while it waits for others.

use super::status;
use crate::agent::loader::redirect::{Call, Hook};

const MOST_ARGUMENTS: usize = 7;

pub extern "C" fn on_wait(hook: &'static Hook<()>, call: Call) -> usize {
    idle_during(call, hook.target, MOST_ARGUMENTS)
}

/// Ends an observer by making its call, which has at most so many arguments.
#[inline(always)]
pub fn idle_during(call: Call, target: usize, arguments: usize) -> usize {
    let Some(status) = status() else { return target };
    let was_idle = status.set_idle(true);
    // SAFETY: it is the call that the program made.
    let result = unsafe { call.make(target, arguments) };
    status.set_idle(was_idle);
    call.return_with(result)
}
