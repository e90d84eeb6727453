//! Time goes to the fixed cost of many reads or writes that each move little.

use super::{matters, subject};
use crate::analysis::files::{FileRow, Files, Traffic};
use crate::analysis::phrases::{bytes, count, duration, plural, roughly};
use crate::analysis::{Analysis, seconds};
use crate::findings::{Evidence, Finding};
use crate::model::ContextId;
use anyhow::Result;
use libsampler::shared::FileOperation::{self, Read, Write};
use std::collections::BTreeMap;

/// No buffer is smaller than a page.
const SMALL_BYTES: u64 = 2048;
const LEAST_CALLS: u64 = 1000;

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let analysis = evidence.analysis;
    let traffic = analysis.file_traffic()?;
    let is_costly = |&operation: &_| {
        is_worth_telling(evidence, small(analysis, &traffic, operation).map(|it| *it.1).sum())
    };
    let costly = Vec::from_iter([Read, Write].into_iter().filter(is_costly));
    if costly.is_empty() {
        return Ok(Vec::new());
    }
    let files = Files::new(analysis)?;
    Ok(costly.into_iter().flat_map(|operation| findings(evidence, &files, operation)).collect())
}

fn is_worth_telling(evidence: &Evidence, traffic: Traffic) -> bool {
    traffic.calls >= LEAST_CALLS && matters(evidence, seconds(traffic.ns))
}

fn small<'a>(
    analysis: &Analysis,
    by_context: &'a BTreeMap<ContextId, Traffic>,
    operation: FileOperation,
) -> impl Iterator<Item = (&'a ContextId, &'a Traffic)> {
    by_context.iter().filter(move |&(&context, it)| {
        it.bytes() / it.calls.max(1) < SMALL_BYTES
            && analysis.file_operation(context) == Some(operation)
    })
}

/// One for each culprit, with all the files that it uses so.
fn findings(evidence: &Evidence, files: &Files, operation: FileOperation) -> Vec<Finding> {
    let analysis = evidence.analysis;
    let mut by_culprit = BTreeMap::<_, (_, BTreeMap<usize, Traffic>)>::new();
    for (nth, row) in files.rows.iter().enumerate() {
        for (&context, &traffic) in small(analysis, &row.by_context, operation) {
            let culprit = analysis.culprit(context);
            let name = culprit.as_ref().map(|it| analysis.tree.name(it.call));
            let (main, rows) = by_culprit.entry(name).or_insert(((0, None), BTreeMap::new()));
            *rows.entry(nth).or_default() += traffic;
            if traffic.ns >= main.0 {
                *main = (traffic.ns, culprit);
            }
        }
    }
    let finding = |((_, culprit), rows): ((u64, Option<_>), BTreeMap<usize, Traffic>)| {
        let all =
            Some(rows.values().copied().sum()).filter(|&it| is_worth_telling(evidence, it))?;
        let main = &files.rows[*rows.iter().max_by_key(|it| it.1.ns)?.0];
        let calls_of =
            |row: &FileRow| if operation == Read { row.counts.reads } else { row.counts.writes };
        let is_exact = rows.iter().all(|(&nth, it)| it.calls == calls_of(&files.rows[nth]));
        let others =
            rows.keys().map(|&nth| files.rows[nth].files.max(1)).sum::<u64>() - main.files.max(1);
        let verb = operation.marker().describe();
        let sentence = format!(
            "Many small {verb}s: {} {verb}s {}{} in {} calls of {} on average, which take {}",
            subject(culprit.as_ref()),
            main.short_name(),
            if others > 0 {
                format!(" and {}", plural(others, "other file"))
            } else {
                String::new()
            },
            if is_exact {
                count(all.calls)
            } else {
                format!("about {}", roughly(all.calls as f64))
            },
            bytes(all.bytes().saturating_add(all.calls / 2) / all.calls),
            duration(seconds(all.ns)),
        );
        Some(Finding::blaming(analysis, "small-io", seconds(all.ns), culprit, sentence))
    };
    by_culprit.into_values().filter_map(finding).collect()
}
