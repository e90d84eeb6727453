//! Takes one signal and the alternate stack for sampling, and lets the program believe that it
//! still has both.

pub mod actions;
mod delivery;
pub mod mask;
pub mod stack;

pub use crate::event::SAMPLING_SIGNAL;
pub use delivery::forward;

use super::machine;
use crate::agent::system;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A [`Signalling`], or 0.
static SIGNALLING: AtomicUsize = AtomicUsize::new(0);
const SA_RESTORER: i32 = 0x0400_0000;

pub const fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

/// The part of a `sigset_t` that the kernel has.
pub fn bits(set: &libc::sigset_t) -> u64 {
    // SAFETY: a set is an array of words.
    unsafe { *core::ptr::from_ref(set).cast() }
}

pub fn set_bits(set: &mut libc::sigset_t, bits: u64) {
    // SAFETY: a set is an array of words.
    unsafe { *core::ptr::from_mut(set).cast() = bits };
}

pub type Handler = unsafe extern "C" fn(i32, *mut libc::siginfo_t, *mut libc::ucontext_t);
/// Restarts or stops everything that raises the sampling signal in the calling thread.
pub type Signalling = fn(bool);

fn set_signalling(on: bool) {
    // SAFETY: `take_signal` stored one, if anything did.
    let set =
        unsafe { core::mem::transmute::<usize, Option<Signalling>>(SIGNALLING.load(Relaxed)) };
    set.into_iter().for_each(|set| set(on));
}

pub fn take_signal(handler: Handler, signalling: Signalling) {
    SIGNALLING.store(signalling as usize, Relaxed);
    let action = system::KernelAction {
        handler: handler as usize,
        flags: (libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART | SA_RESTORER) as u64,
        restorer: machine::restorer(),
        // No handler of the program's may run on top of a sample, or jump out of one.
        mask: u64::MAX,
    };
    // SAFETY: that is the handler for this signal.
    let inherited = unsafe { system::signal_action(SAMPLING_SIGNAL, Some(&action)) };
    actions::inherit(inherited.unwrap_or_default());
}

/// Readies the calling thread for samples, which will run on `stack`.
pub fn prepare_thread(stack: libc::stack_t) -> system::Result<()> {
    stack::install(stack).map(|()| mask::inherit())
}
