//! What the machine code itself tells: loops, and the targets of calls.

mod aarch64;
mod graph;
mod loops;
mod x86_64;

pub use loops::Nest;

use super::elf::{Elf, Parsed};
use object::{Architecture, Object, ObjectSection};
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
}

impl<'a> Code<'a> {
    pub fn new(image: &'a Elf) -> Option<Self> {
        let file = image.parsed();
        let decode = match file.architecture() {
            Architecture::X86_64 => x86_64::decode,
            Architecture::Aarch64 => aarch64::decode,
            _ => return None,
        };
        Some(Self { file, decode })
    }

    pub fn loops(&self, function: Range<u64>) -> Nest {
        Nest::new(self.instructions(function))
    }

    /// Where the instruction that covers `address` goes, if it is a direct call.
    pub fn call_target(&self, function: Range<u64>, address: u64) -> Option<u64> {
        match self.instructions(function).iter().rfind(|it| it.address <= address)?.flow {
            Flow::Call(target) => Some(target),
            _ => None,
        }
    }

    fn instructions(&self, range: Range<u64>) -> Vec<Instruction> {
        let size = range.end.saturating_sub(range.start);
        let bytes =
            self.file.sections().filter(|it| it.address() != 0 && size <= LARGEST_FUNCTION_BYTES);
        let bytes = bytes.filter_map(|section| section.data_range(range.start, size).ok()?).next();
        (self.decode)(bytes.unwrap_or_default(), range.start)
    }
}
