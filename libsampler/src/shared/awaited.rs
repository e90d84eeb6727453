//! What a thread waits for: other ranks in an MPI call, or an OpenMP lock.

use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// Enough for a send to each neighbour in three dimensions, and a receive from each.
pub const MOST_NEEDS: usize = 62;
/// The locks that one thread can be known to hold at a time.
pub const MOST_LOCKS: usize = 4;

/// The needs of the thread's last call that could wait. Nothing is written when a call returns, so
/// they count only while that call is on the stack.
#[repr(C, align(64))]
pub struct Awaited {
    /// Of the call, or 0.
    pub return_address: AtomicU64,
    pub len: AtomicU32,
    /// Polls note their needs only while the collector has set this.
    pub wants_polls: AtomicU32,
    /// Each is a packed [`Need`].
    pub needs: [AtomicU64; MOST_NEEDS],
}

/// Ranks are those of the whole job. `None` stands for any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Unknown,
    Receive {
        peer: Option<u32>,
        tag: Option<u32>,
    },
    Send {
        peer: Option<u32>,
        tag: Option<u32>,
    },
    /// With `needs_all`, no rank can leave it before all have come.
    Collective {
        members: Members,
        needs_all: bool,
    },
}

/// The `size` ranks from `first` on, `stride` apart. That is 0 if they are not evenly spaced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Members {
    pub first: u32,
    pub stride: u32,
    pub size: u32,
}

const KIND_SHIFT: u32 = 61;
const RANK_BITS: u32 = 22;
const STRIDE_BITS: u32 = KIND_SHIFT - 2 * RANK_BITS;

#[inline(always)]
fn field(word: u64, shift: u32, bits: u32) -> u32 {
    (word >> shift & ((1 << bits) - 1)) as u32
}

impl Members {
    /// 0 if they do not fit.
    #[inline(always)]
    pub fn pack(self) -> u64 {
        let [first, stride, size] = [self.first, self.stride, self.size].map(u64::from);
        let fits = (first | size) >> RANK_BITS == 0 && stride >> STRIDE_BITS == 0;
        if fits { (stride << RANK_BITS | size) << RANK_BITS | first } else { 0 }
    }

    #[inline(always)]
    pub fn unpack(word: u64) -> Self {
        Self {
            first: field(word, 0, RANK_BITS),
            size: field(word, RANK_BITS, RANK_BITS),
            stride: field(word, 2 * RANK_BITS, STRIDE_BITS),
        }
    }
}

impl Need {
    #[inline(always)]
    pub fn pack(self) -> u64 {
        let or_any = |number: Option<u32>| number.map_or(0, |it| u64::from(it) + 1);
        let (kind, rest) = match self {
            Self::Unknown => (0, 0),
            Self::Receive { peer, tag } => (1, or_any(peer) << u32::BITS | or_any(tag)),
            Self::Send { peer, tag } => (2, or_any(peer) << u32::BITS | or_any(tag)),
            Self::Collective { members, needs_all } => (3 + u64::from(needs_all), members.pack()),
        };
        if rest >> KIND_SHIFT == 0 { kind << KIND_SHIFT | rest } else { 0 }
    }

    pub fn unpack(word: u64) -> Self {
        let peer = field(word, u32::BITS, KIND_SHIFT - u32::BITS).checked_sub(1);
        let tag = (word as u32).checked_sub(1);
        match word >> KIND_SHIFT {
            1 => Self::Receive { peer, tag },
            2 => Self::Send { peer, tag },
            kind @ (3 | 4) => {
                Self::Collective { members: Members::unpack(word), needs_all: kind == 4 }
            }
            _ => Self::Unknown,
        }
    }
}

/// Each is known by its address. 0 is none.
#[repr(C)]
pub struct Locks {
    pub wanted: AtomicU64,
    pub held: [AtomicU64; MOST_LOCKS],
}

impl Locks {
    /// One that is taken replaces 0, and 0 replaces one that is released.
    #[inline(always)]
    pub fn replace_held(&self, old: u64, new: u64) {
        if let Some(place) = self.held.iter().find(|place| place.load(Relaxed) == old) {
            place.store(new, Relaxed);
        }
    }

    pub fn holds(&self, lock: u64) -> bool {
        self.held.iter().any(|place| place.load(Relaxed) == lock)
    }

    pub fn clear(&self) {
        self.held.iter().chain([&self.wanted]).for_each(|place| place.store(0, Relaxed));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_need_is_kept_whole_or_not_at_all() {
        let members = Members { first: 4_000_000, stride: 100_000, size: 3 };
        for need in [
            Need::Unknown,
            Need::Receive { peer: None, tag: Some(i32::MAX as u32) },
            Need::Send { peer: Some(0), tag: None },
            Need::Collective { members, needs_all: true },
        ] {
            assert_eq!(Need::unpack(need.pack()), need);
        }
        assert_eq!(Need::Send { peer: Some(1 << 30), tag: None }.pack(), Need::Unknown.pack());
        assert_eq!(Members { stride: 1 << 20, ..members }.pack(), Members::default().pack());
    }
}
