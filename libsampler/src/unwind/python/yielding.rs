//! Finds the caller of a generator that is in the middle of a `yield`.
//!
//! The evaluator makes the caller the thread's innermost frame, and then clears the generator's link
//! to it. A compiler may swap the two stores, and in between only a register holds the caller.

use super::frames::{LARGEST_FRAME, TAG_BITS};
use super::{Interpreter, field};
use crate::unwind::{Memory, Registers};
use core::cell::Cell;

/// Of the frames that one call of the evaluator runs.
const MOST_FRAMES: usize = 1024;

impl Interpreter {
    /// Other registers may hold frames further out, so the innermost one counts.
    #[cold]
    #[inline(never)]
    pub(super) fn frame_yielded_to(
        &self,
        memory: &impl Memory,
        state: u64,
        registers: &Registers,
    ) -> Option<u64> {
        let layout = self.addresses().contains(&registers.pc).then(|| self.layout())?;
        let own = |offset| field(memory, state, offset);
        let returned = own(layout.thread_chunk_used)?..own(layout.thread_chunk_end)?;
        let height = |frame: u64| frame.wrapping_sub(registers.sp());
        let is_on_stack = |frame: u64| (1..LARGEST_FRAME.into()).contains(&height(frame));
        let runs_code = |frame: u64| {
            let code = field(memory, frame, layout.frame_code)? & !TAG_BITS;
            Some(field(memory, code, layout.object_type)? == self.code_type)
        };
        // How far out the frame's entry lies, and how far inside that the frame is.
        let is_too_deep = Cell::new(false);
        let place = |first: u64| {
            let may_be_frame = first & TAG_BITS == 0 && !returned.contains(&first);
            (may_be_frame && (is_on_stack(first) || runs_code(first)?)).then_some(())?;
            let caller = |&it: &u64| field(memory, it, layout.frame_caller).filter(|&it| it != 0);
            let mut chain = core::iter::successors(Some(first), caller);
            let is_last = |&(depth, it): &(usize, u64)| is_on_stack(it) || depth == MOST_FRAMES;
            let (depth, entry) = chain.by_ref().enumerate().find(is_last)?;
            is_too_deep.update(|it| it || depth == MOST_FRAMES);
            // Any word of the stack may look like an entry's mark, but few lead on to a frame.
            let is_entry = match chain.next() {
                Some(outer) => runs_code(outer)?,
                None => depth > 0,
            };
            (is_entry
                && u16::from(field(memory, entry, layout.frame_entry)? as u8) == layout.least_entry)
                .then_some((height(entry), core::cmp::Reverse(depth)))
        };
        let placed = registers.values.iter().filter_map(|&it| Some((place(it)?, it)));
        placed.min().filter(|_| !is_too_deep.get()).map(|(_, frame)| frame)
    }
}
