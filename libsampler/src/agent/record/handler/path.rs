//! A thread's last path, and its place in the thread's tree.

use super::Site;
use super::tree::Tree;
use crate::agent::unwind::handler::CopiedStack;
use crate::frame::{Frame, Partial};
use crate::shared::{Kind, ThreadRecord, count};
use crate::unwind::{self, Step};

/// A deeper stack keeps its innermost frames.
const MOST_FRAMES: usize = 4096;
/// The frames whose pages are touched before the first sample.
const USUAL_FRAMES: usize = 384;
const STEPS_PER_PAGE: usize = 4096 / size_of::<Step>();

#[repr(C)]
pub struct Path {
    /// What lies above the outermost frame: a partial root and its node, or nothing and 0.
    root: Option<Partial>,
    root_node: u32,
    touched_frames: usize,
    pub frames: unwind::Path<[Step; MOST_FRAMES]>,
    /// Here, so that the handler's own frame stays small.
    pub copies: CopiedStack,
}

impl Path {
    /// `touch` takes the page faults of an address and a length.
    pub fn reset(&mut self, touch: impl Fn(usize, usize)) {
        self.forget();
        if self.touched_frames == 0 {
            self.touched_frames = USUAL_FRAMES;
            for steps in self.frames.storage() {
                touch(steps.as_mut_ptr() as usize, USUAL_FRAMES * size_of::<Step>());
            }
        }
    }

    /// Drops every rule and node that is remembered.
    pub fn forget(&mut self) {
        self.frames.forget();
        (self.root, self.root_node) = (None, 0);
    }

    /// Makes the path that was just walked the previous one, and finds its nodes.
    #[inline(always)]
    pub fn enter(&mut self, tree: &mut Tree, root: Option<Partial>, record: &ThreadRecord) -> Site {
        let Some(frame) = self.frames.leaf() else {
            return Site { context: 0, frame: 0, exact: false };
        };
        if root != self.root {
            self.frames.forget_nodes();
            (self.root, self.root_node) = (None, 0);
            if let Some(above) = root {
                let Some(node) = add_root(tree, above, record) else {
                    return Site { context: 0, frame, exact: false };
                };
                (self.root, self.root_node) = (root, node);
            }
        }
        let found = self.frames.remember(
            self.root_node,
            #[inline(always)]
            |parent, frame| tree.find_or_add(parent, Kind::CONTEXT, frame, record),
        );
        let depth = self.frames.previous().len();
        if depth > self.touched_frames {
            let pages = (depth - self.touched_frames).div_ceil(STEPS_PER_PAGE);
            self.touched_frames += pages * STEPS_PER_PAGE;
            count(&record.sampling.handler_faults, 2 * pages as u64);
        }
        let (Ok(context) | Err(context)) = found;
        Site { context, frame, exact: found.is_ok() }
    }
}

#[cold]
#[inline(never)]
fn add_root(tree: &mut Tree, reason: Partial, record: &ThreadRecord) -> Option<u32> {
    tree.find_or_add(0, Kind::CONTEXT, Frame::Partial(reason).pack(), record)
}
