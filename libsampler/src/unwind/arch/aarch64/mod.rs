//! AArch64.

mod context_switch;
pub mod detour;
mod landing;
mod registers;
mod returns;
mod simulate;

pub use context_switch::after_context_switch;
pub use landing::*;
pub use registers::*;
pub use returns::{SYSTEM_CALL, return_shape};
pub use simulate::*;

use crate::unwind::{Memory, Registers};

/// Prologues here have too many forms to be searched for.
pub fn caller_by_prologue(_: &impl Memory, _pc: u64, _sp: u64, _fp: u64) -> Option<Registers> {
    None
}

fn instruction_at(code: &impl Memory, address: u64) -> Option<u32> {
    code.array(address).map(u32::from_le_bytes).filter(|_| address.is_multiple_of(4))
}

/// No sample is known to be in a page fault here, so no instruction is decoded for it.
pub fn accessed_address(_code: &[u8], _context: &libc::ucontext_t) -> Option<u64> {
    None
}
