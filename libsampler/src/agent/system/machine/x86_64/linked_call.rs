//! What lets one thread's unwind go on in another's stack: the registers of a call that opens a
//! region, and a frame that names that region.

use super::stubs::ARGUMENT_REGISTERS;
use core::arch::naked_asm;

/// The body of a naked observer that calls `$observer` with an `Origin` as its third argument.
macro_rules! observe_with_origin {
    ($observer:path) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            "endbr64",
            "lea rax, [rsi + {call_bytes}]",
            "mov rdx, [rax - 8]",
            // The first only aligns the stack.
            ".irp register, rax, r15, r14, r13, r12, rbx, rbp, rax, rdx",
            "push \\register",
            ".cfi_adjust_cfa_offset 8",
            ".endr",
            "mov rdx, rsp",
            "call {observer}",
            "add rsp, 72",
            ".cfi_adjust_cfa_offset -72",
            "ret",
            ".cfi_endproc",
            call_bytes = const size_of::<$crate::agent::system::machine::stubs::Call>(),
            observer = sym $observer,
        )
    };
}
pub(crate) use observe_with_origin;

/// Where [`call_linked`] keeps `region` and `site`, from its frame pointer.
pub const LINK_SLOTS: [i64; 2] = [-8, -16];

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
        "push rbp",
        ".cfi_adjust_cfa_offset 8",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "push r8",
        "push r9",
        "jrcxz 3f",
        "test cl, 1",
        "jz 2f",
        "push rax",
        "2:",
        "push qword ptr [rdx + 8 * rcx - 8]",
        "dec rcx",
        "jnz 2b",
        "3:",
        "mov r11, rdi",
        "mov rdi, [rsi]",
        "mov rdx, [rsi + 16]",
        "mov rcx, [rsi + 24]",
        "mov r8, [rsi + 32]",
        "mov r9, [rsi + 40]",
        "mov rsi, [rsi + 8]",
        "call r11",
        ".globl sampler_linked_return",
        ".hidden sampler_linked_return",
        "sampler_linked_return:",
        "leave",
        ".cfi_def_cfa rsp, 8",
        ".cfi_restore rbp",
        "ret",
        ".cfi_endproc",
    )
}

pub const NUMBERED_ENTRY_BYTES: usize = 16;

/// The body of a naked function that is `$count` entry points. Each jumps to `$function` with its
/// own number as the third argument.
macro_rules! numbered_entries {
    ($count:expr, $function:path) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            ".set .Lentry, 0",
            ".rept {count}",
            "endbr64",
            "movl $.Lentry, %edx",
            // A `jmp` that the assembler cannot shorten, and padding.
            ".byte 0xe9",
            ".long 2f - . - 4",
            ".byte 0xcc, 0xcc",
            ".set .Lentry, .Lentry + 1",
            ".endr",
            "2: jmp {function}",
            ".cfi_endproc",
            count = const $count,
            function = sym $function,
            options(att_syntax),
        )
    };
}
pub(crate) use numbered_entries;
