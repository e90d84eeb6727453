//! Control flow in AArch64 code. The few encodings that branch need no full decoder.

use super::{Effect, Flow, Instruction};

const INSTRUCTION_BYTES: usize = 4;
const NOP: u32 = 0xd503_201f;

pub fn decode(bytes: &[u8], start: u64) -> Vec<Instruction> {
    let words = bytes.as_chunks::<INSTRUCTION_BYTES>().0.iter().map(|it| u32::from_le_bytes(*it));
    // A PLT stub loads its target with `ldr x17, [x16, offset]`.
    let mut loaded_slot = false;
    let instruction = |(index, word): (usize, u32)| {
        let address = start.wrapping_add((index * INSTRUCTION_BYTES) as u64);
        let is = |mask: u32, pattern: u32| word & mask == pattern;
        let target = |low, bits| address.wrapping_add_signed(signed(word, low, bits) << 2);
        loaded_slot |= is(0xffc0_03ff, 0xf940_0211);
        let flow = match word {
            NOP => Flow::Padding,
            _ if is(0xfc00_0000, 0x1400_0000) => Flow::Jump(target(0, 26)), // b
            _ if is(0xfc00_0000, 0x9400_0000) => Flow::Call(target(0, 26)), // bl
            _ if is(0xff00_0000, 0x5400_0000) => Flow::Branch(target(5, 19)), // b.cond
            _ if is(0x7e00_0000, 0x3400_0000) => Flow::Branch(target(5, 19)), // cbz, cbnz
            _ if is(0x7e00_0000, 0x3600_0000) => Flow::Branch(target(5, 14)), // tbz, tbnz
            _ if is(0xfeff_f000, 0xd61f_0000) => match std::mem::take(&mut loaded_slot) {
                true => Flow::JumpThroughSlot, // br, braa
                false => Flow::ComputedJump,
            },
            _ if is(0xffff_f000, 0xd65f_0000) => Flow::Stop, // ret, retaa
            _ if is(0xffe0_001f, 0xd420_0000) || is(0xffff_0000, 0) => Flow::Stop, // brk, udf
            _ => Flow::Next,
        };
        Instruction { address, flow }
    };
    words.enumerate().map(instruction).collect()
}

/// Registers are not followed, so only a loop with a hint is found to spin.
pub fn effect(bytes: &[u8]) -> Effect {
    let word = bytes.first_chunk().map_or(0, |it| u32::from_le_bytes(*it));
    let is = |mask: u32, pattern: u32| word & mask == pattern;
    let is_vector = is(0x0e00_0000, 0x0e00_0000)
        || is(0x1e00_0000, 0x0400_0000)
        || is(0x0e00_0000, 0x0c00_0000);
    let is_atomic = is(0x3f00_0000, 0x0800_0000) || is(0x3f20_0c00, 0x3820_0000);
    let stores =
        is(0x0a00_0000, 0x0800_0000) && is(0x00c0_0000, 0) && !is(0x3b00_0000, 0x1800_0000);
    Effect {
        pauses: matches!(word, 0xd503_203f | 0xd503_205f | 0xd503_3fdf), // yield, wfe, isb
        calls: is(0xfc00_0000, 0x9400_0000) || is(0xfeff_f000, 0xd63f_0000),
        works: is_vector || stores && !is_atomic && !is(0x3e0, 0x3e0),
        is_opaque: true,
        ..Effect::default()
    }
}

/// The signed field of `bits` bits that starts at bit `low`.
fn signed(word: u32, low: u32, bits: u32) -> i64 {
    i64::from((word << (u32::BITS - low - bits)) as i32 >> (u32::BITS - bits))
}
