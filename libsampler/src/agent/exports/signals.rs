//! libc's functions that say how and where signals are handled, in terms of `agent::signals`.

use crate::agent::loader::libc_originals::{fail, next};
use crate::agent::system::process;
use crate::agent::system::signals::actions::{self, Action};
use crate::agent::system::signals::{SAMPLING_SIGNAL, stack};
use core::mem::zeroed;
use core::ptr::{from_ref, null};
use libc::{SA_NODEFER, SA_RESETHAND, SA_RESTART, sighandler_t, stack_t};

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(
    signal: i32,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> i32 {
    // SAFETY: that is its type, and the arguments are the program's. An action is all integers.
    unsafe {
        let real = next!(sigaction: fn(i32, *const libc::sigaction, *mut libc::sigaction) -> i32);
        if !process::is_profiled() {
            return real(signal, new, old);
        }
        let seen = actions::change(signal, new.as_ref().copied(), |new| {
            let mut old = zeroed();
            (real(signal, new.map_or(null(), from_ref), &raw mut old) == 0).then_some(old)
        });
        if let (Some(seen), Some(old)) = (seen, old.as_mut()) {
            *old = seen;
        }
        if seen.is_some() { 0 } else { -1 }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __sigaction(
    signal: i32,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> i32 {
    // SAFETY: the arguments are the program's.
    unsafe { sigaction(signal, new, old) }
}

/// `sigset` takes this in place of a handler to block the signal.
const SIG_HOLD: sighandler_t = 2;

/// The older ways to set a handler, with the flags that each implies.
macro_rules! export_handler_setters {
    ($($name:ident => $flags:expr),+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(signal: i32, handler: sighandler_t) -> sighandler_t {
            if signal == SAMPLING_SIGNAL && handler != libc::SIG_ERR && process::owns_state() {
                let old = actions::get(signal).handler;
                if handler != SIG_HOLD {
                    actions::set(signal, Action { handler, flags: $flags, mask: 0 });
                }
                return old;
            }
            // SAFETY: that is its type, and the arguments are the program's.
            actions::handler_as_seen(signal, unsafe { next!($name: fn(i32, sighandler_t) -> sighandler_t)(signal, handler) })
        }
    )+};
}
export_handler_setters!(
    signal => SA_RESTART, bsd_signal => SA_RESTART, ssignal => SA_RESTART, sigset => 0,
    sysv_signal => SA_RESETHAND | SA_NODEFER, __sysv_signal => SA_RESETHAND | SA_NODEFER
);

#[unsafe(no_mangle)]
unsafe extern "C" fn sigignore(number: i32) -> i32 {
    // SAFETY: ignoring a signal needs no handler.
    if unsafe { signal(number, libc::SIG_IGN) } == libc::SIG_ERR { -1 } else { 0 }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaltstack(new: *const stack_t, old: *mut stack_t) -> i32 {
    // SAFETY: that is its type, and the arguments are the program's.
    unsafe {
        match stack::change(new.as_ref().copied()) {
            None => return next!(sigaltstack: fn(*const stack_t, *mut stack_t) -> i32)(new, old),
            Some(Err(error)) => return fail(error),
            Some(Ok(seen)) => old.as_mut().into_iter().for_each(|old| *old = seen),
        }
    }
    0
}
