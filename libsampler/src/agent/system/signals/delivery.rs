//! Delivers the program's own signals where the kernel would have, had the agent not been there.
//!
//! The kernel builds their frames on the agent's signal stack. A frame is copied to the stack on
//! which the program expects it, and its handler starts there with nothing of ours beneath it, so
//! it may return, jump out or throw as it always could.

use super::actions::{self, Action};
use super::stack::{bounds, contains, is_adopted};
use super::{SAMPLING_SIGNAL, bit, bits, mask, set_bits};
use crate::agent::system::handler::local;
use crate::agent::system::{self, machine, syscall};
use crate::unwind::arch::{self, RED_ZONE};
use libc::{SA_NODEFER, SA_ONSTACK, SA_RESETHAND, SIG_DFL, SIG_IGN, siginfo_t, ucontext_t};

/// The handler that the kernel has in place of one with `SA_ONSTACK`.
pub fn entry() -> usize {
    unsafe extern "C" fn diverted(signal: i32, info: *mut siginfo_t, context: *mut ucontext_t) {
        // SAFETY: the kernel passes a signal frame, with every signal blocked.
        unsafe { deliver(signal, actions::get(signal), info, context) }
    }
    diverted as *const () as usize
}

/// Passes on an instance of the sampling signal that is not a sample.
///
/// # Safety
/// The arguments must be a handler's, and every signal must be blocked.
#[cold]
#[inline(never)]
pub unsafe fn forward(signal: i32, info: *mut siginfo_t, context: *mut ucontext_t) {
    // SAFETY: the caller's promise.
    unsafe {
        let interrupted = &mut (*context).uc_sigmask;
        // Having given way, the thread only gets the signal when the program lets it in.
        if !local().yielded.get() && mask::is_blocked(bits(interrupted)) {
            let blocked = mask::give_way(bits(interrupted));
            set_bits(interrupted, blocked);
            // The kernel lets a thread forge a sender only if it names itself.
            let _ = match (*info).si_code {
                libc::SI_TKILL => {
                    syscall!(SYS_rt_tgsigqueueinfo, system::pid(), system::tid(), signal, info)
                }
                _ => syscall!(SYS_rt_sigqueueinfo, system::tid(), signal, info),
            };
            return;
        }
        let action = actions::get(signal);
        if action.flags & SA_RESETHAND != 0 && action.handler != SIG_IGN {
            actions::set(signal, Action { handler: SIG_DFL, ..action });
        }
        deliver(signal, action, info, context);
    }
}

/// Lets a signal's default action happen as soon as the running handler returns.
fn raise_default(signal: i32, context: &mut ucontext_t) {
    // SAFETY: the default action is no handler.
    let _ = unsafe { system::signal_action(signal, Some(&system::KernelAction::default())) };
    let _ = system::signal_thread(system::tid(), signal);
    let mask = bits(&context.uc_sigmask) & !bit(signal);
    set_bits(&mut context.uc_sigmask, mask);
}

/// # Safety
/// The arguments must be a handler's, and every signal must be blocked.
unsafe fn deliver(signal: i32, action: Action, info: *mut siginfo_t, context: *mut ucontext_t) {
    // SAFETY: the caller's promise.
    unsafe {
        match action.handler {
            SIG_IGN => return,
            SIG_DFL => return raise_default(signal, &mut *context),
            _ => {}
        }
        let own = if action.flags & SA_NODEFER == 0 { bit(signal) } else { 0 };
        let mut mask = bits(&(*context).uc_sigmask) | mask::without_ours(action.mask) | own;
        if signal != SAMPLING_SIGNAL && !local().yielded.get() {
            mask = mask::without_ours(mask);
        }
        let (ours, theirs) = (local().agent_stack.get(), local().program_stack.get());
        let frame = machine::frame_start(info, context);
        if !contains(ours, frame) || bounds(&(*context).uc_stack) != ours {
            // The frame is already where it belongs, or a runtime has called us with a copy.
            system::change_mask(libc::SIG_SETMASK, mask);
            let handler = core::mem::transmute::<
                usize,
                extern "C" fn(i32, *mut siginfo_t, *mut ucontext_t),
            >(action.handler);
            return handler(signal, info, context);
        }

        let (end, sp) = (ours.0 + ours.1, arch::context_registers(&*context).sp() as usize);
        let (wants_theirs, has_theirs) = (action.flags & SA_ONSTACK != 0, theirs.1 != 0);
        let new_end = match () {
            () if contains(ours, sp) || wants_theirs && !has_theirs && is_adopted() => end,
            () if wants_theirs && has_theirs && !contains(theirs, sp) => theirs.0 + theirs.1,
            () => sp - RED_ZONE as usize,
        };
        let distance = (new_end.wrapping_sub(end) & !(machine::FRAME_ALIGNMENT - 1)) as isize;
        let new_frame = frame.wrapping_add_signed(distance);
        if contains(theirs, new_end) && !contains(theirs, new_frame) {
            // This is what the kernel does when a frame does not fit.
            return raise_default(libc::SIGSEGV, &mut *context);
        }
        let (info, context) =
            (info.wrapping_byte_offset(distance), context.wrapping_byte_offset(distance));
        if distance != 0 {
            core::ptr::copy_nonoverlapping(frame as *const u8, new_frame as *mut u8, end - frame);
            machine::mend_moved_frame(&mut *context, distance);
        }
        machine::enter_handler(action.handler, signal, info, context, mask)
    }
}
