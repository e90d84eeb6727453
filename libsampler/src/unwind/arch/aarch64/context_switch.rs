//! glibc's `swapcontext`, which overwrites its return address without telling its unwind table.
//!
//! Nearly all of its time is in two system calls. By the second, no register leads to the context
//! that is leaving, so a sample in either is charged to the one that is resuming.

use super::returns::{BRANCH_TARGET, JUMP_TARGET, NOP, SYSTEM_CALL};
use super::{LINK, instruction_at, interrupted_registers};
use crate::frame::Partial;
use crate::unwind::{Memory, Registers};

/// `mov x30, x1; ret`: a suspended context keeps its return address as `x1`.
const RESUME: [Option<u32>; 2] = [Some(0xaa01_03fe), Some(0xd65f_03c0)];
/// The register that points to the resuming context during both system calls.
const RESUMING: u8 = 21;
/// How far the call of `setcontext` may lie from the place where contexts resume.
const NEARBY: u64 = 64;

/// The address of the `ret`, if `address` is where `swapcontext` resumes.
pub(super) fn resuming_return(code: &impl Memory, address: u64) -> Option<u64> {
    let is_padded = matches!(instruction_at(code, address), NOP | BRANCH_TARGET | JUMP_TARGET);
    let start = address.wrapping_add(if is_padded { 4 } else { 0 });
    let last = start.wrapping_add(4);
    ([instruction_at(code, start), instruction_at(code, last)] == RESUME).then_some(last)
}

/// The registers with which a switch of contexts will end, if `top` is in one of its system calls.
pub fn after_context_switch(memory: &impl Memory, top: &Registers) -> Option<Registers> {
    if top.get(8) != Ok(libc::SYS_rt_sigprocmask as u64)
        || instruction_at(memory, top.pc.wrapping_sub(4)) != SYSTEM_CALL
    {
        return None;
    }
    // A context is laid out as in a signal frame, where the signal's information precedes it.
    let frame = top.get(RESUMING).ok()?.wrapping_sub(size_of::<libc::siginfo_t>() as u64);
    let mut resumed =
        interrupted_registers(frame, |at| memory.word(at).ok_or(Partial::UnreadableStack)).ok()?;
    if top.get(LINK).ok()?.abs_diff(resumed.pc) > NEARBY {
        return None;
    }
    resumed.pc = resuming_return(memory, resumed.pc)?;
    resumed.set(LINK, resumed.get(1).ok()?);
    Some(resumed)
}
