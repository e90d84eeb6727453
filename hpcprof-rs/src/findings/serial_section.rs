//! One thread works while the others have nothing to do.

use super::{Evidence, Finding};
use crate::analysis::calls::CallId;
use crate::analysis::folding::Activity;
use crate::analysis::phrases::{duration, placed};
use crate::analysis::seconds;
use crate::analysis::teams::Team;
use crate::model::{ContextId, Cost, MetricId, Table};
use anyhow::Result;

pub const KIND: &str = "serial-section";

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let mut findings = between_openmp_regions(evidence, before_first_region(evidence)?);
    findings.extend(before_and_after_plain_threads(evidence)?);
    Ok(findings)
}

/// Threads that do not exist yet blame nobody. So this reads the main threads' timelines until they do.
fn before_first_region(evidence: &Evidence) -> Result<Vec<(ContextId, Cost)>> {
    let (analysis, profile) = (evidence.analysis, evidence.analysis.profile);
    let prelude = |team: &Team| {
        let threads =
            team.lanes.iter().filter(|it| it.openmp).flat_map(|it| it.threads.iter().copied());
        let (mains, workers): (Vec<_>, Vec<_>) =
            threads.partition(|&id| profile.thread(id).number == 0);
        let [main] = mains[..] else { return None };
        let end_ns = workers.iter().map(|&id| profile.thread(id).start_ns).min()?;
        Some((main, profile.thread(main).start_ns.min(end_ns)..end_ns, team.lanes.len() as u64 - 1))
    };
    let preludes = Vec::from_iter(analysis.teams.iter().filter_map(prelude));
    let most =
        preludes.iter().map(|(_, times, absent)| seconds(times.end - times.start) * *absent as f64);
    let mut blame = Vec::new();
    if evidence.matters(most.sum()) {
        for (main, times, absent) in preludes {
            let extents =
                profile.extents(main)?.into_iter().filter(|it| it.times.start < times.end);
            let own =
                extents.filter(|it| analysis.folding.activity(it.context) == Activity::Compute);
            blame.extend(own.map(|it| {
                let amount = (it.weight_within(&times) * absent as f64) as u64;
                (it.context, Cost { amount, samples: 1 })
            }));
        }
    }
    if !evidence.matters(blame.iter().map(|it| seconds(it.1.amount)).sum()) {
        blame.clear();
    }
    Ok(blame)
}

/// A section is the outermost call with no parallel region under it, or the own code of a function
/// that has one.
fn between_openmp_regions(evidence: &Evidence, earlier: Vec<(ContextId, Cost)>) -> Vec<Finding> {
    let (analysis, tree) = (evidence.analysis, &evidence.analysis.tree);
    let parallel = |call: CallId| analysis.folding.contexts[tree.calls[call].context].parallel;
    let mut has_region: Table<CallId, bool> = tree.calls.ids().map(parallel).collect();
    has_region[CallId::ROOT] = true;
    for (id, call) in tree.calls.entries().rev() {
        has_region[call.parent.unwrap_or(id)] |= has_region[id];
    }
    let blame = tree.costs(evidence.idle_blame.iter().chain(earlier));
    let finding = |call: CallId| {
        let (cost, hottest) = match has_region[call] {
            true => (blame.own(call), call),
            false => (blame.inclusive(call), blame.hottest(call)),
        };
        let stake = seconds(cost.amount);
        let outermost = has_region[tree.calls[call].parent?] && !parallel(call);
        (outermost && evidence.matters(stake)).then(|| section(evidence, stake, call, hottest))
    };
    tree.calls.ids().filter_map(finding).collect()
}

fn before_and_after_plain_threads(evidence: &Evidence) -> Result<Option<Finding>> {
    let analysis = evidence.analysis;
    let solos = || analysis.teams.iter().filter_map(|team| Some((team.solo?, team.lanes.len())));
    let stake = solos().map(|((_, seconds), lanes)| seconds * (lanes - 1) as f64).sum();
    if !evidence.matters(stake) {
        return Ok(None);
    }
    let threads: Vec<_> = solos().map(|((thread, _), _)| thread).collect();
    let cpu = analysis.thread_values(&threads, MetricId::CPU)?;
    let call = evidence.costs_of(&cpu, Activity::Compute).hottest(CallId::ROOT);
    let caller = analysis.tree.ancestry(call).nth(1).unwrap_or(call);
    Ok(Some(section(evidence, stake, caller, call)))
}

fn section(evidence: &Evidence, stake: f64, call: CallId, hottest: CallId) -> Finding {
    let (analysis, tree) = (evidence.analysis, &evidence.analysis.tree);
    if tree.calls[hottest].activity == Activity::OpenMpRuntime {
        let opener = tree.name(tree.calls[hottest].parent.unwrap_or(hottest));
        let sentence = format!(
            "Threads idle for {} while the runtime starts and ends the short parallel regions of {}",
            duration(stake),
            placed(opener, analysis.place(hottest).as_deref()),
        );
        return evidence.finding(KIND, stake, hottest, sentence);
    }
    let name = placed(tree.name(call), analysis.place(call).as_deref());
    let mut sentence = format!("Threads idle for {} while one alone runs {name}", duration(stake));
    if hottest != call {
        sentence += &format!(", chiefly in {}", tree.name(hottest));
    }
    evidence.finding(KIND, stake, call, sentence + &evidence.phase(call))
}
