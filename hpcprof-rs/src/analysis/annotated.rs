//! A function's source, with one metric's cost on each line.

use super::{Analysis, reported};
use crate::model::*;
use crate::symbolize::HOW_TO_GET_DEBUG_INFORMATION;
use anyhow::{Result, bail};
use serde::Serialize;
use std::collections::BTreeMap;

/// How many lines without cost are shown on each side of one with cost.
const MARGIN: u32 = 3;
const MOST_SUGGESTED: usize = 8;

#[derive(Debug, Serialize)]
pub struct Listing {
    pub function: String,
    pub file: String,
    pub edited_since_run: bool,
    /// The total of the whole selection, for shares.
    pub total: f64,
    pub lines: Vec<SourceLine>,
}

#[derive(Debug, Serialize)]
pub struct SourceLine {
    pub number: u32,
    /// With everything that the line calls.
    pub inclusive: f64,
    pub exclusive: f64,
    pub starts_loop: bool,
    /// `None` if the file was not found, or is shorter.
    pub text: Option<String>,
}

#[derive(Clone, Copy, Default)]
struct LineCost {
    inclusive: u64,
    exclusive: u64,
    starts_loop: bool,
    /// The end of the last subtree counted: a line that is reached again inside it is recursion.
    counted_to: u32,
}

/// One listing for each function of that name and each file that it has code in.
pub fn listings(analysis: &Analysis, metric: MetricId, wanted: &str) -> Result<Vec<Listing>> {
    let profile = analysis.profile;
    let totals = profile.totals(metric, analysis.selection)?;
    let chosen = choose(profile, &totals, wanted.trim())?;
    let mut owners = Table::<ContextId, Option<FunctionId>>::default();
    let mut costs = BTreeMap::<(FunctionId, FileId), BTreeMap<u32, LineCost>>::new();
    for (id, context) in profile.tree.entries() {
        let inherited =
            context.parent.filter(|_| !context.scope.is_frame()).and_then(|it| owners[it]);
        let owner = context.scope.function().and_then(|it| chosen.get(&it).copied()).or(inherited);
        owners.push(owner);
        let place = owner.zip(profile.location(id)).filter(|_| totals.inclusive[id].amount > 0);
        let Some((function, location)) = place else { continue };
        let line =
            costs.entry((function, location.file)).or_default().entry(location.line).or_default();
        line.starts_loop |= matches!(context.scope, Scope::Loop(_));
        if let Scope::Line(_) = context.scope {
            line.exclusive = totals.combine.of(line.exclusive, totals.exclusive[id].amount);
            if id.0 >= line.counted_to {
                line.inclusive = totals.combine.of(line.inclusive, totals.inclusive[id].amount);
                line.counted_to = context.end.0;
            }
        }
    }
    if costs.is_empty() {
        bail!("{wanted} has no line information; {HOW_TO_GET_DEBUG_INFORMATION}");
    }

    let unit = profile.metrics[metric].unit;
    let listing = |((function, file), costs): ((FunctionId, FileId), BTreeMap<u32, LineCost>)| {
        let source = profile.source(file)?;
        let texts: Vec<_> = source.iter().flat_map(|text| text.lines()).collect();
        let text = |number: u32| texts.get((number as usize).checked_sub(1)?);
        let near =
            costs.keys().flat_map(|line| line.saturating_sub(MARGIN)..=line.saturating_add(MARGIN));
        let known = near.filter(|number| costs.contains_key(number) || text(*number).is_some());
        let line = |number| {
            let cost: LineCost = costs.get(&number).copied().unwrap_or_default();
            SourceLine {
                number,
                inclusive: reported(cost.inclusive, unit),
                exclusive: reported(cost.exclusive, unit),
                starts_loop: cost.starts_loop,
                text: text(number).map(|&text| text.into()),
            }
        };
        Ok(Listing {
            function: profile.functions[function].name.clone(),
            file: profile.files[file].path.clone(),
            edited_since_run: profile.files[file].edited_since_run,
            total: reported(totals.total().amount, unit),
            lines: std::collections::BTreeSet::from_iter(known).into_iter().map(line).collect(),
        })
    };
    costs.into_iter().map(listing).collect()
}

/// Of an OpenMP construct's name, the part that names the function in which it is written.
fn host_in<'a>(function: &Function, mut name: &'a str) -> &'a str {
    if matches!(function.kind, FunctionKind::ParallelRegion | FunctionKind::Task) {
        let constructs = ["parallel region in ", "task in "];
        while let Some(host) = constructs.iter().find_map(|it| name.strip_prefix(it)) {
            name = host;
        }
    }
    name
}

/// The functions with cost that have this name, or else the one whose name contains it. With them
/// come their OpenMP constructs. Beside each stands the function in whose listing it belongs.
fn choose(
    profile: &Profile,
    totals: &Totals,
    wanted: &str,
) -> Result<BTreeMap<FunctionId, FunctionId>> {
    let mut weights = BTreeMap::<FunctionId, u64>::new();
    for (id, cost) in totals.exclusive.entries().filter(|&(id, _)| totals.inclusive[id].amount > 0)
    {
        if let Some(function) = profile.tree[profile.tree.frame(id)].scope.function() {
            *weights.entry(function).or_default() += cost.amount;
        }
    }
    let mut sampled: Vec<_> = weights.keys().copied().collect();
    sampled.sort_by_key(|id| std::cmp::Reverse(weights[id]));
    let name = |id: &FunctionId| profile.functions[*id].name.as_str();
    let those = |test: &dyn Fn(&FunctionId) -> bool| {
        sampled.iter().copied().filter(test).collect::<Vec<_>>()
    };
    let host = |id: &FunctionId| host_in(&profile.functions[*id], name(id));
    let full_name = |id: &FunctionId| profile.functions[*id].full_name.as_str();
    let full_host = |id: &FunctionId| host_in(&profile.functions[*id], full_name(id));
    let list = |ids: &[FunctionId]| {
        let names = indexmap::IndexSet::<_>::from_iter(ids.iter().map(host));
        names.into_iter().take(MOST_SUGGESTED).collect::<Vec<_>>().join(", ")
    };

    let lowercase = wanted.to_lowercase();
    let matches = [
        those(&|id| [name(id), full_name(id), host(id), full_host(id)].contains(&wanted)),
        those(&|id| host(id).to_lowercase().rsplit("::").next() == Some(&lowercase)),
        those(&|id| host(id).to_lowercase().contains(&lowercase)),
        those(&|id| name(id).to_lowercase().contains(&lowercase)),
    ];
    let Some(found) = matches.iter().find(|it| !it.is_empty()) else {
        bail!("no sampled function is called {wanted:?}; the costliest are {}", list(&sampled))
    };
    if found.iter().any(|id| host(id) != host(&found[0])) {
        bail!("{wanted:?} is part of several names; give one of {}", list(found))
    }
    let listed_with = |id: &FunctionId| {
        let hosts = || found.iter().filter(|it| name(it) == host(it) && name(id) != host(id));
        *hosts().find(|it| full_name(it) == full_host(id)).or(hosts().next()).unwrap_or(id)
    };
    Ok(found.iter().map(|id| (*id, listed_with(id))).collect())
}
