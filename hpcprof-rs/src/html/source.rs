//! The source pane's data: each line's cost in each context, and the text of the files.

use super::profile::PageTree;
use crate::analysis::phrases::plural;
use crate::model::*;
use anyhow::Result;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const MOST_SOURCE_BYTES: usize = 16 << 20;

#[derive(Serialize)]
pub struct Source {
    lines: Vec<LineCost>,
    /// For each of the profile's files.
    texts: Vec<Text>,
    #[serde(skip)]
    pub note: Option<String>,
}

#[derive(Clone, Serialize)]
struct Text {
    text: Option<String>,
    /// Why the text is missing or may not fit the lines.
    remark: Option<&'static str>,
}

/// A context, a file and a line; then for each metric the line's own cost, and that with callees.
#[derive(Serialize)]
struct LineCost(usize, u32, u32, Vec<u64>, Vec<u64>);

fn costs(shown: &PageTree, totals: &[Totals]) -> Vec<LineCost> {
    let (tree, calls) = (&shown.analysis.profile.tree, &shown.calls.of_context);
    let is_listed = |id: ContextId| shown.folding.contexts[id].shown == id;
    let mut lines = BTreeMap::<_, (Vec<u64>, Vec<u64>)>::new();
    for (id, context) in tree.entries() {
        let Scope::Line(Location { file, line }) = context.scope else { continue };
        if !is_listed(id) || !shown.outline.kept[calls[id].index()] {
            continue;
        }
        let zeros = || (vec![0; totals.len()], vec![0; totals.len()]);
        let (own, all) = lines.entry((shown.position(id), file.0, line)).or_insert_with(zeros);
        // A direct recursion is one call, whose lines already hold what the inner levels cost.
        let callees = || tree.children(id).filter(|&it| !is_listed(it) || calls[it] > calls[id]);
        for (metric, Totals { exclusive, inclusive, combine }) in totals.iter().enumerate() {
            let called = combine.all(callees().map(|callee| inclusive[callee].amount));
            own[metric] = combine.of(own[metric], exclusive[id].amount);
            all[metric] = combine.all([all[metric], exclusive[id].amount, called]);
        }
    }
    let cost = |((context, file, line), (own, all))| LineCost(context, file, line, own, all);
    lines.into_iter().map(cost).collect()
}

/// The costliest files get their text first.
pub fn source(shown: &PageTree, totals: &[Totals]) -> Result<Source> {
    let (profile, lines) = (shown.analysis.profile, costs(shown, totals));
    let mut costliest = BTreeMap::<FileId, u64>::new();
    for LineCost(_, file, _, _, totals) in &lines {
        let cost = costliest.entry(FileId(*file)).or_default();
        *cost = totals[MetricId::CPU.index()].max(*cost);
    }
    let mut order = Vec::from_iter(costliest);
    order.sort_by_key(|&(_, cost)| Reverse(cost));

    let mut texts = vec![Text { text: None, remark: Some("no sampled line") }; profile.files.len()];
    let (mut room, mut left_out) = (MOST_SOURCE_BYTES, 0);
    for (id, _) in order {
        texts[id.index()].remark = match profile.source(id)? {
            None => Some("file not found"),
            Some(text) if text.len() > room => {
                left_out += 1;
                Some("text pruned")
            }
            Some(text) => {
                room -= text.len();
                texts[id.index()].text = Some(text);
                profile.files[id].edited_since_run.then_some("edited since the run")
            }
        };
    }
    let note = format!("The text of {} is pruned.", plural(left_out, "source file"));
    Ok(Source { lines, texts, note: (left_out > 0).then_some(note) })
}
