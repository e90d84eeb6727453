//! What one instruction does to the stack, in a simulation.

use super::decode::{Instruction, LONGEST, Map, Operand};
use super::{FP, REGISTERS, SP};
use crate::unwind::derive::{Flow, Simulation, Value};
use crate::unwind::{Memory, Place};

/// The bytes that a call leaves on the stack.
pub const CALL_PUSHES: i64 = 8;

/// DWARF's numbers, by hardware number.
const DWARF: [u8; REGISTERS] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];

/// Whether a call could have left its return address there.
pub fn is_return_place(place: Place) -> bool {
    place == Place::AtCfa(-8)
}

/// Applies the instruction at `pc`. Returns the address after it, and where it leads.
pub fn simulate(code: &impl Memory, pc: u64, state: &mut Simulation) -> Option<(u64, Flow)> {
    let instruction = Instruction::decode(code.bytes(pc, &mut [0; LONGEST]))?;
    let Instruction { map, opcode, operand, immediate, .. } = instruction;
    let next = pc.wrapping_add(instruction.len as u64);
    let target = next.wrapping_add_signed(immediate);
    let flow = match (map, opcode, instruction.reg & 7) {
        (Map::Primary, 0x70..=0x7f | 0xe0..=0xe3, _) | (Map::Secondary, 0x80..=0x8f, _) => {
            Flow::Branch(target)
        }
        (Map::Primary, 0xe9 | 0xeb, _) => Flow::Jump(target),
        (Map::Primary, 0xe8, _) | (Map::Primary, 0xff, 2) => Flow::Call,
        (Map::Primary, 0xc3, _) => Flow::Leave { return_address: pop(state) },
        // A jump through the GOT is a tail call. Any other may be a switch.
        (Map::Primary, 0xff, 4) if operand == Operand::Global => {
            Flow::Leave { return_address: pop(state) }
        }
        (Map::Primary, 0xff, 3..=5) | (Map::Secondary, 0x0b, _) => Flow::DeadEnd,
        (Map::Primary, 0xc2 | 0xc8 | 0xca..=0xcf | 0xf4, _) => Flow::DeadEnd,
        (Map::Primary, 0x90, _) if instruction.reg == 0 => Flow::Padding,
        (Map::Secondary, 0x1e | 0x1f, _) => Flow::Padding,
        _ => {
            if map != Map::Primary || moves_value(&instruction, state).is_none() {
                let overwritten = instruction.overwrites();
                let registers =
                    DWARF.into_iter().enumerate().filter(|(bit, _)| overwritten >> bit & 1 != 0);
                registers.for_each(|(_, register)| state.set(register, Value::Unknown));
            }
            Flow::Next
        }
    };
    Some((next, flow))
}

/// Applies the instructions that save, restore or offset a value. `None` for any other.
fn moves_value(instruction: &Instruction, state: &mut Simulation) -> Option<()> {
    let dwarf = |register: u8| DWARF[usize::from(register) % REGISTERS];
    let reg = dwarf(instruction.reg);
    let address = match instruction.operand {
        Operand::Memory { base, offset } => state.get(dwarf(base)).plus(offset.into()),
        _ => Value::Unknown,
    };
    match (instruction.opcode, instruction.reg & 7, instruction.operand) {
        (0x50..=0x57, ..) => push(state, state.get(reg)),
        (0x68 | 0x6a | 0x9c, ..) => push(state, Value::Unknown),
        (0xff, 6, _) => push(state, state.load(address)),
        (0x8f | 0x9d, ..) => state.set(SP, state.get(SP).plus(8)),
        (0x58..=0x5f, ..) => pop_into(state, reg),
        (0xc9, ..) => {
            state.set(SP, state.get(FP));
            pop_into(state, FP);
        }
        _ if !instruction.is_wide() => return None,
        (0x89, _, Operand::Register(to)) => state.set(dwarf(to), state.get(reg)),
        (0x8b, _, Operand::Register(from)) => state.set(reg, state.get(dwarf(from))),
        // Only first values can matter at the return, and there are few of those.
        (0x89, ..) if matches!(state.get(reg), Value::Sum(..)) => {
            state.store(address, state.get(reg))
        }
        (0x8b, ..) => state.set(reg, state.load(address)),
        (0x8d, ..) => state.set(reg, address),
        (0x81 | 0x83, operation @ (0 | 5), Operand::Register(to)) => {
            let change =
                if operation == 0 { instruction.immediate } else { -instruction.immediate };
            state.set(dwarf(to), state.get(dwarf(to)).plus(change));
        }
        _ => return None,
    }
    Some(())
}

fn push(state: &mut Simulation, value: Value) {
    state.set(SP, state.get(SP).plus(-8));
    state.store(state.get(SP), value);
}

fn pop(state: &mut Simulation) -> Value {
    let value = state.load(state.get(SP));
    state.set(SP, state.get(SP).plus(8));
    value
}

fn pop_into(state: &mut Simulation, register: u8) {
    let value = pop(state);
    state.set(register, value);
}
