//! Finds a thread's `PyThreadState` among its thread-specific values, where it stays while the
//! thread has released the GIL.

use super::{Interpreter, field};
use crate::unwind::Memory;

/// glibc keeps the values in so many blocks of so many. The first lies in the thread's descriptor.
pub const KEYS_IN_A_BLOCK: u64 = 32;
/// A sequence number, and the value.
const KEY_BYTES: u64 = 16;

/// A thread state, and the address of the value that leads to it.
#[derive(Clone, Copy, Default)]
pub struct Keyed {
    pub state: u64,
    pub slot: u64,
    pub is_in_descriptor: bool,
}

impl Interpreter {
    /// That of the thread whose `pthread_t` this is, if it is running Python code.
    #[inline(never)]
    pub fn thread_state(&self, memory: &impl Memory, thread: u64) -> Option<Keyed> {
        self.thread_states(memory, thread)
            .find(|it| self.is_running(memory, it.state) == Some(true))
    }

    /// A deleted key keeps its value, and the freed state to which that leads may hold anything.
    fn is_running(&self, memory: &impl Memory, state: u64) -> Option<bool> {
        let (layout, frame) = (self.layout(), self.innermost_frame(memory, state)?);
        // Later versions may have linked a frame that is not filled in. Their main state is never freed.
        Some(
            frame != 0
                && (layout.minor > 10 || {
                    let code = field(memory, frame, layout.frame_code)?;
                    field(memory, code, layout.object_type)? == self.code_type
                }),
        )
    }

    /// Its `pthread_t`.
    pub fn thread_of(&self, memory: &impl Memory, state: u64) -> Option<u64> {
        field(memory, state, self.layout().thread_id)
    }

    /// All that the thread has or had.
    pub fn thread_states(&self, memory: &impl Memory, thread: u64) -> impl Iterator<Item = Keyed> {
        let blocks = thread.wrapping_add(self.keys_offset.into());
        let first_block = blocks.wrapping_sub(KEYS_IN_A_BLOCK * KEY_BYTES);
        let blocks = (0..KEYS_IN_A_BLOCK)
            .filter_map(move |nth| memory.word(blocks.wrapping_add(8 * nth)).filter(|&it| it != 0));
        let slots = |block: u64| {
            (0..KEYS_IN_A_BLOCK).map(move |key| block.wrapping_add(key * KEY_BYTES + 8))
        };
        blocks.flat_map(slots).filter_map(move |slot| {
            let state = memory.word(slot).filter(|&state| state != 0)?;
            let is_in_descriptor = slot.wrapping_sub(first_block) < KEYS_IN_A_BLOCK * KEY_BYTES;
            (self.thread_of(memory, state)? == thread).then_some(Keyed {
                state,
                slot,
                is_in_descriptor,
            })
        })
    }

    #[inline(always)]
    pub(super) fn innermost_frame(&self, memory: &impl Memory, state: u64) -> Option<u64> {
        let layout = self.layout();
        match layout.thread_frame {
            0 => field(memory, field(memory, state, layout.thread_cframe)?, layout.cframe_frame),
            offset => field(memory, state, offset),
        }
    }

    /// How much of a thread state is read.
    #[inline(always)]
    pub fn state_bytes(&self) -> u64 {
        u64::from(self.layout().thread_id.max(self.layout().thread_chunk_end)) + 8
    }

    /// The start and length of the memory in which the thread's innermost frames lie, from 3.11 on.
    #[inline(always)]
    pub fn frame_chunk(&self, memory: &impl Memory, state: u64) -> Option<(u64, u64)> {
        let offset = Some(self.layout().thread_chunk).filter(|&offset| offset != 0)?;
        self.chunk_at(memory, state.wrapping_add(offset.into()))
    }

    /// The same for the frames outside those of a chunk, which starts with a pointer to theirs.
    pub fn older_chunk(&self, memory: &impl Memory, chunk: u64) -> Option<(u64, u64)> {
        self.chunk_at(memory, chunk)
    }

    #[inline(always)]
    fn chunk_at(&self, memory: &impl Memory, pointer: u64) -> Option<(u64, u64)> {
        let chunk = memory.word(pointer).filter(|&chunk| chunk != 0)?;
        Some((chunk, field(memory, chunk, self.layout().chunk_size)?))
    }
}
