//! Some ranks pay for communication that the others do not have.

use super::{Evidence, Finding};
use crate::analysis::phrases::{duration, ranks};
use anyhow::Result;
use rustc_hash::FxHashMap;

pub const KIND: &str = "lopsided-communication";

/// A sender and its receiver call from different places, but about equally often.
const LEAST_TIMES_THE_CALLS: f64 = 3.0;

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let mut calls_by_rank = FxHashMap::<u32, u64>::default();
    for site in evidence.sites {
        let counts = site.counts.iter().flat_map(|counts| &counts.calls_by_rank);
        for (&rank, calls) in site.ranks.iter().zip(counts) {
            *calls_by_rank.entry(rank).or_default() += calls;
        }
    }
    let all_calls: u64 = calls_by_rank.values().sum();
    let mut findings = Vec::new();
    for caller in evidence.busy_callers() {
        let some = &caller.main.ranks;
        let others = evidence.analysis.teams.len() - some.len();
        let calls: u64 = some.iter().map(|rank| calls_by_rank[rank]).sum();
        let [mean, others_mean] = [(calls, some.len()), (all_calls - calls, others)]
            .map(|(sum, n)| sum as f64 / n as f64);
        if others > 0 && mean >= LEAST_TIMES_THE_CALLS * others_mean {
            let (calls, time) = (caller.describe(), duration(caller.seconds));
            let sentence = format!("On {} only, {calls}, and communicates for {time}", ranks(some));
            findings.push(caller.finding(KIND, sentence));
        }
    }
    Ok(findings)
}
