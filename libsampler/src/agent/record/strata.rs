//! Chooses items at random in proportion to their sizes, with no floating point.
//!
//! The items are laid end to end and cut into blocks, and each block has one point at a random place.
//! An item stands for the blocks whose points it holds, so its expected weight is its size. One that is
//! as long as a block stands for itself.

use super::handler::table::mix;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// For one thread. With all-zero bytes, the first item is chosen.
#[repr(C)]
pub struct Strata {
    block: AtomicU64,
    /// The distance to the next point, and the rest of its block.
    before: AtomicU64,
    after: AtomicU64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Itself,
    /// It stands for so much.
    Drawn(u64),
}

impl Strata {
    /// Whether the item is passed over. If not, call [`Self::choose`].
    #[inline(always)]
    pub fn skips(&self, size: u64) -> bool {
        let before = self.before.load(Relaxed);
        let skips = size <= before && size < self.block.load(Relaxed);
        if skips {
            self.before.store(before - size, Relaxed);
        }
        skips
    }

    /// Starts afresh, with blocks of this length.
    pub fn begin(&self, block: u64, seed: u64) {
        self.next_block(0, block, seed);
    }

    fn next_block(&self, distance: u64, block: u64, seed: u64) {
        let block = block.max(1);
        let place = mix([mix([seed, block]), distance]) % block;
        self.block.store(block, Relaxed);
        self.before.store(distance.saturating_add(place), Relaxed);
        self.after.store(block - 1 - place, Relaxed);
    }

    /// Later blocks get about this length.
    pub fn choose(&self, size: u64, block: u64, seed: u64) -> Choice {
        let old = self.block.load(Relaxed);
        if size >= old {
            if block != old {
                self.begin(block, seed);
            }
            return Choice::Itself;
        }
        let (mut rest, mut weight) = (size, 0_u64);
        while let Some(beyond) = rest.checked_sub(self.before.load(Relaxed).saturating_add(1)) {
            (rest, weight) = (beyond, weight.saturating_add(self.block.load(Relaxed)));
            self.next_block(self.after.load(Relaxed), block.max(old / 2), seed ^ weight);
        }
        self.before.store(self.before.load(Relaxed).saturating_sub(rest), Relaxed);
        Choice::Drawn(weight)
    }
}
