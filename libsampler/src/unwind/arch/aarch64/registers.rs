//! DWARF's register numbers, and where the kernel saves those registers for a signal.

use crate::frame::Partial;
use crate::unwind::Registers;
use core::mem::offset_of;
use libc::{siginfo_t, ucontext_t};

/// It adds the operation that says when a return address is signed.
pub const DWARF_VENDOR: gimli::Vendor = gimli::Vendor::AArch64;
pub const REGISTERS: usize = 32;
pub const FP: u8 = 29;
pub const LINK: u8 = 30;
pub const SP: u8 = 31;
pub const PC: u16 = 32;
/// The frame pointer comes first.
pub const CALLEE_SAVED: [u8; 11] = [FP, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28];
/// The bytes below the stack pointer that a function may use.
pub const RED_ZONE: u64 = 0;

/// The value of a register that is the same in every frame: `VG`, the length of an SVE vector in
/// words, on which the size of a frame depends if it holds such vectors.
pub fn fixed_register(number: u16) -> Option<i64> {
    const VG: u16 = 46;
    (number == VG).then(|| {
        let words;
        // SAFETY: this is `cntd x0`. Only code that has itself used SVE has a rule that names `VG`.
        unsafe { core::arch::asm!(".inst 0x04e0e3e0", out("x0") words, options(nomem, nostack)) };
        words
    })
}

/// A saved return address as an address: without its pointer authentication code, if it has one.
#[inline(always)]
pub fn plain_address(mut saved: u64) -> u64 {
    // SAFETY: this is `xpaclri`, which does nothing on a processor without authentication.
    unsafe { core::arch::asm!("hint #7", inout("x30") saved, options(pure, nomem, nostack)) };
    saved
}

#[inline(always)]
pub fn context_registers(context: &ucontext_t) -> Registers {
    let saved = &context.uc_mcontext;
    let values = core::array::from_fn(|register| *saved.regs.get(register).unwrap_or(&saved.sp));
    Registers { pc: saved.pc, values, known: u32::MAX }
}

/// The registers in the signal frame of a trampoline whose stack pointer is `sp`. The vector
/// state, whose size varies with SVE, comes after them.
pub fn interrupted_registers(
    sp: u64,
    mut load: impl FnMut(u64) -> Result<u64, Partial>,
) -> Result<Registers, Partial> {
    let first =
        sp.wrapping_add((size_of::<siginfo_t>() + offset_of!(ucontext_t, uc_mcontext.regs)) as u64);
    let mut saved = |register: usize| load(first.wrapping_add(8 * register as u64));
    let mut registers =
        Registers { pc: saved(PC.into())?, values: [0; REGISTERS], known: u32::MAX };
    for (register, value) in registers.values.iter_mut().enumerate() {
        *value = saved(register)?;
    }
    Ok(registers)
}
