//! The tree as people read it: folded, without lines, and with direct recursion as one call.

use super::folding::{Activity, Folding};
use crate::model::*;
use rustc_hash::FxHashMap;

ids!(CallId, NameId);

/// One function, loop or marker, wherever it is in the tree.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    pub text: String,
    /// `None` for an MPI call, which is the same whichever frame stands for it.
    pub function: Option<FunctionId>,
}

pub struct Call {
    pub name: NameId,
    pub parent: Option<CallId>,
    /// The first id after this call's subtree.
    end: CallId,
    /// One of the contexts that it stands for.
    pub context: ContextId,
    pub activity: Activity,
    /// For a call into a runtime, the line that makes it; otherwise where the code is defined.
    pub location: Option<Location>,
    /// How deeply it calls itself; 1 if it does not.
    pub levels: u32,
}

/// Calls are numbered in preorder, like contexts.
pub struct CallTree {
    pub calls: Table<CallId, Call>,
    pub names: Table<NameId, Name>,
    pub of_context: Table<ContextId, CallId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loops {
    Shown,
    Hidden,
}

impl CallId {
    pub const ROOT: Self = Self(0);
}

impl CallTree {
    pub fn new(profile: &Profile, folding: &Folding, loops: Loops) -> Self {
        let mut calls = Table::<CallId, Call>::default();
        let mut names = Table::<NameId, Name>::default();
        let (mut name_ids, mut call_ids) = (FxHashMap::default(), FxHashMap::default());
        // For each context: its call, its innermost frame's call, and its depth of recursion.
        let mut steps = Table::<ContextId, (CallId, CallId, u32)>::default();
        for (id, context) in profile.tree.entries() {
            let above = context.parent.map(|parent| steps[parent]);
            let is_loop = matches!(context.scope, Scope::Loop(_));
            let listed = context.scope.is_frame() || is_loop && loops == Loops::Shown;
            if let Some(above) = above.filter(|_| !listed || folding.contexts[id].shown != id) {
                steps.push(above);
                continue;
            }
            let function = context.scope.function().filter(|_| folding.renamed(id).is_none());
            let name = Name { text: folding.label(profile, id), function };
            let name = *name_ids.entry(name).or_insert_with_key(|name| names.push(name.clone()));
            if let Some((_, frame, levels)) = above.filter(|above| calls[above.1].name == name) {
                calls[frame].levels = calls[frame].levels.max(levels + 1);
                steps.push((frame, frame, levels + 1));
                continue;
            }
            let (parent, activity) = (above.map(|above| above.0), folding.activity(id));
            let location = match (activity, function) {
                (Activity::Compute, Some(_)) => profile.location(id),
                _ if is_loop => profile.location(id),
                _ => calling_line(profile, folding, id).or(folding.directive(id)),
            };
            let call = *call_ids.entry((parent, name, location)).or_insert_with(|| {
                let end = CallId::ROOT;
                calls.push(Call { name, parent, end, context: id, activity, location, levels: 1 })
            });
            steps.push(match above {
                Some((_, frame, levels)) if is_loop => (call, frame, levels),
                _ => (call, call, 1),
            });
        }
        let (calls, renumbered) = in_preorder(calls);
        Self { calls, names, of_context: steps.iter().map(|step| renumbered[step.0]).collect() }
    }

    pub fn name(&self, call: CallId) -> &str {
        &self.names[self.calls[call].name].text
    }

    pub fn children(&self, parent: CallId) -> impl Iterator<Item = CallId> {
        let inside = move |id: CallId| (id < self.calls[parent].end).then_some(id);
        std::iter::successors(inside(CallId(parent.0 + 1)), move |&id| inside(self.calls[id].end))
    }

    /// The call itself and all under it.
    pub fn subtree(&self, call: CallId) -> impl Iterator<Item = CallId> + use<> {
        (call.0..self.calls[call].end.0).map(CallId)
    }

    pub fn encloses(&self, outer: CallId, inner: CallId) -> bool {
        (outer..self.calls[outer].end).contains(&inner)
    }

    /// The call itself, then its caller, and so on. The root is left out.
    pub fn ancestry(&self, call: CallId) -> impl Iterator<Item = CallId> {
        let calls = std::iter::successors(Some(call), |&id| self.calls[id].parent);
        calls.filter(|&id| id != CallId::ROOT)
    }

