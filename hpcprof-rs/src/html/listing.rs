//! Which changes a comparison lists.

use crate::analysis::phrases::figure;
use crate::diff::{Change, Diff, Verdict};

const MOST_OF_A_VERDICT: usize = 6;
const MOST_UNCHANGED: usize = 3;
const MINOR: f64 = 0.1;

pub fn signed(seconds: f64) -> String {
    format!("{}{}", if seconds <= -0.005 { "-" } else { "+" }, figure(seconds.abs()))
}

/// Whether the runs vary too much to call a large change real, or to call it none.
fn is_unclear(change: &Change, diff: &Diff) -> bool {
    const OF_ITS_TIME: f64 = 0.15;
    const OF_THE_RUN: f64 = 0.05;
    let size = change.interval.delta_seconds.abs();
    size >= OF_ITS_TIME * change.base_seconds.max(change.new_seconds)
        && size >= OF_THE_RUN * diff.changes.iter().map(|it| it.base_seconds).sum::<f64>()
}

/// The changes that are worth a row, in order, each with its label.
pub fn listed(diff: &Diff) -> Vec<(&'static str, &Change)> {
    if diff.scaling.is_some() {
        let label = |change: &Change| match change.verdict {
            Verdict::Cause => "cause",
            Verdict::Symptom => "symptom",
            Verdict::Same => "noise",
        };
        let losses = diff.changes.iter().filter(|it| it.interval.delta_seconds > 0.0);
        return losses.map(|change| (label(change), change)).collect();
    }
    let size = |change: &Change| change.interval.delta_seconds.abs();
    let is_faster = |it: &Change| it.verdict == Verdict::Cause && it.interval.delta_seconds < 0.0;
    let mut rows = Vec::new();
    for group in
        diff.changes.chunk_by(|a, b| (a.verdict, is_faster(a)) == (b.verdict, is_faster(b)))
    {
        let verdict = group[0].verdict;
        if verdict == Verdict::Same {
            let (unclear, same): (Vec<_>, Vec<_>) =
                group.iter().partition(|it| is_unclear(it, diff));
            let labelled = unclear
                .iter()
                .map(|&it| ("Unclear", it))
                .chain(same.iter().map(|&it| ("Same", it)));
            rows.extend(labelled.take(MOST_UNCHANGED));
            continue;
        }
        let label = match verdict {
            Verdict::Symptom => "Symptom",
            _ if is_faster(&group[0]) => "Faster",
            _ => "Cause",
        };
        let alike = diff.changes.iter().filter(|it| it.verdict == verdict);
        let least = MINOR * alike.map(size).fold(0.0, f64::max);
        for (index, change) in group.iter().enumerate() {
            if index < MOST_OF_A_VERDICT
                && (size(change) >= least || (index, label) == (0, "Cause"))
            {
                rows.push((label, change));
            }
        }
    }
    rows
}
