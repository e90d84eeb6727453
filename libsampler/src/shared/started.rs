//! The log of the programs that a process has started.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU32};

/// An entry's first byte: whether the program's environment had our variables.
pub const KEEPS_AGENT: u8 = 1;
pub const LOSES_AGENT: u8 = 2;

/// Room for a few hundred distinct programs. Later ones are noticed only by their CPU time.
const LOG_BYTES: usize = 12 << 10;

/// Each entry is a byte of those above, an absolute path and NUL. The first is written last.
#[repr(C)]
pub struct StartedPrograms {
    len: AtomicU32,
    bytes: [AtomicU8; LOG_BYTES],
}

impl StartedPrograms {
    fn written(&self) -> &[AtomicU8] {
        &self.bytes[..LOG_BYTES.min(self.len.load(Relaxed) as usize)]
    }

    pub fn bytes(&self) -> impl Iterator<Item = u8> {
        self.written().iter().map(|byte| byte.load(Acquire))
    }

    /// Does nothing if the entry is there already, or does not fit.
    pub fn add(&self, first: u8, path: &[u8]) {
        let is_same = |entry: &[AtomicU8]| {
            let wanted = core::iter::once(first).chain(path.iter().copied());
            entry.len() == path.len() + 1 && entry.iter().map(|it| it.load(Relaxed)).eq(wanted)
        };
        if self.written().split(|byte| byte.load(Relaxed) == 0).any(is_same) {
            return;
        }
        let extend = |len: u32| Some(len as usize + path.len() + 2).filter(|&end| end <= LOG_BYTES);
        let start = self.len.fetch_update(Relaxed, Relaxed, |len| Some(extend(len)? as u32));
        if let Ok(start) = start
            && let Some([head, rest @ ..]) = self.bytes.get(start as usize..)
        {
            rest.iter().zip(path).for_each(|(slot, &byte)| slot.store(byte, Relaxed));
            head.store(first, Release);
        }
    }
}
