//! Reads memory that an unwind rule points to, without ever faulting.
//!
//! The live part of the thread's own stack is read in place. Anything else, such as a fiber's stack
//! or another thread's, may be freed at any moment, so the kernel copies it.

use crate::agent::system::handler::copy_from;
use crate::unwind::arch::RED_ZONE;
use crate::unwind::{Memory, Stack, Window};

const WORD: u64 = 8;
/// Enough for a dozen usual frames, and little enough that the handler's frame stays within a page.
const WINDOW_BYTES: usize = 3072;

type CopyFrom = fn(u64, &mut [u8]) -> usize;

pub struct StackReader {
    /// A word can be read in place if it starts less than `span` bytes above `low`.
    low: u64,
    span: u64,
    elsewhere: Window<CopyFrom, WINDOW_BYTES>,
}

impl StackReader {
    /// `stack` is the calling thread's, and `sp` is where the signal interrupted it. A stack pointer
    /// that a rule has worked out proves nothing.
    #[inline(always)]
    pub fn new(stack: Stack, sp: u64) -> Self {
        let low = sp.wrapping_sub(RED_ZONE).max(stack.bottom);
        let span = if stack.contains(sp) { (stack.top - low).saturating_sub(WORD - 1) } else { 0 };
        Self { low, span, elsewhere: Window::new(copy_from, u32::MAX) }
    }

    #[cold]
    #[inline(never)]
    fn word_elsewhere(&self, address: u64) -> Option<u64> {
        self.elsewhere.word(address)
    }
}

impl Memory for StackReader {
    fn bytes<'a>(&'a self, address: u64, spare: &'a mut [u8]) -> &'a [u8] {
        self.elsewhere.bytes(address, spare)
    }

    #[inline(always)]
    fn word(&self, address: u64) -> Option<u64> {
        if address.wrapping_sub(self.low) < self.span {
            // SAFETY: it lies in the live part of the stack.
            Some(unsafe { (address as *const u64).read_unaligned() })
        } else {
            self.word_elsewhere(address)
        }
    }
}
