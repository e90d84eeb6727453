//! What a sample needs of the system.

mod call;
pub mod local;
pub mod seccomp;
mod sections;
pub mod seqlock;

pub use call::*;
pub use local::local;
pub(crate) use sections::prefetch_section;

/// Spreads addresses and handles over so many bits.
#[inline(always)]
pub fn hash(word: usize, bits: u32) -> usize {
    const GOLDEN_RATIO: usize = 0x9e37_79b9_7f4a_7c15;
    word.wrapping_mul(GOLDEN_RATIO) >> (usize::BITS - bits)
}
