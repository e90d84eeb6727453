//! One rank has more to compute than the others, over the whole run or in one phase of it.

use super::{Evidence, Finding};
use crate::analysis::calls::CallId;
use crate::analysis::folding::Activity;
use crate::analysis::phrases::duration;
use crate::analysis::spread::Spread;
use crate::analysis::teams::Team;
use crate::analysis::{ratio, seconds};
use crate::model::MetricId;
use anyhow::Result;
use rayon::prelude::*;

pub const KIND: &str = "rank-imbalance";
/// Processors of one kind differ by less than this.
pub const LEAST_OVER_MEAN: f64 = 1.2;
/// The worst of many ranks is above the mean by fewer sampling errors than this.
const LEAST_ERRORS: f64 = 4.0;
/// With this share of a call's time, a rank or thread runs it alone.
pub const ALONE: f64 = 0.98;

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let (analysis, tree) = (evidence.analysis, &evidence.analysis.tree);
    let teams = &analysis.teams;
    if teams.len() < 2 {
        return Ok(Vec::new());
    }
    let threads = teams.iter().map(|team| team.lanes.len() as f64).sum::<f64>();
    let all = evidence.costs_of(&analysis.cpu, Activity::Compute);
    let period = ratio(seconds(all.total().amount), all.total().samples as f64);
    let could_matter = |&call: &CallId| {
        call == CallId::ROOT || evidence.matters(seconds(all.inclusive(call).amount) * threads)
    };
    let calls: Vec<_> = tree.calls.ids().filter(could_matter).collect();
    let spreads = spreads(evidence, &calls)?;
    let lost = |spread: &Spread| (spread.max - spread.mean) * threads;
    let (whole, waiting) = (spreads[0], evidence.waiting());

    let unknown: f64 = teams.iter().map(|team| team.time.unknown).sum();
    let (mut findings, mut reported) = (Vec::new(), None);
    for (&call, spread) in calls.iter().zip(&spreads) {
        // A rank that catches up elsewhere loses nothing, unless the others wait in between. Ranks
        // that never run the call have other work by design.
        let by_the_end = if spread.max_at == whole.max_at { lost(&whole) } else { 0.0 };
        let in_between = if spread.min > 0.0 { waiting } else { 0.0 };
        // The others may have done as much in the time that no sample saw.
        let stake = (lost(spread) - unknown).min(by_the_end.max(in_between));
        if reported.is_none_or(|outer| !tree.encloses(outer, call))
            && spread.max >= LEAST_OVER_MEAN * spread.mean
            && spread.max - spread.mean >= LEAST_ERRORS * (spread.mean * period).sqrt()
            && evidence.matters(stake)
        {
            reported = Some(call);
            findings.push(finding(evidence, &teams[spread.max_at as usize], call, stake)?);
        }
    }
    Ok(findings)
}

/// Of the seconds that each call computes for each thread, over the teams by their position.
fn spreads(evidence: &Evidence, calls: &[CallId]) -> Result<Vec<Spread>> {
    let analysis = evidence.analysis;
    let of_team = |(position, team): (usize, &Team)| -> Result<Vec<_>> {
        let cpu =
            analysis.profile.group_values(&team.processes, MetricId::CPU, analysis.selection)?;
        let costs = evidence.costs_of(&cpu, Activity::Compute);
        let each = |call| ratio(seconds(costs.inclusive(call).amount), team.lanes.len() as f64);
        let spread = |&call| Spread::of_one(position as u32, each(call), analysis.teams.len());
        Ok(calls.iter().map(spread).collect())
    };
    let join =
        |left: Vec<Spread>, right| Ok(left.iter().zip(right).map(|(a, b)| a.join(b)).collect());
    analysis
        .teams
        .par_iter()
        .enumerate()
        .map(of_team)
        .try_reduce_with(join)
        .unwrap_or(Ok(Vec::new()))
}

fn finding(evidence: &Evidence, slow: &Team, outer: CallId, stake: f64) -> Result<Finding> {
    let (analysis, tree) = (evidence.analysis, &evidence.analysis.tree);
    let peers = analysis.teams.len();
    let own = analysis.profile.group_values(&slow.processes, MetricId::CPU, analysis.selection)?;
    let (call, times) = evidence.excess(outer, &own, &analysis.cpu, peers);
    let amount = match times >= ALONE * peers as f64 {
        true => {
            let time = evidence.costs_of(&own, Activity::Compute).inclusive(call);
            format!("alone spends {}", duration(seconds(time.amount)))
        }
        false => format!("spends {times:.1}× the mean"),
    };
    let mut sentence =
        format!("Rank {} {amount} in {}", slow.rank.unwrap_or(0), analysis.describe(call));

    let [of_all, of_slow] =
        [&analysis.cpu, &own].map(|it| evidence.costs_of(it, Activity::Compute));
    let surplus = |call| {
        of_slow.inclusive(call).amount as f64 * peers as f64 - of_all.inclusive(call).amount as f64
    };
    sentence += &evidence.chiefly(call, surplus);
    let (all, own) = (tree.costs(analysis.cpu.iter()), tree.costs(own.iter()));
    let longer =
        |call: CallId| all.own(call).amount.saturating_sub(own.own(call).amount * peers as u64);
    let calls = || tree.calls.ids().filter(|&call| tree.calls[call].activity.communicates());
    // The longest wait may have another cause, unless the other calls have too little for this one.
    let everywhere: u64 = calls().map(longer).sum();
    let surely = |call| (stake - seconds(everywhere - longer(call))).min(seconds(longer(call)));
    let longest = calls().max_by_key(|&call| longer(call));
    if let Some(wait) = longest.filter(|&call| surely(call) >= super::late_ranks::MUCH * stake) {
        let time = duration(seconds(all.own(wait).amount - own.own(wait).amount));
        sentence += &format!("; the others wait {time} in {}", analysis.describe(wait));
    }
    Ok(evidence.finding(KIND, stake, call, sentence))
}
