//! Finds a function that changed under all its callers, though under each too little to show.

use super::alignment::NodeId;
use super::causes::{Claim, EXPLAINS};
use super::paths::{PathId, Step};
use super::timings::{Budget, Timings};
use std::collections::{BTreeMap, BTreeSet};

/// The calls that follow the whole by at least half must have this share of the function's time.
const FOLLOWING: f64 = 0.8;

/// The leaves under each call of one function.
type Calls = BTreeMap<PathId, Vec<NodeId>>;

pub fn find(timings: &Timings, budget: Budget, taken: &BTreeSet<NodeId>) -> Vec<Claim> {
    let paths = &timings.runs.paths;
    let mut functions = BTreeMap::<&Step, Calls>::new();
    for &leaf in
        timings.leaves.keys().filter(|&&leaf| timings.is_steady(leaf) && !taken.contains(&leaf))
    {
        for call in paths.ancestry(timings.nodes[leaf].members[0]).skip(1) {
            functions.entry(&paths.all[call].step).or_default().entry(call).or_default().push(leaf);
        }
    }
    let shared = functions.values().filter(|calls| calls.len() > 1);
    let mut found: Vec<_> = shared.filter_map(|calls| claim(timings, calls, budget)).collect();
    // Of a function and its callees, the one that changed most for its size is the cause.
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut taken = BTreeSet::new();
    let mut claims: Vec<_> = found.into_iter().map(|(_, claim)| claim).collect();
    claims.retain(|claim| {
        let free = claim.leaves.iter().all(|leaf| !taken.contains(leaf));
        taken.extend(claim.leaves.iter().copied().filter(|_| free));
        free
    });
    claims
}

/// Returns the size of the function's growth too.
fn claim(timings: &Timings, calls: &Calls, budget: Budget) -> Option<(f64, Claim)> {
    let leaves: Vec<_> = calls.values().flatten().copied().collect();
    let whole = timings.measure(&leaves);
    let (delta, growth) = (whole.series.delta(), whole.series.growth());
    if delta.abs() < timings.least || !timings.stands_out(&leaves, budget) {
        return None;
    }
    let parts: Vec<_> =
        calls.iter().map(|(&call, it)| (call, timings.measure(it).series)).collect();
    let following = parts.iter().filter(|(_, part)| part.growth() / growth >= 0.5);
    let following: f64 = following.map(|(_, part)| part.means().0).sum();
    let all: f64 = parts.iter().map(|(_, part)| part.means().0).sum();
    let shares = parts.iter().map(|(call, part)| (*call, part.delta() / delta));
    let (path, most) = shares.max_by(|a, b| a.1.total_cmp(&b.1))?;
    let claim = Claim { path, leaves, sign: delta.signum() };
    (all > 0.0 && following >= FOLLOWING * all && most < EXPLAINS).then_some((growth.abs(), claim))
}
