//! Python spends much of the run importing modules, as it does when many ranks read the same files.

use super::{Evidence, Finding};
use crate::analysis::interpreted::outermost_imports;
use crate::analysis::phrases::{duration, percent};
use crate::analysis::{ratio, seconds};
use crate::model::{ContextId, Location, Role, Values};
use anyhow::Result;
use std::collections::BTreeMap;

/// Every script imports something, and nobody waits for less than this in each process.
const LEAST_SECONDS_EACH: f64 = 0.5;
/// With this share blocked or in the kernel, the file system is the cause.
const MUCH: f64 = 0.4;

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let (analysis, profile) = (evidence.analysis, evidence.analysis.profile);
    let imports = outermost_imports(profile);
    let within = |values: &Values| {
        Vec::from_iter(
            values.iter().filter_map(|(at, cost)| Some((imports[at]?, seconds(cost.amount)))),
        )
    };
    let [cpu, blocked, kernel] =
        [&analysis.cpu, &analysis.values_for(Role::BlockedTime)?, &evidence.kernel].map(within);
    let sum = |parts: &[(ContextId, f64)]| parts.iter().map(|it| it.1).sum::<f64>();
    let (stake, ranks) = (sum(&cpu) + sum(&blocked), analysis.teams.len());
    // The threads that start later wait for it too.
    let threads = analysis.teams.iter().map(|team| team.lanes.len()).sum::<usize>();
    let each = ratio(stake, ranks as f64);
    if each < LEAST_SECONDS_EACH || !evidence.matters(each * threads as f64) {
        return Ok(Vec::new());
    }
    let mut by_line = BTreeMap::<Option<Location>, (f64, ContextId)>::new();
    for &(import, time) in cpu.iter().chain(&blocked) {
        let line = profile.tree[import].parent.and_then(|it| analysis.line_of_program(it));
        by_line.entry(line).or_insert((0.0, import)).0 += time;
    }
    let chief = by_line.into_iter().max_by(|a, b| a.1.0.total_cmp(&b.1.0));
    let Some((line, (time, import))) = chief else { return Ok(Vec::new()) };
    let place = line.map(|line| profile.place(line));
    let mut sentence = format!("Importing Python modules takes {}", duration(each));
    if ranks > 1 {
        sentence += " in the average rank";
    }
    if let Some(place) = &place {
        sentence += &format!(", {} of it at {place}", percent(time / stake));
    }
    let in_system = (sum(&blocked) + sum(&kernel)) / stake;
    if in_system >= MUCH {
        sentence += &format!(
            "; {} is blocked or in the kernel, so try the packages on a local disk or in one image",
            percent(in_system)
        );
    }
    let finding = evidence.finding("imports", stake, analysis.tree.of_context[import], sentence);
    Ok(vec![Finding { place, ..finding }])
}