    pub fn costs(&self, values: impl IntoIterator<Item = (ContextId, Cost)>) -> Costs<'_> {
        let mut before = vec![Cost::default(); self.calls.len() + 1];
        for (context, cost) in values {
            before[self.of_context[context].index() + 1] += cost;
        }
        for index in 1..before.len() {
            let sum = before[index - 1];
            before[index] += sum;
        }
        Costs { tree: self, before, largest: None }
    }

    /// As [`Self::costs`], which sums, for a metric that may combine in another way.
    pub fn combined_costs(&self, values: &Values) -> Costs<'_> {
        let costs = self.costs(values.iter());
        if values.combine == Combine::Sum {
            return costs;
        }
        let mut largest = Table::<CallId, _>::from(vec![(0, 0); self.calls.len()]);
        for (context, Cost { amount, .. }) in values.iter() {
            let own = largest[self.of_context[context]].0.max(amount);
            largest[self.of_context[context]] = (own, own);
        }
        for (id, call) in self.calls.entries().rev() {
            if let Some(parent) = call.parent {
                largest[parent].1 = largest[parent].1.max(largest[id].1);
            }
        }
        Costs { largest: Some(largest), ..costs }
    }
}

/// The line of shown code from which a context was reached, through any folded frames.
fn calling_line(profile: &Profile, folding: &Folding, context: ContextId) -> Option<Location> {
    let above = folding.contexts[profile.tree[context].parent?].shown;
    matches!(profile.tree[above].scope, Scope::Line(_)).then(|| profile.location(above))?
}

/// Parents come before their children already. Returns the calls and the new id of each.
fn in_preorder(mut calls: Table<CallId, Call>) -> (Table<CallId, Call>, Table<CallId, CallId>) {
    let mut sizes = Table::<CallId, u32>::from(vec![1; calls.len()]);
    for (id, call) in calls.entries().rev() {
        if let Some(parent) = call.parent {
            sizes[parent] += sizes[id];
        }
    }
    let mut renumbered = Table::<CallId, CallId>::default();
    for id in calls.ids() {
        // A call's `end` grows as its children are placed.
        let parent = calls[id].parent;
        let new = parent.map_or(CallId::ROOT, |parent| calls[parent].end);
        if let Some(parent) = parent {
            calls[parent].end.0 += sizes[id];
        }
        renumbered.push(new);
        calls[id].end = CallId(new.0 + 1);
    }
    let moved = |(id, call): (CallId, &Call)| {
        (renumbered[id], Call { parent: call.parent.map(|parent| renumbered[parent]), ..*call })
    };
    let mut moved: Vec<_> = calls.entries().map(moved).collect();
    moved.sort_unstable_by_key(|&(id, _)| id);
    (moved.into_iter().map(|(_, call)| call).collect(), renumbered)
}

/// One metric's costs in every call.
pub struct Costs<'a> {
    tree: &'a CallTree,
    /// The sum over all calls before each.
    before: Vec<Cost>,
    /// For a metric that keeps maxima: the own and the inclusive amount of each call.
    largest: Option<Table<CallId, (u64, u64)>>,
}

impl Costs<'_> {
    fn between(&self, first: CallId, end: CallId) -> Cost {
        let (low, high) = (self.before[first.index()], self.before[end.index()]);
        Cost { amount: high.amount - low.amount, samples: high.samples - low.samples }
    }

    pub fn combine(&self) -> Combine {
        if self.largest.is_some() { Combine::Max } else { Combine::Sum }
    }

    pub fn own(&self, call: CallId) -> Cost {
        let sum = self.between(call, CallId(call.0 + 1));
        self.largest.as_ref().map_or(sum, |it| Cost { amount: it[call].0, ..sum })
    }

    pub fn inclusive(&self, call: CallId) -> Cost {
        let sum = self.between(call, self.tree.calls[call].end);
        self.largest.as_ref().map_or(sum, |it| Cost { amount: it[call].1, ..sum })
    }

    pub fn total(&self) -> Cost {
        self.inclusive(CallId::ROOT)
    }

    /// The call under `outer`, or `outer` itself, with the greatest cost of its own.
    pub fn hottest(&self, outer: CallId) -> CallId {
        self.tree.subtree(outer).max_by_key(|&call| self.own(call).amount).unwrap_or(outer)
    }
}
