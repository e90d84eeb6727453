//! What one instruction does to the stack, in a simulation.

use super::returns::is_call;
use super::{LINK, SP, instruction_at};
use crate::unwind::derive::{Flow, Simulation, Value};
use crate::unwind::{Memory, Place};

/// The bytes that a call leaves on the stack.
pub const CALL_PUSHES: i64 = 0;

/// Whether a call could have left its return address there.
pub fn is_return_place(place: Place) -> bool {
    !matches!(place, Place::Same | Place::Unknown)
}

#[derive(Clone, Copy)]
struct Instruction(u32);

impl Instruction {
    fn bits(self, low: u32, count: u32) -> u32 {
        self.0 >> low & ((1 << count) - 1)
    }

    fn signed(self, low: u32, count: u32) -> i64 {
        i64::from((self.0 << (32 - low - count)) as i32 >> (32 - count))
    }

    fn register(self, low: u32) -> u8 {
        self.bits(low, 5) as u8
    }

    fn is(self, mask: u32, pattern: u32) -> bool {
        self.0 & mask == pattern
    }
}

/// Applies the instruction at `pc`. Returns the address after it, and where it leads.
pub fn simulate(code: &impl Memory, pc: u64, state: &mut Simulation) -> Option<(u64, Flow)> {
    let word = Instruction(instruction_at(code, pc)?);
    let target = |low: u32, count: u32| pc.wrapping_add_signed(4 * word.signed(low, count));
    let flow = match () {
        () if is_call(word.0) => Flow::Call,
        () if word.is(0xfc00_0000, 0x1400_0000) => Flow::Jump(target(0, 26)),
        () if word.is(0xff00_0000, 0x5400_0000) || word.is(0x7e00_0000, 0x3400_0000) => {
            Flow::Branch(target(5, 19))
        }
        () if word.is(0x7e00_0000, 0x3600_0000) => Flow::Branch(target(5, 14)),
        // `ret` in its three forms, and the `br x16` or `br x17` of a PLT or a veneer.
        () if matches!(
            word.0,
            0xd65f_03c0 | 0xd65f_0bff | 0xd65f_0fff | 0xd61f_0200 | 0xd61f_0220
        ) =>
        {
            Flow::Leave { return_address: state.get(LINK) }
        }
        // Other jumps through a register, `brk` and `udf`.
        () if word.is(0xfe00_0000, 0xd600_0000)
            || word.is(0xffe0_0000, 0xd420_0000)
            || word.0 >> 16 == 0 =>
        {
            Flow::DeadEnd
        }
        () if word.0 == 0xd503_201f => Flow::Padding,
        () => {
            if word.is(0x0a00_0000, 0x0800_0000) {
                transfer(word, state)
            } else {
                compute(word, state)
            }
            Flow::Next
        }
    };
    Some((pc + 4, flow))
}

/// In most instructions, register 31 is zero and not the stack pointer.
fn set_general(state: &mut Simulation, register: u8, value: Value) {
    if register != SP {
        state.set(register, value);
    }
}

fn compute(word: Instruction, state: &mut Simulation) {
    let (to, from) = (word.register(0), word.register(5));
    match () {
        // `add` and `sub` of a constant, which is also `mov` to or from the stack pointer.
        () if word.is(0xbf80_0000, 0x9100_0000) => {
            let constant = i64::from(word.bits(10, 12) << (12 * word.bits(22, 1)));
            state.set(
                to,
                state.get(from).plus(if word.bits(30, 1) == 0 { constant } else { -constant }),
            );
        }
        () if word.is(0xffe0_ffe0, 0xaa00_03e0) && word.register(16) != SP => {
            set_general(state, to, state.get(word.register(16)))
        }
        // The others that can write the stack pointer: `add` and `sub` of a register, `and`, `addvl`.
        () if word.is(0xbfe0_0000, 0x8b20_0000)
            || word.is(0xff80_0000, 0x9200_0000)
            || word.is(0xffa0_f800, 0x0420_5000) =>
        {
            state.set(to, Value::Unknown);
        }
        // Conditional comparisons keep flags where others have their result.
        () if word.is(0x1fe0_0000, 0x1a40_0000) => {}
        () if word.is(0x1c00_0000, 0x1000_0000) || word.is(0x0e00_0000, 0x0a00_0000) => {
            set_general(state, to, Value::Unknown)
        }
        () => {}
    }
}

/// Loads and stores, of one register or a pair, with the base moved before, after or not at all.
fn transfer(word: Instruction, state: &mut Simulation) {
    const AFTER: u32 = 1;
    const BEFORE: u32 = 3;
    let (base, is_vector) = (word.register(5), word.bits(26, 1) != 0);
    let (size, is_pair) = (word.bits(30, 2), word.bits(27, 3) == 0b101);
    let (offset, indexing) = match () {
        () if is_pair => (
            Some(word.signed(15, 7) << (2 + if is_vector { size } else { size / 2 })),
            word.bits(23, 2),
        ),
        () if word.is(0x3b00_0000, 0x3900_0000) => (Some(i64::from(word.bits(10, 12) << size)), 0),
        () if word.is(0x3b20_0000, 0x3800_0000) => (Some(word.signed(12, 9)), word.bits(10, 2)),
        () => (None, 0),
    };
    let moved = offset.map_or(Value::Unknown, |offset| state.get(base).plus(offset));
    let address = if indexing == AFTER { state.get(base) } else { moved };
    if matches!(indexing, AFTER | BEFORE) {
        state.set(base, moved);
    }
    let is_prefetch = !is_pair && size == 3 && word.bits(22, 2) == 2;
    if is_vector || is_prefetch {
        return;
    }
    let is_whole = size == if is_pair { 2 } else { 3 };
    let loads = word.bits(22, if is_pair { 1 } else { 2 }) != 0;
    for (register, address) in [(word.register(0), address), (word.register(10), address.plus(8))]
        .into_iter()
        .take(1 + usize::from(is_pair))
    {
        match (loads, is_whole) {
            (true, true) => set_general(state, register, state.load(address)),
            (true, false) => set_general(state, register, Value::Unknown),
            (false, true)
                if register != SP
                    && (base == SP || matches!(state.get(register), Value::Sum(SP, _))) =>
            {
                state.store(address, state.get(register))
            }
            (false, _) => {}
        }
    }
}
