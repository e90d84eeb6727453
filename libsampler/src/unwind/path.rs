//! The frames of a walk, and those of the walk before, each with its rule and its node in a tree.
//!
//! Two samples in a row share most of their callers. For those, the walk needs no lookup of a rule
//! and the tree needs no search; they only read one flat array in order.

use super::{CompactRule, Interval, Key};
use crate::frame::Partial;
use core::ops::Range;

#[derive(Clone, Copy, Default)]
pub struct Step {
    pub(super) key: Key,
    /// A packed [`crate::frame::Frame`].
    pub frame: u64,
    pub(super) rule: CompactRule,
    /// The low half of the frame's stack pointer, by which the next walk finds its place here, and
    /// an interpreter's frames theirs.
    pub sp: u32,
    pub(super) node: u32,
}

/// Room for frames. A deeper stack keeps its innermost ones.
pub trait Steps: AsRef<[Step]> + AsMut<[Step]> {}

impl<S: AsRef<[Step]> + AsMut<[Step]>> Steps for S {}

/// With arrays for `S`, all-zero bytes are an empty path.
#[repr(C)]
pub struct Path<S> {
    pub(super) previous_len: usize,
    /// After a walk, the new path is the first `kept` of `previous`, then `fresh` in reverse.
    pub(super) kept: usize,
    pub(super) fresh_len: usize,
    /// The interval of the last sampled instruction, where the next one often is too.
    pub(super) leaf: Interval,
    /// Innermost first, from the sampled instruction on.
    fresh: S,
    /// Outermost first, without the sampled instruction.
    pub(super) previous: S,
}

impl<S: Steps> Path<S> {
    /// Without [`Self::remember`], `previous` needs no room.
    pub fn new(fresh: S, previous: S) -> Self {
        Self { previous_len: 0, kept: 0, fresh_len: 0, leaf: Interval::EMPTY, fresh, previous }
    }

    /// The frames of the last walk, innermost first. Good until [`Self::remember`].
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = &Step> + Clone {
        self.fresh().iter().chain(self.previous().get(..self.kept).unwrap_or_default().iter().rev())
    }

    /// How many those are.
    pub fn depth(&self) -> usize {
        self.fresh_len + self.kept
    }

    /// The callers that were last remembered, outermost first.
    #[inline(always)]
    pub fn previous(&self) -> &[Step] {
        self.previous.as_ref().get(..self.previous_len).unwrap_or_default()
    }

    /// The innermost frame of the last walk.
    #[inline(always)]
    pub fn leaf(&self) -> Option<u64> {
        self.fresh().first().map(|step| step.frame)
    }

    /// The memory that it uses, from the start of each slice on.
    pub fn storage(&mut self) -> [&mut [Step]; 2] {
        [self.fresh.as_mut(), self.previous.as_mut()]
    }

    /// Starts to fetch what the next walk needs first.
    #[inline(always)]
    pub fn prefetch(&self) {
        let steps = [self.fresh.as_ref().first(), self.previous().last(), self.previous().first()];
        steps.into_iter().flatten().for_each(|step| crate::cycles::prefetch(step));
    }

    /// Drops every rule and node that is remembered.
    pub fn forget(&mut self) {
        (self.leaf, self.previous_len) = (Interval::EMPTY, 0);
    }

    /// For a last walk that hangs under another root than the one before.
    #[inline(always)]
    pub fn forget_nodes(&mut self) {
        self.previous_len = 0;
    }

    /// Makes the last walk the previous one, and returns the node of the leaf's caller. `child`
    /// finds a frame's node under its parent. Where it cannot, the error is the last node found.
    #[inline(always)]
    pub fn remember(
        &mut self,
        root: u32,
        mut child: impl FnMut(u32, u64) -> Option<u32>,
    ) -> Result<u32, u32> {
        let callers = self.fresh.as_ref().get(1..self.fresh_len).unwrap_or_default();
        let (previous, mut depth) = (self.previous.as_mut(), self.kept);
        let mut node = previous.get(depth.wrapping_sub(1)).map_or(root, |step| step.node);
        for (step, slot) in callers.iter().rev().zip(previous.iter_mut().skip(depth)) {
            // Nodes hold until the first frame that differs.
            if depth >= self.previous_len || slot.frame != step.frame {
                self.previous_len = depth;
                slot.node = child(node, step.frame).ok_or(node)?;
            }
            *slot = Step { node: slot.node, ..*step };
            (node, depth) = (slot.node, depth + 1);
        }
        self.previous_len = depth;
        Ok(node)
    }

    #[inline(always)]
    pub(super) fn capacity(&self) -> usize {
        self.fresh.as_ref().len()
    }

    #[inline(always)]
    pub(super) fn fresh(&self) -> &[Step] {
        self.fresh.as_ref().get(..self.fresh_len).unwrap_or_default()
    }

    #[inline(always)]
    pub(super) fn push(&mut self, step: Step) -> Result<(), Partial> {
        *self.fresh.as_mut().get_mut(self.fresh_len).ok_or(Partial::TooDeep)? = step;
        self.fresh_len += 1;
        Ok(())
    }

    #[inline(always)]
    pub(super) fn push_previous(&mut self, depths: Range<usize>) -> Result<(), Partial> {
        depths.rev().try_for_each(|depth| {
            self.push(*self.previous.as_ref().get(depth).ok_or(Partial::TooDeep)?)
        })
    }

    pub(super) fn pop(&mut self) -> Option<Step> {
        let last = *self.fresh().last()?;
        self.fresh_len -= 1;
        Some(last)
    }
}
