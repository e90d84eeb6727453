//! The handler's use of the walker: its own thread's memory, and rules from the shared cache.

use super::rule_cache;
use super::rules::{self, NEW_LIBRARY_FRAME};
use super::stack::{CopiedStack, StackReader};
use crate::frame::{Frame, Partial};
use crate::shared::count;
use crate::unwind::build::Source;
use crate::unwind::{
    Detour, Interpreted, Interval, Key, Memory, Path, Registers, Rules, Stack, Step, Walker,
};
use core::marker::PhantomData;
use core::sync::atomic::AtomicU64;

/// More than Python allows by default. A deeper stack keeps its innermost frames.
const MOST_INTERPRETED: usize = 1280;

/// An interpreter's part of the last walk. All-zero bytes are none.
#[repr(C)]
pub struct InterpretedFrames {
    len: usize,
    room: [Interpreted; MOST_INTERPRETED],
}

impl InterpretedFrames {
    /// Innermost first, with their labels and places.
    #[inline(always)]
    pub fn frames(&self) -> &[Interpreted] {
        self.room.get(..self.len).unwrap_or_default()
    }
}

/// The native frames of a walk, innermost first, and where it found them.
pub struct Walked<'a, Steps, M> {
    pub steps: Steps,
    pub top: &'a Registers,
    pub is_whole: bool,
    pub memory: &'a M,
    pub stack: Stack,
    /// Another thread's, on which the path ends.
    pub linked: Option<Stack>,
}

/// What a source adds to a walk: an interpreter's frames, and its own frames at which a path goes on
/// somewhere else than in the caller.
pub trait Links {
    /// Whether the process runs an interpreter. Once true, it must stay so.
    #[inline(always)]
    fn interleaves() -> bool {
        false
    }

    /// A walk has met this code for the first time.
    fn on_new_code(_key: Key) {}

    /// Fills the start of `room` with labelled and placed frames. Says how many, and why not all.
    fn interleave<'s>(
        _walked: Walked<impl Iterator<Item = &'s Step> + Clone, impl Memory>,
        _room: &mut [Interpreted],
    ) -> (usize, Result<(), Partial>) {
        (0, Ok(()))
    }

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
        rules::build::<L>(key, source, self.memory)
    }

    #[inline(always)]
    fn is_lasting(&self, frame: u64) -> bool {
        !Frame::is_generated(frame) && frame != NEW_LIBRARY_FRAME && !L::is_link(frame)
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
    interpreted: &mut InterpretedFrames,
    built: &AtomicU64,
) -> Result<(), Partial> {
    let memory = &StackReader::new(stack, top.sp(), copies);
    let rules = &CachedRules::<L> { memory, built, links: PhantomData };
    let ending = Walker { rules, memory, stack }.walk(path, top);
    if !L::interleaves() {
        return ending;
    }
    let (is_whole, linked) = (ending.is_ok(), memory.linked_stack.get());
    let walked = Walked { steps: path.steps(), top, is_whole, memory, stack, linked };
    let (len, lacking) = L::interleave(walked, &mut interpreted.room);
    interpreted.len = len;
    ending.and(lacking)
}

/// Starts to fetch what a walk from this instruction needs first.
#[inline(always)]
pub fn prefetch<const FRAMES: usize>(path: &Path<[Step; FRAMES]>, pc: u64) {
    rule_cache::prefetch(Key::running(pc));
    path.prefetch();
}
