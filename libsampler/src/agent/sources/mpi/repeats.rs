//! A loop that is fast enough to show our work repeats one call. So a hurried thread remembers what its
//! last send and its last receive added to, and adds the next ones there with no look-up.

use super::peers::Stamp;
use super::sequences::Turn;
use crate::agent::sources::calls::{Site, Tally};
use core::cell::Cell;
use core::mem::MaybeUninit;

/// Zeros are an empty one, since no key starts with 0.
pub struct Memo<T, const WORDS: usize> {
    key: [Cell<usize>; WORDS],
    value: Cell<MaybeUninit<T>>,
}

impl<T: Copy, const WORDS: usize> Memo<T, WORDS> {
    #[inline(always)]
    pub fn recall(&self, key: [usize; WORDS]) -> Option<T> {
        let is_same =
            key[0] != 0 && self.key.iter().zip(key).all(|(known, word)| known.get() == word);
        // SAFETY: it was set with the key.
        is_same.then(|| unsafe { self.value.get().assume_init() })
    }

    pub fn keep(&self, key: [usize; WORDS], value: T) {
        self.key.iter().zip(key).for_each(|(known, word)| known.set(word));
        self.value.set(MaybeUninit::new(value));
    }

    pub fn forget(&self) {
        self.key[0].set(0);
    }
}

/// Where a message with one peer and tag is counted.
#[derive(Clone, Copy)]
pub struct Entry {
    pub tally: Tally,
    pub turn: Turn,
    pub stamp: Stamp,
}

impl Entry {
    #[inline(always)]
    pub fn add(self) {
        self.tally.add(1);
        self.turn.following();
    }
}

pub struct Repeats {
    /// Its site, and its cell of the matrix.
    pub send: Memo<(Entry, &'static Site, Tally), 8>,
    /// The call of the thread's [`super::reception::Reception`].
    pub receive: Memo<(&'static Site, Tally), 4>,
    pub arrival: Memo<Entry, 5>,
    /// The receive whose peer was last noted for the collector.
    pub awaited: Memo<(), 4>,
}

impl Repeats {
    pub fn forget(&self) {
        self.send.forget();
        self.receive.forget();
        self.arrival.forget();
        self.awaited.forget();
    }
}
