//! The sampled blocks that are live. Any thread may add or take one, and none waits for another.

use super::paths;
use crate::agent::record::store;
use crate::agent::system::handler::hash;
use crate::agent::system::process;
use crate::shared::{Limit, plain};
use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU16, AtomicU32, AtomicU64};

/// In place of an address.
const VACANT: u64 = 0;
const CHANGING: u64 = 1;

#[derive(Clone, Copy)]
pub struct Block {
    pub address: u64,
    pub size: u64,
    /// The bytes that it stands for.
    pub weight: u64,
    /// The offset of its `HeapPath`.
    pub path: u32,
}

impl Block {
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.size)
    }

    pub fn weight_of(&self, bytes: u64) -> u64 {
        (u128::from(self.weight) * u128::from(bytes) / u128::from(self.size.max(1))) as u64
    }

    /// The part of it that lies in a range. It may be empty.
    pub fn within(&self, range: Range<u64>) -> Self {
        let address = self.address.max(range.start);
        let size = self.end().min(range.end).saturating_sub(address);
        Self { address, size, weight: self.weight_of(size), path: self.path }
    }

    pub fn acquire(&self) {
        paths::change(self.path, self.weight as i64);
    }

    pub fn release(&self) {
        paths::change(self.path, (self.weight as i64).wrapping_neg());
    }
}

/// It is never removed from its chain, but is used again.
#[repr(C)]
struct Slot {
    older: AtomicU32,
    path: AtomicU32,
    address: AtomicU64,
    size: AtomicU64,
    weight: AtomicU64,
}
plain!(Slot, older);

impl Slot {
    fn block(&self, address: u64) -> Block {
        let (size, weight) = (self.size.load(Relaxed), self.weight.load(Relaxed));
        Block { address, size, weight, path: self.path.load(Relaxed) }
    }

    fn claim(&self, address: u64) -> bool {
        self.address.compare_exchange(address, CHANGING, Acquire, Relaxed).is_ok()
    }
}

pub struct Blocks<const CHAINS: usize> {
    /// Apart from the chains, since these are all that the usual `free` reads.
    lengths: [AtomicU16; CHAINS],
    chains: [AtomicU32; CHAINS],
    is_used: AtomicBool,
}

impl<const CHAINS: usize> Blocks<CHAINS> {
    pub const fn new() -> Self {
        Self {
            lengths: [const { AtomicU16::new(0) }; _],
            chains: [const { AtomicU32::new(0) }; _],
            is_used: AtomicBool::new(false),
        }
    }

    /// For a forked child, whose profile has only what it allocates itself.
    pub fn clear(&self) {
        if self.is_used.swap(false, Relaxed) {
            for (chain, length) in self.chains.iter().zip(&self.lengths) {
                if chain.load(Relaxed) != 0 {
                    chain.store(0, Relaxed);
                    length.store(0, Relaxed);
                }
            }
        }
    }

    #[inline(always)]
    fn index(key: u64) -> usize {
        hash(key as usize, CHAINS.ilog2()) % CHAINS
    }

    #[inline(always)]
    pub fn may_hold(&self, key: u64) -> bool {
        self.lengths[Self::index(key)].load(Relaxed) != 0
    }

    fn slots(&self, key: u64) -> impl Iterator<Item = &'static Slot> {
        store::region().list::<Slot>(&self.chains[Self::index(key)]).map(|(_, slot)| slot)
    }

    /// Returns whether there was room.
    pub fn add(&self, key: u64, block: Block) -> bool {
        let vacant =
            self.slots(key).find(|it| it.address.load(Relaxed) == VACANT && it.claim(VACANT));
        let Some(slot) = vacant.or_else(|| self.new_slot(key)) else {
            store::reached(Limit::HeapBlocks);
            return false;
        };
        slot.size.store(block.size, Relaxed);
        slot.weight.store(block.weight, Relaxed);
        slot.path.store(block.path, Relaxed);
        self.lengths[Self::index(key)].fetch_add(1, Relaxed);
        slot.address.store(block.address, Release);
        true
    }

    fn new_slot(&self, key: u64) -> Option<&'static Slot> {
        process::owns_state().then_some(())?;
        let (offset, slot) = store::allocate::<Slot>()?;
        slot.address.store(CHANGING, Relaxed);
        self.is_used.store(true, Relaxed);
        store::publish(&self.chains[Self::index(key)], (offset, slot));
        Some(slot)
    }

    /// Removes one block that was added under this key.
    pub fn take(&self, key: u64, is_wanted: impl Fn(&Block) -> bool) -> Option<Block> {
        // A forked child that could not be profiled has chains that lead nowhere.
        process::is_profiled().then_some(())?;
        self.slots(key).find_map(|slot| {
            let address = slot.address.load(Acquire);
            (address > CHANGING && is_wanted(&slot.block(address)) && slot.claim(address)).then(
                || {
                    let block = slot.block(address);
                    self.lengths[Self::index(key)].fetch_sub(1, Relaxed);
                    slot.address.store(VACANT, Release);
                    block
                },
            )
        })
    }
}
