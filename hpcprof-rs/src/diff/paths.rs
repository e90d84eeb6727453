//! One tree for all runs. Calls are matched by the names on their paths, so that addresses, lines
//! and rebuilds do not matter.

use crate::analysis::calls::CallId;
use crate::analysis::folding::Activity;
use crate::analysis::{Analysis, interpreted};
use crate::model::{Table, ids};
use rustc_hash::FxHashMap;

ids!(PathId);

/// The kinds of time that a call has of its own. Each is a leaf, and is compared by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Part {
    User,
    Kernel,
    /// The idleness of other OpenMP threads that waited for this call.
    Blame,
    /// Off the CPU.
    Blocked,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    /// A name, and for a function of a Python module its file, since many modules use one name.
    Call(String, Option<String>),
    Own(Part),
}

pub struct Path {
    pub parent: Option<PathId>,
    pub step: Step,
    pub activity: Activity,
    /// In the latest run that has it.
    pub place: Option<String>,
}

/// Parents come before their children.
pub struct Paths {
    pub all: Table<PathId, Path>,
    ids: FxHashMap<(PathId, Step), PathId>,
}

impl PathId {
    pub const ROOT: Self = Self(0);
}

impl Default for Paths {
    fn default() -> Self {
        let step = Step::Call(String::new(), None);
        let root = Path { parent: None, step, activity: Activity::Compute, place: None };
        Self { all: vec![root].into(), ids: FxHashMap::default() }
    }
}

impl Paths {
    /// Returns the path of each call. Recursion of any kind returns to its first level, and the C
    /// library's inner calls belong to the one that the program made.
    pub fn add(
        &mut self,
        analysis: &Analysis,
        place: impl Fn(CallId) -> Option<String>,
    ) -> Table<CallId, PathId> {
        let mut path_of = Table::<CallId, PathId>::default();
        let (tree, module_of) = (&analysis.tree, interpreted::modules(analysis));
        for (id, call) in tree.calls.entries() {
            if let Some(parent) =
                call.parent.filter(|&it| analysis.is_system(it) && analysis.is_system(id))
            {
                path_of.push(path_of[parent]);
                continue;
            }
            let path = call.parent.map_or(PathId::ROOT, |parent| {
                let step = Step::Call(tree.name(id).into(), module_of(id));
                let again =
                    self.ancestry(path_of[parent]).find(|&above| self.all[above].step == step);
                again.unwrap_or_else(|| self.child(path_of[parent], step, call.activity))
            });
            self.all[path].place = place(id).or(self.all[path].place.take());
            path_of.push(path);
        }
        path_of
    }

    pub fn child(&mut self, parent: PathId, step: Step, activity: Activity) -> PathId {
        *self.ids.entry((parent, step)).or_insert_with_key(|(_, step)| {
            self.all.push(Path { parent: Some(parent), step: step.clone(), activity, place: None })
        })
    }

    pub fn leaf(&self, call: PathId, part: Part) -> Option<PathId> {
        self.ids.get(&(call, Step::Own(part))).copied()
    }

    /// The path itself, then its parent, and so on. The root is left out.
    pub fn ancestry(&self, path: PathId) -> impl Iterator<Item = PathId> {
        std::iter::successors(Some(path), |&id| self.all[id].parent)
            .filter(|&id| id != PathId::ROOT)
    }

    /// The call that a leaf belongs to; for a call, itself.
    pub fn call(&self, path: PathId) -> PathId {
        match self.all[path] {
            Path { step: Step::Own(_), parent: Some(parent), .. } => parent,
            _ => path,
        }
    }

    pub fn part(&self, path: PathId) -> Option<Part> {
        match self.all[path].step {
            Step::Own(part) => Some(part),
            Step::Call(..) => None,
        }
    }

    /// From the root.
    pub fn names(&self, path: PathId) -> Vec<String> {
        let name = |id| match &self.all[id].step {
            Step::Call(name, _) => Some(name.clone()),
            Step::Own(_) => None,
        };
        let mut names: Vec<_> = self.ancestry(path).filter_map(name).collect();
        names.reverse();
        names
    }
}
