//! The intervals that all threads share: an address range and its rule, one to a cache line.
//!
//! An interval is filed under a block of addresses. A long one goes under its kilobyte, so that one
//! entry serves a whole loop. A short one goes under its exact address, and so does a return
//! address, whose entry also records that it really follows a call.

use crate::agent::loader::handler::code_map::Removed;
use crate::agent::system::handler::seqlock::{SeqLock, Words};
use crate::cycles;
use crate::unwind::{Interval, Key};

const ENTRIES: usize = 8192;
const WAYS: usize = 4;
/// A module notes which parts of the table have its rules, in the bits of one word.
const PART_ENTRIES: usize = ENTRIES / u64::BITS as usize;
const LONG_BYTES: u64 = 24;

impl Words<{ Interval::WORDS }> for Interval {
    #[inline(always)]
    fn to_words(self) -> (u32, [u64; Interval::WORDS]) {
        self.split()
    }

    #[inline(always)]
    unsafe fn from_words(half: u32, words: [u64; Interval::WORDS]) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::join(half, words) }
    }
}

type Way = SeqLock<Interval, { Interval::WORDS }>;

#[repr(align(64))]
pub struct Entry(Way);

pub(in crate::agent::unwind) static TABLE: [Entry; ENTRIES] = [const { Entry(SeqLock::new()) }; _];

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

/// A plain loop over [`ways`], whose iterator the compiler would not inline.
#[inline(always)]
fn search(name: u64, key: Key) -> Option<Interval> {
    let first = first_way(name);
    for way in 0..WAYS {
        // Ways fill in order, so an empty one ends the search.
        let interval = TABLE[first ^ way].0.read()?;
        if interval.covers(key) {
            return Some(interval);
        }
    }
    None
}

#[inline(always)]
pub fn prefetch(key: Key) {
    let name = if key.is_call() { key.bits() } else { key.bits() / Interval::BLOCK_BYTES };
    cycles::prefetch(&TABLE[first_way(name)]);
}

#[inline(always)]
pub fn find(key: Key) -> Option<Interval> {
    let long = if key.is_call() { None } else { search(key.bits() / Interval::BLOCK_BYTES, key) };
    if long.is_some() { long } else { search(key.bits(), key) }
}

/// `note` gets the bit for the part of the table that is used, and says whether the code is still
/// loaded. It comes last, so that either it or [`forget`] sees a rule that races with an unloading.
pub fn insert(key: Key, interval: Interval, note: impl FnOnce(u64) -> bool) {
    let is_free = |way: &&Way| way.read().is_none_or(|old| old.key_count() == 0);
    let name = if interval.key_count() >= LONG_BYTES {
        key.bits() / Interval::BLOCK_BYTES
    } else {
        key.bits()
    };
    // The low bits of the clock choose whom to evict.
    let victim = cycles::now().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - WAYS.ilog2());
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
