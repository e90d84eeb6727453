//! Reads memory that an unwind rule points to, without ever faulting.
//!
//! The live part of the thread's own stack is read in place. So are the frames of a thread that waits
//! for this one. Anything else, such as a fiber's stack, may be freed at any moment, so the kernel
//! copies it.

use crate::agent::system::handler::copy_from;
use crate::unwind::arch::RED_ZONE;
use crate::unwind::{Memory, Stack, Window};
use core::cell::Cell;
use core::mem::MaybeUninit;

const WORD: u64 = 8;
/// Enough for a dozen usual frames.
const WINDOW_BYTES: usize = 3072;

type StackWindow = Window<fn(u64, &mut [u8]) -> usize, WINDOW_BYTES>;

/// Room for what one walk copies. Most walks never touch it.
pub type CopiedStack = MaybeUninit<StackWindow>;

/// A word can be read in place if it starts less than `span` bytes above `low`.
#[derive(Clone, Copy, Default)]
struct LiveFrames {
    low: u64,
    span: u64,
}

impl LiveFrames {
    #[inline(always)]
    fn new(stack: Stack, sp: u64) -> Self {
        let low = sp.wrapping_sub(RED_ZONE).max(stack.bottom);
        let span = if stack.contains(sp) { (stack.top - low).saturating_sub(WORD - 1) } else { 0 };
        Self { low, span }
    }

    #[inline(always)]
    fn word(self, address: u64) -> Option<u64> {
        // SAFETY: it lies in the live part of a stack.
        (address.wrapping_sub(self.low) < self.span)
            .then(|| unsafe { (address as *const u64).read_unaligned() })
    }
}

pub struct StackReader<'a> {
    own: LiveFrames,
    linked: Cell<LiveFrames>,
    pub linked_stack: Cell<Option<Stack>>,
    room: Cell<Option<&'a mut CopiedStack>>,
    window: Cell<Option<&'a StackWindow>>,
}

impl<'a> StackReader<'a> {
    /// `stack` is the calling thread's, and `sp` is where the signal interrupted it. A stack pointer
    /// that a rule has worked out proves nothing.
    #[inline(always)]
    pub fn new(stack: Stack, sp: u64, room: &'a mut CopiedStack) -> Self {
        let (linked, linked_stack, window) = Default::default();
        let (own, room) = (LiveFrames::new(stack, sp), Cell::new(Some(room)));
        Self { own, linked, linked_stack, room, window }
    }

    /// So many words from the interrupted frame on, if they can be read in place.
    #[inline(always)]
    pub fn innermost_words(&self, count: u64) -> impl Iterator<Item = u64> {
        (0..count).map_while(|nth| self.own.word(self.own.low + RED_ZONE + nth * WORD))
    }

    fn elsewhere(&self) -> Option<&'a StackWindow> {
        if let Some(room) = self.room.take() {
            self.window.set(Some(room.write(Window::new(copy_from, u32::MAX))));
        }
        self.window.get()
    }

    /// Another thread is in a call at `sp` that cannot return until this thread has moved on.
    pub fn link(&self, stack: Stack, sp: u64) {
        self.linked_stack.set(Some(stack));
        self.linked.set(if stack.is_known() {
            LiveFrames::new(stack, sp)
        } else {
            LiveFrames::default()
        });
    }

    #[cold]
    #[inline(never)]
    fn word_elsewhere(&self, address: u64) -> Option<u64> {
        self.linked.get().word(address).or_else(|| self.elsewhere()?.word(address))
    }
}

impl Memory for StackReader<'_> {
    fn bytes<'a>(&'a self, address: u64, spare: &'a mut [u8]) -> &'a [u8] {
        self.elsewhere().map_or(&[], |window| window.bytes(address, spare))
    }

    #[inline(always)]
    fn word(&self, address: u64) -> Option<u64> {
        self.own.word(address).or_else(|| self.word_elsewhere(address))
    }
}
