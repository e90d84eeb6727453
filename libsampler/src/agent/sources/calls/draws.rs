//! Chooses the calls of a site whose whole paths are captured.
//!
//! The calls are cut into blocks, and one call at a random place in each stands for its block. A fixed
//! stride would fall in step with the program. Blocks grow with the count, so draws grow with its
//! logarithm.

use super::sites::key_of;
use super::{Operation, STATE, Site};
use crate::agent::loader::redirect::Call;
use crate::agent::record::handler::table::mix;
use crate::agent::record::{self, Counter, Funds, Recorder};
use crate::agent::sources::capture;
use crate::agent::system::machine::cycles_per_microsecond;
use crate::cycles;
use crate::shared::Label;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// A block is this part of the calls so far, at a site whose draws keep finding one path.
const FEWEST_BLOCKS: u32 = 12;
/// So many more are granted when a draw finds another path than the last. They fade by this part of
/// them at each draw that does not.
const MORE_BLOCKS: u32 = 116;
const FADING_DIVISOR: u32 = 12;
/// Draws take about a millisecond for so many calls. From then on a site gets one of those further blocks
/// for each stretch of its life, so that a fast loop spends under a thousandth of its time on them.
const FREELY_DRAWN_CALLS: u64 = 1 << 14;
const STRETCH_US: u64 = 8000;
/// For a thread with so many sites that their draws have used up its allowance: at a site with one path,
/// and at one with several.
const BLOCKS_IF_SPENT: [u64; 2] = [4, 8];
const LARGEST_BLOCK: u64 = 1 << 30;

#[repr(C)]
pub struct Draws {
    /// The calls before the next draw, and those of its block that follow it.
    before: AtomicU32,
    after: AtomicU32,
    block: AtomicU32,
    more_blocks: AtomicU32,
    calls: AtomicU64,
    /// In cycles.
    began: AtomicU64,
    last_path: AtomicU32,
}

/// A call whose path is known, and for how many calls it stands.
#[derive(Clone, Copy)]
pub struct Drawn {
    /// Any keyed counter at the end of the path.
    pub path: Counter,
    pub calls: u32,
}

impl Draws {
    pub fn reset(&self) {
        let words = [&self.before, &self.after, &self.block, &self.more_blocks, &self.last_path];
        words.into_iter().for_each(|word| word.store(0, Relaxed));
        self.calls.store(0, Relaxed);
        self.began.store(cycles::now(), Relaxed);
    }

    /// Returns the length of the block that ends.
    fn next_block(&self, path: u32, is_affordable: bool) -> u32 {
        let ended = self.block.load(Relaxed).max(1);
        let calls = self.calls.load(Relaxed).wrapping_add(ended.into());
        let more = match (self.last_path.swap(path, Relaxed), self.more_blocks.load(Relaxed)) {
            (last, more) if last == path || last == 0 => more - more.div_ceil(FADING_DIVISOR),
            _ => MORE_BLOCKS,
        };
        let now = cycles::now();
        let age = now.saturating_sub(self.began.load(Relaxed));
        let affordable = match calls {
            ..FREELY_DRAWN_CALLS => u64::MAX,
            _ => age / (STRETCH_US * cycles_per_microsecond()).max(1),
        };
        let blocks = match is_affordable {
            true => u64::from(FEWEST_BLOCKS) + affordable.min(more.into()),
            false => BLOCKS_IF_SPENT[usize::from(more != 0)],
        };
        let block = (calls / blocks).clamp(1, LARGEST_BLOCK);
        let place = (mix([now, calls]) % block) as u32;
        self.before.store(self.after.load(Relaxed).wrapping_add(place), Relaxed);
        self.after.store(block as u32 - 1 - place, Relaxed);
        self.block.store(block as u32, Relaxed);
        self.more_blocks.store(more, Relaxed);
        self.calls.store(calls, Relaxed);
        ended
    }
}

impl Site {
    /// Call it once for each call.
    #[inline(always)]
    pub fn draw<T: Operation>(&self, call: &Call) -> Option<Drawn> {
        if self.passes_undrawn() { None } else { self.draw_now::<T>(call, None) }
    }

    /// The same for a call whose size is known, which it also weighs.
    #[inline(always)]
    pub fn draw_and_weigh<T: Operation>(&self, call: &Call, bytes: u64) {
        if !self.passes_undrawn() {
            self.draw_now::<T>(call, Some(bytes));
        }
    }

    /// If so, that stands for [`Self::draw`].
    #[inline(always)]
    pub fn passes_undrawn(&self) -> bool {
        let before = &self.draws.before;
        before.load(Relaxed).checked_sub(1).inspect(|&fewer| before.store(fewer, Relaxed)).is_some()
    }

    #[cold]
    #[inline(never)]
    fn draw_now<T: Operation>(&self, call: &Call, bytes: Option<u64>) -> Option<Drawn> {
        let (allowance, start) = (&STATE.current()?.allowance, cycles::now());
        let is_affordable = allowance.funds(start) < Funds::Spent;
        let drawn = record::with_recorder(|recorder| {
            let path = self.path::<T>(recorder, call);
            let calls = self.draws.next_block(path.map_or(0, Counter::offset), is_affordable);
            let drawn = Drawn { path: path?, calls };
            bytes.and_then(|bytes| drawn.add::<T>(recorder, 1, bytes));
            Some(drawn)
        });
        allowance.charge(start);
        drawn
    }

    fn path<T: Operation>(&self, recorder: &mut Recorder, call: &Call) -> Option<Counter> {
        let mut caller = capture(recorder, &call.registers());
        caller.frame = self.caller.load(Relaxed);
        let operation = recorder.below(caller, Label::Name(self.name.load(Relaxed)))?;
        let class = recorder.below(operation, key_of(0))?;
        recorder.counter(class, &T::METRICS.calls)
    }
}

impl Drawn {
    /// Once its size is known. `calls` is 0 for further bytes of a call that has been weighed.
    #[cold]
    #[inline(never)]
    pub fn weigh<T: Operation>(self, calls: u64, bytes: u64) {
        record::with_recorder(|recorder| self.add::<T>(recorder, calls, bytes));
    }

    fn add<T: Operation>(self, recorder: &mut Recorder, calls: u64, bytes: u64) -> Option<Counter> {
        let class = recorder.beside(self.path, key_of(bytes))?;
        recorder.add(class, &T::METRICS.calls, calls * u64::from(self.calls))?;
        recorder.add(class, &T::METRICS.bytes, bytes.saturating_mul(self.calls.into()))
    }
}
