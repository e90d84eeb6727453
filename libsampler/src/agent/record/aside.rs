//! Records from a wrapper that may run on a small stack: a fiber's, or that of a signal handler.

use super::{Recorder, Thread, with_recorder};
use crate::agent::system::machine::call_on_stack;
use crate::agent::system::recovery::guarded;
use crate::agent::system::{self, handler::local, process};

/// Like [`with_recorder`], but on the thread's signal stack, which no handler can enter meanwhile.
/// A child of `vfork` or of a bare `clone` records nothing.
pub fn with_recorder_aside<T>(record: impl FnOnce(&mut Recorder) -> Option<T>) -> Option<T> {
    let is_own = process::is_profiled() && system::tid() == local().tid.get();
    let stack = Thread::current().filter(|_| is_own)?.signal_stack();
    with_recorder(|recorder| on_stack(stack, || record(recorder))?)
}

fn on_stack<T, F: FnOnce() -> T>(stack: libc::stack_t, work: F) -> Option<T> {
    extern "C" fn run_aside<T, F: FnOnce() -> T>(state: *mut ()) {
        // SAFETY: it is the pair below, which nothing else uses meanwhile.
        let (work, result) = unsafe { &mut *state.cast::<(Option<F>, Option<T>)>() };
        *result = work.take().and_then(guarded);
    }
    let mut state = (Some(work), None);
    let (argument, bottom) = ((&raw mut state).cast::<()>(), stack.ss_sp.addr());
    let top = bottom + stack.ss_size;
    // The program's own handlers may run there too.
    match (bottom..top).contains(&argument.addr()) {
        true => run_aside::<T, F>(argument),
        // SAFETY: nothing is on that stack, and every signal is blocked.
        false => unsafe { call_on_stack(argument, run_aside::<T, F>, top) },
    }
    state.1
}
