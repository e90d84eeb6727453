//! A call that can be ended from any depth within it.

use core::arch::naked_asm;

/// Calls `function(argument)`, having stored what [`abandon_call`] needs.
///
/// # Safety
/// The call must be a valid one.
#[unsafe(naked)]
pub unsafe extern "C" fn call_abandonable(
    argument: *mut (),
    function: extern "C" fn(*mut ()),
    stack_pointer: *mut usize,
) {
    naked_asm!(
        ".cfi_startproc",
        ".irp register, rbp, rbx, r12, r13, r14, r15",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".cfi_rel_offset \\register, 0",
        ".endr",
        "push rax",
        ".cfi_adjust_cfa_offset 8",
        "mov [rdx], rsp",
        "call rsi",
        ".globl sampler_abandoned",
        ".hidden sampler_abandoned",
        "sampler_abandoned:",
        ".irp register, rax, r15, r14, r13, r12, rbx, rbp",
        "pop \\register",
        ".cfi_adjust_cfa_offset -8",
        ".cfi_restore \\register",
        ".endr",
        "ret",
        ".cfi_endproc",
    )
}

/// Makes the [`call_abandonable`] that stored this value return at once.
///
/// # Safety
/// That call must still be running in this thread.
#[unsafe(naked)]
pub unsafe extern "C" fn abandon_call(stack_pointer: usize) -> ! {
    naked_asm!("mov rsp, rdi", "jmp sampler_abandoned")
}
