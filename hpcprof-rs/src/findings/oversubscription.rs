//! Threads want more CPU time than the CPUs that they may run on have.

use super::{Evidence, Finding};
use crate::analysis::phrases::{duration, plural, ranks};
use crate::analysis::resources::descheduled;
use crate::analysis::{ratio, seconds};
use crate::model::{Thread, describe_ranges};
use anyhow::Result;
use std::collections::BTreeMap;

pub const KIND: &str = "oversubscription";
type Cpus<'a> = &'a [(u32, u32)];

/// A working thread.
struct Claim<'a> {
    rank: Option<u32>,
    cpus: Cpus<'a>,
    /// The share of its life in which it ran, or wanted to.
    demand: f64,
    waited: f64,
}

/// Threads that are confined to too few CPUs.
struct CpuGroup<'a> {
    host: &'a str,
    cpus: Cpus<'a>,
    threads: u64,
    ranks: Vec<u32>,
    waited: f64,
}

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let profile = evidence.analysis.profile;
    let mut hosts = BTreeMap::<&str, Vec<Claim>>::new();
    for team in &evidence.analysis.teams {
        for lane in &team.lanes {
            let longest = lane.threads.iter().max_by_key(|&&id| profile.thread(id).usage.cpu_ns);
            let Some(&id) = longest.filter(|&&id| !profile.thread(id).affinity.is_empty()) else {
                continue;
            };

            let claim = Claim {
                rank: team.rank,
                cpus: &profile.thread(id).affinity,
                demand: demand(profile.thread(id)),
                waited: lane.descheduled(profile),
            };
            hosts.entry(&profile.processes[id.process].host).or_default().push(claim);
        }
    }
    let crowds: Vec<_> = hosts.iter().filter_map(|(host, claims)| crowd(host, claims)).collect();
    let stake = crowds.iter().map(|crowd| crowd.waited).sum();
    let worst = crowds.iter().max_by(|a, b| a.waited.total_cmp(&b.waited));
    let finding = worst.filter(|_| evidence.matters(stake)).map(|crowd| {
        let whose = if crowd.ranks.is_empty() {
            String::new()
        } else {
            format!(" of {}", ranks(&crowd.ranks))
        };
        let elsewhere = match crowds.len() as u64 - 1 {
            0 => String::new(),
            others => format!(", as on {}", plural(others, "other host")),
        };
        let sentence = format!(
            "{} threads{whose} share {} ({}) on {}{elsewhere}, and wait {} for their turn",
            crowd.threads,
            plural(size(crowd.cpus), "CPU"),
            describe_ranges(crowd.cpus.iter().copied()),
            crowd.host,
            duration(stake),
        );
        Finding { kind: KIND, seconds: stake, sentence, place: None, context: None }
    });
    Ok(finding.into_iter().collect())
}

fn demand(thread: &Thread) -> f64 {
    let wanted = seconds(thread.usage.cpu_ns) + descheduled(thread);
    ratio(wanted, seconds(thread.end_ns.saturating_sub(thread.start_ns))).min(1.0)
}

fn size(cpus: Cpus) -> u64 {
    cpus.iter().map(|&(first, last)| u64::from(last.saturating_sub(first)) + 1).sum()
}

fn crowd<'a>(host: &'a str, claims: &[Claim<'a>]) -> Option<CpuGroup<'a>> {
    let sets = std::collections::BTreeSet::from_iter(claims.iter().map(|claim| claim.cpus));
    let crowds =
        sets.into_iter().filter_map(|cpus| {
            let within =
                |range: &(u32, u32)| cpus.iter().any(|it| it.0 <= range.0 && range.1 <= it.1);
            let confined: Vec<_> =
                claims.iter().filter(|claim| claim.cpus.iter().all(within)).collect();
            let mut ranks: Vec<_> = confined.iter().filter_map(|claim| claim.rank).collect();
            ranks.dedup();
            let (threads, waited) =
                (confined.len() as u64, confined.iter().map(|it| it.waited).sum());
            (confined.iter().map(|it| it.demand).sum::<f64>() > size(cpus) as f64)
                .then_some(CpuGroup { host, cpus, threads, ranks, waited })
        });
    crowds.max_by(|a, b| a.waited.total_cmp(&b.waited))
}
