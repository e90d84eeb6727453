//! A source's own records, found by a key. They lie in the shared memory, as the only memory that can
//! be had everywhere, but the collector never sees them.
//!
//! Each bucket is a binary trie, as in a thread's tree. Nothing is removed. Any thread may add.

use super::memory;
use crate::shared::Plain;
use core::marker::PhantomData;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64};

pub type Key = [u64; 2];

#[repr(C)]
struct Entry<T> {
    key: [AtomicU64; 2],
    branches: [AtomicU32; 2],
    value: T,
}

// SAFETY: atomic integers, and a type that consists of such.
unsafe impl<T: Plain> Plain for Entry<T> {}

/// All-zero bytes are an empty one. A forked child must [clear](Self::clear) those that it inherits.
pub struct Table<T, const BUCKETS: usize>([AtomicU32; BUCKETS], PhantomData<T>);

/// Every bit of the result depends on every bit of the key.
#[inline(always)]
pub fn mix([first, second]: Key) -> u64 {
    let wide = u128::from(first ^ second.rotate_left(30)) * 0x9e37_79b9_7f4a_7c15;
    wide as u64 ^ (wide >> 64) as u64
}

impl<T: Plain + 'static, const BUCKETS: usize> Table<T, BUCKETS> {
    pub const fn new() -> Self {
        Self([const { AtomicU32::new(0) }; BUCKETS], PhantomData)
    }

    /// It writes to no page that is still untouched.
    pub fn clear(&self) {
        self.0.iter().filter(|it| it.load(Relaxed) != 0).for_each(|it| it.store(0, Relaxed));
    }

    #[inline(always)]
    pub fn find(&self, key: Key) -> Option<&'static T> {
        self.search(key).ok()
    }

    /// A new record is all zeros. `None` if the memory is full.
    #[inline(always)]
    pub fn find_or_add(&self, key: Key) -> Option<&'static T> {
        self.find(key).or_else(|| self.add(key))
    }

    /// The error is the empty branch where the key belongs.
    #[inline(always)]
    fn search(&self, key: Key) -> Result<&'static T, Option<&AtomicU32>> {
        let mut hash = mix(key);
        let mut branch = &self.0[(hash >> u32::BITS) as usize % BUCKETS];
        for _ in 0..u64::BITS {
            let entry = memory::region().get::<Entry<T>>(branch.load(Acquire));
            let entry = entry.ok_or(Some(branch))?;
            if entry.key[0].load(Relaxed) == key[0] && entry.key[1].load(Relaxed) == key[1] {
                return Ok(&entry.value);
            }
            branch = &entry.branches[hash as usize & 1];
            hash >>= 1;
        }
        Err(None)
    }

    #[cold]
    #[inline(never)]
    fn add(&self, key: Key) -> Option<&'static T> {
        let (offset, entry) = memory::allocate::<Entry<T>>()?;
        entry.key.iter().zip(key).for_each(|(place, word)| place.store(word, Relaxed));
        for _ in 0..u64::BITS {
            match self.search(key) {
                Ok(value) => return Some(value),
                Err(branch) => drop(branch?.compare_exchange(0, offset, Release, Relaxed)),
            }
        }
        None
    }
}

/// Leads from one such record to another, or nowhere.
#[repr(transparent)]
pub struct Pointer<T>(AtomicU32, PhantomData<T>);

impl<T: Plain + 'static> Pointer<T> {
    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        memory::region().get(self.0.load(Relaxed))
    }

    #[inline(always)]
    pub fn set(&self, record: Option<&'static T>) {
        self.0.store(record.map_or(0, |it| memory::region().offset_of(it)), Relaxed);
    }
}
