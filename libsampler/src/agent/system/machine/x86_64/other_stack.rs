//! A call that leaves the caller's stack alone.

/// Calls `function(argument)` on the stack that ends at `top`.
///
/// # Safety
/// The call must be a valid one, and the stack aligned, unused and large enough.
#[unsafe(naked)]
pub unsafe extern "C" fn call_on_stack(
    argument: *mut (),
    function: extern "C" fn(*mut ()),
    top: usize,
) {
    core::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rsp, rdx",
        "call rsi",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}
