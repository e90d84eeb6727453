//! A thread's last path, and its place in the thread's tree.

use super::Site;
use super::tree::Tree;
use crate::agent::unwind::handler::{CopiedStack, InterpretedFrames, Links, walk};
use crate::frame::{Frame, Partial};
use crate::shared::{Kind, ThreadRecord, count};
use crate::unwind::{self, Registers, Stack, Step, interleaved};

/// A deeper stack keeps its innermost frames.
const MOST_FRAMES: usize = 4096;
/// The frames whose pages are touched before the first sample.
const USUAL_FRAMES: usize = 384;
/// Of a path with an interpreter's frames. Nodes beyond these are looked up for every sample.
const REMEMBERED_NODES: usize = 512;
const STEPS_PER_PAGE: usize = 4096 / size_of::<Step>();

#[repr(C)]
pub struct Path {
    /// What lies above the outermost frame: a partial root and its node, or nothing and 0.
    root: Option<Partial>,
    root_node: u32,
    touched_frames: usize,
    /// How many of `nodes` hold.
    nodes_len: usize,
    pub frames: unwind::Path<[Step; MOST_FRAMES]>,
    /// Here, so that the handler's own frame stays small.
    copies: CopiedStack,
    /// Only a process with an interpreter touches these. Its tree holds the two kinds of frames in
    /// one path, so the nodes in `frames` mean nothing there.
    nodes: [(u64, u32); REMEMBERED_NODES],
    interpreted: InterpretedFrames,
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
        self.nodes_len = 0;
        (self.root, self.root_node) = (None, 0);
    }

    /// The calling thread's path from these registers, and why it is partial if it is.
    #[inline(always)]
    pub fn capture<L: Links>(
        &mut self,
        top: &Registers,
        stack: Stack,
        tree: &mut Tree,
        record: &ThreadRecord,
    ) -> (Site, Option<Partial>) {
        let (Self { frames, copies, interpreted, .. }, built) =
            (&mut *self, &record.sampling.rules_built);
        let partial = walk::<L, _>(frames, top, stack, copies, interpreted, built).err();
        let site = match L::interleaves() {
            true => self.enter_interleaved(tree, partial, record),
            false => self.enter(tree, partial, record),
        };
        (site, partial)
    }

    #[inline(never)]
    #[unsafe(link_section = "sampler_interpreted")]
    fn enter_interleaved(
        &mut self,
        tree: &mut Tree,
        root: Option<Partial>,
        record: &ThreadRecord,
    ) -> Site {
        let mut site = Site { context: 0, frame: 0, exact: self.frames.leaf().is_some() };
        let (native, depth) = (self.frames.steps(), self.frames.depth());
        let root = root.filter(|_| site.exact).map(|reason| Frame::Partial(reason).pack());
        let mut path =
            root.into_iter().chain(interleaved(native, depth, self.interpreted.frames()));
        site.frame = path.next().unwrap_or(0);
        for (depth, callee) in path.enumerate() {
            let caller = core::mem::replace(&mut site.frame, callee);
            let known = self.nodes.get_mut(depth);
            match known {
                _ if !site.exact => {}
                Some(&mut (frame, node)) if depth < self.nodes_len && frame == caller => {
                    site.context = node;
                }
                _ => {
                    let node = tree.find_or_add(site.context, Kind::CONTEXT, caller, record);
                    (site.context, site.exact) = (node.unwrap_or(site.context), node.is_some());
                    // Nodes hold until the first frame that differs.
                    self.nodes_len = depth + usize::from(site.exact);
                    known.into_iter().for_each(|known| *known = (caller, site.context));
                }
            }
        }
        _ = self.frames.remember(0, |_, _| Some(0));
        site
    }

    /// Makes the path that was just walked the previous one, and finds its nodes.
    #[inline(always)]
    fn enter(&mut self, tree: &mut Tree, root: Option<Partial>, record: &ThreadRecord) -> Site {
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
