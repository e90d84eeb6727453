//! Tells a real return address from any other word.

use super::decode::{Instruction, Map};
use crate::unwind::{Memory, Shape};

/// `mov $15, %rax; syscall`, in its long and short encodings.
const SIGNAL_RETURNS: [&[u8]; 2] = [b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05", b"\xb8\x0f\0\0\0\x0f\x05"];
/// `mov %rbx, %rsp`, with which glibc's `__start_context` begins.
const START_CONTEXT: &[u8] = b"\x48\x89\xdc";
pub(super) const END_BRANCH: &[u8] = b"\xf3\x0f\x1e\xfa";
/// Without prefixes, which change nothing here.
const CALL_LENGTHS: [usize; 6] = [5, 2, 3, 6, 4, 7];

/// What a frame that returns to `address` is, unless it is an ordinary one made by a call.
#[inline(always)]
pub fn return_shape(code: &impl Memory, address: u64) -> Option<Shape> {
    // The usual call, before anything that is not the start of a return from a signal.
    match code.array::<7>(address.wrapping_sub(5)) {
        Some([0xe8, _, _, _, _, next @ ..])
            if !matches!(next, [0x48, 0xc7] | [0xb8, 0x0f] | [0xf3, _]) =>
        {
            None
        }
        _ => any_return_shape(code, address),
    }
}

#[inline(never)]
fn any_return_shape(code: &impl Memory, address: u64) -> Option<Shape> {
    let mut spare = [0; 16];
    let after = code.bytes(address, &mut spare);
    let after = after.strip_prefix(END_BRANCH).unwrap_or(after);
    if SIGNAL_RETURNS.iter().any(|pattern| after.starts_with(pattern)) {
        return Some(Shape::Signal);
    }
    let follows_call = CALL_LENGTHS.into_iter().any(|len| {
        let mut spare = [0; 8];
        let before = code.bytes(address.wrapping_sub(len as u64), &mut spare[..len]);
        Instruction::decode(before).is_some_and(|call| {
            call.len == len
                && call.map == Map::Primary
                && (call.opcode == 0xe8 || call.opcode == 0xff && call.reg & 7 == 2)
        })
    });
    match follows_call {
        true => None,
        false if after.starts_with(START_CONTEXT) => Some(Shape::Outermost),
        false => Some(Shape::WithoutCall),
    }
}
