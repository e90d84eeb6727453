//! The handler's use of the walker: its own thread's memory, and rules from the shared cache.

use super::openmp::{self, REGION_FRAME};
use super::path::Path;
use super::rules::{self, GENERATED_FRAME, NEW_LIBRARY_FRAME};
use super::stack::StackReader;
use super::{add, rule_cache};
use crate::frame::Partial;
use crate::shared::SamplingCounters;
use crate::unwind::build::Source;
use crate::unwind::{Detour, Interval, Key, Registers, Rules, Stack, Walker};

struct CachedRules<'a> {
    memory: &'a StackReader,
    counters: &'a SamplingCounters,
}

impl Rules for CachedRules<'_> {
    #[inline(always)]
    fn find(&self, key: Key, source: Source) -> Result<Interval, Partial> {
        if source == Source::Tables {
            if let Some(interval) = rule_cache::find(key) {
                return Ok(interval);
            }
            add(&self.counters.rules_built, 1);
        }
        rules::build(key, source)
    }

    #[inline(always)]
    fn is_lasting(&self, frame: u64) -> bool {
        !matches!(frame, GENERATED_FRAME | NEW_LIBRARY_FRAME | REGION_FRAME)
    }

    fn detour(&self, frame: u64, fp: u64) -> Option<Detour> {
        let name = |call| Some(self.find(call, Source::Tables).ok()?.frame(call));
        (frame == REGION_FRAME).then(|| openmp::link_to_creator(self.memory, fp, name))?
    }
}

/// Leaves the frames in `path`. An error says why they do not reach the outermost one.
#[inline(always)]
pub fn walk(
    path: &mut Path,
    top: &Registers,
    stack: Stack,
    counters: &SamplingCounters,
) -> Result<(), Partial> {
    let memory = &StackReader::new(stack, top.sp());
    Walker { rules: &CachedRules { memory, counters }, memory, stack }.walk(&mut path.frames, top)
}
