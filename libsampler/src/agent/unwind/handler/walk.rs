//! The handler's use of the walker: its own thread's memory, and rules from the shared cache.

use super::rule_cache;
use super::rules::{self, GENERATED_FRAME, NEW_LIBRARY_FRAME};
use super::stack::{CopiedStack, StackReader};
use crate::frame::Partial;
use crate::shared::count;
use crate::unwind::build::Source;
use crate::unwind::{Detour, Interval, Key, Memory, Path, Registers, Rules, Stack, Step, Walker};
use core::marker::PhantomData;
use core::sync::atomic::AtomicU64;

/// A source's own frames, at which a path goes on somewhere else than in the caller.
pub trait Links {
    /// The frame that stands for this call, if it is a link.
    fn link_at(_call: Key) -> Option<u64> {
        None
    }

    #[inline(always)]
    fn is_link(_frame: u64) -> bool {
        false
    }

    /// `fp` is the link's frame pointer, and `name` gives the frame of any call. The call that a
    /// [`Detour::Link`] leads to must be unable to return while this thread is under the link.
    fn follow(
        _link: u64,
        _fp: u64,
        _memory: &impl Memory,
        _name: impl Fn(Key) -> Option<u64>,
    ) -> Option<Detour> {
        None
    }
}

struct CachedRules<'a, 'room, L> {
    memory: &'a StackReader<'room>,
    built: &'a AtomicU64,
    links: PhantomData<L>,
}

impl<L: Links> Rules for CachedRules<'_, '_, L> {
    #[inline(always)]
    fn find(&self, key: Key, source: Source) -> Result<Interval, Partial> {
        if source == Source::Tables {
            if let Some(interval) = rule_cache::find(key) {
                return Ok(interval);
            }
            count(self.built, 1);
        }
        rules::build::<L>(key, source)
    }

    #[inline(always)]
    fn is_lasting(&self, frame: u64) -> bool {
        !matches!(frame, GENERATED_FRAME | NEW_LIBRARY_FRAME) && !L::is_link(frame)
    }

    fn detour(&self, frame: u64, fp: u64) -> Option<Detour> {
        let name = |call| Some(self.find(call, Source::Tables).ok()?.frame(call));
        let detour = L::is_link(frame).then(|| L::follow(frame, fp, self.memory, name))??;
        if let Detour::Link { caller, stack, .. } = &detour {
            self.memory.link(*stack, caller.sp());
        }
        Some(detour)
    }
}

/// Leaves the frames in `path`, and counts the rules that it `built`. An error says why the frames
/// do not reach the outermost one.
#[inline(always)]
pub fn walk<L: Links, const FRAMES: usize>(
    path: &mut Path<[Step; FRAMES]>,
    top: &Registers,
    stack: Stack,
    copies: &mut CopiedStack,
    built: &AtomicU64,
) -> Result<(), Partial> {
    let memory = &StackReader::new(stack, top.sp(), copies);
    let rules = &CachedRules::<L> { memory, built, links: PhantomData };
    Walker { rules, memory, stack }.walk(path, top)
}
