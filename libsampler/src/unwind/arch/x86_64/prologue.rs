//! Finds the caller of generated code from which no path soon leads to a return.
//!
//! A frame pointer alone proves nothing: code that keeps none leaves its caller's in the register, and
//! following that would skip frames. So it counts only if it lies as far above the stack pointer as the
//! nearest prologue before the instruction puts it.

use super::{FP, SP, simulate};
use crate::unwind::derive::{Flow, Simulation, Value};
use crate::unwind::{Memory, Registers};
use core::ops::RangeInclusive;

/// `push %rbp; mov %rsp, %rbp`, in its two encodings.
const OPENINGS: [&[u8; 4]; 2] = [b"\x55\x48\x89\xe5", b"\x55\x48\x8b\xec"];
const LONGEST_FUNCTION: u64 = 64 << 10;
/// It divides a page, so a piece is readable as a whole or not at all.
const PIECE_BYTES: u64 = 2048;
const LONGEST_PROLOGUE: usize = 32;
/// For the arguments that a call pushes, and as much again if the frame is aligned for vectors.
const SLACK: u64 = 64;

#[cold]
#[inline(never)]
pub fn caller_by_prologue(memory: &impl Memory, pc: u64, sp: u64, fp: u64) -> Option<Registers> {
    let size = fp.checked_sub(sp).filter(|size| size.is_multiple_of(8))?;
    let (callers_fp, return_address) = (memory.word(fp)?, memory.word(fp.checked_add(8)?)?);
    frame_sizes(memory, after_opening(memory, pc)?, pc).contains(&size).then(|| {
        let mut caller = Registers::at(return_address, fp.wrapping_add(16));
        caller.set(FP, callers_fp);
        caller
    })
}

fn after_opening(code: &impl Memory, pc: u64) -> Option<u64> {
    let (mut end, mut spare) = (pc, [0; PIECE_BYTES as usize + 3]);
    while pc - end < LONGEST_FUNCTION {
        let start = end.checked_sub(1)? / PIECE_BYTES * PIECE_BYTES;
        // An opening may lie across two pieces.
        let len = (end.saturating_add(3).min(pc) - start) as usize;
        let piece = Some(code.bytes(start, spare.get_mut(..len)?)).filter(|it| !it.is_empty())?;
        if let Some(at) = piece.array_windows().rposition(|bytes| OPENINGS.contains(&bytes)) {
            return Some(start + at as u64 + 4);
        }
        end = start;
    }
    None
}

/// How far below the frame pointer the instructions from `at` on leave the stack pointer.
fn frame_sizes(code: &impl Memory, mut at: u64, pc: u64) -> RangeInclusive<u64> {
    let (mut state, mut size, mut slack) = (Simulation::default(), 0_u64, SLACK);
    for _ in 0..LONGEST_PROLOGUE {
        let before = state.get(SP);
        let step = simulate(code, at, &mut state).filter(|_| at < pc);
        let Some((next, Flow::Next | Flow::Padding)) = step else { break };
        match (before, state.get(SP)) {
            (Value::Sum(old, above), Value::Sum(new, below)) if old == new => {
                size = size.saturating_add_signed(i64::from(above) - i64::from(below));
            }
            _ => slack = 2 * SLACK,
        }
        at = next;
    }
    size..=size.saturating_add(slack)
}
