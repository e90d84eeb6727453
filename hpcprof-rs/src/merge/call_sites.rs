//! Ties each counted call site to the paths of its counts, and to those on which samples caught it.

use super::contexts::Placement;
use super::survey::{Address, PathId, Step, Survey};
use crate::model::*;
use libsampler::profile::FrameKind;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

/// Chapel's compiler calls these, which do what is local and call the runtime for the rest.
const LOCAL_OR_REMOTE: [&str; 2] = ["chpl_gen_comm_", "chpl_executeOn"];

/// The sites are in order of their `counted` context.
pub fn find(
    survey: &Survey,
    callers: &[Option<PathId>],
    placements: &[Placement],
    profile: &Profile,
) -> Table<CallSiteId, CallSite> {
    let mut sampled = BTreeMap::<ContextId, BTreeSet<ContextId>>::new();
    let mut counted_at = FxHashMap::<Address, Vec<ContextId>>::default();
    let steps = || callers.iter().zip(&survey.paths).map(|(&caller, &(_, step))| (caller, step));
    let paths = || steps().zip(placements);
    let mut whole_paths = FxHashMap::<ContextId, BTreeSet<ContextId>>::default();
    let is_site = |&(caller, step): &(_, Step)| {
        matches!(step, Step::Named(it) if survey.named_frames[it as usize].kind == FrameKind::Operation)
            && survey.steps(caller).nth(1) == Some(Step::AnyCaller)
    };
    let mut reported = BTreeSet::new();
    for ((caller, step), placement) in paths().filter(|(path, _)| is_site(path)) {
        if matches!(step, Step::Named(it) if survey.named_frames[it as usize].file.is_some()) {
            reported.insert(placement.outermost);
        }
        sampled.entry(placement.outermost).or_default();
        if let Some(Step::Code(call)) = survey.steps(caller).next() {
            counted_at.entry(call).or_default().push(placement.outermost);
        }
    }
    for ((caller, step), placement) in paths() {
        let (leaf, tree) = (placement.outermost, &profile.tree);
        let sites = survey.call_site(caller, step).and_then(|call| counted_at.get(&call));
        let is_its = |&&site: &&ContextId| site != leaf && tree[site].scope == tree[leaf].scope;
        if let Some(&counted) = sites.and_then(|sites| sites.iter().find(is_its)) {
            whole_paths.entry(counted).or_default().insert(leaf);
        }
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
        paths: whole_paths.get(&counted).into_iter().flatten().copied().collect(),
        sampled: sampled.into_iter().collect(),
    };
    let sites = sampled.into_iter().map(site);
    sites
        .map(|it| if reported.contains(&it.counted) { as_reported(it, profile) } else { it })
        .collect()
}

/// A runtime such as Chapel's reports a call from within it, through one function, and tells its line.
fn as_reported(site: CallSite, profile: &Profile) -> CallSite {
    let tree = &profile.tree;
    let frames = |context| tree.ancestry(context).filter(|&id| tree[id].scope.is_frame());
    let calls = BTreeSet::from_iter(site.paths.iter().filter_map(|&leaf| frames(leaf).nth(2)));
    let caller = |&call| {
        let mut functions = frames(call).skip(1).map_while(|id| tree[id].scope.function());
        let name = |it: FunctionId| &profile.functions[it].name;
        functions.find(|&it| !LOCAL_OR_REMOTE.iter().any(|start| name(it).starts_with(start)))
    };
    let callers = Vec::from_iter(BTreeSet::from_iter(calls.iter().map(caller)));
    CallSite {
        caller: if let [only] = callers[..] { only } else { None },
        location: tree[site.counted]
            .scope
            .function()
            .and_then(|it| profile.functions[it].definition),
        sampled: calls.into_iter().collect(),
        ..site
    }
}

/// `MPI_Send` is also `PMPI_Send` and Fortran's `mpi_send_`.
fn is_spelling_of(symbol: &str, function: &str) -> bool {
    symbol.trim_start_matches(['p', 'P']).trim_end_matches('_').eq_ignore_ascii_case(function)
}
