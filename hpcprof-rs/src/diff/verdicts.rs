//! Tells causes from symptoms from no change, and finds the ranks on which each happens.

use super::account::{self, Balance};
use super::alignment::NodeId;
use super::causes::{self, Claim, EXPLAINS};
use super::changes::{RatedChange, Verdict, Whose};
use super::inside::{self, Inside};
use super::paths::{Part, PathId};
use super::runs::TimeScope;
use super::statistics::Noise;
use super::timings::{Budget, Measured, PLAIN_LEVEL, Timings};
use crate::analysis::folding::Activity;
use crate::analysis::ratio;
use crate::analysis::teams::Team;
use anyhow::Result;
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

/// The chance that a comparison of equal runs shows any cause, shared out among its tests.
const FALSE_ALARMS: f64 = 0.005;
/// The same for the searches of single ranks together.
const FALSE_ALARMS_OF_RANKS: f64 = 0.001;
/// How many ranks are searched by themselves, for changes that the sum over all would dilute.
const MOST_SUSPECTS: usize = 6;
/// The busiest threads are searched if their lead over the mean changed by this share of their time.
const LESS_EVEN: f64 = 0.1;
/// A change happens on the ranks that have this share of what the worst rank has.
const TAKES_PART: f64 = 0.3;
/// With fewer samples on the worst rank, differences between ranks are noise.
const LEAST_SAMPLES_A_RANK: f64 = 16.0;
/// Waiting that exceeds the causes by this factor is not explained by them.
const UNEXPLAINED: f64 = 4.0;
/// A part of a call has made the call slower only if that grew by this share of the part.
const ITS_OWN_TIME: f64 = 0.25;
const MOST_UNCHANGED: usize = 10;

