//! Some code holds more and more memory all through the run.

use super::NOTABLE_BYTES;
use crate::analysis::culprits::Culprit;
use crate::analysis::phrases::{bytes, duration};
use crate::analysis::seconds;
use crate::findings::{Evidence, Finding};
use crate::model::Role;
use anyhow::Result;

/// Of the peak.
const LEAST_SHARE: f64 = 0.05;
/// A shorter run may be all set-up.
const LEAST_SECONDS: f64 = 0.5;

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let (analysis, profile) = (evidence.analysis, evidence.analysis.profile);
    let processes = Vec::from_iter(profile.selected_processes(analysis.selection));
    let Some((id, growth)) = analysis.largest_heap(&processes, Role::HeapGrowth)? else {
        return Ok(Vec::new());
    };
    let of_process =
        |role| analysis.largest_heap(&[id], role).map(|it| it.map(|it| it.1).unwrap_or_default());
    let (peak, left) =
        (of_process(Role::HeapPeak)?, analysis.holders(&of_process(Role::HeapAtExit)?));
    let least = NOTABLE_BYTES.max(LEAST_SHARE * peak.total().amount as f64);
    let process = &profile.processes[id];
    let is_long = seconds(process.wall_ns) >= LEAST_SECONDS;
    let rank = process.rank.filter(|_| analysis.teams.len() > 1);
    let finding = |(culprit, gain): (Culprit, f64)| {
        let left =
            left.iter().find(|it| it.0.to_string() == culprit.to_string()).map_or(0.0, |it| it.1);
        let sentence = format!(
            "The heap grows steadily{}: {culprit} gains {} in a run of {}, and {}",
            rank.map_or(String::new(), |rank| format!(", most on rank {rank}")),
            bytes(gain as u64),
            duration(seconds(process.wall_ns)),
            if left >= gain / 2.0 {
                "it is still live at the end"
            } else {
                "it is freed only near the end"
            },
        );
        Finding::blaming(analysis, "heap-growth", 0.0, Some(culprit), sentence)
    };
    Ok(analysis
        .holders(&growth)
        .into_iter()
        .filter(|it| it.1 >= least && is_long)
        .map(finding)
        .collect())
}
