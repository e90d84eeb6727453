//! Finds the work that changed, and pins it to the deepest context that explains it.

use super::alignment::NodeId;
use super::paths::PathId;
use super::timings::{Budget, Timings};
use crate::model::Table;
use std::collections::BTreeSet;

/// A context explains a change if it has this share of it.
pub const EXPLAINS: f64 = 0.75;
/// Parts that grew by shares within this factor of each other grew alike.
const ALIKE: f64 = 0.75;

/// Leaves that changed together.
#[derive(Clone)]
pub struct Claim {
    pub path: PathId,
    pub leaves: Vec<NodeId>,
    /// 1 if the time grew, and -1 if it shrank.
    pub sign: f64,
}

/// What a subtree hands to its parent.
#[derive(Clone, Default)]
struct Found {
    claims: Vec<Claim>,
    /// Work that no claim has taken.
    rest: Vec<NodeId>,
    /// Time in runtimes, of which counts show no change.
    waits: Vec<NodeId>,
}

/// How many tests a search can make: one for each place where enough time comes together.
pub fn tests(timings: &Timings) -> usize {
    let mut times = Table::<NodeId, f64>::from(vec![0.0; timings.nodes.len()]);
    let mut tests = 0;
    for (id, node) in timings.nodes.entries().rev() {
        let parts = || node.children.iter().map(|&child| times[child]);
        let time = timings.leaves.get(&id).map_or_else(|| parts().sum(), |it| it.larger_mean());
        tests += usize::from(time - parts().fold(0.0, f64::max) >= timings.least);
        times[id] = time;
    }
    tests
}

/// Works upwards, so that a change goes to the first context in which it stands out. Leaves that
/// are `taken` have their cause already.
pub fn find(timings: &Timings, budget: Budget, taken: &BTreeSet<NodeId>) -> Vec<Claim> {
    let functions = super::functions::find(timings, budget, taken);
    let taken: BTreeSet<_> =
        functions.iter().flat_map(|claim| &claim.leaves).chain(taken).collect();
    let mut found = Table::<NodeId, Found>::from(vec![Found::default(); timings.nodes.len()]);
    for (id, node) in timings.nodes.entries().rev() {
        let mut here = Found::default();
        for &child in &node.children {
            let below = std::mem::take(&mut found[child]);
            here.claims.extend(below.claims);
            here.rest.extend(below.rest);
            here.waits.extend(below.waits);
        }
        let leaf = timings.leaves.contains_key(&id) && !taken.contains(&id);
        let counted = leaf
            && timings.may_wait(id)
            && timings.traffic.explains(&timings.calls(&[id]), &timings.sum([id]));
        match leaf {
            true if timings.may_wait(id) && !counted => here.waits.push(id),
            true => here.rest.push(id),
            false if node.children.len() == 1 => {
                found[id] = here;
                continue;
            }
            false => {}
        }
        if timings.sum(here.rest.iter().copied()).larger_mean() >= timings.least {
            let delta = timings.sum(here.rest.iter().copied()).delta();
            if delta.abs() >= timings.least && (counted || timings.stands_out(&here.rest, budget)) {
                let leaves = std::mem::take(&mut here.rest);
                let path = above(timings, id, &leaves, delta.signum());
                here.claims.push(Claim { path, leaves, sign: delta.signum() });
            }
        }
        merge(timings, id, &mut here);
        found[id] = here;
    }
    [functions, std::mem::take(&mut found[NodeId::ROOT].claims)].concat()
}

/// The path that stands for a node on the way to the leaves' leading one.
fn above(timings: &Timings, node: NodeId, leaves: &[NodeId], sign: f64) -> PathId {
    let (paths, members) = (&timings.runs.paths, &timings.nodes[node].members);
    let on_the_way =
        paths.ancestry(timings.leading_path(leaves, sign)).find(|path| members.contains(path));
    paths.call(on_the_way.unwrap_or(members[0]))
}

/// If all of a call changed alike, as when it is new or is made more often, then the call is the
/// cause and not each of its callees.
fn merge(timings: &Timings, node: NodeId, found: &mut Found) {
    let Some(first) = found.claims.first().filter(|_| node != NodeId::ROOT) else { return };
    let sign = first.sign;
    let mut leaves = found.rest.clone();
    leaves.extend(found.claims.iter().flat_map(|claim| &claim.leaves));
    let whole = timings.sum(leaves.iter().copied());
    let growth =
        whole.delta() / whole.plus(&timings.sum(found.waits.iter().copied())).larger_mean();
    let is_part = |claim: &Claim| {
        let part = timings.sum(claim.leaves.iter().copied());
        let alike = (ALIKE..=ALIKE.recip()).contains(&(growth / part.growth()));
        alike && part.delta() / whole.delta() < EXPLAINS
    };
    if found.claims.iter().all(is_part) {
        found.claims = vec![Claim { path: above(timings, node, &leaves, sign), leaves, sign }];
        found.rest.clear();
    }
}
