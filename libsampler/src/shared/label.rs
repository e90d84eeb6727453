//! What a node of a thread's tree stands for.

use super::{Span, plain};
use crate::frame::Frame;
use core::sync::atomic::AtomicU32;

/// A frame, or a key under which a cell's parent has a value. Texts are [`NameRecord`]s, by offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Label {
    Frame(Frame),
    Name(u32),
    /// It has 48 bits.
    NumberKey(u64),
    TextKey(u32),
    /// A [`super::CodeRecord`]'s offset, which is a multiple of 64, and a place in its bytecode.
    Python {
        code: u32,
        instruction: u32,
    },
}

/// In the bits where a [`Frame`] has its module's number.
const NAME: u64 = 0xfff0;
const NUMBER_KEY: u64 = 0xfff1;
const TEXT_KEY: u64 = 0xfff2;
const PYTHON: u64 = 0xfff3;
const INSTRUCTION_BITS: u32 = 24;
const INSTRUCTION_MASK: u32 = (1 << INSTRUCTION_BITS) - 1;
const CODE_ALIGNMENT: u32 = 64;
const LOW_BITS: u32 = 48;
const LOW_MASK: u64 = (1 << LOW_BITS) - 1;

impl Label {
    #[inline(always)]
    pub const fn pack(self) -> u64 {
        match self {
            Self::Frame(frame) => frame.pack(),
            Self::Name(offset) => NAME << LOW_BITS | offset as u64,
            Self::NumberKey(number) => NUMBER_KEY << LOW_BITS | number & LOW_MASK,
            Self::TextKey(offset) => TEXT_KEY << LOW_BITS | offset as u64,
            Self::Python { code, instruction } => {
                let code = ((code / CODE_ALIGNMENT) as u64) << INSTRUCTION_BITS;
                PYTHON << LOW_BITS | code | (instruction & INSTRUCTION_MASK) as u64
            }
        }
    }

    pub fn unpack(word: u64) -> Option<Self> {
        match word >> LOW_BITS {
            NAME => Some(Self::Name(word as u32)),
            NUMBER_KEY => Some(Self::NumberKey(word & LOW_MASK)),
            TEXT_KEY => Some(Self::TextKey(word as u32)),
            PYTHON => Some(Self::Python {
                code: ((word & LOW_MASK) >> INSTRUCTION_BITS) as u32 * CODE_ALIGNMENT,
                instruction: word as u32 & INSTRUCTION_MASK,
            }),
            _ => Frame::unpack(word).map(Self::Frame),
        }
    }
}

/// A frame that needs no binary to be understood, or a key's text.
#[repr(C)]
pub struct NameRecord {
    /// A [`crate::frame::FrameKind`].
    pub kind: AtomicU32,
    /// The line that was running, and the one on which the function starts. 0 where unknown.
    pub line: AtomicU32,
    pub first_line: AtomicU32,
    pub text: Span,
    pub file: Span,
}
plain!(NameRecord);
