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
        "sub sp, sp, #160",
        ".cfi_adjust_cfa_offset 160",
        "stp x29, x30, [sp, #0]",
        "stp x19, x20, [sp, #16]",
        "stp x21, x22, [sp, #32]",
        "stp x23, x24, [sp, #48]",
        "stp x25, x26, [sp, #64]",
        "stp x27, x28, [sp, #80]",
        "stp d8, d9, [sp, #96]",
        "stp d10, d11, [sp, #112]",
        "stp d12, d13, [sp, #128]",
        "stp d14, d15, [sp, #144]",
        ".cfi_rel_offset x29, 0",
        ".cfi_rel_offset x30, 8",
        "mov x9, sp",
        "str x9, [x2]",
        "blr x1",
        ".globl sampler_abandoned",
        ".hidden sampler_abandoned",
        "sampler_abandoned:",
        "ldp x29, x30, [sp, #0]",
        "ldp x19, x20, [sp, #16]",
        "ldp x21, x22, [sp, #32]",
        "ldp x23, x24, [sp, #48]",
        "ldp x25, x26, [sp, #64]",
        "ldp x27, x28, [sp, #80]",
        "ldp d8, d9, [sp, #96]",
        "ldp d10, d11, [sp, #112]",
        "ldp d12, d13, [sp, #128]",
        "ldp d14, d15, [sp, #144]",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "add sp, sp, #160",
        ".cfi_adjust_cfa_offset -160",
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
    naked_asm!("mov sp, x0", "b sampler_abandoned")
}
