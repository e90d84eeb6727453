//! Reads CPython's frames from memory, for the handler and the collector. It calls nothing in the
//! interpreter, and expects that anything it reads may be torn or freed.

mod code;
mod frames;
mod gil;
mod layouts;
mod lines;
mod thread_state;
mod yielding;

pub use code::{Code, Text};
pub use frames::Chain;
pub use gil::Gil;
pub use layouts::LAYOUTS;
pub use lines::line_at;
pub use thread_state::{KEYS_IN_A_BLOCK, Keyed};

use super::{Memory, Step};
use core::ops::Range;

/// One loaded CPython. Its subinterpreters share all of this.
#[derive(Clone, Copy)]
pub struct Interpreter {
    /// An index into [`LAYOUTS`].
    pub version: u8,
    /// Where glibc's descriptor of a thread has the values of its keys.
    pub keys_offset: u16,
    /// Where glibc's condition variable counts its waiters, or 0 if that is not known.
    pub waiters_offset: u8,
    /// The addresses of `PyCode_Type` and `_PyRuntime`.
    pub code_type: u64,
    pub runtime: u64,
    /// The start and end of the object that holds it, and of `_PyEval_EvalFrameDefault`.
    pub object: [u64; 2],
    pub evaluator: [u64; 2],
}

impl Interpreter {
    pub const WORDS: usize = 6;

    pub fn pack(self) -> (u32, [u64; Self::WORDS]) {
        let ([a, b], [c, d]) = (self.object, self.evaluator);
        let [low, high] = self.keys_offset.to_le_bytes();
        let small = u32::from_le_bytes([self.version, self.waiters_offset, low, high]);
        (small, [self.code_type, self.runtime, a, b, c, d])
    }

    #[inline(always)]
    pub fn unpack(small: u32, [code_type, runtime, a, b, c, d]: [u64; Self::WORDS]) -> Self {
        let [version, waiters_offset, ..] = small.to_le_bytes();
        let (keys_offset, object, evaluator) = ((small >> 16) as u16, [a, b], [c, d]);
        Self { version, keys_offset, waiters_offset, code_type, runtime, object, evaluator }
    }

    #[inline(always)]
    pub fn layout(&self) -> &'static Layout {
        &LAYOUTS[usize::from(self.version) % LAYOUTS.len()]
    }

    #[inline(always)]
    pub fn addresses(&self) -> Range<u64> {
        self.object[0]..self.object[1]
    }

    /// Whether a native frame is in the object that holds the interpreter.
    #[inline(always)]
    pub fn runs(&self, step: &Step) -> bool {
        self.addresses().contains(&step.key.address())
    }

    #[inline(always)]
    fn evaluates(&self, step: &Step) -> bool {
        (self.evaluator[0]..self.evaluator[1]).contains(&step.key.address())
    }
}

#[inline(always)]
fn field(memory: &impl Memory, object: u64, offset: u16) -> Option<u64> {
    memory.word(object.wrapping_add(offset.into()))
}

macro_rules! layout {
    ($($(#[$doc:meta])* $field:ident)+) => {
        /// Where one version keeps what is read here. A field that the version lacks is 0.
        pub struct Layout {
            pub minor: u8,
            pub is_free_threaded: bool,
            $($(#[$doc])* pub $field: u16,)+
        }

        impl Layout {
            const NONE: Self = Self { minor: 0, is_free_threaded: false, $($field: 0,)+ };
        }
    };
}

layout! {
    object_type object_size type_basic_size type_destructor
    thread_interpreter thread_id thread_frame thread_cframe
    thread_chunk thread_chunk_used thread_chunk_end chunk_size
    cframe_caller cframe_frame
    frame_caller frame_code frame_position frame_generator
    /// A byte that is at least `least_entry` where native code has called the evaluator.
    frame_entry least_entry
    /// Which of the `code_copies` of the bytecode a frame runs.
    frame_copy code_copies
    code_name code_file code_first_line code_lines
    /// From 3.11 on, the bytecode starts there.
    code_basic_size
    bytes_data text_length text_state text_kind_bit text_compact_bit text_ascii_bit
    ascii_data compact_data
    /// The lock within the runtime, or from 3.12 on a pointer to it within an interpreter.
    gil gil_holder gil_locked gil_condition
}
