//! What lets one thread's unwind go on in another's stack: the registers of a call that opens a
//! region, and a frame that names that region.

use super::stubs::ARGUMENT_REGISTERS;
use core::arch::naked_asm;

/// The body of a naked observer that calls `$observer` with an `Origin` as its third argument.
macro_rules! observe_with_origin {
    ($observer:path) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            "bti c",
            "add x10, x1, #{call_bytes}",
            "ldur x9, [x10, #-8]",
            "stp x9, x10, [sp, #-112]!",
            ".cfi_adjust_cfa_offset 112",
            "stp x29, x19, [sp, #16]",
            "stp x20, x21, [sp, #32]",
            "stp x22, x23, [sp, #48]",
            "stp x24, x25, [sp, #64]",
            "stp x26, x27, [sp, #80]",
            "stp x28, x30, [sp, #96]",
            ".cfi_offset x30, -8",
            "mov x2, sp",
            "bl {observer}",
            "ldr x30, [sp, #104]",
            ".cfi_restore x30",
            "add sp, sp, #112",
            ".cfi_adjust_cfa_offset -112",
            "ret",
            ".cfi_endproc",
            call_bytes = const size_of::<$crate::agent::system::machine::stubs::Call>(),
            observer = sym $observer,
        )
    };
}
pub(crate) use observe_with_origin;

/// Where [`call_linked`] keeps `region` and `site`, from its frame pointer.
pub const LINK_SLOTS: [i64; 2] = [16, 24];

/// Calls `function` with these register arguments, and `count` more from `stack`.
///
/// # Safety
/// The call must be a valid one.
#[unsafe(naked)]
pub unsafe extern "C" fn call_linked(
    function: usize,
    registers: &[usize; ARGUMENT_REGISTERS],
    stack: *const usize,
    count: usize,
    region: u64,
    site: usize,
) -> usize {
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-32]!",
        ".cfi_adjust_cfa_offset 32",
        ".cfi_offset x29, -32",
        ".cfi_offset x30, -24",
        "mov x29, sp",
        ".cfi_def_cfa_register x29",
        "stp x4, x5, [sp, #16]",
        "cbz x3, 3f",
        "sub x9, x29, x3, lsl #3",
        "and sp, x9, #-16",
        "2:",
        "sub x3, x3, #1",
        "ldr x9, [x2, x3, lsl #3]",
        "str x9, [sp, x3, lsl #3]",
        "cbnz x3, 2b",
        "3:",
        "mov x16, x0",
        "ldp x6, x7, [x1, #48]",
        "ldp x4, x5, [x1, #32]",
        "ldp x2, x3, [x1, #16]",
        "ldp x0, x1, [x1]",
        "blr x16",
        ".globl sampler_linked_return",
        ".hidden sampler_linked_return",
        "sampler_linked_return:",
        "mov sp, x29",
        "ldp x29, x30, [sp], #32",
        ".cfi_def_cfa sp, 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
    )
}

pub const NUMBERED_ENTRY_BYTES: usize = 12;

/// The body of a naked function that is `$count` entry points. Each jumps to `$function` with its
/// own number as the third argument.
macro_rules! numbered_entries {
    ($count:expr, $function:path) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            ".set .Lentry, 0",
            ".rept {count}",
            "bti c",
            "mov x2, #.Lentry",
            "b {function}",
            ".set .Lentry, .Lentry + 1",
            ".endr",
            ".cfi_endproc",
            count = const $count,
            function = sym $function,
        )
    };
}
pub(crate) use numbered_entries;
