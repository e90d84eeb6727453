//! Tells causes from symptoms from no change, and finds the ranks on which each happens.

use super::alignment::NodeId;
use super::causes::{self, Claim};
use super::changes::{RatedChange, Verdict};
use super::paths::{Part, PathId};
use super::runs::TimeScope;
use super::timings::Timings;
use crate::analysis::folding::Activity;
use crate::analysis::ratio;
use crate::analysis::teams::Team;
use anyhow::Result;
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

/// The chance that a comparison of equal runs shows any cause, shared out among its tests.
const FALSE_ALARMS: f64 = 0.04;
/// The same for the searches of single ranks together.
const FALSE_ALARMS_OF_RANKS: f64 = 0.01;
/// The level of a test that only adds detail to a cause that is already established.
const PLAIN_LEVEL: f64 = 0.05;
/// How many ranks are searched by themselves, for changes that the sum over all would dilute.
const MOST_SUSPECTS: usize = 6;
/// The busiest threads are searched if their lead over the mean grew by this share of their time.
const LESS_EVEN: f64 = 0.1;
/// A change happens on the ranks that have this share of what the worst rank has.
const TAKES_PART: f64 = 0.3;
/// With fewer samples on the worst rank, differences between ranks are noise.
const LEAST_SAMPLES_A_RANK: f64 = 16.0;
/// Waiting that exceeds the causes by this factor is not explained by them.
const UNEXPLAINED: f64 = 4.0;
const MOST_UNCHANGED: usize = 10;

pub fn judge(timings: &Timings, same_size: bool) -> Result<Vec<RatedChange>> {
    let suspects = if same_size { suspects(timings) } else { Vec::new() };
    let tests = causes::tests(timings).max(1) as f64;
    let (level, rank_level) =
        (FALSE_ALARMS / tests, FALSE_ALARMS_OF_RANKS / tests / suspects.len() as f64);
    let mut changes = Vec::new();
    for claim in causes::find(timings, level) {
        add_cause(&mut changes, timings, claim, TimeScope::All);
    }
    let claimed = leaves_of(&changes);
    for among in suspects {
        let alone =
            Timings::new(timings.runs, timings.nodes, among, timings.speed_factor().or(Some(1.0)))?;
        let claimed =
            if among == TimeScope::BusiestThreads { &leaves_of(&changes) } else { &claimed };
        let fresh = |claim: &Claim| claim.leaves.iter().all(|leaf| !claimed.contains(leaf));
        for claim in causes::find(&alone, rank_level).into_iter().filter(fresh) {
            add_cause(&mut changes, &alone, claim, among);
        }
    }
    let causes = changes.len();
    changes.extend(others(timings, &changes, level));
    if same_size {
        locate(timings, &mut changes)?;
    }
    let explained: f64 = changes[..causes].iter().map(|cause| effect(timings, cause).abs()).sum();
    for change in &mut changes[causes..] {
        if slower_by_itself(timings, change, explained, level) {
            change.verdict = Verdict::Cause;
        }
    }
    let rank = |change: &RatedChange| {
        (change.verdict, change.verdict != Verdict::Same && change.claim.sign < 0.0)
    };
    let weight = |change: &RatedChange| match change.verdict {
        Verdict::Same if same_size => change.measured.series.larger_mean(),
        Verdict::Same => change.delta(),
        _ => effect(timings, change).abs(),
    };
    changes.sort_by(|a, b| rank(a).cmp(&rank(b)).then(weight(b).total_cmp(&weight(a))));
    changes.truncate(changes.partition_point(|it| it.verdict != Verdict::Same) + MOST_UNCHANGED);
    Ok(changes)
}

/// What a change adds to the elapsed time: its seconds for each thread of its ranks.
fn effect(timings: &Timings, change: &RatedChange) -> f64 {
    let teams = &timings.runs.new[0].analysis.teams;
    let threads: usize = match &change.teams {
        Some(some) => some.iter().map(|&team| teams[team].lanes.len()).sum(),
        None if change.busiest => teams.len(),
        None => teams.iter().map(|team| team.lanes.len()).sum(),
    };
    change.delta() / threads.max(1) as f64
}

