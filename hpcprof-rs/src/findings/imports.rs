//! Python spends much of the run importing modules, as it does when many ranks read the same files.

use super::{Evidence, Finding};
use crate::analysis::folding::Activity;
use crate::analysis::interpreted::outermost_imports;
use crate::analysis::phrases::{duration, percent};
use crate::analysis::teams::Team;
use crate::analysis::{Analysis, ratio, seconds};
use crate::model::{ContextId, Location, MetricId, Role, Values};
use anyhow::Result;
use std::collections::BTreeMap;

/// Every script imports something, and nobody waits for less than this in each process.
const LEAST_SECONDS_EACH: f64 = 0.5;
/// With this share blocked or in the kernel, the file system is the cause.
const MUCH: f64 = 0.4;

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let (analysis, profile) = (evidence.analysis, evidence.analysis.profile);
    let imports = outermost_imports(profile);
    // Importing mpi4py starts MPI, and a module's own code may wait for other ranks.
    let is_import = |&(at, _): &(ContextId, _)| {
        use Activity::{Communication, Mpi, StartUp};
        !matches!(analysis.folding.activity(at), Mpi | Communication | StartUp)
    };
    let within = |values: &Values| {
        let own = values.iter().filter(is_import);
        Vec::from_iter(own.filter_map(|(at, cost)| Some((imports[at]?, seconds(cost.amount)))))
    };
    let [cpu, blocked, kernel] =
        [&analysis.cpu, &analysis.values_for(Role::BlockedTime)?, &evidence.kernel].map(within);
    let sum = |parts: &[(ContextId, f64)]| parts.iter().map(|it| it.1).sum::<f64>();
    let (stake, ranks) = (sum(&cpu) + sum(&blocked), analysis.teams.len());
    // The threads that start later wait for it too.
    let threads = analysis.teams.iter().map(|team| team.lanes.len()).sum::<usize>();
    let matters = |each| each >= LEAST_SECONDS_EACH && evidence.matters(each * threads as f64);
    if !matters(ratio(stake, ranks as f64)) {
        return Ok(Vec::new());
    }
    let delays = analysis.teams.iter().map(|team| delay(analysis, team, |it| sum(&within(it))));
    let each = ratio(delays.sum::<Result<f64>>()?, ranks as f64);
    if !matters(each) {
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

/// The seconds for which any of a team's processes imports, if each does so as it starts.
fn delay(analysis: &Analysis, team: &Team, importing: impl Fn(&Values) -> f64) -> Result<f64> {
    let (profile, mut stretches) = (analysis.profile, Vec::new());
    for &process in &team.processes {
        let mut length = 0.0;
        for thread in profile.cpu_threads_in(process, analysis.selection) {
            for metric in [MetricId::CPU].into_iter().chain(profile.metric_for(Role::BlockedTime)) {
                length += importing(&profile.thread_values(thread, metric)?);
            }
        }
        stretches.push((profile.processes[process].start_ns, length));
    }
    stretches.sort_by_key(|it| it.0);
    let (mut total, mut reached) = (0.0, 0.0_f64);
    for (start_ns, length) in stretches {
        let (start, end) = (seconds(start_ns), seconds(start_ns) + length);
        total += (end - reached.max(start)).max(0.0);
        reached = reached.max(end);
    }
    Ok(total)
}
