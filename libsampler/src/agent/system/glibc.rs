//! What only glibc defines. These references are weak, because musl's loader ends a program if a
//! preloaded library lacks a symbol. Under musl the agent only passes calls on.

use core::ffi::c_void;

core::arch::global_asm!(
    ".weak _r_debug, __libc_stack_end, __cxa_at_quick_exit, __register_atfork, on_exit"
);

unsafe extern "C" {
    static _r_debug: c_void;
    static __libc_stack_end: u64;
    pub fn __cxa_at_quick_exit(run: extern "C" fn(*mut c_void), owner: *mut c_void) -> i32;
    pub fn on_exit(run: extern "C" fn(i32, *mut c_void), argument: *mut c_void) -> i32;
    pub fn __register_atfork(
        prepare: extern "C" fn(),
        parent: extern "C" fn(),
        child: extern "C" fn(),
        owner: *mut c_void,
    ) -> i32;
}

/// The loader's `r_debug`.
pub fn debugger_interface() -> *const c_void {
    &raw const _r_debug
}

/// Nothing else in this file may be used unless this holds.
pub fn is_present() -> bool {
    // The compiler takes the address of a static never to be null.
    !core::hint::black_box(&raw const __libc_stack_end).is_null()
}

/// The stack pointer with which the process began.
pub fn first_stack_pointer() -> u64 {
    // SAFETY: the loader set it before any code ran.
    unsafe { __libc_stack_end }
}