/// What the causes together add to the elapsed time of the rank that they hit hardest.
pub fn delay(timings: &Timings, changes: &[RatedChange]) -> f64 {
    let mut delays = vec![0.0; timings.runs.new[0].analysis.teams.len()];
    for cause in changes.iter().filter(|change| change.verdict == Verdict::Cause) {
        let effect = effect(timings, cause);
        let teams = cause.teams.clone().unwrap_or_else(|| (0..delays.len()).collect());
        teams.into_iter().for_each(|team| delays[team] += effect);
    }
    delays.into_iter().fold(0.0, f64::max)
}

/// The factor to tell the user of: the one that the first change was measured with or, if nothing
/// changed, the run's, provided that it does not come from one context.
pub fn speed_taken_out(timings: &Timings, changes: &[RatedChange]) -> Option<f64> {
    let general = timings.speed_factor()?;
    match changes.first().filter(|it| it.verdict != Verdict::Same) {
        Some(first) => Some(first.measured.speed),
        None => timings.all_leaves_agree_on(general).then_some(general),
    }
}

fn leaves_of(changes: &[RatedChange]) -> BTreeSet<NodeId> {
    changes.iter().flat_map(|change| change.claim.leaves.iter().copied()).collect()
}

/// The teams whose useful time grew most and, if plain threads came to share their work less evenly,
/// the busiest of those. Under OpenMP the blame shows that.
fn suspects(timings: &Timings) -> Vec<TimeScope> {
    let count = timings.runs.new[0].analysis.teams.len();
    let useful = |team: &Team| team.time.useful() + team.time.locks;
    let growth = |team: usize| timings.runs.series(|run| useful(&run.analysis.teams[team])).delta();
    let mut teams: Vec<_> =
        (0..count).filter(|_| count > 1).map(|team| (growth(team), team)).collect();
    teams.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut suspects: Vec<_> =
        teams.iter().take(MOST_SUSPECTS).map(|it| TimeScope::Team(it.1)).collect();

    let lead = timings.runs.series(|run| {
        let plain = || run.analysis.teams.iter().filter(|it| it.lanes.iter().all(|it| !it.openmp));
        let most: f64 = plain().map(Team::most_useful).sum();
        let useful = |team: &Team| team.lanes.iter().map(|lane| lane.time.useful()).sum();
        let mean: f64 = plain().map(|team| ratio(useful(team), team.lanes.len() as f64)).sum();
        ratio(most - mean, most)
    });
    suspects.extend(
        (lead.delta() >= LESS_EVEN && lead.is_clear()).then_some(TimeScope::BusiestThreads),
    );
    suspects
}

/// Claims on one call, from its different kinds of time or from different ranks, become one cause.
fn add_cause(changes: &mut Vec<RatedChange>, timings: &Timings, claim: Claim, among: TimeScope) {
    let team = if let TimeScope::Team(team) = among { Some(team) } else { None };
    let new = RatedChange {
        teams: team.map(|team| vec![team]),
        busiest: among == TimeScope::BusiestThreads,
        ..RatedChange::new(Verdict::Cause, timings, claim)
    };
    let key = |it: &RatedChange| (it.claim.path, it.claim.sign, it.teams.is_some(), it.busiest);
    let Some(known) = changes.iter_mut().find(|it| key(it) == key(&new)) else {
        return changes.push(new);
    };
    known.measured.series = known.measured.series.plus(&new.measured.series);
    known.breakdown += new.breakdown;
    known.claim.leaves = union(&known.claim.leaves, new.claim.leaves);
    known.teams = known.teams.as_ref().map(|teams| union(teams, team));
}

fn union<T: Ord + Copy>(some: &[T], more: impl IntoIterator<Item = T>) -> Vec<T> {
    BTreeSet::from_iter(some.iter().copied().chain(more)).into_iter().collect()
}

