//! The program's view of whether the sampling signal is blocked. Really, it never is.
//!
//! Masks also change where no wrapper sees it: in handlers, `siglongjmp` and `setcontext`. But
//! nearly every mask treats the signal as it treats any that the program has no use for. So a thread
//! only remembers whether it differs from one such twin, whose real bit carries the rest.

use super::{SAMPLING_SIGNAL, actions, bit, set_signalling};
use crate::agent::system::handler::local;
use crate::agent::system::{self, process, syscall};

/// Programs take real-time signals from the bottom of the range, and debuggers from the very top.
pub const TWIN: i32 = 59;

fn ours() -> u64 {
    bit(SAMPLING_SIGNAL)
}

fn differs(mask: u64) -> bool {
    (mask & ours() != 0) != (mask & bit(TWIN) != 0)
}

/// The mask that the program would see in place of a real one.
pub fn as_seen(real: u64) -> u64 {
    if (real & bit(TWIN) != 0) != local().mask_differs.get() { real | ours() } else { real }
}

pub fn without_ours(mask: u64) -> u64 {
    mask & !ours()
}

/// The mask to use in place of one that the program has prepared for a context, if they differ.
pub fn for_context(mask: u64) -> Option<u64> {
    (mask & ours() != 0 && !differs(mask) && !local().yielded.get()).then(|| without_ours(mask))
}

/// Takes over a new thread's mask.
pub fn inherit() {
    local().yielded.set(false);
    let real = system::change_mask(libc::SIG_UNBLOCK, ours());
    if real & ours() != 0 {
        local().mask_differs.set(differs(real));
    }
}

/// Does what `sigprocmask` would. `change` applies a real mask, or only asks if given none, and
/// returns the real old one. The result is the old mask as the program would see it.
pub fn change(
    how: i32,
    new: Option<u64>,
    change: impl FnOnce(Option<u64>) -> Option<u64>,
) -> Option<u64> {
    // Giving way to the program lasts until it unblocks the signal or has taken it.
    let keeps_ours = how == libc::SIG_UNBLOCK || local().yielded.get();
    let real = change(new.map(|mask| if keeps_ours { mask } else { without_ours(mask) }))?;
    let old = as_seen(real);
    let now = match (how, new) {
        (libc::SIG_BLOCK, Some(mask)) => old | mask,
        (libc::SIG_UNBLOCK, Some(mask)) => old & !mask,
        (_, mask) => mask.unwrap_or(old),
    };
    if differs(now) != local().mask_differs.get() && process::owns_state() {
        local().mask_differs.set(differs(now));
    }
    resume();
    Some(old)
}

/// Whether the program takes the signal to be blocked.
pub fn is_blocked(real: u64) -> bool {
    as_seen(real) & ours() != 0
}

/// The program's own instance of the signal must stay pending, so it has to be really blocked, and
/// no sample may queue up behind it. Returns the mask to go on with.
pub fn give_way(real: u64) -> u64 {
    if !local().yielded.replace(true) {
        set_signalling(false);
    }
    real | ours()
}

/// Samples again once the program has nothing pending.
pub fn resume() {
    if local().yielded.get() && system::pending_signals() & ours() == 0 && process::owns_state() {
        local().yielded.set(false);
        system::change_mask(libc::SIG_UNBLOCK, ours());
        if !local().yielded.get() {
            set_signalling(true);
        }
    }
}

/// A clock's signal that is pending, because it was blocked behind our back, would outlast `exec`.
pub fn drop_pending_sample() {
    if !local().yielded.get() && system::pending_signals() & ours() != 0 {
        let (set, at_once) = (ours(), system::timespec(0));
        // SAFETY: the kernel reads the set and the time.
        let _ = unsafe {
            syscall!(SYS_rt_sigtimedwait, &raw const set, 0, &raw const at_once, size_of_val(&set))
        };
    }
}

/// Runs a short piece of the agent's own work. A sample that falls due is taken when it ends.
pub fn postponing_samples(work: impl FnOnce()) {
    let before = system::change_mask(libc::SIG_BLOCK, ours());
    work();
    if before & ours() == 0 && !local().yielded.get() {
        system::change_mask(libc::SIG_UNBLOCK, ours());
    }
}

/// Runs `sigsuspend`. A handler only sees the mask from before that call, so the thread may give
/// way to a signal which the call was to let in. The wait has then not really ended.
pub fn suspend(mask: u64, wait: impl Fn(u64) -> i32) -> i32 {
    let had_yielded = local().yielded.get();
    // The handlers that end the wait run under this mask, and are to be sampled.
    let is_in_use = had_yielded || actions::get(SAMPLING_SIGNAL).is_handler();
    let mut result = wait(if is_in_use { mask } else { without_ours(mask) });
    if local().yielded.get() && !had_yielded {
        result = wait(mask);
    }
    resume();
    result
}
