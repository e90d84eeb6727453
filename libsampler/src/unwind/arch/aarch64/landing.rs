//! The last steps of a C++ exception, in which libgcc overwrites its own caller.

use super::{FP, SP};
use crate::unwind::{Registers, Rule};

/// Only a function that passes an exception on saves the first four arguments and no more.
pub fn overwrites_saved_registers(is_saved: impl Fn(u16) -> bool) -> bool {
    (0..4).all(&is_saved) && !is_saved(4)
}

/// `caller` may already be the frame where an exception lands, but for its stack pointer. Its
/// frame pointer tells. A landing pad is not told from a return address here, so this is never true.
pub fn skip_to_landing(
    _thrower: &Registers,
    caller: &mut Registers,
    callers_rule: &Rule,
    read: impl Fn(u64) -> Option<u64>,
) -> bool {
    if let (Some(record), Ok(fp)) = (callers_rule.frame_record(), caller.get(FP))
        && let sp = fp.wrapping_sub(record as u64)
        && sp > caller.sp()
        && read(fp).is_some()
    {
        caller.set(SP, sp);
    }
    false
}
