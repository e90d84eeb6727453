//! libc's functions that block signals and wait for them, in terms of `signals::mask`.

use super::export_observed;
use crate::agent::loader::libc_originals::next;
use crate::agent::sources::{All, handler::Sampler};
use crate::agent::system::process;
use crate::agent::system::signals::{SAMPLING_SIGNAL, bit, bits, mask, set_bits};
use core::mem::zeroed;
use core::ptr::null;
use libc::{siginfo_t, sigset_t, timespec};

type ChangeMask = unsafe extern "C" fn(i32, *const sigset_t, *mut sigset_t) -> i32;

/// # Safety
/// The arguments must be fit for `real`.
unsafe fn change_mask(real: ChangeMask, how: i32, new: *const sigset_t, old: *mut sigset_t) -> i32 {
    // SAFETY: the caller's promise. A set is an array of words.
    unsafe {
        if !process::is_profiled() {
            return real(how, new, old);
        }
        let mut result = 0;
        let seen = mask::change(how, new.as_ref().map(bits), |mask| {
            let (mut new, mut old) = (zeroed(), zeroed());
            set_bits(&mut new, mask.unwrap_or(0));
            result = real(how, mask.map_or(null(), |_| &raw const new), &raw mut old);
            (result == 0).then(|| bits(&old))
        });
        if let (Some(seen), Some(old)) = (seen, old.as_mut()) {
            set_bits(old, seen);
        }
        result
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigprocmask(how: i32, new: *const sigset_t, old: *mut sigset_t) -> i32 {
    // SAFETY: that is its type, and the arguments are the program's.
    unsafe {
        change_mask(
            next!(sigprocmask: fn(i32, *const sigset_t, *mut sigset_t) -> i32),
            how,
            new,
            old,
        )
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_sigmask(how: i32, new: *const sigset_t, old: *mut sigset_t) -> i32 {
    // SAFETY: that is its type, and the arguments are the program's.
    unsafe {
        change_mask(
            next!(pthread_sigmask: fn(i32, *const sigset_t, *mut sigset_t) -> i32),
            how,
            new,
            old,
        )
    }
}

/// A sample can be pending here if the signal was blocked behind our back, or if an old kernel
/// raised it in the middle of the call. The program must not collect it.
#[unsafe(no_mangle)]
unsafe extern "C" fn sigtimedwait(
    set: *const sigset_t,
    info: *mut siginfo_t,
    timeout: *const timespec,
) -> i32 {
    // SAFETY: that is its type, and the arguments are the program's.
    unsafe {
        let real = next!(sigtimedwait: fn(*const sigset_t, *mut siginfo_t, *const timespec) -> i32);
        if !process::is_profiled()
            || set.as_ref().is_none_or(|set| bits(set) & bit(SAMPLING_SIGNAL) == 0)
        {
            return real(set, info, timeout);
        }
        let mut received = zeroed();
        loop {
            let result = real(set, &raw mut received, timeout);
            if result != SAMPLING_SIGNAL || All::claim(&received, None).is_none() {
                info.as_mut().into_iter().filter(|_| result > 0).for_each(|info| *info = received);
                mask::resume();
                return result;
            }
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigwaitinfo(set: *const sigset_t, info: *mut siginfo_t) -> i32 {
    // SAFETY: the arguments are the program's.
    unsafe { sigtimedwait(set, info, null()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigwait(set: *const sigset_t, signal: *mut i32) -> i32 {
    // SAFETY: the arguments are the program's, and libc gives the calling thread's `errno`.
    unsafe {
        loop {
            match sigtimedwait(set, core::ptr::null_mut(), null()) {
                -1 if *libc::__errno_location() == libc::EINTR => {}
                -1 => return *libc::__errno_location(),
                received => {
                    *signal = received;
                    return 0;
                }
            }
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigsuspend(set: *const sigset_t) -> i32 {
    // SAFETY: that is its type, and the argument is the program's. A set is an array of words.
    unsafe {
        let real = next!(sigsuspend: fn(*const sigset_t) -> i32);
        let Some(wanted) = set.as_ref().filter(|_| process::is_profiled()) else {
            return real(set);
        };
        mask::suspend(bits(wanted), |mask| {
            let mut set = zeroed();
            set_bits(&mut set, mask);
            real(&raw const set)
        })
    }
}

fn before_switch(context: usize) {
    // SAFETY: libc is about to read the same context, which the program has written.
    let context = unsafe { (context as *mut libc::ucontext_t).as_mut() };
    if process::is_profiled()
        && let Some(set) = context.map(|context| &mut context.uc_sigmask)
        && let Some(mask) = mask::for_context(bits(set))
    {
        set_bits(set, mask);
    }
}

export_observed!(|[context, ..]| before_switch(context) => setcontext);
export_observed!(|[_, context, _]| before_switch(context) => swapcontext);
