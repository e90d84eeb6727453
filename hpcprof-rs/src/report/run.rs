//! What a run was, and its timeline.

use super::page::{Page, keep_end};
use crate::analysis::phrases::{bytes, percent};
use crate::analysis::run::RunFacts;
use crate::analysis::timeline::Slice;
use std::collections::BTreeSet;

const MOST_NAMES: usize = 4;

/// Each fact under its heading, without those that are not known.
pub fn facts(run: &RunFacts) -> Vec<(&'static str, String)> {
    let list = |names: &BTreeSet<String>| {
        let shown = Vec::from_iter(names.iter().take(MOST_NAMES).cloned()).join(", ");
        match names.len().saturating_sub(MOST_NAMES) {
            0 => shown,
            more => format!("{shown} and {more} more"),
        }
    };
    let words = run.command.iter().map(String::as_str);
    let variables = run.variables.iter().map(|(name, value)| format!("{name}={value}"));
    let all = [
        ("Command", shlex::try_join(words).unwrap_or_default()),
        ("Started", run.started.clone()),
        ("Job", run.job.clone().unwrap_or_default()),
        ("Hosts", list(&run.hosts)),
        ("CPU", list(&run.cpu_models)),
        ("MPI", list(&run.mpi_libraries)),
        ("Set", Vec::from_iter(variables).join(" ")),
    ];
    all.into_iter().filter(|(_, text)| !text.is_empty()).collect()
}

pub fn describe(page: &mut Page, run: &RunFacts) {
    page.gap();
    facts(run).iter().for_each(|(heading, text)| page.paragraph(&format!("{heading:<8}"), text));
}

pub fn timeline(page: &mut Page, slices: &[Slice]) {
    let length = slices.first().map_or(1.0, |slice| slice.to - slice.from);
    let decimals = (1.0 - length.log10().floor()).clamp(0.0, 6.0) as usize;
    let cells = |slice: &Slice| {
        let mut cells = vec![
            format!("{:.decimals$}", slice.from),
            format!("{:.1}", slice.running_threads),
            format!("{:.1}", slice.blocked_threads),
        ];
        cells.extend(slice.busy_streams.map(|streams| format!("{streams:.2}")));
        cells.push(slice.memory_bytes.map_or(String::new(), bytes));
        cells.push(slice.hottest.as_ref().map_or(String::new(), |_| percent(slice.hottest_share)));
        cells
    };
    let has_streams = slices.iter().any(|slice| slice.busy_streams.is_some());
    let headings = ["from s", "running", "blocked", "streams", "memory", "share"].into_iter();
    let headings = headings.filter(|&heading| has_streams || heading != "streams");
    let mut rows = vec![Vec::from_iter(headings.map(String::from))];
    rows.extend(slices.iter().map(cells));
    page.gap();
    page.table(&rows, |index, width| match index.checked_sub(1) {
        None => "most time in".into(),
        Some(index) => {
            keep_end(slices[index].hottest.as_deref().unwrap_or_default(), width).to_string()
        }
    });
    page.paragraph(
        "",
        "Running and blocked are mean numbers of threads, and memory is the largest process's. \
         --from and --to restrict any view to a stretch.",
    );
}
