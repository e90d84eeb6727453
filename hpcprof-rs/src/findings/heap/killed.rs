//! A process was killed, as when memory runs out. That costs the whole run, so this comes first.

use super::NOTABLE_BYTES;
use crate::analysis::phrases::{bytes, percent};
use crate::findings::{Evidence, Finding};
use crate::model::{Ending, Role};
use anyhow::Result;

const MOST_HOLDERS: usize = 3;
const LEAST_SHARE: f64 = 0.1;

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let (analysis, profile) = (evidence.analysis, evidence.analysis.profile);
    // A launcher kills the other ranks too, so the largest is the likeliest cause.
    let selected = profile.selected_processes(analysis.selection);
    let killed =
        Vec::from_iter(selected.filter(|&id| profile.processes[id].ending == Ending::Killed));
    let largest = analysis.largest_heap(&killed, Role::HeapAtExit)?;
    let Some((id, held)) = largest.filter(|it| it.1.total().amount as f64 >= NOTABLE_BYTES) else {
        return Ok(Vec::new());
    };
    let (process, all, holders) =
        (&profile.processes[id], held.total().amount, analysis.holders(&held));
    let shares =
        holders.iter().take(MOST_HOLDERS).map(|(culprit, bytes)| (culprit, bytes / all as f64));
    let shares = shares.enumerate().filter(|&(nth, (_, share))| nth == 0 || share >= LEAST_SHARE);
    let parts = shares.map(|(_, (culprit, share))| format!(", {} from {culprit}", percent(share)));
    let who = match process.rank.filter(|_| !process.helper) {
        Some(rank) => format!("Rank {rank}"),
        None => format!("Process {}", process.pid),
    };
    let sentence = format!(
        "{who} was killed while it held {} of heap{}",
        bytes(all),
        String::from_iter(parts)
    );
    let culprit = holders.into_iter().next().map(|it| it.0);
    Ok(vec![Finding::blaming(analysis, "heap-killed", evidence.lives, culprit, sentence)])
}
