//! A value that a signal handler can read or replace without ever waiting.

use core::marker::PhantomData;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64, fence};

/// A value as plain integers: `LEN` words, and the half word that the version leaves free.
pub trait Words<const LEN: usize>: Copy {
    fn to_words(self) -> (u32, [u64; LEN]);

    /// # Safety
    /// The arguments must be one result of [`Self::to_words`].
    unsafe fn from_words(half: u32, words: [u64; LEN]) -> Self;
}

/// A reader may overlap a writer, so every word is atomic.
#[repr(C)]
pub struct SeqLock<T, const LEN: usize = 2> {
    /// 0 before the first write, and odd during any.
    version: AtomicU32,
    half: AtomicU32,
    words: [AtomicU64; LEN],
    value: PhantomData<T>,
}

impl<T: Words<LEN>, const LEN: usize> SeqLock<T, LEN> {
    pub const fn new() -> Self {
        let (version, half) = (AtomicU32::new(0), AtomicU32::new(0));
        Self { version, half, words: [const { AtomicU64::new(0) }; _], value: PhantomData }
    }

    pub fn is_empty(&self) -> bool {
        self.version.load(Relaxed) == 0
    }

    /// `None` if it is empty or being written.
    #[inline(always)]
    pub fn read(&self) -> Option<T> {
        let version = self.version.load(Acquire);
        if version == 0 || version & 1 != 0 {
            return None;
        }
        let half = self.half.load(Relaxed);
        let words = core::array::from_fn(|index| self.words[index].load(Relaxed));
        fence(Acquire);
        // SAFETY: no write began during the copy, and one had ended before it.
        (self.version.load(Relaxed) == version).then(|| unsafe { T::from_words(half, words) })
    }

    /// False if another write is under way.
    #[inline(always)]
    pub fn try_write(&self, value: T) -> bool {
        let (half, words) = value.to_words();
        let version = self.version.load(Relaxed) & !1;
        if self.version.compare_exchange(version, version | 1, Acquire, Relaxed).is_err() {
            return false;
        }
        fence(Release);
        self.half.store(half, Relaxed);
        self.words.iter().zip(words).for_each(|(place, word)| place.store(word, Relaxed));
        self.version.store(version.wrapping_add(2), Release);
        true
    }
}
