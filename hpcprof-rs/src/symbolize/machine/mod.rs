//! What the machine code itself tells: loops, and the targets of calls.

mod aarch64;
mod graph;
mod loops;
mod spinning;
mod x86_64;

pub use loops::Nest;

use super::elf::{Elf, Parsed};
use object::{Architecture, Object, ObjectSection};
use spinning::Effect;
use std::ops::Range;

/// Larger functions are not searched for loops.
const LARGEST_FUNCTION_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Instruction {
    address: u64,
    flow: Flow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flow {
    Next,
    /// Does nothing, and may be there only to align what follows.
    Padding,
    Call(u64),
    Branch(u64),
    Jump(u64),
    /// To an address that the loader has stored, so to another function.
    JumpThroughSlot,
    /// To a computed address, as for a `switch`.
    ComputedJump,
    /// A return or a trap.
    Stop,
}

pub struct Code<'a> {
    file: Parsed<'a>,
    /// Takes the bytes and their address.
    decode: fn(&[u8], u64) -> Vec<Instruction>,
    /// Of the first instruction in the bytes.
    effect: fn(&[u8]) -> Effect,
}

impl<'a> Code<'a> {
    pub fn new(image: &'a Elf) -> Option<Self> {
        let file = image.parsed();
        match file.architecture() {
            Architecture::X86_64 => {
                Some(Self { file, decode: x86_64::decode, effect: x86_64::effect })
            }
            Architecture::Aarch64 => {
                Some(Self { file, decode: aarch64::decode, effect: aarch64::effect })
            }
            _ => None,
        }
    }

    pub fn loops(&self, function: Range<u64>) -> Nest {
        Nest::new(self.instructions(function.clone()), function.end)
    }

    /// Where the instruction that covers `address` goes, if it is a direct call.
    pub fn call_target(&self, function: Range<u64>, address: u64) -> Option<u64> {
        match self.instructions(function).iter().rfind(|it| it.address <= address)?.flow {
            Flow::Call(target) => Some(target),
            _ => None,
        }
    }

    /// Whether a thread at this address of the function does nothing but wait. A callee may work.
    /// `yields` tells whether the function at an address gives the processor to another task.
    pub fn is_spinning(&self, nest: &Nest, address: u64, yields: impl Fn(u64) -> bool) -> bool {
        let [Some(own), before] = nest.at_and_before(address) else { return false };
        let body = nest.innermost_body(address, spinning::MOST_INSTRUCTIONS);
        let effect = |range: Range<u64>| (self.effect)(self.bytes(range));
        let own = effect(own);
        let in_loop = |range: Range<u64>| {
            let is_yield = |it: &Instruction| matches!(it.flow, Flow::Call(to) if yields(to));
            let effect = effect(range.clone());
            let pauses = effect.calls && self.instructions(range).iter().any(is_yield);
            Effect { pauses: pauses || effect.pauses, ..effect }
        };
        // An interrupt comes after the instruction that took the time.
        !own.calls
            && (own.pauses
                || before.is_some_and(|it| effect(it).pauses)
                || body.is_some_and(|it| {
                    spinning::is_spinning(&Vec::from_iter(it.into_iter().map(in_loop)))
                }))
    }

    fn instructions(&self, range: Range<u64>) -> Vec<Instruction> {
        (self.decode)(self.bytes(range.clone()), range.start)
    }

    fn bytes(&self, range: Range<u64>) -> &[u8] {
        let size = range.end.saturating_sub(range.start);
        let sections =
            self.file.sections().filter(|it| it.address() != 0 && size <= LARGEST_FUNCTION_BYTES);
        sections.filter_map(|it| it.data_range(range.start, size).ok()?).next().unwrap_or_default()
    }
}
