//! Reads a code object: a function's name, file and table of lines.

use super::{Interpreter, field};
use crate::unwind::{Interpreted, Memory};

const LONGEST_NAME: u64 = 1024;
/// Enough for some 10,000 lines in one function. Later ones are not known.
const LONGEST_TABLE: u64 = 256 << 10;
const INSTRUCTION_BYTES: u64 = 2;

/// The characters of a string, or the bytes of a table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Text {
    address: u64,
    pub bytes: u32,
    /// Of each character, in bytes.
    pub width: u8,
}

impl Text {
    /// Passes it on in pieces, each with its offset. `None` if some of it cannot be read.
    pub fn read(self, memory: &impl Memory, mut take: impl FnMut(usize, &[u8])) -> Option<()> {
        let (mut spare, len) = ([0; 512], self.bytes as usize);
        (0..len).step_by(spare.len()).try_for_each(|done| {
            let wanted = spare.len().min(len - done);
            let piece = memory.bytes(self.address.wrapping_add(done as u64), &mut spare[..wanted]);
            (piece.len() == wanted).then(|| take(done, piece))
        })
    }
}

pub struct Code {
    pub name: Text,
    pub file: Text,
    pub lines: Text,
    pub first_line: u32,
    /// From 3.11 on, the address of the bytecode that the frame runs, and its instructions.
    pub bytecode: u64,
    pub instructions: u32,
}

impl Code {
    /// From 3.13 on, the interpreter makes a frame of its own under each `__init__`.
    pub fn is_artificial(&self) -> bool {
        self.name == self.file
    }
}

impl Interpreter {
    /// `None` unless a frame's function is a living code object.
    pub fn code(&self, memory: &impl Memory, frame: &Interpreted) -> Option<Code> {
        let (layout, code) = (self.layout(), frame.frame);
        let own = |offset| field(memory, code, offset);
        if own(layout.object_type)? != self.code_type || !self.is_alive(memory, code)? {
            return None;
        }
        let (name, file, lines) =
            (own(layout.code_name)?, own(layout.code_file)?, own(layout.code_lines)?);
        let (first_line, instructions) = (own(layout.code_first_line)?, own(layout.object_size)?);
        let bytecode = match u64::from(frame.copy) {
            0 => code.wrapping_add(layout.code_basic_size.into()),
            // The list starts with its length.
            copy => memory.word(own(layout.code_copies)?.wrapping_add(8 + 8 * copy))?,
        };
        Some(Code {
            name: self.string(memory, name)?,
            file: self.string(memory, file)?,
            lines: Text {
                address: lines.wrapping_add(layout.bytes_data.into()),
                bytes: field(memory, lines, layout.object_size)?.min(LONGEST_TABLE) as u32,
                width: 1,
            },
            first_line: first_line as u32,
            bytecode,
            instructions: instructions as u32,
        })
    }

    /// A freed object keeps its type, but has no references, or the allocator's link in their place.
    fn is_alive(&self, memory: &impl Memory, object: u64) -> Option<bool> {
        Some(match self.layout().is_free_threaded {
            // The owner's count, and the others' above two bits of state.
            true => field(memory, object, 8)? >> 32 != 0 || field(memory, object, 16)? >> 2 != 0,
            false => memory.word(object).map(|count| count != 0 && (count >> 32) as u16 == 0)?,
        })
    }

    fn string(&self, memory: &impl Memory, string: u64) -> Option<Text> {
        let layout = self.layout();
        let state = field(memory, string, layout.text_state)?;
        let width = Some(state >> layout.text_kind_bit & 7).filter(|it| it.is_power_of_two())?;
        let bytes = field(memory, string, layout.text_length)?.min(LONGEST_NAME) * width;
        let is = |bit: u16| state >> bit & 1 != 0;
        let address = match (is(layout.text_compact_bit), is(layout.text_ascii_bit)) {
            (true, true) => string.wrapping_add(layout.ascii_data.into()),
            (true, false) => string.wrapping_add(layout.compact_data.into()),
            (false, _) => field(memory, string, layout.compact_data)?,
        };
        Some(Text { address, bytes: bytes as u32, width: width as u8 })
    }

    /// Which instruction a frame is at. `None` if it lies outside the bytecode.
    #[inline(always)]
    pub fn instruction(&self, position: u64, bytecode: u64, instructions: u32) -> Option<u32> {
        // A frame that has not begun is at -1.
        let index = match self.layout().minor {
            9 => return Some((position as i32).max(0) as u32 / INSTRUCTION_BYTES as u32),
            10 => return Some((position as i32).max(0) as u32),
            _ => {
                position.wrapping_sub(bytecode).wrapping_add(INSTRUCTION_BYTES) / INSTRUCTION_BYTES
            }
        };
        (index <= u64::from(instructions) + 1).then(|| (index as u32).saturating_sub(1))
    }
}
