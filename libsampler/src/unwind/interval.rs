//! What a walk looks up, and what it gets: a range of addresses with their rule and their frames.

use super::{Row, Rule, Shape};

const BLOCK_BYTES: u64 = 1024;
const ADDRESS_BITS: u32 = 48;

/// An address to look up: the sampled instruction, or the last byte of a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key(u64);

impl Key {
    const CALL: u64 = 1 << 63;

    #[inline(always)]
    pub fn running(pc: u64) -> Self {
        Self(pc & !Self::CALL)
    }

    /// Adding, not setting, the flag keeps a wild value from passing for a real one.
    #[inline(always)]
    pub fn returning_to(address: u64) -> Self {
        Self(address.wrapping_add(Self::CALL - 1) | Self::CALL | (address & Self::CALL) >> 1)
    }

    #[inline(always)]
    pub fn is_call(self) -> bool {
        self.0 & Self::CALL != 0
    }

    /// The same kind of key, in other addresses for the same code.
    pub fn moved_to(self, address: u64) -> Self {
        Self(self.0 & Self::CALL | address & !Self::CALL)
    }

    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.0
    }

    #[inline(always)]
    pub fn address(self) -> u64 {
        self.0 & !Self::CALL
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    /// The first key, with the length in the bits that addresses leave free.
    keys: u64,
    /// The packed frame of the first key.
    frame: u64,
    pub rule: Rule,
}

impl Interval {
    pub const EMPTY: Self = Self { keys: 0, frame: 0, rule: Rule::of(Shape::Missing) };
    /// An interval lies within one block of addresses.
    pub const BLOCK_BYTES: u64 = BLOCK_BYTES;
    pub const WORDS: usize = 2 + Rule::WORDS / 2;
    const LEN_MASK: u64 = (2 * BLOCK_BYTES - 1) << ADDRESS_BITS;

    /// For one key, whose frame is `frame`.
    pub fn single(key: Key, frame: u64, rule: Rule) -> Self {
        Self { keys: key.0 & !Self::LEN_MASK | 1 << ADDRESS_BITS, frame, rule }
    }

    /// For as much of a row around a running instruction as one entry can serve.
    pub fn around(key: Key, frame: u64, row: Row) -> Self {
        let block = key.0 & !(BLOCK_BYTES - 1);
        let (start, end) = (row.start.max(block), row.end.min(block + BLOCK_BYTES));
        Self {
            keys: start | (end - start) << ADDRESS_BITS,
            frame: frame - (key.0 - start),
            rule: row.rule,
        }
    }

    #[inline(always)]
    pub fn first(&self) -> Key {
        Key(self.keys & !Self::LEN_MASK)
    }

    #[inline(always)]
    pub fn key_count(&self) -> u64 {
        (self.keys & Self::LEN_MASK) >> ADDRESS_BITS
    }

    #[inline(always)]
    pub fn covers(&self, key: Key) -> bool {
        key.0.wrapping_sub(self.first().0) < self.key_count()
    }

    #[inline(always)]
    pub fn frame(&self, key: Key) -> u64 {
        self.frame + (key.0.wrapping_sub(self.first().0) & (BLOCK_BYTES - 1))
    }

    /// As half a word and some whole ones, with no undefined byte, for threads to share.
    #[inline(always)]
    pub fn split(self) -> (u32, [u64; Self::WORDS]) {
        let rule = self.rule.to_words();
        let half = |index: usize| u64::from(rule.get(index).copied().unwrap_or(0));
        let mut words = [self.keys; Self::WORDS];
        words[1] = self.frame;
        for (nth, word) in words.iter_mut().enumerate().skip(2) {
            *word = half(2 * nth - 3) | half(2 * nth - 2) << 32;
        }
        (rule[0], words)
    }

    /// # Safety
    /// The arguments must be one result of [`Self::split`].
    #[inline(always)]
    pub unsafe fn join(first: u32, words: [u64; Self::WORDS]) -> Self {
        let rule = core::array::from_fn(|half| match half {
            0 => first,
            _ => (words[(half + 3) / 2] >> (32 * ((half + 1) % 2))) as u32,
        });
        // SAFETY: these are the rule's words again, by the caller's promise.
        Self { keys: words[0], frame: words[1], rule: unsafe { Rule::from_words(rule) } }
    }
}
