//! The last steps of a C++ exception, in which libgcc overwrites its own caller.
//!
//! It copies each register of the frame where the exception lands over the one that it saved, the
//! return address last. The stack pointer follows only just before the jump.

use super::{FP, PC, SP};
use crate::unwind::{Registers, Rule, Shape};

/// More than libgcc's frames take. Each holds two contexts of 240 bytes, and some a table row too.
const MOST_FRAME_BYTES: u64 = 2048;
/// A context starts with the address of each register by DWARF number, and then has the stack pointer.
const SP_FIELD: u64 = 18;
const RCX: u8 = 2;

/// Only a function that passes an exception on saves `rax` and `rdx`, but not `rcx`.
pub fn overwrites_saved_registers(is_saved: impl Fn(u16) -> bool) -> bool {
    is_saved(0) && is_saved(1) && !is_saved(RCX.into())
}

/// If `caller` is already in part the frame where an exception lands, the rest is taken from the
/// context in the frame of `thrower`. True if it goes on at a landing pad, and not after a call.
pub fn skip_to_landing(
    thrower: &Registers,
    caller: &mut Registers,
    callers_rule: &Rule,
    read: impl Fn(u64) -> Option<u64>,
) -> bool {
    if callers_rule.shape == Shape::WithoutCall {
        return true;
    }
    let mut frame = (thrower.sp()..caller.sp()).step_by(8).take(MOST_FRAME_BYTES as usize / 8);
    let landing = frame.find_map(|context| {
        let field = |number: u64| read(context.wrapping_add(8 * number));
        let slot = field(PC.into()).filter(|&slot| slot >= caller.sp())?;
        let sp = field(SP_FIELD).filter(|&sp| sp == slot.wrapping_add(8))?;
        let (pc, fp) = (read(slot)?, caller.get(FP).ok()?);
        let has_its_fp = callers_rule.cfa.base == FP && fp > slot && read(field(FP.into())?)? == fp;
        // Once the slot holds the landing pad, `rcx` has the distance to it, and next its address.
        let is_leaving =
            thrower.get(RCX).is_ok_and(|rcx| rcx == sp.wrapping_sub(caller.sp()) || rcx == slot);
        match is_leaving {
            true => Some((caller.pc, sp)),
            false => (pc == caller.pc || has_its_fp).then_some((pc, sp)),
        }
    });
    if let Some((pc, sp)) = landing {
        caller.pc = pc;
        caller.set(SP, sp);
    }
    false
}