/// Each call with time that no cause has taken: a symptom if it waits longer, or else the same.
fn others(timings: &Timings, causes: &[RatedChange], level: f64) -> Vec<RatedChange> {
    let (paths, claimed) = (&timings.runs.paths, leaves_of(causes));
    let mut calls = BTreeMap::<PathId, Vec<NodeId>>::new();
    for &leaf in timings.leaves.keys().filter(|&&leaf| timings.part(leaf) != Some(Part::Blame)) {
        calls.entry(paths.call(timings.leading_path(&[leaf], 1.0))).or_default().push(leaf);
    }
    let judged = calls.into_iter().filter_map(|(path, leaves)| {
        let untouched = leaves.iter().all(|leaf| !claimed.contains(leaf))
            && causes.iter().all(|cause| cause.claim.path != path);
        if !untouched || timings.sum(leaves.iter().copied()).larger_mean() < timings.least_wait {
            return None;
        }
        let measured = timings.measure(&leaves);
        let delta = measured.series.delta();
        let expected = causes.iter().any(|cause| cause.claim.sign == delta.signum());
        let level = if expected { PLAIN_LEVEL } else { level };
        let changed = delta.abs() >= timings.least_wait && measured.p_value() <= level;
        let verdict =
            if changed && timings.may_wait(leaves[0]) { Verdict::Symptom } else { Verdict::Same };
        Some(RatedChange::new(verdict, timings, Claim { path, leaves, sign: delta.signum() }))
    });
    judged.collect()
}

/// Finds the teams of the changes that were seen in the sum over all.
fn locate(timings: &Timings, changes: &mut [RatedChange]) -> Result<()> {
    let runs = timings.runs;
    let count = runs.new[0].analysis.teams.len();
    let mut open: Vec<_> = changes
        .iter_mut()
        .filter(|it| it.verdict != Verdict::Same && it.teams.is_none() && !it.busiest)
        .collect();
    if count < 2 || open.is_empty() {
        return Ok(());
    }
    let of_team = |team| -> Result<Vec<f64>> {
        let times = runs.times(TimeScope::Team(team))?;
        let delta = |RatedChange { claim, measured, .. }: &RatedChange| {
            let members = claim.leaves.iter().flat_map(|&leaf| &timings.nodes[leaf].members);
            let means = members.filter_map(|member| times.get(member)).map(|series| series.means());
            claim.sign * means.map(|(base, new)| new / measured.speed - base).sum::<f64>()
        };
        Ok(open.iter().map(|change| delta(change)).collect())
    };
    let deltas = (0..count).into_par_iter().map(of_team).collect::<Result<Vec<_>>>()?;
    for (index, change) in open.iter_mut().enumerate() {
        let worst = deltas.iter().map(|team| team[index]).fold(0.0, f64::max);
        let teams: Vec<_> =
            (0..count).filter(|&team| deltas[team][index] >= TAKES_PART * worst).collect();
        let told_apart = worst * runs.new.len() as f64 >= LEAST_SAMPLES_A_RANK * runs.period;
        change.teams = (told_apart && teams.len() < count).then_some(teams);
    }
    Ok(())
}

/// If every rank spends longer in a runtime and no work explains it, then nobody is being waited
/// for: the runtime or the network is slower. One run a side cannot tell that from a bad day.
fn slower_by_itself(timings: &Timings, change: &RatedChange, explained: f64, level: f64) -> bool {
    let repeated = timings.runs.base.len() > 1 && timings.runs.new.len() > 1;
    let idles =
        |&leaf: &NodeId| matches!(timings.activity(leaf), Activity::OpenMpIdle | Activity::Wait);
    change.verdict == Verdict::Symptom
        && repeated
        && change.teams.is_none()
        && !change.claim.leaves.iter().any(idles)
        && effect(timings, change).abs() > UNEXPLAINED * explained
        && change.measured.p_value() <= level
}
