//! A loop that is fast enough to show our work repeats a few calls. So a thread remembers what its
//! last send, receive and tests added to, and adds the next ones there with no look-up.
//!
//! That holds only while no other thread calls MPI, since one could free a communicator.

use super::has_several_threads;
use super::sequences::Sequence;
use crate::agent::loader::redirect::{Call, Hook};
use crate::agent::record::{Counter, start_stop};
use crate::agent::sources::calls::{Site, Tally};
use core::cell::Cell;
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicU64;

const TEST_SITES: usize = 4;

/// What holds for the calls from one place that have the same `WORDS` arguments from `FIRST` on. Zeros
/// are an empty one.
pub struct Memo<T, const FIRST: usize, const WORDS: usize> {
    place: Cell<usize>,
    hook: Cell<usize>,
    epoch: Cell<u32>,
    words: [Cell<usize>; WORDS],
    value: Cell<MaybeUninit<T>>,
}

impl<T: Copy, const FIRST: usize, const WORDS: usize> Memo<T, FIRST, WORDS> {
    #[inline(always)]
    pub fn recall<H>(&self, hook: &Hook<H>, call: &Call) -> Option<T> {
        let mut is_same = self.place.get() == call.return_address()
            && self.hook.get() == core::ptr::from_ref(hook).addr()
            && self.epoch.get() == start_stop::epoch()
            && !has_several_threads();
        for (index, word) in self.words.iter().enumerate() {
            is_same = is_same && word.get() == call.argument(FIRST + index);
        }
        // SAFETY: it was set with the hook, which is never 0.
        is_same.then(|| unsafe { self.value.get().assume_init() })
    }

    pub fn keep<H>(&self, hook: &Hook<H>, call: &Call, value: T) {
        self.place.set(call.return_address());
        self.hook.set(core::ptr::from_ref(hook).addr());
        self.epoch.set(start_stop::epoch());
        self.words.iter().zip(FIRST..).for_each(|(word, index)| word.set(call.argument(index)));
        self.value.set(MaybeUninit::new(value));
    }

    pub fn forget(&self) {
        self.hook.set(0);
    }
}

/// Where a call with no bytes is counted.
#[derive(Clone, Copy)]
pub struct Counting {
    site: &'static Site,
    pub tally: Tally,
}

impl Counting {
    pub fn new(site: &'static Site, tally: Tally) -> Self {
        Self { site, tally }
    }

    /// False, with nothing counted, if the call's path is due to be drawn.
    #[inline(always)]
    pub fn add(self) -> bool {
        self.site.passes_undrawn().then(|| self.tally.calls.add(1)).is_some()
    }
}

#[derive(Clone, Copy)]
pub struct Sending {
    pub site: &'static Site,
    pub tally: Tally,
    /// Its cell of the matrix.
    pub traffic: Tally,
    pub sequence: Sequence,
}

#[derive(Clone, Copy)]
pub struct Receiving {
    pub counting: Counting,
    /// The place of the call whose peer the collector has been told.
    pub awaited: &'static AtomicU64,
}

/// A message like the last that the thread's [`super::reception::Reception`] got.
#[derive(Clone, Copy)]
pub struct Arriving {
    pub status: [u32; 6],
    /// Where its call was counted before its size was known.
    pub counted: Counter,
    pub tally: Tally,
    pub sequence: Sequence,
}

pub struct Repeats {
    /// By count, datatype, peer, tag and communicator.
    pub send: Memo<Sending, 1, 5>,
    /// By the last three of those.
    pub receive: Memo<Receiving, 3, 3>,
    pub arrival: Cell<Option<Arriving>>,
    tests: [Memo<Counting, 0, 0>; TEST_SITES],
}

impl Repeats {
    #[inline(always)]
    pub fn test(&self, call: &Call) -> &Memo<Counting, 0, 0> {
        let place = call.return_address();
        &self.tests[(place ^ place >> 4) % TEST_SITES]
    }

    pub fn forget(&self) {
        self.send.forget();
        self.receive.forget();
        self.arrival.set(None);
        self.tests.iter().for_each(Memo::forget);
    }
}
