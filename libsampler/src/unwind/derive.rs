//! Derives a rule for code with no unwind table, by simulating it as far as its return.
//!
//! Every register starts as an unknown of its own. At the return, the stack pointer and the
//! callee-saved registers are sums or loads of those unknowns, and that is the rule. This needs no
//! symbol and no function start. Any path to a return gives the same answer in working code, so
//! branches are chosen only to get there soon.

use super::{Cfa, Memory, Place, Row, Rule, Shape};
use crate::unwind::arch::{self, CALLEE_SAVED, REGISTERS, SP};

const ATTEMPTS: u32 = 4;
const MOST_STORES: usize = 32;
/// How far ahead to look for the end of the addresses that share a rule.
const LONGEST_ROW: u64 = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Value {
    Unknown,
    /// A register's first value plus an offset.
    Sum(u8, i32),
    /// `memory[register + offset] + addend`, all as they were at first.
    Loaded(u8, i32, i32),
}

/// The stack pointer after it was rounded or moved by a variable amount: a new unknown, so that
/// what is stored relative to it can be found again.
const REALIGNED: u8 = REGISTERS as u8;

impl Value {
    pub fn plus(self, more: i64) -> Self {
        let add = |old: i32| i32::try_from(i64::from(old) + more).ok();
        match self {
            Self::Sum(base, offset) => add(offset).map(|offset| Self::Sum(base, offset)),
            Self::Loaded(base, offset, addend) => {
                add(addend).map(|addend| Self::Loaded(base, offset, addend))
            }
            Self::Unknown => None,
        }
        .unwrap_or(Self::Unknown)
    }
}

/// Where an instruction leads.
pub enum Flow {
    Next,
    Call,
    Branch(u64),
    Jump(u64),
    /// A return or a tail call, after its effect on the stack pointer.
    Leave {
        return_address: Value,
    },
    /// Filler, which also follows calls that never return.
    Padding,
    DeadEnd,
}

/// The registers and the interesting stack slots, by DWARF number, in terms of their first values.
pub struct Simulation {
    registers: [Value; REGISTERS],
    stores: [(Value, Value); MOST_STORES],
    store_count: usize,
    /// The registers that have been written.
    changed: u32,
}

impl Default for Simulation {
    fn default() -> Self {
        Self {
            registers: core::array::from_fn(|register| Value::Sum(register as u8, 0)),
            stores: [(Value::Unknown, Value::Unknown); MOST_STORES],
            store_count: 0,
            changed: 0,
        }
    }
}

impl Simulation {
    pub fn get(&self, register: u8) -> Value {
        self.registers[usize::from(register) % REGISTERS]
    }

    pub fn set(&mut self, register: u8, value: Value) {
        let realigns = register == SP && value == Value::Unknown;
        self.registers[usize::from(register) % REGISTERS] =
            if realigns { Value::Sum(REALIGNED, 0) } else { value };
        self.changed |= 1 << register;
    }

    /// How far the stack pointer is above its first value.
    fn height(&self) -> Option<i64> {
        if let Value::Sum(SP, offset) = self.get(SP) { Some(offset.into()) } else { None }
    }

    pub fn load(&self, address: Value) -> Value {
        let stored = self.stores.iter().take(self.store_count).find(|(at, _)| *at == address);
        match (stored, address) {
            (Some(&(_, value)), _) => value,
            _ if self.store_count > MOST_STORES => Value::Unknown,
            (None, Value::Sum(base, offset)) if base != REALIGNED => Value::Loaded(base, offset, 0),
            // An address that was itself loaded: the slots above a saved stack pointer.
            (None, Value::Loaded(_, _, addend)) => Value::Loaded(THROUGH_SAVED_SP, addend, 0),
            (None, _) => Value::Unknown,
        }
    }

    pub fn store(&mut self, address: Value, value: Value) {
        if address == Value::Unknown {
            return;
        }
        let index = self.stores.iter().take(self.store_count).position(|(at, _)| *at == address);
        if let Some(slot) = self.stores.get_mut(index.unwrap_or(self.store_count)) {
            *slot = (address, value);
        }
        self.store_count += usize::from(index.is_none());
    }

    /// The rule of code that resumes a context from a record in memory, as a switch between fibers does.
    /// Its caller is the code that resumes, since the one that leaves has been saved and is at rest.
    fn resuming_rule(&self, return_address: Value) -> Option<Rule> {
        let Value::Loaded(record @ ..REALIGNED, _, 0) = return_address else { return None };
        let place = |register: u8, value: Value| match value {
            Value::Sum(same, 0) if same == register => Place::Same,
            Value::Loaded(base, offset, 0) if base == record => {
                offset.try_into().map_or(Place::Unknown, |offset| Place::AtRegister(base, offset))
            }
            _ => Place::Unknown,
        };
        let stack_pointer = match place(SP, self.get(SP)) {
            // The stack has been switched already.
            Place::Same => Place::InRegister(SP),
            Place::Unknown => return None,
            place => place,
        };
        (record != SP && !CALLEE_SAVED.contains(&record)).then(|| Rule {
            return_address: place(SP, return_address),
            stack_pointer,
            saved: CALLEE_SAVED.map(|register| place(register, self.get(register))),
            ..Rule::of(Shape::Direct)
        })
    }

