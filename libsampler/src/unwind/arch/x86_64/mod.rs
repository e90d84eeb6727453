//! x86-64.

mod access;
mod decode;
pub mod detour;
mod landing;
mod prologue;
mod registers;
mod returns;
mod simulate;

pub use access::accessed_address;
pub use landing::*;
pub use prologue::caller_by_prologue;
pub use registers::*;
pub use returns::return_shape;
pub use simulate::*;

use crate::unwind::{Memory, Registers};

/// Here the unwind table of `swapcontext` is right, so no sample in it needs moving.
#[inline(always)]
pub fn after_context_switch(_memory: &impl Memory, _top: &Registers) -> Option<Registers> {
    None
}
