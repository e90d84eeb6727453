//! The collector's use of the walker: rules from files, and the memory of another process.

use super::address_space::{AddressSpace, Binaries, Place};
use libsampler::frame::{Frame, Partial};
use libsampler::unwind::arch::SP;
use libsampler::unwind::build::{self, Source};
use libsampler::unwind::{
    self, Interval, Key, Memory, Path, Registers, Rule, Rules, Shape, Stack, Step, Walker,
};
use std::cell::RefCell;

/// A walk is tried with room for this many frames, and again with more if it needs that.
const DEPTHS: [usize; 3] = [128, 1024, 16_384];

/// Where the first registers of a walk came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// From perf, with a copy of the stack that begins at the stack pointer.
    Sampled,
    /// From `/proc`, which tells only the program counter and the stack pointer.
    Blocked,
    /// From a guess at a frame, which is being tested.
    #[cfg(target_arch = "x86_64")]
    Guessed,
}

pub struct Unwinder<'a, M> {
    pub space: &'a AddressSpace,
    pub binaries: &'a RefCell<&'a mut Binaries>,
    pub memory: &'a M,
    pub start: Start,
}

pub(super) type Walked = (Path<Vec<Step>>, Result<(), Partial>);

impl<M: Memory> Unwinder<'_, M> {
    /// The path from the root to the leaf. It starts with a [`Frame::Partial`] unless it is whole.
    pub fn path(&self, top: &Registers) -> Vec<Frame> {
        let (path, ending) = self.with_enough_room(|walker, path| walker.walk(path, top));
        let frames = path.steps().rev().filter_map(|step| Frame::unpack(step.frame));
        ending.err().map(Frame::Partial).into_iter().chain(frames).collect()
    }

    pub(super) fn with_enough_room(
        &self,
        walk: impl Fn(Walker<Self, M>, &mut Path<Vec<Step>>) -> Result<(), Partial>,
    ) -> Walked {
        let walker = Walker { rules: self, memory: self.memory, stack: Stack::ANYWHERE };
        let attempt = |depth| {
            let mut path = Path::new(vec![Step::default(); depth], Vec::new());
            let ending = walk(walker, &mut path);
            (path, ending)
        };
        let [first, more @ ..] = DEPTHS;
        more.into_iter().fold(attempt(first), |walked, depth| {
            if walked.1 == Err(Partial::TooDeep) { attempt(depth) } else { walked }
        })
    }

    pub(super) fn place(&self, address: u64) -> Option<Place> {
        self.space.place(address, &mut self.binaries.borrow_mut())
    }

    fn outside_binaries(&self, key: Key) -> Result<Interval, Partial> {
        if key.is_call() && !self.space.is_code(key.address()) {
            Err(Partial::BadReturnAddress)
        } else if self.memory.array::<1>(key.address()).is_some() {
            build::in_generated_code(key, self.memory)
        } else {
            Ok(Interval::single(key, build::generated_frame(key), Rule::of(Shape::Missing)))
        }
    }
}

impl<M: Memory> Rules for Unwinder<'_, M> {
    fn find(&self, key: Key, source: Source) -> Result<Interval, Partial> {
        let Some(place) = self.place(key.address()) else { return self.outside_binaries(key) };
        let (address, mut rule) = place.binary.rule(key.moved_to(place.address), source);
        if self.start == Start::Sampled && !key.is_call() {
            leave_out_popped(&mut rule);
        }
        Ok(Interval::single(key, Frame::Code { module: place.module, address }.pack(), rule))
    }

    fn recover(&self, key: Key, rule: &Rule, registers: &Registers) -> Option<(u8, u64)> {
        (self.start == Start::Blocked).then(|| self.search_for_register(key, rule, registers))?
    }
}

/// In an epilogue, a table still points to the slots of the registers that have been popped. Those
/// lie below the copy of the stack, but the registers have their values back.
fn leave_out_popped(rule: &mut Rule) {
    for place in &mut rule.saved {
        if let unwind::Place::AtCfa(slot) = *place
            && (rule.shape, rule.cfa.base) == (Shape::Direct, SP)
            && rule.cfa.offset.saturating_add(slot.into()) < 0
        {
            *place = unwind::Place::Same;
        }
    }
}