pub fn judge(
    timings: &Timings,
    same_size: bool,
    balance: Option<&Balance>,
) -> Result<Vec<RatedChange>> {
    let budget = Budget { chance: FALSE_ALARMS, tests: causes::tests(timings) };
    let mut changes = Vec::new();
    if let Some(balance) = balance {
        add_moved_work(&mut changes, timings, balance, budget)?;
    }
    for claim in causes::find(timings, budget, &leaves_of(&changes)) {
        add_cause(&mut changes, timings, claim, TimeScope::All);
    }
    mark_helpers(timings, &mut changes)?;
    if same_size {
        locate(timings, &mut changes)?;
        drop_needless(timings, &mut changes, budget);
    }
    let suspects = if same_size { suspects(timings) } else { Vec::new() };
    let claimed = leaves_of(&changes);
    for &among in &suspects {
        // The change in wall time has had its plain test in the sum over all.
        let mut alone = timings.narrowed(among)?;
        alone.wall = alone.wall.filter(|_| among == TimeScope::BusiestThreads);
        let claimed =
            if among == TimeScope::BusiestThreads { &leaves_of(&changes) } else { &claimed };
        let budget = Budget { chance: FALSE_ALARMS_OF_RANKS / suspects.len() as f64, ..budget };
        for claim in causes::find(&alone, budget, claimed) {
            add_cause(&mut changes, &alone, claim, among);
        }
    }
    let causes = changes.len();
    changes.extend(others(timings, &changes, budget, balance.is_some()));
    if same_size {
        locate(timings, &mut changes[causes..])?;
    }
    let explained: f64 = changes[..causes].iter().map(|cause| effect(timings, cause).abs()).sum();
    let explained = explained.max(balance.map_or(0.0, |it| it.lead_seconds.abs()));
    for change in &mut changes[causes..] {
        blame_runtime(timings, change, explained, budget)?;
    }
    // What went the way of the run as a whole comes first.
    let direction = match balance {
        _ if timings.follows_wall(-1.0) => -1.0,
        _ if timings.follows_wall(1.0) => 1.0,
        Some(balance) => balance.lead_seconds,
        None => changes.iter().filter(|it| it.verdict == Verdict::Cause).map(|it| it.delta()).sum(),
    };
    let direction = if same_size && direction < 0.0 { -1.0 } else { 1.0 };
    let rank = |change: &RatedChange| {
        let is_contrary = change.verdict != Verdict::Same && change.claim.sign != direction;
        (change.verdict, is_contrary, change.whose == Whose::Helpers)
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

/// The busiest rank sets the pace, so what it gained from others or lost to them is a cause.
fn add_moved_work(
    changes: &mut Vec<RatedChange>,
    timings: &Timings,
    balance: &Balance,
    budget: Budget,
) -> Result<()> {
    let among = TimeScope::Team(balance.busiest);
    let alone = timings.narrowed(among)?;
    let waits = alone.leaves.keys().copied().filter(|&leaf| alone.may_wait(leaf)).collect();
    for claim in causes::find(&alone, budget, &waits) {
        let [own, all] = [&alone, timings].map(|it| it.sum(claim.leaves.iter().copied()).delta());
        if all / own < EXPLAINS && own * balance.lead_seconds > 0.0 {
            add_cause(changes, &alone, claim, among);
        }
    }
    changes.iter_mut().for_each(|change| change.whose = Whose::BusiestRank);
    Ok(())
}

/// A cause that only the change in wall time speaks for is not needed if larger ones explain that.
fn drop_needless(timings: &Timings, causes: &mut Vec<RatedChange>, budget: Budget) {
    let Some(wall) = timings.wall else { return };
    let share = |cause: &RatedChange| effect(timings, cause) / wall;
    causes.sort_by(|a, b| share(b).total_cmp(&share(a)));
    let mut explained = 0.0;
    causes.retain(|cause| {
        let leaves = &cause.claim.leaves;
        let is_needed = explained < EXPLAINS
            || cause.whose == Whose::BusiestRank
            || leaves.iter().any(|&leaf| timings.may_wait(leaf))
            || !timings.stands_out(leaves, budget)
            || timings.stands_out_by_itself(leaves, budget);
        explained += if cause.whose == Whose::Helpers { 0.0 } else { share(cause).max(0.0) };
        is_needed
    });
}

fn mark_helpers(timings: &Timings, causes: &mut [RatedChange]) -> Result<()> {
    if causes.is_empty() || timings.runs.all().all(|run| run.workers.helpers.is_empty()) {
        return Ok(());
    }
    let helpers = timings.narrowed(TimeScope::Helpers)?;
    for cause in causes.iter_mut().filter(|it| it.whose == Whose::Everyone) {
        let time = helpers.sum(cause.claim.leaves.iter().copied()).larger_mean();
        if time >= EXPLAINS * cause.measured.series.larger_mean() {
            cause.whose = Whose::Helpers;
        }
    }
    Ok(())
}

/// What a change adds to the elapsed time: its seconds for each thread of its ranks.
fn effect(timings: &Timings, change: &RatedChange) -> f64 {
    let teams = &timings.runs.new[0].analysis.teams;
    let threads: usize = match &change.teams {
        Some(some) => some.iter().map(|&team| teams[team].lanes.len()).sum(),
        None if change.whose == Whose::BusiestThreads => teams.len(),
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

fn leaves_of(changes: &[RatedChange]) -> BTreeSet<NodeId> {
    changes.iter().flat_map(|change| change.claim.leaves.iter().copied()).collect()
}

/// The teams whose work changed most and, if plain threads came to share their work differently,
/// the busiest of those. Under OpenMP the blame shows that.
fn suspects(timings: &Timings) -> Vec<TimeScope> {
    let count = timings.runs.new[0].analysis.teams.len();
    let growth = |team| timings.runs.series(|run| account::work(run, team)).delta().abs();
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
        (lead.delta().abs() >= LESS_EVEN && lead.is_clear()).then_some(TimeScope::BusiestThreads),
    );
    suspects
}

/// Claims on one call, from its different kinds of time or from different ranks, become one cause.
fn add_cause(changes: &mut Vec<RatedChange>, timings: &Timings, claim: Claim, among: TimeScope) {
    let team = if let TimeScope::Team(team) = among { Some(team) } else { None };
    let new = RatedChange {
        teams: team.map(|team| vec![team]),
        whose: if among == TimeScope::BusiestThreads {
            Whose::BusiestThreads
        } else {
            Whose::Everyone
        },
        ..RatedChange::new(Verdict::Cause, timings, claim)
    };
    let key = |it: &RatedChange| (it.claim.path, it.claim.sign, it.teams.is_some(), it.whose);
    let Some(known) = changes.iter_mut().find(|it| key(it) == key(&new)) else {
        return changes.push(new);
    };
    known.measured.series = known.measured.series.plus(&new.measured.series);
    known.breakdown += new.breakdown;
    known.main_part.take_if(|name| Some(&*name) != new.main_part.as_ref());
    known.claim.leaves = union(&known.claim.leaves, new.claim.leaves);
    known.teams = known.teams.as_ref().map(|teams| union(teams, team));
}

fn union<T: Ord + Copy>(some: &[T], more: impl IntoIterator<Item = T>) -> Vec<T> {
    BTreeSet::from_iter(some.iter().copied().chain(more)).into_iter().collect()
}

/// Each call with time that no cause has taken: a symptom if it waits longer, or else the same.
fn others(
    timings: &Timings,
    causes: &[RatedChange],
    budget: Budget,
    work_moved: bool,
) -> Vec<RatedChange> {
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
        let expected = work_moved
            || timings.follows_wall(delta)
            || causes.iter().any(|cause| cause.claim.sign == delta.signum());
        let changed = delta.abs() >= timings.least_wait
            && (expected && measured.p_value() <= PLAIN_LEVEL
                || timings.stands_out(&leaves, budget));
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
        .filter(|it| it.verdict != Verdict::Same || timings.may_wait(it.claim.leaves[0]))
        .filter(|it| it.teams.is_none() && it.whose != Whose::BusiestThreads)
        .collect();
    if count < 2 || open.is_empty() {
        return Ok(());
    }
    let of_team = |team| -> Result<Vec<f64>> {
        let times = runs.times(TimeScope::Team(team))?;
        let delta = |RatedChange { claim, .. }: &RatedChange| {
            let members = claim.leaves.iter().flat_map(|&leaf| &timings.nodes[leaf].members);
            let means = members.filter_map(|member| times.get(member)).map(|series| series.means());
            claim.sign * means.map(|(base, new)| new - base).sum::<f64>()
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
fn blame_runtime(
    timings: &Timings,
    change: &mut RatedChange,
    explained: f64,
    budget: Budget,
) -> Result<()> {
    let (leaves, runs) = (&change.claim.leaves, timings.runs);
    let is_runtime = |&leaf: &NodeId| {
        let activity = timings.activity(leaf);
        activity.communicates() || matches!(activity, Activity::OpenMpRuntime | Activity::StartUp)
    };
    if runs.base.len().min(runs.new.len()) < 2 || !leaves.iter().all(is_runtime) {
        return Ok(());
    }
    let threads: usize = runs.new[0].analysis.teams.iter().map(|team| team.lanes.len()).sum();
    let least = timings.least_wait.max(UNEXPLAINED * explained * threads as f64);
    if change.measured.series.larger_mean() < least {
        return Ok(());
    }
    let noise =
        Noise { period: change.measured.noise.period.max(runs.period), ..change.measured.noise };
    let chains = inside::chains(runs, &timings.calls(leaves))?;
    let is_suspect = change.teams.is_none() && change.delta().abs() >= least;
    let followed =
        chains.follow(change.claim.sign, timings.least_wait, noise).filter(|_| is_suspect);
    let stands_out = timings.stands_out(leaves, budget);
    if is_suspect && stands_out {
        change.verdict = Verdict::Cause;
        change.inside = Some(followed.map(|it| it.frames).unwrap_or_default());
        return Ok(());
    }
    // A part can show where the whole call is too noisy to, or where it only displaces polling.
    let is_clear = |it: &Inside| {
        it.series.p_value(noise) <= budget.level(0.0)
            && !(stands_out && it.series.delta() * change.delta() < 0.0)
    };
    if let Some(Inside { frames, series }) =
        chains.one_sided(least).into_iter().chain(followed).find(is_clear)
    {
        let whole = change.delta();
        change.displaces = (whole / series.delta() < ITS_OWN_TIME).then_some(whole);
        (change.verdict, change.claim.sign) = (Verdict::Cause, series.delta().signum());
        (change.inside, change.teams) = (Some(frames), None);
        change.measured = Measured { series, noise };
    }
    Ok(())
}
