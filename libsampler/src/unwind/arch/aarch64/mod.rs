//! AArch64.

mod context_switch;
mod landing;
mod registers;
mod returns;
mod simulate;

pub use context_switch::after_context_switch;
pub use landing::*;
pub use registers::*;
pub use returns::{SYSTEM_CALL, return_shape};
pub use simulate::*;

fn instruction_at(code: &impl crate::unwind::Memory, address: u64) -> Option<u32> {
    code.array(address).map(u32::from_le_bytes).filter(|_| address.is_multiple_of(4))
}
