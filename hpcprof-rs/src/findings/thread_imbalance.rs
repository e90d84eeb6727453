//! Within a process, one thread has more to compute than the others.

use super::rank_imbalance::{ALONE, LEAST_OVER_MEAN};
use super::{Evidence, Finding};
use crate::analysis::calls::{CallId, Costs, NameId};
use crate::analysis::folding::Activity;
use crate::analysis::phrases::{duration, percent, placed};
use crate::analysis::spread::PeerKind;
use crate::analysis::teams::{Lane, Team};
use crate::analysis::{ratio, seconds};
use crate::model::{MetricId, Role};
use anyhow::Result;
use std::collections::BTreeMap;

pub const KIND: &str = "thread-imbalance";
/// A thread with this share of the blame is the late one. Below it, they take turns.
const MOSTLY: f64 = 0.6;
/// Threads with equal work are a little late in turn on any machine, so only this much counts.
const IN_TURN: f64 = 0.5;

/// One thread's seconds in a region.
struct Share {
    thread: u32,
    blame: f64,
    work: f64,
}

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let mut findings = in_openmp_regions(evidence)?;
    findings.extend(among_plain_threads(evidence)?);
    Ok(findings)
}

fn in_openmp_regions(evidence: &Evidence) -> Result<Vec<Finding>> {
    let (analysis, tree) = (evidence.analysis, &evidence.analysis.tree);
    let Some(metric) = analysis.profile.metric_for(Role::IdleBlame) else { return Ok(Vec::new()) };
    let parallel = |call: CallId| analysis.folding.contexts[tree.calls[call].context].parallel;
    let mut regions = BTreeMap::<NameId, Vec<CallId>>::new();
    for (id, call) in tree.calls.entries() {
        if parallel(id) && !call.parent.is_some_and(parallel) {
            regions.entry(call.name).or_default().push(id);
        }
    }
    let blame = tree.costs(evidence.idle_blame.iter());
    let descheduled = evidence.descheduled();
    let mut findings = Vec::new();
    for calls in regions.values() {
        let inside =
            |costs: &Costs| seconds(calls.iter().map(|&call| costs.inclusive(call).amount).sum());
        let stake = inside(&blame);
        if !evidence.matters(stake) {
            continue;
        }
        // Ranks mostly do alike, so the idlest one stands for all.
        let idlest =
            analysis.teams.iter().max_by(|a, b| a.time.openmp_idle.total_cmp(&b.time.openmp_idle));
        let Some(team) = idlest else { continue };
        let mut shares = Vec::new();
        for thread in team.threads() {
            let blame = analysis.profile.thread_values(thread, metric)?;
            let cpu = analysis.profile.thread_values(thread, MetricId::CPU)?;
            shares.push(Share {
                thread: analysis.profile.thread(thread).number,
                blame: inside(&tree.costs(blame.iter())),
                work: inside(&evidence.costs_of(&cpu, Activity::Compute)),
            });
        }
        let blame: f64 = shares.iter().map(|share| share.blame).sum();
        let work: f64 = shares.iter().map(|share| share.work).sum();
        let late = shares.iter().find(|share| {
            let lost = share.work * team.lanes.len() as f64 - work;
            ratio(share.blame, blame) >= MOSTLY && lost >= IN_TURN * blame
        });
        let region = placed(tree.name(calls[0]), analysis.place(calls[0]).as_deref());
        let (kind, reason) = match late {
            Some(late) if late.work >= ALONE * work => (
                super::serial_section::KIND,
                format!("while thread {} alone runs the {region}", late.thread),
            ),
            Some(late) => {
                let (thread, share) = (late.thread, percent(late.blame / blame));
                (
                    KIND,
                    format!(
                        "in the unbalanced {region}; thread {thread} is the late one {share} of that time"
                    ),
                )
            }
            // A thread that waits for a CPU is late through no fault of the program.
            None if evidence.matters(IN_TURN * (stake - descheduled)) => {
                (KIND, format!("in the unbalanced {region}; different threads are late in turn"))
            }
            None => continue,
        };
        let sentence = format!("Threads idle for {} {reason}", duration(stake));
        findings.push(evidence.finding(kind, stake, calls[0], sentence));
    }
    Ok(findings)
}

fn among_plain_threads(evidence: &Evidence) -> Result<Option<Finding>> {
    let analysis = evidence.analysis;
    // What the main thread does alone is a serial section.
    let shared = |team: &Team, lane: &Lane| {
        let solo = team.solo.filter(|(main, _)| lane.threads.contains(main));
        lane.time.useful() - solo.map_or(0.0, |(_, seconds)| seconds)
    };
    // Threads that each have a job of their own are not meant to be even.
    fn pool(team: &Team) -> impl Iterator<Item = &Lane> {
        team.known_lanes().filter(|lane| lane.shares_work)
    }
    let lost = |team: &Team| {
        let most = pool(team).map(|lane| shared(team, lane)).fold(0.0, f64::max);
        let sum: f64 = pool(team).map(|lane| shared(team, lane)).sum();
        let even = most * pool(team).count() as f64;
        if even >= LEAST_OVER_MEAN * sum { even - sum } else { 0.0 }
    };
    let plain = || analysis.teams.iter().filter(|team| !team.lanes.iter().any(|lane| lane.openmp));
    let stake = plain().map(lost).sum();
    // A thread that waits for Python's GIL does have work.
    let for_gil = seconds(analysis.values_for(Role::GilBlame)?.total().amount);
    let matters = evidence.matters(stake - for_gil);
    let worst = plain().max_by(|a, b| lost(a).total_cmp(&lost(b))).filter(|_| matters);
    let Some(team) = worst else { return Ok(None) };
    let late = pool(team).max_by(|a, b| shared(team, a).total_cmp(&shared(team, b)));
    let accompanied = |&id: &_| team.solo.is_none_or(|(main, _)| id != main);
    let own: Vec<_> =
        late.into_iter().flat_map(|lane| lane.threads.clone()).filter(accompanied).collect();
    let all: Vec<_> =
        pool(team).flat_map(|lane| lane.threads.clone()).filter(accompanied).collect();
    let [own_cpu, all_cpu] = [&own, &all].map(|ids| analysis.thread_values(ids, MetricId::CPU));
    let (call, times) = evidence.excess(CallId::ROOT, &own_cpu?, &all_cpu?, pool(team).count());
    let (kind, number) = analysis.peer_name(team, own[0]);
    let who = if kind == PeerKind::Pid { "Process" } else { "Thread" };
    let rank = team.rank.map_or(String::new(), |rank| format!(" of rank {rank}"));
    let sentence = format!(
        "{who} {number}{rank} spends {times:.1}× the mean in {}; the others have no work for {}",
        analysis.describe(call),
        duration(stake),
    );
    Ok(Some(evidence.finding(KIND, stake, call, sentence)))
}
