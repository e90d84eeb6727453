//! Tells a real return address from any other word.

use super::context_switch::resuming_return;
use super::instruction_at;
use crate::unwind::{Memory, Shape};

pub const SYSTEM_CALL: Option<u32> = Some(0xd400_0001);
/// `mov x8, #139; svc #0`
const SIGNAL_RETURN: [Option<u32>; 2] = [Some(0xd280_1168), SYSTEM_CALL];
/// `mov x0, x19`, with which glibc's `__startcontext` begins.
const START_CONTEXT: Option<u32> = Some(0xaa13_03e0);
pub(super) const BRANCH_TARGET: Option<u32> = Some(0xd503_245f);
pub(super) const JUMP_TARGET: Option<u32> = Some(0xd503_249f);
pub(super) const NOP: Option<u32> = Some(0xd503_201f);

/// `bl`, or `blr` with or without authentication.
pub(super) fn is_call(instruction: u32) -> bool {
    instruction >> 26 == 0b10_0101 || instruction & 0xfeff_0000 == 0xd63f_0000
}

/// What a frame that returns to `address` is, unless it is an ordinary one made by a call.
pub fn return_shape(code: &impl Memory, address: u64) -> Option<Shape> {
    let at = |offset: i64| instruction_at(code, address.wrapping_add_signed(offset));
    match [at(0), at(4)] {
        SIGNAL_RETURN => Some(Shape::Signal),
        _ if at(-4).is_some_and(is_call) => None,
        [START_CONTEXT, _] | [BRANCH_TARGET | NOP, START_CONTEXT] => Some(Shape::Outermost),
        _ if resuming_return(code, address).is_some() => Some(Shape::Missing),
        _ => Some(Shape::WithoutCall),
    }
}
