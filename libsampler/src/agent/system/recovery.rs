//! Turns a panic in the agent into a failed piece of work, so that a bug here never ends the job.
//!
//! There is no unwinding: the panic handler jumps back to the innermost [`guarded`]. A test reads the
//! built agent, and fails if any entry point can reach a panic without passing one.

use super::handler::local;
use super::machine::{abandon_call, call_abandonable};

/// `None` if `work` panicked, in which case its destructors have not run. It must not call into the
/// program, which might jump or throw past the guard.
#[inline(always)]
pub fn guarded<T, F: FnOnce() -> T>(work: F) -> Option<T> {
    extern "C" fn run_guarded<T, F: FnOnce() -> T>(state: *mut ()) {
        // SAFETY: it is the pair below, which nothing else uses meanwhile.
        let (work, result) = unsafe { &mut *state.cast::<(Option<F>, Option<T>)>() };
        *result = work.take().map(|work| work());
    }
    let (mut state, guard) = ((Some(work), None), &local().guard);
    let outer = guard.get();
    // SAFETY: the function gets the state that it expects.
    unsafe { call_abandonable((&raw mut state).cast(), run_guarded::<T, F>, guard.as_ptr()) };
    guard.set(outer);
    state.1
}

/// Returns only if no guard is in force.
pub fn abandon_work() {
    let stack_pointer = local().guard.get();
    if stack_pointer != 0 {
        // SAFETY: that guard's call is still running, further up this stack.
        unsafe { abandon_call(stack_pointer) }
    }
}
