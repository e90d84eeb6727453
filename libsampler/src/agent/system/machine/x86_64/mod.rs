//! x86-64.

mod abandon;
mod bytes;
pub mod linked_call;
mod other_stack;
pub mod passed_test;
mod signal_frame;
pub mod stubs;

pub use abandon::*;
pub use other_stack::*;
pub use signal_frame::*;

use core::arch::{asm, global_asm};

/// The kernel's result: a small negative number on failure. `errno` is left alone.
///
/// # Safety
/// The arguments must be valid for the call.
#[inline(always)]
pub unsafe fn syscall(number: i64, [a, b, c, d, e, f]: [usize; 6]) -> isize {
    let result;
    // SAFETY: the caller's promise.
    unsafe {
        asm!("syscall", inlateout("rax") number as isize => result,
            in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e, in("r9") f,
            lateout("rcx") _, lateout("r11") _, options(nostack));
    }
    result
}

/// Whether glibc puts a thread's thread-local storage above its descriptor.
pub const LOCALS_ABOVE_DESCRIPTOR: bool = false;

global_asm!(
    ".pushsection .tbss, \"awT\", @nobits",
    ".balign 8",
    ".globl sampler_thread_local",
    ".hidden sampler_thread_local",
    "sampler_thread_local: .zero {}",
    ".popsection",
    const super::LOCAL_BYTES + size_of::<super::Passes>(),
);

/// The calling thread's bytes, at first zero. They use the initial-exec model, because Rust's own
/// thread-locals in a shared object go through `__tls_get_addr`, which may allocate.
#[inline(always)]
pub fn thread_local() -> *const u8 {
    let address;
    // SAFETY: reads the thread pointer and a slot of our own GOT.
    unsafe {
        asm!("mov {0}, fs:0", "add {0}, [rip + sampler_thread_local@gottpoff]",
            out(reg) address, options(pure, nomem, nostack));
    }
    address
}

/// Exports `$name`, which passes its first six arguments to `$hook` and then jumps to the address
/// that `$hook` returns. The real function sees the original caller and arguments, variadic or not.
macro_rules! export_with_hook {
    ($name:ident, $hook:path) => {
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            core::arch::naked_asm!(
                ".cfi_startproc",
                ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax",
                "push \\register",
                ".cfi_adjust_cfa_offset 8",
                ".endr",
                "call {hook}",
                "mov r11, rax",
                ".irp register, rax, r9, r8, rcx, rdx, rsi, rdi",
                "pop \\register",
                ".cfi_adjust_cfa_offset -8",
                ".endr",
                "jmp r11",
                ".cfi_endproc",
                hook = sym $hook,
            )
        }
    };
}
pub(crate) use export_with_hook;

/// The address of the agent's own dynamic section.
pub fn own_dynamic_section() -> u64 {
    let address;
    // SAFETY: only computes an address.
    unsafe { asm!("lea {}, [rip + _DYNAMIC]", out(reg) address, options(pure, nomem, nostack)) };
    address
}

/// Roughly. The counter runs at the processor's nominal speed.
pub fn cycles_per_microsecond() -> u64 {
    2500
}

/// Whether an instruction that starts so has a `rep` prefix, and is thus interrupted as if it had faulted.
#[inline(always)]
pub fn repeats_itself(start: [u8; 3]) -> bool {
    match start {
        // There the prefix chooses a vector instruction.
        [_, 0x0f, _] | [_, 0x40..=0x4f, 0x0f] => false,
        _ => matches!(start, [0xf2 | 0xf3, ..] | [0x66 | 0x67, 0xf2 | 0xf3, _]),
    }
}
