//! AArch64.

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
        asm!("svc #0", in("x8") number, inlateout("x0") a as isize => result,
            in("x1") b, in("x2") c, in("x3") d, in("x4") e, in("x5") f, options(nostack));
    }
    result
}

/// Whether glibc puts a thread's thread-local storage above its descriptor.
pub const LOCALS_ABOVE_DESCRIPTOR: bool = true;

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
/// thread-locals in a shared object go through a descriptor, which may allocate.
#[inline(always)]
pub fn thread_local() -> *const u8 {
    let address;
    // SAFETY: reads the thread pointer and a slot of our own GOT.
    unsafe {
        asm!("mrs {0}, tpidr_el0", "adrp {1}, :gottprel:sampler_thread_local",
            "ldr {1}, [{1}, #:gottprel_lo12:sampler_thread_local]", "add {0}, {0}, {1}",
            out(reg) address, out(reg) _, options(pure, nomem, nostack));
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
                $crate::agent::system::machine::save_arguments!(),
                "bl {hook}",
                $crate::agent::system::machine::restore_arguments_and_jump!(),
                ".cfi_endproc",
                hook = sym $hook,
            )
        }
    };
}
pub(crate) use export_with_hook;

/// Pushes `x0` to `x8` and the return address.
macro_rules! save_arguments {
    () => {
        "stp x0, x1, [sp, #-96]!
        .cfi_adjust_cfa_offset 96
        stp x2, x3, [sp, #16]
        stp x4, x5, [sp, #32]
        stp x6, x7, [sp, #48]
        str x8, [sp, #64]
        stp x29, x30, [sp, #80]
        .cfi_offset x30, -8"
    };
}
pub(crate) use save_arguments;

/// Pops them, and jumps to the address that was in `x0`.
macro_rules! restore_arguments_and_jump {
    () => {
        "mov x16, x0
        ldr x8, [sp, #64]
        ldr x30, [sp, #88]
        .cfi_restore x30
        ldp x6, x7, [sp, #48]
        ldp x4, x5, [sp, #32]
        ldp x2, x3, [sp, #16]
        ldp x0, x1, [sp], #96
        .cfi_adjust_cfa_offset -96
        br x16"
    };
}
pub(crate) use restore_arguments_and_jump;

/// The address of the agent's own dynamic section.
pub fn own_dynamic_section() -> u64 {
    let address;
    // SAFETY: only computes an address.
    unsafe {
        asm!("adrp {0}, _DYNAMIC", "add {0}, {0}, :lo12:_DYNAMIC", out(reg) address, options(pure, nomem, nostack))
    };
    address
}

pub fn cycles_per_microsecond() -> u64 {
    let hertz: u64;
    // SAFETY: Linux lets every program read this register.
    unsafe { asm!("mrs {}, cntfrq_el0", out(reg) hertz, options(pure, nomem, nostack)) };
    hertz / 1_000_000
}

#[inline(always)]
pub fn repeats_itself(_start: [u8; 3]) -> bool {
    false
}
