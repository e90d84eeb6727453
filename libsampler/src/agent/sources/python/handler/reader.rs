//! Reads a thread's Python frames: in place where they cannot go away, and else through a copy.

use crate::unwind::Memory;
use crate::unwind::python::Interpreter;
use core::cell::Cell;

/// Memory that is known to be there.
pub struct Unchecked(());

impl Unchecked {
    /// # Safety
    /// Every word that is read through it must be readable.
    pub unsafe fn new() -> Self {
        Self(())
    }
}

impl Memory for Unchecked {
    fn bytes<'a>(&'a self, _: u64, _: &'a mut [u8]) -> &'a [u8] {
        &[]
    }

    #[inline(always)]
    fn word(&self, address: u64) -> Option<u64> {
        // SAFETY: the promise made to `new`.
        Some(unsafe { (address as *const u64).read_unaligned() })
    }
}

/// A word lies in it if it starts less than the second number above the first.
type Lasting = (u64, u64);
const WORD_END: u64 = 7;

#[inline(always)]
fn holds((low, span): Lasting, address: u64) -> bool {
    address.wrapping_sub(low) < span
}

pub struct Reader<'a, M> {
    state: Lasting,
    frames: Cell<Lasting>,
    /// If `frames` is one of a list of chunks.
    chunked: Option<&'a Interpreter>,
    rest: &'a M,
}

impl<'a, M: Memory> Reader<'a, M> {
    pub fn copying(rest: &'a M) -> Self {
        Self { state: (0, 0), frames: Cell::default(), chunked: None, rest }
    }

    /// # Safety
    /// `state` must be the calling thread's, and no other thread may free it or its frames.
    #[inline(always)]
    pub unsafe fn in_place(interpreter: &'a Interpreter, state: u64, rest: &'a M) -> Self {
        const FIRST_PAGE: u64 = 4096;
        // SAFETY: the caller's promise. A thread unlinks a chunk before it frees it.
        let chunk = interpreter.frame_chunk(&unsafe { Unchecked::new() }, state);
        let frames = match interpreter.layout().minor {
            // A frame is an object there, which is whole before it is linked.
            ..=10 => (FIRST_PAGE, u64::MAX - FIRST_PAGE),
            // Later versions link a frame first, so its pointers may lead anywhere.
            _ => chunk.map_or((0, 0), |(start, len)| (start, len.saturating_sub(WORD_END))),
        };
        let state = (state, interpreter.state_bytes() - WORD_END);
        Self { state, frames: Cell::new(frames), chunked: chunk.and(Some(interpreter)), rest }
    }

    /// Moves on to the chunk of the outer frames, if the address is there.
    #[cold]
    #[inline(never)]
    fn reaches(&self, address: u64) -> bool {
        // SAFETY: the promise made to `in_place`. A new chunk holds zeros or its true fields.
        let memory = &unsafe { Unchecked::new() };
        let older = self.chunked.and_then(|it| it.older_chunk(memory, self.frames.get().0));
        let older = older.map(|(start, len)| (start, len.saturating_sub(WORD_END)));
        older.filter(|&it| holds(it, address)).map(|it| self.frames.set(it)).is_some()
    }
}

impl<M: Memory> Memory for Reader<'_, M> {
    fn bytes<'a>(&'a self, address: u64, spare: &'a mut [u8]) -> &'a [u8] {
        self.rest.bytes(address, spare)
    }

    #[inline(always)]
    fn word(&self, address: u64) -> Option<u64> {
        match holds(self.frames.get(), address)
            || holds(self.state, address)
            || self.reaches(address)
        {
            // SAFETY: the promise made to `in_place`.
            true => unsafe { Unchecked::new() }.word(address),
            false => self.rest.word(address),
        }
    }
}
