//! Ties the exact counts of MPI calls to the contexts in which samples caught those calls.

use super::contexts::Placement;
use super::survey::{Address, Step, Survey};
use crate::model::*;
use libsampler::profile::FrameKind;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

/// The sites are in order of their `counted` context.
pub fn find(
    survey: &Survey,
    placements: &[Placement],
    profile: &Profile,
) -> Table<CallSiteId, CallSite> {
    let mut sampled = BTreeMap::<ContextId, BTreeSet<ContextId>>::new();
    let mut counted_at = FxHashMap::<Address, Vec<ContextId>>::default();
    let paths = || survey.paths.iter().zip(placements);
    let is_site = |&(caller, step): &(_, Step)| {
        matches!(step, Step::Named(it) if survey.named_frames[it as usize].kind == FrameKind::Operation)
            && survey.steps(caller).nth(1) == Some(Step::AnyCaller)
    };
    for (&(caller, _), placement) in paths().filter(|(path, _)| is_site(path)) {
        sampled.entry(placement.outermost).or_default();
        if let Some(Step::Code(call)) = survey.steps(caller).next() {
            counted_at.entry(call).or_default().push(placement.outermost);
        }
    }
    for (&(caller, step), placement) in paths() {
        let (Some(Step::Code(call)), Step::Code(callee)) = (survey.steps(caller).next(), step)
        else {
            continue;
        };
        let Some(candidates) = counted_at.get(&call) else { continue };
        let name = profile.label(placement.outermost);
        // One instruction can reach several MPI functions, or code of its own module on the way.
        let is_sure = candidates.len() == 1 && callee.module != call.module;
        for &counted in candidates {
            if is_sure || is_spelling_of(&name, &profile.label(counted)) {
                sampled.entry(counted).or_default().insert(placement.outermost);
            }
        }
    }
    let site = |(counted, sampled): (ContextId, BTreeSet<ContextId>)| CallSite {
        function: profile.label(counted),
        caller: profile
            .tree
            .ancestry(counted)
            .skip(1)
            .find_map(|id| profile.tree[id].scope.function()),
        location: profile.tree.called_from(counted),
        counted,
        sampled: sampled.into_iter().collect(),
    };
    sampled.into_iter().map(site).collect()
}

/// `MPI_Send` is also `PMPI_Send` and Fortran's `mpi_send_`.
fn is_spelling_of(symbol: &str, function: &str) -> bool {
    symbol.trim_start_matches(['p', 'P']).trim_end_matches('_').eq_ignore_ascii_case(function)
}
