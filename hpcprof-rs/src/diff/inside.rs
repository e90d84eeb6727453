//! Follows a change into a runtime, whose frames are otherwise folded into the call.

use super::paths::PathId;
use super::runs::Runs;
use super::statistics::{Noise, Series};
use crate::analysis::seconds;
use crate::model::{ContextId, FunctionKind, Profile};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};

/// The path goes on into a callee that has most of the change.
const MOST: f64 = 0.5;
/// Code is new, or gone, if one side has under a tenth of the other's time in it.
const NEW: f64 = 0.9;

/// The time under each chain of a runtime's frames, the outermost frame first.
pub struct Chains(BTreeMap<Vec<String>, Series>);

pub struct Inside {
    /// The runtime's frames under the call, the outermost first.
    pub frames: Vec<String>,
    /// The time under the frame of those that changed most clearly.
    pub series: Series,
}

/// The named frames between a call and a context that is folded into it.
fn folded_frames(profile: &Profile, shown: ContextId, context: ContextId) -> Vec<&str> {
    let below = profile.tree.ancestry(context).take_while(|&id| id != shown);
    let functions = below.filter_map(|id| profile.tree[id].scope.function());
    let named = functions
        .filter(|&id| !profile.is_agent(id) && profile.functions[id].kind != FunctionKind::Unnamed);
    let mut frames = Vec::from_iter(named.map(|id| profile.functions[id].name.as_str()));
    frames.reverse();
    frames.dedup();
    frames
}

/// The CPU time inside these calls.
pub fn chains(runs: &Runs, calls: &[PathId]) -> Result<Chains> {
    let calls = BTreeSet::from_iter(calls);
    let times = runs.tabulate(|run| {
        let analysis = run.analysis;
        let mut times = BTreeMap::<_, f64>::new();
        for (context, cost) in analysis.cpu.iter().filter(|it| calls.contains(&run.path(it.0))) {
            let call = &analysis.tree.calls[analysis.tree.of_context[context]];
            let name = analysis.tree.names[call.name].text.as_str();
            let shown = match analysis.is_unfolded() {
                true => context,
                false => analysis.folding.contexts[context].shown,
            };
            let mut frames = folded_frames(analysis.profile, shown, context);
            // The library's entry point lies under the profiler's wrapper of the same name.
            frames.retain(|frame| !frame.ends_with(name));
            for depth in 1..=frames.len() {
                *times.entry(frames[..depth].to_vec()).or_default() += seconds(cost.amount);
            }
        }
        let owned =
            |(frames, time): (Vec<&str>, _)| (frames.into_iter().map(Into::into).collect(), time);
        Ok(times.into_iter().map(owned).collect())
    })?;
    Ok(Chains(times))
}

impl Chains {
    /// Where the time changed in the direction of `sign`, by at least `least`.
    pub fn follow(&self, sign: f64, mut least: f64, noise: Noise) -> Option<Inside> {
        let (mut frames, mut chain) = (Vec::new(), Vec::new());
        loop {
            let callees = self.0.range(frames.clone()..).take_while(|it| it.0.starts_with(&frames));
            let callees = callees.filter(|it| it.0.len() == frames.len() + 1);
            let Some((path, series)) = largest(callees, sign, least) else { break };
            least = least.max(MOST * series.delta().abs());
            frames.clone_from(path);
            chain.push(series);
        }
        let clearest =
            chain.into_iter().min_by(|a, b| a.p_value(noise).total_cmp(&b.p_value(noise)));
        clearest.map(|series| Inside { frames, series: series.clone() })
    }

    /// Code that only one side runs. If as much went the other way, it only has another name.
    pub fn one_sided(&self, least: f64) -> Option<Inside> {
        let only = |sign: f64, least| {
            largest(self.0.iter().filter(|it| sign * it.1.growth() >= NEW), sign, least)
        };
        let (frames, series) = [1.0, -1.0].into_iter().find_map(|sign| {
            only(sign, least).filter(|it| only(-sign, MOST * it.1.delta().abs()).is_none())
        })?;
        Some(Inside { frames: frames.clone(), series: series.clone() })
    }
}

/// Of equal ones, the last, which is the deepest.
fn largest<'a>(
    chains: impl Iterator<Item = (&'a Vec<String>, &'a Series)>,
    sign: f64,
    least: f64,
) -> Option<(&'a Vec<String>, &'a Series)> {
    let large = chains.filter(|it| sign * it.1.delta() >= least);
    large.max_by(|a, b| (sign * a.1.delta()).total_cmp(&(sign * b.1.delta())))
}
