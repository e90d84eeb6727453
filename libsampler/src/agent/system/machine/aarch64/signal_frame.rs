//! The frame that the kernel builds for a signal handler.

use crate::agent::system::machine::Activity;
use crate::unwind::arch::FP;
use crate::unwind::arch::SYSTEM_CALL;
use core::arch::{asm, naked_asm};
use core::mem::offset_of;
use libc::{siginfo_t, ucontext_t};

const SMALLEST_PAGE: u64 = 4096;
/// A frame may only move by multiples of this.
pub const FRAME_ALIGNMENT: usize = 16;
/// The record that points to state too large for the frame's fixed part, such as wide SVE vectors.
const EXTRA_MAGIC: u32 = 0x4558_5401;
const RECORD_BYTES: usize = 4096;

/// What the thread was doing when its timer ran out. A signal raised in the kernel is delivered on
/// the way out, so just after `svc`. Nothing here tells a page fault from the access that took it.
#[inline(always)]
pub fn interrupted_activity(context: &ucontext_t, is_in_module: fn(u64) -> bool) -> Activity {
    let pc = context.uc_mcontext.pc;
    // SAFETY: the instruction before lies in the same page of a module.
    let follows_call = pc % SMALLEST_PAGE >= 4
        && is_in_module(pc)
        && Some(unsafe { ((pc - 4) as *const u32).read_unaligned() }) == SYSTEM_CALL;
    if follows_call { Activity::SystemCall } else { Activity::User }
}

/// The stack pointer with which a handler starts. The frame lies between it and the stack's end.
pub fn frame_start(info: *mut siginfo_t, _context: *mut ucontext_t) -> usize {
    info as usize
}

/// Mends the pointers within a frame that was copied `distance` bytes away.
pub fn mend_moved_frame(context: &mut ucontext_t, distance: isize) {
    #[repr(C)]
    struct Record {
        magic: u32,
        size: u32,
        data: u64,
    }
    let first = (offset_of!(ucontext_t, uc_mcontext.pstate) + 8).next_multiple_of(FRAME_ALIGNMENT);
    let mut offset = 0;
    while offset + size_of::<Record>() <= RECORD_BYTES {
        // SAFETY: the records lie in the context's reserved bytes.
        let record =
            unsafe { &mut *core::ptr::from_mut(context).byte_add(first + offset).cast::<Record>() };
        match record.magic {
            0 => return,
            EXTRA_MAGIC => record.data = record.data.wrapping_add_signed(distance as i64),
            _ => {}
        }
        offset += (record.size as usize).max(FRAME_ALIGNMENT);
    }
}

/// Abandons the running handler, sets the signal mask and starts `handler` on the given frame.
///
/// # Safety
/// `info` and `context` must belong to a whole signal frame, and every signal must be blocked.
pub unsafe fn enter_handler(
    handler: usize,
    signal: i32,
    info: *mut siginfo_t,
    context: *mut ucontext_t,
    mask: u64,
) -> ! {
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "mov sp, x4", "str x1, [sp, #-16]!", "mov x1, sp", "svc #0", "add sp, sp, #16",
            "mov w0, w5", "mov x1, x4", "mov x2, x6", "mov x29, x7", "br x16",
            in("x8") libc::SYS_rt_sigprocmask, in("x0") libc::SIG_SETMASK, in("x1") mask, in("x2") 0_usize,
            in("x3") size_of::<u64>(), in("x4") info, in("x5") signal, in("x6") context,
            in("x7") (*context).uc_mcontext.regs[usize::from(FP)], in("x16") handler, in("x30") restorer(),
            options(noreturn),
        )
    }
}

/// Returns from the running handler, however deep in it.
///
/// # Safety
/// `context` must be the one that the handler was given.
pub unsafe fn leave_handler(context: *const ucontext_t) -> ! {
    let frame = context as usize - size_of::<siginfo_t>();
    // SAFETY: the caller's promise.
    unsafe {
        asm!("mov sp, {}", "svc #0", in(reg) frame, in("x8") libc::SYS_rt_sigreturn, options(noreturn))
    }
}

/// Where a handler returns to. Unwinders know it by its instructions, so it must have no table, and
/// nor must the one before it.
pub fn restorer() -> usize {
    #[unsafe(naked)]
    unsafe extern "C" fn padded() {
        naked_asm!("nop", "mov x8, #139", "svc #0")
    }
    padded as *const () as usize + 4
}
