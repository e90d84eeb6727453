//! The intervals that all threads share: an address range and its rule, one to a cache line.
//!
//! An interval is filed under a block of addresses. A long one goes under its kilobyte, so that one
//! entry serves a whole loop. A short one goes under its exact address, and so does a return
//! address, whose entry also records that it really follows a call.

use super::code_map::Removed;
use super::seqlock::{SeqLock, Words};
use crate::agent::sys::{self, syscall};
use crate::unwind::{Row, Rule, Shape};

const ENTRIES: usize = 8192;
const WAYS: usize = 4;
/// A module notes which parts of the table have its rules, in the bits of one word.
const PART_ENTRIES: usize = ENTRIES / u64::BITS as usize;
const BLOCK_BYTES: u64 = 1024;
const LONG_BYTES: u64 = 24;
const ADDRESS_BITS: u32 = 48;

/// An address to look up: the sampled instruction, or the last byte of a call.
#[derive(Clone, Copy, PartialEq, Eq)]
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

    #[inline(always)]
    pub fn address(self) -> u64 {
        self.0 & !Self::CALL
    }
}

#[derive(Clone, Copy)]
pub struct Interval {
    /// The first key, with the length in the bits that addresses leave free.
    keys: u64,
    /// The packed frame of the first key.
    frame: u64,
    pub rule: Rule,
}

impl Interval {
    pub const EMPTY: Self = Self { keys: 0, frame: 0, rule: Rule::of(Shape::Missing) };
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
    fn first(&self) -> Key {
        Key(self.keys & !Self::LEN_MASK)
    }

    #[inline(always)]
    fn len(&self) -> u64 {
        (self.keys & Self::LEN_MASK) >> ADDRESS_BITS
    }

    #[inline(always)]
    pub fn covers(&self, key: Key) -> bool {
        key.0.wrapping_sub(self.first().0) < self.len()
    }

    #[inline(always)]
    pub fn frame(&self, key: Key) -> u64 {
        self.frame + (key.0.wrapping_sub(self.first().0) & (BLOCK_BYTES - 1))
    }
}

const INTERVAL_WORDS: usize = 2 + Rule::WORDS / 2;

impl Words<INTERVAL_WORDS> for Interval {
    fn to_words(self) -> (u32, [u64; INTERVAL_WORDS]) {
        let rule = self.rule.to_words();
        let half = |index: usize| u64::from(rule.get(index).copied().unwrap_or(0));
        let words = core::array::from_fn(|word| match word {
            0 => self.keys,
            1 => self.frame,
            _ => half(2 * word - 3) | half(2 * word - 2) << 32,
        });
        (rule[0], words)
    }

    #[inline(always)]
    unsafe fn from_words(first: u32, words: [u64; INTERVAL_WORDS]) -> Self {
        let rule = core::array::from_fn(|half| match half {
            0 => first,
            _ => (words[(half + 3) / 2] >> (32 * ((half + 1) % 2))) as u32,
        });
        // SAFETY: these are the rule's words again, by the caller's promise.
        Self { keys: words[0], frame: words[1], rule: unsafe { Rule::from_words(rule) } }
    }
}

type Way = SeqLock<Interval, INTERVAL_WORDS>;

#[repr(align(64))]
struct Entry(Way);

static TABLE: [Entry; ENTRIES] = [const { Entry(SeqLock::new()) }; _];

#[inline(always)]
fn first_way(name: u64) -> usize {
    (name.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - ENTRIES.ilog2())) as usize
}

/// The entries that may hold what is filed under `name`. They lie in one page.
#[inline(always)]
fn ways(name: u64) -> impl Iterator<Item = &'static Way> + Clone {
    let first = first_way(name);
    (0..WAYS).map(move |way| &TABLE[first ^ way].0)
}

#[inline(always)]
fn search(name: u64, key: Key) -> Option<Interval> {
    // Ways fill in order, so an empty one ends the search.
    ways(name).map_while(SeqLock::read).find(|interval| interval.covers(key))
}

#[inline(always)]
pub fn find(key: Key) -> Option<Interval> {
    let long = if key.is_call() { None } else { search(key.0 / BLOCK_BYTES, key) };
    long.or_else(|| search(key.0, key))
}

/// `note` gets the bit for the part of the table that is used, and says whether the code is still
/// loaded. It comes last, so that either it or [`forget`] sees a rule that races with an unloading.
pub fn insert(key: Key, interval: Interval, note: impl FnOnce(u64) -> bool) {
    let is_free = |way: &&Way| way.read().is_none_or(|old| old.len() == 0);
    let name = if interval.len() >= LONG_BYTES { key.0 / BLOCK_BYTES } else { key.0 };
    // The low bits of the clock choose whom to evict.
    let victim = crate::arch::cycles().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - WAYS.ilog2());
    if let Some(way) = ways(name).find(is_free).or_else(|| ways(name).nth(victim as usize))
        && way.try_write(interval)
        && !note(1 << (first_way(name) / PART_ENTRIES))
    {
        way.try_write(Interval::EMPTY);
    }
}

/// Drops the rules of code that has been unloaded.
pub fn forget(code: Removed) {
    let parts = TABLE.chunks(PART_ENTRIES).enumerate();
    let used = parts.filter(|(part, _)| code.cache_parts >> part & 1 != 0);
    for Entry(way) in used.flat_map(|(_, entries)| entries) {
        if way.read().is_some_and(|interval| code.addresses.contains(&interval.first().address())) {
            way.try_write(Interval::EMPTY);
        }
    }
}

/// Makes sure that no insertion faults. A `fork` would write-protect the table until each page had
/// been copied, so a child gets an empty one instead.
pub fn touch() {
    let (start, len, page) = (TABLE.as_ptr() as usize, size_of_val(&TABLE), sys::page_size());
    let first_whole = start.next_multiple_of(page);
    let whole_len = (start + len - first_whole) & !(page - 1);
    // SAFETY: the table is a writable static, and any of its entries may be zeros.
    unsafe {
        let _ = syscall!(SYS_madvise, first_whole, whole_len, libc::MADV_WIPEONFORK);
        sys::touch_pages(start, len);
    }
}
