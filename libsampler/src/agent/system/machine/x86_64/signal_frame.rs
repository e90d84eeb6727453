//! The frame that the kernel builds for a signal handler.

use crate::agent::system::machine::Activity;
use core::arch::{asm, naked_asm};
use libc::{REG_EFL, REG_RCX, REG_RIP, siginfo_t, ucontext_t};

/// The processor sets this flag when an instruction faults, so that it can be run again.
const RESUME_FLAG: i64 = 1 << 16;
const SYSCALL_BYTES: i64 = 2;
/// `XSAVE` needs this, so a frame may only move by multiples of it.
pub const FRAME_ALIGNMENT: usize = 64;

/// What the thread was doing when its timer ran out. A signal raised in the kernel is delivered on
/// the way out, and `syscall` leaves its return address in `rcx`.
#[inline(always)]
pub fn interrupted_activity(context: &ucontext_t, _is_in_module: fn(u64) -> bool) -> Activity {
    let saved = |slot: i32| context.uc_mcontext.gregs[slot as usize];
    // A call that is to be restarted has been moved back by one instruction.
    match saved(REG_RCX).wrapping_sub(saved(REG_RIP)) {
        0 | SYSCALL_BYTES => Activity::SystemCall,
        _ if saved(REG_EFL) & RESUME_FLAG != 0 => Activity::PageFault,
        _ => Activity::User,
    }
}

/// The stack pointer with which a handler starts. The frame lies between it and the stack's end.
pub fn frame_start(_info: *mut siginfo_t, context: *mut ucontext_t) -> usize {
    context as usize - 8
}

/// Mends the pointers within a frame that was copied `distance` bytes away.
pub fn mend_moved_frame(context: &mut ucontext_t, distance: isize) {
    context.uc_mcontext.fpregs = context.uc_mcontext.fpregs.wrapping_byte_offset(distance);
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
    // SAFETY: the caller's promise. The mask goes in the red zone below the frame.
    unsafe {
        asm!(
            "mov rsp, rcx", "mov [rsp - 8], rsi", "lea rsi, [rsp - 8]", "syscall",
            "mov edi, r8d", "mov rsi, r9", "lea rdx, [rsp + 8]", "xor eax, eax", "jmp r12",
            in("rax") libc::SYS_rt_sigprocmask, in("rdi") libc::SIG_SETMASK, in("rsi") mask, in("rdx") 0_usize,
            in("r10") size_of::<u64>(), in("rcx") frame_start(info, context), in("r8") signal, in("r9") info,
            in("r12") handler, options(noreturn),
        )
    }
}

/// Returns from the running handler, however deep in it.
///
/// # Safety
/// `context` must be the one that the handler was given.
pub unsafe fn leave_handler(context: *const ucontext_t) -> ! {
    // SAFETY: the caller's promise.
    unsafe {
        asm!("mov rsp, {}", "syscall", in(reg) context, in("rax") libc::SYS_rt_sigreturn, options(noreturn))
    }
}

/// Where a handler returns to. Unwinders know it by its bytes, so it must have no table, and nor
/// must the byte before it.
pub fn restorer() -> usize {
    #[unsafe(naked)]
    unsafe extern "C" fn padded() {
        naked_asm!("nop", ".byte 0x48, 0xc7, 0xc0, 15, 0, 0, 0", "syscall")
    }
    padded as *const () as usize + 1
}
