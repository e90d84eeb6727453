//! The global interpreter lock: who holds it, and how many wait.

use super::{Interpreter, field};
use crate::unwind::Memory;

/// The size of a `pthread_cond_t`.
const CONDITION_BYTES: u64 = 48;

#[derive(Clone, Copy)]
pub struct Gil<'a> {
    pub interpreter: &'a Interpreter,
    pub address: u64,
}

impl Interpreter {
    /// The one that a thread needs.
    pub fn gil(&self, memory: &impl Memory, state: u64) -> Option<Gil<'_>> {
        let layout = self.layout();
        let address = match layout.minor {
            ..=11 => self.runtime.wrapping_add(layout.gil.into()),
            _ => field(memory, field(memory, state, layout.thread_interpreter)?, layout.gil)?,
        };
        Some(Gil { interpreter: self, address })
    }
}

impl Gil<'_> {
    /// Its thread state.
    #[inline(always)]
    pub fn holder(self, memory: &impl Memory) -> Option<u64> {
        let layout = self.interpreter.layout();
        field(memory, self.address, layout.gil_locked).filter(|&locked| locked as u32 == 1)?;
        field(memory, self.address, layout.gil_holder)
    }

    #[inline(always)]
    pub fn waiters(self, memory: &impl Memory) -> u32 {
        /// Below glibc's count.
        const FLAG_BITS: u32 = 3;
        let offset = Some(self.interpreter.waiters_offset).filter(|&offset| offset != 0);
        let word = offset.and_then(|offset| field(memory, self.condition(), offset.into()));
        word.map_or(0, |word| word as u32 >> FLAG_BITS)
    }

    /// Whether a thread that sleeps on this futex waits for it, or to hand it over.
    pub fn has_futex(self, futex: u64) -> bool {
        // Two conditions follow each other, and each has a mutex after it.
        futex.wrapping_sub(self.condition())
            < 2 * (CONDITION_BYTES + size_of::<libc::pthread_mutex_t>() as u64)
    }

    #[inline(always)]
    fn condition(self) -> u64 {
        self.address.wrapping_add(self.interpreter.layout().gil_condition.into())
    }
}
