//! DWARF's register numbers, and where the kernel saves those registers for a signal.

use crate::frame::Partial;
use crate::unwind::Registers;
use core::mem::offset_of;
use libc::{
    REG_R8, REG_R9, REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RAX, REG_RBP,
    REG_RBX, REG_RCX, REG_RDI, REG_RDX, REG_RIP, REG_RSI, REG_RSP, ucontext_t,
};

pub const DWARF_VENDOR: gimli::Vendor = gimli::Vendor::Default;
pub const REGISTERS: usize = 16;
pub const FP: u8 = 6;
pub const SP: u8 = 7;
pub const PC: u16 = 16;
/// The frame pointer comes first.
pub const CALLEE_SAVED: [u8; 6] = [FP, 3, 12, 13, 14, 15];
/// The bytes below the stack pointer that a function may use.
pub const RED_ZONE: u64 = 128;

const SAVED_AS: [i32; REGISTERS] = [
    REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8, REG_R9,
    REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
];

/// The value of a register that is the same in every frame. There is none here.
pub fn fixed_register(_number: u16) -> Option<i64> {
    None
}

/// A saved return address as an address.
#[inline(always)]
pub fn plain_address(saved: u64) -> u64 {
    saved
}

#[inline(always)]
pub fn context_registers(context: &ucontext_t) -> Registers {
    let saved = |slot: i32| context.uc_mcontext.gregs[slot as usize] as u64;
    Registers { pc: saved(REG_RIP), values: SAVED_AS.map(saved), known: u32::MAX }
}

/// The registers in the signal frame of a trampoline whose stack pointer is `sp`.
pub fn interrupted_registers(
    sp: u64,
    mut load: impl FnMut(u64) -> Result<u64, Partial>,
) -> Result<Registers, Partial> {
    let first = sp.wrapping_add(offset_of!(ucontext_t, uc_mcontext) as u64);
    let mut saved = |slot: i32| load(first.wrapping_add(8 * slot as u64));
    let mut registers = Registers { pc: saved(REG_RIP)?, values: [0; REGISTERS], known: u32::MAX };
    for (value, slot) in registers.values.iter_mut().zip(SAVED_AS) {
        *value = saved(slot)?;
    }
    Ok(registers)
}
