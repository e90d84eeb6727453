//! Grows the tree of contexts from the surveyed paths.

use super::named_frames;
use super::names::{Code, Names};
use super::survey::{PathId, Step, Survey};
use crate::model::*;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

/// Where the last step of a path lands in the tree.
#[derive(Clone, Copy)]
pub struct Placement {
    /// Its function or marker.
    pub outermost: ContextId,
    /// The scope that takes its values and its callees.
    pub innermost: ContextId,
}

/// A tree whose contexts are numbered as they arrive.
struct Draft(IndexSet<(Option<ContextId>, Scope), FxBuildHasher>);

/// Returns a placement for each path, which has its place in `callers` too.
pub fn grow(
    survey: &Survey,
    callers: &[Option<PathId>],
    names: &Names,
    profile: &mut Profile,
) -> Vec<Placement> {
    let named = named_frames::scopes(survey, profile);
    let mut draft = Draft([(None, Scope::Root)].into_iter().collect());
    let mut placements: Vec<Placement> = Vec::with_capacity(survey.paths.len());
    for (&caller, &(_, step)) in callers.iter().zip(&survey.paths) {
        let mut parent = caller.map_or(ContextId::ROOT, |path| placements[path as usize].innermost);
        if let Some(Step::Code(call)) = survey.steps(caller).next()
            && let Some(tail_caller) = names.code[&call].tail_caller
            && !is_within(survey, step, tail_caller, names, profile)
        {
            parent = draft.add(parent, Scope::Function(tail_caller));
        }
        let (scope, line) = match step {
            Step::Code(address) => {
                placements.push(draft.add_code(parent, &names.code[&address], profile));
                continue;
            }
            Step::Marker(marker) => (Scope::Marker(marker), None),
            Step::AnyCaller => (Scope::AnyCaller, None),
            Step::Named(frame) => named[frame as usize],
        };
        let outermost = draft.add(parent, scope);
        let innermost = line.map_or(outermost, |line| draft.add(outermost, Scope::Line(line)));
        placements.push(Placement { outermost, innermost });
    }
    let ids = draft.number_in_preorder(&mut profile.tree);
    let renumber =
        |it: Placement| Placement { outermost: ids[it.outermost], innermost: ids[it.innermost] };
    placements.into_iter().map(renumber).collect()
}

/// By name, since a function in another module is known to its caller by no more than that.
fn is_within(
    survey: &Survey,
    step: Step,
    function: FunctionId,
    names: &Names,
    profile: &Profile,
) -> bool {
    let name = |id: FunctionId| profile.functions[id].name.trim_end_matches("@plt");
    let own = match step {
        Step::Code(address) => names.code[&address].scopes[0].function().map(name),
        Step::Named(frame) => Some(&*survey.named_frames[frame as usize].name),
        _ => None,
    };
    own == Some(name(function))
}

impl Draft {
    fn add(&mut self, parent: ContextId, scope: Scope) -> ContextId {
        ContextId::from_index(self.0.insert_full((Some(parent), scope)).0)
    }

    fn add_code(&mut self, parent: ContextId, code: &Code, profile: &Profile) -> Placement {
        let (&function, within) = code.scopes.split_first().expect("code is in a function");
        let resumed = code.is_split_off.then(|| self.frame_split_from(parent, function, profile));
        let outermost = resumed.flatten().unwrap_or_else(|| self.add(parent, function));
        let innermost = within.iter().fold(outermost, |outer, &scope| self.add(outer, scope));
        Placement { outermost, innermost }
    }

    /// The caller's frame, if the callee is only the rest of that function.
    fn frame_split_from(
        &self,
        call: ContextId,
        callee: Scope,
        profile: &Profile,
    ) -> Option<ContextId> {
        let mut ancestry = std::iter::successors(Some(call), |id| self.0[id.index()].0);
        let frame = ancestry.find(|id| self.0[id.index()].1.is_frame())?;
        let name = |scope: Scope| Some(&profile.functions[scope.function()?].name);
        (name(self.0[frame.index()].1) == name(callee)).then_some(frame)
    }

    /// Writes the tree with siblings in order of scope. Returns each draft context's final id.
    fn number_in_preorder(&self, tree: &mut Tree) -> Table<ContextId, ContextId> {
        let mut sorted = Vec::from_iter(self.0.iter().copied().zip((0..).map(ContextId)));
        sorted.sort_unstable();
        let mut ids = Table::from(vec![ContextId::ROOT; sorted.len()]);
        let mut pending = vec![sorted[0]];
        while let Some(((parent, scope), drafted)) = pending.pop() {
            let (parent, end) = (parent.map(|id| ids[id]), ContextId::from_index(tree.len() + 1));
            ids[drafted] = tree.push(Context { scope, parent, end });
            let children = &sorted[sorted.partition_point(|it| it.0.0 < Some(drafted))..];
            let count = children.iter().take_while(|it| it.0.0 == Some(drafted)).count();
            pending.extend(children[..count].iter().rev());
        }
        tree.extend_ends();
        ids
    }
}
