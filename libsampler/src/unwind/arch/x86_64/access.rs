//! Which memory an interrupted instruction was about to touch.

use super::decode::{Address, Instruction, Map};
use libc::*;

/// The places in a signal's context, by hardware number.
const SLOTS: [i32; 16] = [
    REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8, REG_R9,
    REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
];
const SMALLEST_PAGE: u64 = 4096;

/// To within a vector's length. `code` starts at the instruction.
pub fn accessed_address(code: &[u8], context: &ucontext_t) -> Option<u64> {
    let saved = |slot: i32| context.uc_mcontext.gregs.get(slot as usize).map_or(0, |&it| it as u64);
    let value = |number: Option<u8>| number.map_or(0, |it| saved(SLOTS[usize::from(it % 16)]));
    let instruction = Instruction::decode(code)?;
    match (instruction.map, instruction.opcode) {
        (Map::Primary, 0xaa | 0xab) => Some(saved(REG_RDI)),
        // A copy stops at whichever of its two ends has just come to a new page.
        (Map::Primary, 0xa4 | 0xa5) => {
            [saved(REG_RDI), saved(REG_RSI)].into_iter().min_by_key(|it| it % SMALLEST_PAGE)
        }
        // Gathers and scatters have their indices in a vector.
        (Map::Third, 0x90..=0x93 | 0xa0..=0xa3) => None,
        _ => instruction.address.map(|Address { base, index, shift, offset }| {
            value(base).wrapping_add(value(index) << shift).wrapping_add_signed(offset.into())
        }),
    }
}
