//! Ranks wait for one that is late, whether that is always the same one or not.

use super::{Evidence, Finding};
use crate::analysis::calls::{CallId, Costs};
use crate::analysis::phrases::{duration, percent};
use crate::analysis::{ratio, seconds};
use crate::model::Role;
use anyhow::Result;
use rayon::prelude::*;

pub const KIND: &str = "late-rank";
/// With this many times its even share of the blame, or this much of all, a rank is the late one.
const TIMES_ITS_SHARE: f64 = 8.0;
const MOSTLY: f64 = 0.75;
/// The share of a wait from which a call is named as a place of it.
pub const MUCH: f64 = 0.25;
/// A caller is worth naming if it has this many times the blame for its time that the program has.
const STANDS_OUT: f64 = 1.5;

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let (analysis, tree) = (evidence.analysis, &evidence.analysis.tree);
    let blame = analysis.values_for(Role::WaitBlame)?;
    let (costs, time) =
        (tree.costs(blame.iter()), tree.costs(analysis.values_for(Role::ElapsedTime)?.iter()));
    let waits = tree.costs(analysis.values_for(Role::RankWait)?.iter());
    let wait = waits.hottest(CallId::ROOT);
    let finding = |call: CallId| {
        let stake = seconds(costs.inclusive(call).amount);
        // So much of it is in that call, even if all waiting for other reasons is there too.
        let surely = stake - seconds(waits.total().amount - waits.own(wait).amount);
        let place = match ratio(surely, stake) {
            _ if wait == CallId::ROOT => String::new(),
            MOSTLY.. => format!(" in {}", analysis.describe(wait)),
            MUCH.. => format!(", much of it in {},", analysis.describe(wait)),
            _ => String::new(),
        };
        let cause = cause(evidence, call, [&costs, &time])
            + &evidence.chiefly(call, |it| costs.inclusive(it).amount as f64);
        let is_extra = 2 * costs.inclusive(call).amount >= time.inclusive(call).amount;
        let sentence = match late_rank(evidence, call)? {
            Some((rank, share)) => format!(
                "Ranks wait {}{place} while another is still in {cause}; rank {rank} is the late one {} of that time",
                duration(stake),
                percent(share),
            ),
            // A rank that waits for a CPU is late through no fault of the code that all ranks run.
            None if !is_extra && !evidence.matters(stake - evidence.descheduled()) => {
                return Ok(None);
            }
            None => format!(
                "Ranks wait {}{place} while another is still in {cause}; different ranks are late in turn",
                duration(stake),
            ),
        };
        Ok(Some(evidence.finding(KIND, stake, call, sentence)))
    };
    evidence.hot_spots(&costs).into_iter().map(finding).filter_map(Result::transpose).collect()
}

/// The call, after the outermost of its callers that is to blame for all that it does.
fn cause(evidence: &Evidence, call: CallId, [blame, time]: [&Costs; 2]) -> String {
    let (analysis, tree) = (evidence.analysis, &evidence.analysis.tree);
    let density =
        |call| ratio(blame.inclusive(call).amount as f64, time.inclusive(call).amount as f64);
    let bar = (STANDS_OUT * density(CallId::ROOT)).max(density(call) / STANDS_OUT);
    let outer = tree.ancestry(call).take_while(|&it| density(it) >= bar).last();
    let described = analysis.describe(call);
    match outer.map(|outer| tree.name(outer)).filter(|name| !described.contains(name)) {
        Some(outer) => format!("{outer} > … > {described}"),
        None => described,
    }
}

/// And its share of the call's blame.
fn late_rank(evidence: &Evidence, call: CallId) -> Result<Option<(u32, f64)>> {
    let (analysis, tree) = (evidence.analysis, &evidence.analysis.tree);
    let Some(metric) = analysis.profile.metric_for(Role::WaitBlame) else { return Ok(None) };
    let each = analysis.teams.par_iter().map(|team| {
        let blame = analysis.profile.group_values(&team.processes, metric, analysis.selection)?;
        let within = blame.iter().filter(|it| tree.encloses(call, tree.of_context[it.0]));
        Ok((within.map(|it| it.1.amount as f64).sum::<f64>(), team.rank))
    });
    let each: Vec<_> = each.collect::<Result<_>>()?;
    let all: f64 = each.iter().map(|it| it.0).sum();
    let worst = each.iter().max_by(|a, b| a.0.total_cmp(&b.0));
    let worst = worst.and_then(|&(ns, rank)| Some((rank?, ratio(ns, all))));
    Ok(worst.filter(|it| it.1 >= MOSTLY.min(TIMES_ITS_SHARE / each.len() as f64)))
}
