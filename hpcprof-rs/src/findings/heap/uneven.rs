//! One rank needs far more memory than the others, and so decides how many fit on a node.

use super::NOTABLE_BYTES;
use crate::analysis::phrases::bytes;
use crate::findings::{Evidence, Finding};
use crate::model::Role;
use anyhow::Result;

/// Uneven parts of one mesh differ by less.
const LEAST_TIMES_THE_MEAN: f64 = 1.5;

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let (analysis, profile) = (evidence.analysis, evidence.analysis.profile);
    let Some(metric) = profile.metric_for(Role::HeapPeak).filter(|_| analysis.teams.len() > 1)
    else {
        return Ok(Vec::new());
    };
    let processes =
        Vec::from_iter(analysis.teams.iter().flat_map(|team| team.processes.iter().copied()));
    let Some((id, own)) = analysis.largest_heap(&processes, Role::HeapPeak)? else {
        return Ok(Vec::new());
    };
    let rank = profile.processes[id].rank;
    let others =
        Vec::from_iter(processes.into_iter().filter(|&it| profile.processes[it].rank != rank));
    let (others, peers) = (
        profile.group_values(&others, metric, analysis.selection)?,
        analysis.teams.len() as f64 - 1.0,
    );
    let (peak, mean) = (own.total().amount as f64, others.total().amount as f64 / peers);
    if peak < LEAST_TIMES_THE_MEAN * mean || peak - mean < NOTABLE_BYTES {
        return Ok(Vec::new());
    }
    let theirs = others.iter().map(|(context, cost)| (context, -(cost.amount as f64) / peers));
    let excess = own.iter().map(|(context, cost)| (context, cost.amount as f64)).chain(theirs);
    let main = analysis.by_culprit(excess).into_iter().next();
    let sentence = format!(
        "Rank {} has a heap of {} at its peak, and the others {} on average{}",
        rank.unwrap_or(0),
        bytes(peak as u64),
        bytes(mean as u64),
        main.as_ref().map_or(String::new(), |(it, more)| format!(
            "; {it} holds {} more there",
            bytes(*more as u64)
        )),
    );
    Ok(vec![Finding::blaming(analysis, "heap-imbalance", 0.0, main.map(|it| it.0), sentence)])
}
