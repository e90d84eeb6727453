//! No function's first instructions are moved on this processor.

pub const JUMP_BYTES: usize = 4;
pub const DETOUR_BYTES: usize = 64;

pub enum Prologue {}

impl Prologue {
    pub fn of(_function: &[u8]) -> Option<Self> {
        None
    }

    pub fn detour(
        &self,
        _function: usize,
        _detour: usize,
        _observer: usize,
    ) -> Option<([u8; DETOUR_BYTES], (usize, [u8; JUMP_BYTES]))> {
        match *self {}
    }
}
