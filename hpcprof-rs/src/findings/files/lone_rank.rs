//! One rank does nearly all the reading and writing, while the others wait for it.

use super::{matters, subject};
use crate::analysis::files::{Files, Traffic};
use crate::analysis::phrases::{bytes, duration, percent};
use crate::analysis::teams::Team;
use crate::analysis::{Analysis, ratio, seconds};
use crate::findings::{Evidence, Finding};
use crate::model::Role;
use anyhow::Result;
use rayon::prelude::*;

/// The others still read their libraries' settings, and may write a log.
const NEARLY_ALL: f64 = 0.9;

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let (analysis, teams) = (evidence.analysis, &evidence.analysis.teams);
    let all: Traffic = analysis.file_traffic()?.into_values().sum();
    let others = teams.len().saturating_sub(1) as f64;
    if !matters(evidence, seconds(all.ns) * others) {
        return Ok(Vec::new());
    }
    let total = |team, role| total(analysis, team, role);
    let times =
        teams.par_iter().map(|team| total(team, Role::FileTime)).collect::<Result<Vec<_>>>()?;
    let Some((lone, &ns)) = teams.iter().zip(&times).max_by_key(|it| it.1) else {
        return Ok(Vec::new());
    };
    let moved = total(lone, Role::ReadBytes)?.saturating_add(total(lone, Role::WrittenBytes)?);
    let share = ratio(moved as f64, all.bytes() as f64);
    // No rank can have waited for these calls for longer than they took beyond its own.
    let wait = |(team, &own): (&Team, &u64)| {
        team.waiting.unwrap_or(team.time.communication()).min(seconds(ns - own))
    };
    let stake = teams.iter().zip(&times).map(wait).sum();
    if share < NEARLY_ALL || !matters(evidence, stake) {
        return Ok(Vec::new());
    }
    let files = Files::of(analysis, &lone.processes)?;
    let Some(main) = files.rows.first() else { return Ok(Vec::new()) };
    let culprit = analysis.main_file_caller(&main.by_context);
    let sentence = format!(
        "Rank {} does {} of the I/O, {} in {}, while the others wait up to {} for it; chiefly {} {} {}",
        lone.rank.unwrap_or(0),
        percent(share),
        bytes(moved),
        duration(seconds(ns)),
        duration(stake),
        subject(culprit.as_ref()),
        if main.counts.read_bytes > main.counts.written_bytes { "reads" } else { "writes" },
        main.short_name(),
    );
    Ok(vec![Finding::blaming(analysis, "lone-io", stake, culprit, sentence)])
}

fn total(analysis: &Analysis, team: &Team, role: Role) -> Result<u64> {
    let Some(metric) = analysis.profile.metric_for(role) else { return Ok(0) };
    Ok(analysis.profile.group_values(&team.processes, metric, analysis.selection)?.total().amount)
}
