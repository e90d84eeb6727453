//! Threads wait for one another at a lock.

use super::{Evidence, Finding};
use crate::analysis::calls::{CallId, NameId};
use crate::analysis::folding::Activity;
use crate::analysis::interpreted::is_gil_wait;
use crate::analysis::phrases::{duration, percent, placed};
use crate::analysis::{ratio, seconds};
use crate::model::Role;
use anyhow::Result;
use std::collections::BTreeMap;

pub const KIND: &str = "lock-contention";
/// A free lock is taken without the kernel, so this share of kernel time shows that it was not free.
const LEAST_KERNEL_SHARE: f64 = 0.1;
/// A brief sleep is over before its path is read, but the thread is caught on its way to sleep and
/// back. With this much kernel time, and this share of all of it, a lock is where the threads sleep.
const LEAST_KERNEL_SECONDS: f64 = 0.02;
const MOST_OF_THE_KERNEL: f64 = 0.6;

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let (analysis, tree) = (evidence.analysis, &evidence.analysis.tree);
    if analysis.teams.iter().all(|team| team.lanes.len() < 2) {
        return Ok(Vec::new());
    }
    let (profile, cpu) = (analysis.profile, evidence.costs_of(&analysis.cpu, Activity::Lock));
    let kernel = evidence.costs_of(&evidence.kernel, Activity::Lock);
    let is_split = profile.metric_for(Role::BlockedTime).is_some();
    let asleep =
        analysis.values_for(if is_split { Role::BlockedTime } else { Role::ElapsedTime })?;
    let asleep = evidence.costs_of(&asleep, Activity::Lock);
    let time = |call: CallId| {
        let [cpu, asleep] = [&cpu, &asleep].map(|it| seconds(it.own(call).amount));
        if is_split { cpu + asleep } else { cpu.max(asleep) }
    };
    let mut by_caller = BTreeMap::<NameId, Vec<CallId>>::new();
    let is_gil = |call: CallId| is_gil_wait(profile, tree.calls[call].context);
    for call in tree.calls.ids().filter(|&call| time(call) > 0.0 && !is_gil(call)) {
        let caller = tree.ancestry(call).find(|&it| tree.calls[it].activity != Activity::Lock);
        by_caller.entry(tree.calls[caller.unwrap_or(call)].name).or_default().push(call);
    }
    let by_holder = behind_openmp_holders(evidence);
    let contended = |call: CallId| {
        if analysis.folding.contexts[tree.calls[call].context].openmp_lock {
            return by_holder.is_none();
        }
        let asleep = time(call) - seconds(cpu.own(call).amount);
        tree.name(call).contains("spin_lock")
            || seconds(kernel.own(call).amount) + asleep >= LEAST_KERNEL_SHARE * time(call)
    };
    let plain = analysis.teams.iter().filter(|team| !team.lanes.iter().any(|it| it.openmp));
    let blocked: f64 = match profile.metric_for(Role::ElapsedTime) {
        Some(_) => analysis.unplaced(&analysis.waits(plain)?),
        None => plain.map(|team| analysis.blocked(team)).sum(),
    };
    let finding = |(caller, calls): (NameId, Vec<CallId>)| {
        let stake = calls.iter().map(|&call| time(call)).sum();
        let in_kernel = seconds(calls.iter().map(|&call| kernel.own(call).amount).sum());
        let share = ratio(in_kernel, seconds(evidence.kernel.total().amount));
        let call = calls.into_iter().max_by(|&a, &b| time(a).total_cmp(&time(b)))?;
        let caller = placed(&tree.names[caller].text, analysis.place(call).as_deref());
        if evidence.matters(stake) && contended(call) {
            let (time, wait) = (duration(stake), tree.name(call));
            let sentence =
                format!("Threads contend for a lock in {caller} for {time}, chiefly in {wait}");
            return Some(evidence.finding(KIND, stake, call, sentence));
        }
        let sleeps = in_kernel >= LEAST_KERNEL_SECONDS && share >= MOST_OF_THE_KERNEL;
        (sleeps && evidence.matters(blocked)).then(|| {
            let sentence = format!(
                "Threads are blocked for {}, probably at the lock in {caller}, which has {} of \
                 their kernel time",
                duration(blocked),
                percent(share),
            );
            evidence.finding(KIND, blocked, call, sentence)
        })
    };
    let mut findings: Vec<_> = by_caller.into_iter().filter_map(finding).collect();
    findings.extend(by_holder);
    Ok(findings)
}

/// Waiters that sleep take no samples, so only the holder's tell of them. But a lock that is held
/// briefly costs its time in changing hands, and then the waiters' own samples tell more.
fn behind_openmp_holders(evidence: &Evidence) -> Option<Finding> {
    let (analysis, tree) = (evidence.analysis, &evidence.analysis.tree);
    let [spun, _] = analysis.folding.split_openmp_locks(&analysis.cpu);
    let [blamed, spun] = [&evidence.lock_blame, &spun].map(|it| seconds(it.total().amount));
    let holder = tree.calls[tree.costs(evidence.lock_blame.iter()).hottest(CallId::ROOT)].parent?;
    (evidence.matters(blamed) && 2.0 * blamed >= spun).then(|| {
        let stake = blamed.max(spun);
        let sentence = format!(
            "Threads wait {} for OpenMP locks or critical sections, chiefly while the holder runs {}",
            duration(stake),
            placed(tree.name(holder), analysis.place(holder).as_deref()),
        );
        evidence.finding(KIND, stake, holder, sentence)
    })
}
