//! What a wrapper needs to capture its caller's path, or to have another thread go on from there.

use crate::unwind::Registers;
use crate::unwind::arch::CALLEE_SAVED;

/// A caller's registers, as they will be when its call returns. `observe_with_origin!` writes it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Origin {
    pc: u64,
    sp: u64,
    saved: [u64; CALLEE_SAVED.len()],
}

impl Origin {
    pub fn registers(&self) -> Registers {
        let mut registers = Registers::at(self.pc, self.sp);
        CALLEE_SAVED.into_iter().zip(self.saved).for_each(|(at, value)| registers.set(at, value));
        registers
    }
}

/// The address to which the function of `call_linked` returns.
pub fn linked_return_address() -> u64 {
    unsafe extern "C" {
        fn sampler_linked_return();
    }
    sampler_linked_return as *const () as u64
}
