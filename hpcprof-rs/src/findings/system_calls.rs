//! Working threads sleep, or have the kernel work for them, as they do for files.

use super::{Evidence, Finding, OF_THREADS, explain};
use crate::analysis::calls::CallId;
use crate::analysis::folding::Activity;
use crate::analysis::phrases::duration;
use crate::analysis::seconds;
use crate::model::{ContextId, Cost, Role};
use anyhow::Result;

pub const BLOCKED: &str = "blocked";

pub fn find(evidence: &Evidence, earlier: &[Finding]) -> Result<Vec<Finding>> {
    let (analysis, tree) = (evidence.analysis, &evidence.analysis.tree);
    let (asleep, faults) =
        (analysis.waits(analysis.teams.iter())?, analysis.values_for(Role::Faults)?);
    let at_threads = seconds(evidence.costs_of(&asleep, Activity::Wait).total().amount);
    let has_reason = explain(earlier.iter().filter(|it| OF_THREADS.contains(&it.kind)), at_threads);
    let counts = |&(context, _): &(ContextId, Cost)| match analysis.folding.activity(context) {
        Activity::Compute => true,
        Activity::Wait => !has_reason,
        _ => false,
    };
    let is_call = |&(context, _): &(ContextId, Cost)| {
        analysis.folding.activity(context) == Activity::Compute
            && faults.inclusive(&analysis.profile.tree, context).amount == 0
    };
    let (asleep, kernel) =
        (|| asleep.iter().filter(counts), || evidence.kernel.iter().filter(is_call));
    let (blocked, both) = (tree.costs(asleep()), tree.costs(asleep().chain(kernel())));

    let finding = |call: CallId| {
        let [stake, blocked] = [&both, &blocked].map(|it| seconds(it.inclusive(call).amount));
        let is_about_it = |it: &&Finding| {
            let other = it.context.map(|context| tree.of_context[context]);
            other.is_some_and(|other| {
                tree.encloses(call, other) || tree.calls[call].parent == Some(other)
            })
        };
        if !evidence.matters_in_elapsed_time(stake)
            || explain(earlier.iter().filter(is_about_it), stake)
        {
            return None;
        }
        let (mut place, hottest) = (analysis.describe(call), both.hottest(call));
        if !analysis.is_system(call) && hottest != call {
            place += &format!(", most in {}", analysis.describe(hottest));
        }
        let parts =
            format!("{} asleep and {} in the kernel", duration(blocked), duration(stake - blocked));
        let (kind, sentence) = match blocked / stake {
            0.9.. => (BLOCKED, format!("Threads are blocked for {} in {place}", duration(blocked))),
            share => (
                if share >= 0.5 { BLOCKED } else { "system-calls" },
                format!("System calls take {} in {place}: {parts}", duration(stake)),
            ),
        };
        Some(evidence.finding(kind, stake, call, sentence))
    };
    Ok(evidence.hot_spots(&both).into_iter().filter_map(finding).collect())
}
