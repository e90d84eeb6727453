//! Entry points that show a call to an observer and then jump on, leaving no frame behind.

use super::{restore_arguments_and_jump, save_arguments};
use crate::agent::system::machine::{LOCAL_BYTES, PASSES, Pass};
use core::arch::naked_asm;

pub const STUB_COUNT: usize = 1024;
pub const STUB_BYTES: usize = 16;
/// The size of the record that belongs to each stub.
pub const HOOK_BYTES: usize = 128;

/// Relocation types that store a symbol's address: for a PLT, for a GOT and in data.
pub const PLT_RELOCATION: u32 = 1026;
pub const ADDRESS_RELOCATIONS: [u32; 3] = [PLT_RELOCATION, 1025, 257];

pub const ARGUMENT_REGISTERS: usize = 8;
pub const CAN_CALL_FIRST: bool = false;

/// The stack as a stub leaves it. Floating-point arguments are not kept.
#[repr(C)]
pub struct Call {
    registers: [usize; ARGUMENT_REGISTERS],
    /// `x8`: where a large result goes.
    _result_place: usize,
    _padding: usize,
    pub frame_pointer: usize,
    return_address: usize,
}

impl Call {
    /// Where an argument is, in the call that a stub passed. Those on the stack are adjacent.
    #[inline(always)]
    pub fn argument_place(call: *mut Self, index: usize) -> *mut usize {
        let skipped = size_of::<Self>() / size_of::<usize>() - ARGUMENT_REGISTERS;
        let word = if index < ARGUMENT_REGISTERS { index } else { index + skipped };
        call.cast::<usize>().wrapping_add(word)
    }

    #[inline(always)]
    pub fn return_address(&self) -> usize {
        self.return_address
    }

    #[inline(always)]
    pub fn result(&self) -> usize {
        self.registers[0]
    }

    /// Gives the address to jump to so that the caller gets `result` at once.
    pub fn return_with(&mut self, result: usize) -> usize {
        self.registers[0] = result;
        just_return as *const () as usize
    }
}

#[unsafe(naked)]
extern "C" fn just_return() {
    naked_asm!(".cfi_startproc", "bti c", "ret", ".cfi_endproc")
}

/// The first of `STUB_COUNT` stubs. Stub `n` calls the first word of hook `n` with that hook and a
/// [`Call`], and jumps to the address that it returns. If the third word is set, a call that has a
/// [`Pass`] goes straight to the second.
#[unsafe(naked)]
pub extern "C" fn stubs() {
    naked_asm!(
        ".cfi_startproc",
        ".set .Lhook, 0",
        ".rept {count}",
        "bti c",
        "adrp x16, {hooks}+.Lhook",
        "add x16, x16, :lo12:{hooks}+.Lhook",
        "b 2f",
        ".set .Lhook, .Lhook + {hook_bytes}",
        ".endr",
        "2:",
        "ldr x17, [x16, #16]",
        "cbz x17, 3f",
        "mrs x9, tpidr_el0",
        "adrp x10, :gottprel:sampler_thread_local",
        "ldr x10, [x10, #:gottprel_lo12:sampler_thread_local]",
        "add x9, x9, x10",
        "and x10, x30, #{place_mask}",
        "add x9, x9, x10, lsl #1",
        "ldp w10, w11, [x9, #{passes}]",
        "cmp w10, w30",
        "b.ne 3f",
        "cbz w11, 3f",
        "sub w11, w11, #1",
        "str w11, [x9, #{passes}+4]",
        "ldr x16, [x16, #8]",
        "br x16",
        "3:",
        save_arguments!(),
        "mov x0, x16",
        "mov x1, sp",
        "ldr x16, [x0]",
        "blr x16",
        restore_arguments_and_jump!(),
        ".cfi_endproc",
        place_mask = const (PASSES - 1) * Pass::CLOSEST_CALLS,
        passes = const LOCAL_BYTES,
        count = const STUB_COUNT,
        hook_bytes = const HOOK_BYTES,
        hooks = sym crate::agent::system::machine::HOOKS,
    )
}

/// The body of a naked observer that calls `$observer`, and keeps the first floating-point arguments.
macro_rules! observe_keeping_floats {
    ($observer:path) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            "bti c",
            "stp q0, q1, [sp, #-48]!",
            ".cfi_adjust_cfa_offset 48",
            "str x30, [sp, #32]",
            ".cfi_offset x30, -16",
            "bl {observer}",
            "ldr x30, [sp, #32]",
            ".cfi_restore x30",
            "ldp q0, q1, [sp], #48",
            ".cfi_adjust_cfa_offset -48",
            "ret",
            ".cfi_endproc",
            observer = sym $observer,
        )
    };
}
pub(crate) use observe_keeping_floats;

/// Defines an observer for a system call's function of up to five arguments. If `$is_quick(call)`, it
/// makes the call and runs `$after(call, result)`. Otherwise `$other` observes.
macro_rules! quick_observer {
    ($name:ident: $data:ty, $is_quick:path, $after:path, $other:path) => {
        pub extern "C" fn $name(hook: &'static Hook<$data>, call: Call) -> usize {
            // SAFETY: it only holds the address of the stub's frame.
            let copy = || unsafe { core::ptr::read(&call) };
            if !$is_quick(copy()) {
                return $other(hook, call);
            }
            // SAFETY: these functions take no more.
            let result = unsafe { call.make(hook.target, 5) };
            $after(copy(), result);
            call.return_with(result)
        }
    };
}
pub(crate) use quick_observer;

/// Defines a function of seven arguments that passes them to the thread's `light_target`. If that gives 0
/// to a thread that is still hurried, it only sets `owes_outcome`. Otherwise `$other` gets the result.
macro_rules! light_call {
    ($name:ident, $other:path) => {
        extern "C" fn $name(
            a: usize,
            b: usize,
            c: usize,
            d: usize,
            e: usize,
            f: usize,
            g: usize,
        ) -> i32 {
            type Target =
                unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize) -> i32;
            let local = $crate::agent::system::handler::local();
            // SAFETY: whoever leads a call here has just stored its function.
            let result = unsafe {
                core::mem::transmute::<usize, Target>(local.light_target.get())(a, b, c, d, e, f, g)
            };
            if result != 0 || !local.is_hurried.get() {
                return $other(result);
            }
            local.owes_outcome.set(true);
            0
        }
    };
}
pub(crate) use light_call;
