//! Tells a real return address from any other word.

use crate::unwind::{Memory, Shape};

/// `mov $15, %rax; syscall`, in its long and short encodings.
const SIGNAL_RETURNS: [&[u8]; 2] = [b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05", b"\xb8\x0f\0\0\0\x0f\x05"];
/// `mov %rbx, %rsp`, with which glibc's `__start_context` begins.
const START_CONTEXT: &[u8] = b"\x48\x89\xdc";
pub(super) const END_BRANCH: &[u8] = b"\xf3\x0f\x1e\xfa";
/// Without prefixes, which change nothing here.
const LONGEST_CALL: usize = 7;

/// What a frame that returns to `address` is, unless it is an ordinary one made by a call.
#[inline(always)]
pub fn return_shape(code: &impl Memory, address: u64) -> Option<Shape> {
    // The usual case: a call, before anything that is not the start of a return from a signal.
    match code.array::<{ LONGEST_CALL + 2 }>(address.wrapping_sub(LONGEST_CALL as u64)) {
        Some([before @ .., first, second])
            if !matches!([first, second], [0x48, 0xc7] | [0xb8, 0x0f] | [0xf3, 0x0f])
                && (0..LONGEST_CALL).any(|start| is_call(&before[start..])) =>
        {
            None
        }
        _ => any_return_shape(code, address),
    }
}

/// Whether the bytes are exactly one call.
#[inline(always)]
fn is_call(bytes: &[u8]) -> bool {
    match *bytes {
        [0xe8, _, _, _, _] => true,
        [0xff, operand, ref rest @ ..] if operand >> 3 & 7 == 2 => {
            let (mode, has_index) = (operand >> 6, operand < 0xc0 && operand & 7 == 4);
            let base = if has_index { rest.first().map_or(0, |it| it & 7) } else { operand & 7 };
            let offset_len = match (mode, base) {
                (1, _) => 1,
                (2, _) | (0, 5) => 4,
                _ => 0,
            };
            rest.len() == usize::from(has_index) + offset_len
        }
        _ => false,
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
    let follows_call = (1..=LONGEST_CALL).any(|len| {
        let mut spare = [0; LONGEST_CALL];
        let before = code.bytes(address.wrapping_sub(len as u64), &mut spare[..len]);
        before.len() == len && is_call(before)
    });
    match follows_call {
        true => None,
        false if after.starts_with(START_CONTEXT) => Some(Shape::Outermost),
        false => Some(Shape::WithoutCall),
    }
}
