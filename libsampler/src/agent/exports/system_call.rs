//! libc's `syscall`, through which a program can reach what the other exports look after.

use super::{confinement, limits};
use crate::agent::loader::libc_originals::next;
use crate::agent::sources::files;
use crate::agent::system::machine::export_with_hook;
use crate::agent::system::recovery::guarded;
use crate::agent::system::signals::SAMPLING_SIGNAL;
use crate::agent::system::signals::actions::{self, Action};
use crate::agent::system::{KernelAction, process};

/// The libc crate lacks it on AArch64.
const SYS_SETRLIMIT: i64 = if cfg!(target_arch = "x86_64") { 160 } else { 164 };

export_with_hook!(syscall, choose_system_call);

extern "C" fn choose_system_call(
    number: usize,
    first: usize,
    second: usize,
    third: usize,
) -> usize {
    match number as i64 {
        libc::SYS_rt_sigaction if is_for_our_signal(first as i32, second as _) => {
            return change_action as *const () as usize;
        }
        libc::SYS_mlockall => return lock_all as *const () as usize,
        libc::SYS_prctl => _ = guarded(|| confinement::before_prctl(first, second, third)),
        libc::SYS_seccomp => _ = guarded(|| confinement::before_seccomp(first, second, third)),
        SYS_SETRLIMIT => _ = guarded(|| limits::before_limit(0, first, second)),
        libc::SYS_prlimit64 => _ = guarded(|| limits::before_limit(first, second, third)),
        libc::SYS_close => files::forget(first as u32..=first as u32),
        libc::SYS_dup3 => files::forget(second as u32..=second as u32),
        libc::SYS_close_range => _ = guarded(files::forget_all),
        _ => {}
    }
    next!(syscall)
}

/// Code that resets every signal comes this way to reach those that libc keeps for itself. The next
/// sample would then be fatal.
fn is_for_our_signal(signal: i32, new: *const KernelAction) -> bool {
    // SAFETY: in that system call it is an action, or null.
    let wraps = || actions::wraps_ours(unsafe { new.as_ref() });
    signal == SAMPLING_SIGNAL && process::owns_state() && guarded(wraps) == Some(false)
}

unsafe extern "C" fn change_action(
    _: usize,
    signal: i32,
    new: *const KernelAction,
    old: *mut KernelAction,
) -> isize {
    let Action { handler, flags, mask } = actions::get(signal);
    // SAFETY: the arguments are the program's.
    unsafe {
        new.as_ref().inspect(|&&new| actions::set(signal, new.into()));
        if let Some(old) = old.as_mut() {
            *old = KernelAction { handler, flags: (flags as u32).into(), restorer: 0, mask };
        }
    }
    0
}

extern "C" fn lock_all(_: usize, flags: i32) -> isize {
    limits::mlockall(flags) as isize
}
