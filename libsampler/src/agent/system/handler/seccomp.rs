//! Keeps the agent to the system calls that the program's own seccomp filters allow.
//!
//! Each filter is copied as the program installs it, and run on each of the agent's calls before
//! the kernel sees it. A filter for one thread is taken to hold for all.

use crate::bpf::{Filter, Verdict};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

/// Room for two of the longest filters that the kernel takes, or hundreds of usual ones.
const MOST_WORDS: usize = 8200;

/// Each filter is its length, which is written last, and then its instructions.
static WORDS: [AtomicU64; MOST_WORDS] = [const { AtomicU64::new(0) }; _];
static USED: AtomicUsize = AtomicUsize::new(0);
static CONFINED: AtomicBool = AtomicBool::new(false);
static ALL_FORBIDDEN: AtomicBool = AtomicBool::new(false);

/// Whether the agent may make this call. The signal handler may ask.
#[inline(always)]
pub fn allows(number: i64, arguments: &[usize; 6]) -> bool {
    !CONFINED.load(Acquire) || all_filters_allow(number, arguments)
}

pub fn is_confined() -> bool {
    CONFINED.load(Acquire)
}

#[cold]
#[inline(never)]
fn all_filters_allow(number: i64, arguments: &[usize; 6]) -> bool {
    let mut rest = &WORDS[..];
    let mut filters = core::iter::from_fn(|| {
        let len = Some(rest.split_off_first()?.load(Acquire)).filter(|&len| len != 0)?;
        rest.split_off(..len as usize).map(Filter)
    });
    let address = all_filters_allow as *const () as u64;
    !ALL_FORBIDDEN.load(Relaxed)
        && filters.all(|filter| filter.verdict(number, address, arguments) == Verdict::Allowed)
}

/// A copy of a filter that the program is about to install.
pub struct NewFilter(Option<&'static [AtomicU64]>);

impl NewFilter {
    /// Strict mode allows nothing that the agent needs.
    pub const STRICT: Self = Self(None);

    /// One for which there is no room is taken to be as strict.
    pub fn copy(instructions: impl ExactSizeIterator<Item = u64>) -> Self {
        let start = USED.fetch_add(instructions.len() + 1, Relaxed);
        let words = WORDS.get(start..).and_then(|rest| rest.get(..=instructions.len()));
        let places = words.into_iter().flatten().skip(1);
        places.zip(instructions).for_each(|(place, word)| place.store(word, Relaxed));
        Self(words)
    }

    /// The worst that it may do to a call, whatever the arguments.
    pub fn worst_verdict(&self, number: i64) -> Verdict {
        match self.0 {
            Some([_, instructions @ ..]) => Filter(instructions).worst_verdict(number),
            _ => Verdict::Harmful,
        }
    }

    /// From now on the agent keeps to it.
    pub fn obey(self) {
        match self.0 {
            Some([len, instructions @ ..]) => len.store(instructions.len() as u64, Release),
            _ => ALL_FORBIDDEN.store(true, Relaxed),
        }
        CONFINED.store(true, SeqCst);
    }
}
