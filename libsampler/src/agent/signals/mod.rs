//! Takes one signal and the alternate stack for sampling, and lets the program believe that it
//! still has both.

pub mod actions;
mod delivery;
pub mod mask;
pub mod stack;

pub use delivery::forward;

use super::{handler, sys, thread};
use crate::arch::machine;
use core::sync::atomic::{AtomicI32, Ordering::Relaxed};

/// Programs take real-time signals from the bottom of the range, and debuggers and emulators from
/// the very top. This one may still be used by the program, at some cost.
const USUAL_SIGNAL: i32 = 58;
/// The signal in a run with perf events. Theirs would pile up behind a real-time signal that is
/// blocked, until the kernel sent a fatal `SIGIO`. This one never queues, and Linux never sends it.
pub const EVENT_SIGNAL: i32 = libc::SIGSTKFLT;
static SIGNAL: AtomicI32 = AtomicI32::new(USUAL_SIGNAL);
const SA_RESTORER: i32 = 0x0400_0000;

#[inline]
pub fn sampling_signal() -> i32 {
    SIGNAL.load(Relaxed)
}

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

pub fn take_signal() {
    if thread::requested_events().next().is_some() {
        SIGNAL.store(EVENT_SIGNAL, Relaxed);
    }
    let action = sys::KernelAction {
        handler: handler::on_signal as *const () as usize,
        flags: (libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART | SA_RESTORER) as u64,
        restorer: machine::restorer(),
        // No handler of the program's may run on top of a sample, or jump out of one.
        mask: u64::MAX,
    };
    // SAFETY: that is the handler for this signal.
    let inherited = unsafe { sys::signal_action(sampling_signal(), Some(&action)) };
    actions::inherit(inherited.unwrap_or_default());
}

/// Readies the calling thread for samples, which will run on `stack`.
pub fn prepare_thread(stack: libc::stack_t) -> sys::Result<()> {
    stack::install(stack).map(|()| mask::inherit())
}