    fn rule(&self, return_address: Value) -> Option<Rule> {
        // Slots are given from `origin`, and the CFA lies `height` above it.
        let (shape, cfa, origin, height) = match self.get(SP) {
            Value::Sum(base, offset) => {
                (Shape::Direct, Cfa { base, offset, ..Cfa::default() }, base, offset)
            }
            Value::Loaded(base, offset, addend) => (
                Shape::Indirect,
                Cfa { base, offset, addend, ..Cfa::default() },
                THROUGH_SAVED_SP,
                addend,
            ),
            Value::Unknown => return None,
        };
        let mut rule = Rule { cfa, ..Rule::of(shape) };
        let place = |value: Value| match value {
            Value::Loaded(base, offset, 0) if base == origin => {
                rule.place_at(i64::from(offset) - i64::from(height))
            }
            Value::Loaded(base, offset, 0) if base < REALIGNED => {
                offset.try_into().map_or(Place::Unknown, |offset| Place::AtRegister(base, offset))
            }
            Value::Sum(register, 0) if register < REALIGNED => Place::InRegister(register),
            _ => Place::Unknown,
        };
        let saved = CALLEE_SAVED.map(|register| match place(self.get(register)) {
            Place::InRegister(same) if same == register => Place::Same,
            other => other,
        });
        (rule.return_address, rule.saved) = (place(return_address), saved);
        (cfa.base < REALIGNED && arch::is_return_place(rule.return_address)).then_some(rule)
    }
}

/// Stands for the loaded stack pointer in a value that was loaded through it.
const THROUGH_SAVED_SP: u8 = REALIGNED + 1;

/// The rule at `pc`, following at most `budget` instructions in all. `after_call` says that `pc`
/// is a return address.
#[inline(never)]
pub fn derive_row(code: &impl Memory, pc: u64, after_call: bool, budget: u32) -> Option<Row> {
    let rule = (0..ATTEMPTS)
        .find_map(|attempt| follow(code, pc, after_call, attempt, [budget / ATTEMPTS, u32::MAX]))?;
    Some(Row { start: pc, end: row_end(code, pc, &rule), rule })
}

/// The same for code that is long but goes straight on, as an unrolled kernel does.
#[inline(never)]
pub fn derive_far(code: &impl Memory, pc: u64, after_call: bool) -> Option<Rule> {
    const INSTRUCTIONS: u32 = 16_384;
    /// Code that never returns is given up soon.
    const JUMPS_BACK: u32 = 16;
    follow(code, pc, after_call, 0, [INSTRUCTIONS, JUMPS_BACK])
}

fn follow(
    code: &impl Memory,
    mut pc: u64,
    mut after_call: bool,
    attempt: u32,
    [budget, mut jumps_back]: [u32; 2],
) -> Option<Rule> {
    let mut state = Simulation::default();
    // How far above its first value the stack pointer has been at any call.
    let mut highest_call = after_call.then_some(0);
    // The first attempt takes every forward branch and the second none, until they find a loop.
    let (mut dice, mut at_random) = (attempt.wrapping_mul(0x9e37_79b9) | 1, attempt > 1);
    for _ in 0..budget {
        let (next, flow) = arch::simulate(code, pc, &mut state)?;
        dice = dice.wrapping_mul(0x2c92_77b5).wrapping_add(0xac56_4b05);
        let takes =
            |target: u64| if at_random { dice >> 31 == 0 } else { attempt == 0 && target > pc };
        let earlier = pc;
        pc = match flow {
            Flow::Padding if after_call => return None,
            Flow::DeadEnd => return None,
            Flow::Branch(target) if takes(target) => target,
            Flow::Next | Flow::Padding | Flow::Branch(_) => next,
            Flow::Call => {
                highest_call = highest_call.max(state.height());
                let scratch = (0..REGISTERS as u8)
                    .filter(|register| *register != SP && !CALLEE_SAVED.contains(register));
                scratch.for_each(|register| state.set(register, Value::Unknown));
                next
            }
            Flow::Jump(target) => {
                at_random |= target <= pc;
                target
            }
            Flow::Leave { return_address } => {
                // A frame with no room for the call that it made: that call never returned, and
                // the path ran on into the next function.
                let floor = highest_call.map_or(0, |height| height + 1).max(0) + arch::CALL_PUSHES;
                let ran_on = state.height().is_some_and(|height| height < floor);
                let resumed =
                    || state.resuming_rule(return_address).filter(|_| highest_call.is_none());
                return state.rule(return_address).filter(|_| !ran_on).or_else(resumed);
            }
        };
        jumps_back = jumps_back.checked_sub((pc <= earlier).into())?;
        after_call = matches!(flow, Flow::Call);
    }
    None
}

/// The end of the straight run of instructions from `pc` that change nothing that `rule` reads.
fn row_end(code: &impl Memory, pc: u64, rule: &Rule) -> u64 {
    let places = CALLEE_SAVED.into_iter().zip(rule.saved).chain([(SP, rule.return_address)]);
    let read =
        places.fold(1 << SP | 1 << rule.cfa.base, |read: u32, (register, place)| match place {
            Place::Same => read | 1 << register,
            Place::AtRegister(other, _) | Place::InRegister(other) => read | 1 << other,
            Place::AtCfa(_) | Place::Unknown => read,
        });
    let (mut state, mut last) = (Simulation::default(), pc);
    while let Some((next, Flow::Next | Flow::Padding | Flow::Branch(_))) =
        arch::simulate(code, last, &mut state)
    {
        if state.changed & read != 0 || next - pc > LONGEST_ROW {
            break;
        }
        last = next;
    }
    last + 1
}
