//! The calling-context tree of all processes and threads.
//!
//! Between a function and its callee stand the loops, lines and inlined calls around the call:
//!
//! ```text
//! Function(solve) > Loop(cg.c:80) > Line(cg.c:88) > Inlined(dot) > Line(dot.h:12) > Function(…)
//! ```
//!
//! A sample's value is on the innermost scope that is known: a line, or else a loop or function.
//! Paths can be many thousands deep, so walk the tree with loops and never by recursion.

use super::{ContextId, FunctionId, LabelId, Location, Marker, Table};

/// Contexts are numbered in preorder from [`ContextId::ROOT`]: a parent comes before its children,
/// and a subtree is one range of ids.
pub type Tree = Table<ContextId, Context>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Context {
    pub scope: Scope,
    /// `None` for the root alone.
    pub parent: Option<ContextId>,
    /// The first id after this context's subtree.
    pub end: ContextId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scope {
    Root,
    Function(FunctionId),
    Inlined(FunctionId),
    Loop(Loop),
    Line(Location),
    Marker(Marker),
    /// Under the root: the frames above this context's children are unknown.
    Partial(LabelId),
    /// Under the root: holds `caller > … > MPI_Name` for each [`CallSite`](super::CallSite), with
    /// exact counts, such as `mpi-calls`, and no samples.
    AnyCaller,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Loop {
    At(Location),
    /// In code without line information: the address of the loop's head in its module.
    Offset(u64),
}

impl ContextId {
    pub const ROOT: Self = Self(0);
}

impl Scope {
    pub fn function(self) -> Option<FunctionId> {
        match self {
            Self::Function(id) | Self::Inlined(id) => Some(id),
            _ => None,
        }
    }

    /// Whether it is a step of a call path, rather than the root or a place within a function.
    pub fn is_frame(self) -> bool {
        !matches!(self, Self::Root | Self::Loop(_) | Self::Line(_))
    }
}

impl Tree {
    /// Given contexts in preorder that each end right after themselves, finds their true ends.
    pub fn extend_ends(&mut self) {
        for id in self.ids().rev() {
            if let Context { parent: Some(parent), end, .. } = self[id] {
                self[parent].end = end.max(self[parent].end);
            }
        }
    }

    pub fn children(&self, parent: ContextId) -> impl Iterator<Item = ContextId> {
        let inside = move |id: ContextId| (id < self[parent].end).then_some(id);
        std::iter::successors(inside(ContextId(parent.0 + 1)), move |&id| inside(self[id].end))
    }

    /// The context itself, then its parent, and so on up to the root.
    pub fn ancestry(&self, context: ContextId) -> impl Iterator<Item = ContextId> {
        std::iter::successors(Some(context), |&id| self[id].parent)
    }

    /// The frame that a loop or line belongs to; for a frame, itself.
    pub fn frame(&self, context: ContextId) -> ContextId {
        self.ancestry(context).find(|&id| self[id].scope.is_frame()).unwrap_or(ContextId::ROOT)
    }

    /// The line from which a function or inlined call was made.
    pub fn called_from(&self, context: ContextId) -> Option<Location> {
        match self[self[context].parent?].scope {
            Scope::Line(location) => Some(location),
            _ => None,
        }
    }
}
