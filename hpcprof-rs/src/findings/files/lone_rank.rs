//! One rank does nearly all the reading and writing, while the others wait for it.

use super::{matters, subject};
use crate::analysis::files::{Files, Traffic};
use crate::analysis::phrases::{bytes, duration, percent};
use crate::analysis::teams::Team;
use crate::analysis::{Analysis, ratio, seconds};
use crate::findings::{Evidence, Finding};
use crate::model::{Role, Values};
use anyhow::Result;
use rayon::prelude::*;
use std::collections::BTreeSet;

/// The others still read their libraries' settings, and may write a log.
const NEARLY_ALL: f64 = 0.9;

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let (analysis, teams) = (evidence.analysis, &evidence.analysis.teams);
    let all: Traffic = analysis.file_traffic()?.into_values().sum();
    let others = teams.len().saturating_sub(1) as f64;
    if !matters(evidence, seconds(all.ns) * others) {
        return Ok(Vec::new());
    }
    let total = |team, role| values(analysis, team, role).map(|it| it.total().amount);
    let times =
        teams.par_iter().map(|team| total(team, Role::FileTime)).collect::<Result<Vec<_>>>()?;
    let Some((lone, &ns)) = teams.iter().zip(&times).max_by_key(|it| it.1) else {
        return Ok(Vec::new());
    };
    let moved = total(lone, Role::ReadBytes)?.saturating_add(total(lone, Role::WrittenBytes)?);
    let share = ratio(moved as f64, all.bytes() as f64);
    // No rank can have waited for these calls for longer than they took beyond its own.
    let is_told_apart = teams.iter().all(|team| team.waiting.is_some());
    let wait = |(team, &own): (&Team, &u64)| {
        seconds(ns - own).min(if is_told_apart { f64::MAX } else { team.time.communication() })
    };
    let mut stake: f64 = teams.iter().zip(&times).map(wait).sum();
    if is_told_apart {
        stake = stake.min(blame_on_files(analysis, lone)?);
    }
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

/// The seconds for which others waited while a rank was on the lines that use files.
fn blame_on_files(analysis: &Analysis, team: &Team) -> Result<f64> {
    let line = |context| analysis.caller_in_program(context);
    let files = values(analysis, team, Role::FileTime)?;
    let lines = BTreeSet::from_iter(files.iter().filter_map(|(context, _)| line(context)));
    let blame = values(analysis, team, Role::WaitBlame)?;
    let there = blame.iter().filter(|it| line(it.0).is_some_and(|line| lines.contains(&line)));
    Ok(seconds(there.map(|it| it.1.amount).sum()))
}

fn values(analysis: &Analysis, team: &Team, role: Role) -> Result<Values> {
    let Some(metric) = analysis.profile.metric_for(role) else { return Ok(Values::default()) };
    analysis.profile.group_values(&team.processes, metric, analysis.selection)
}
