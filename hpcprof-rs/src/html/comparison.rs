//! The page of a comparison: the ranked changes, and a tree with both sides' time.

use super::document::Document;
use super::frames::{Activity, Frame, Kind, Node};
use super::outline::{Column, MOST_CONTEXTS, Outline};
use super::{Page, lanes::Lanes};
use crate::diff::{self, Call, Diff, Outcome, Verdict};
use crate::model::Unit;
use crate::report::diff::{context, evidence, facts, listed, side, signed};
use anyhow::Result;
use serde::Serialize;
use std::io::Write;

const METHOD: &str = "Seconds are per run, summed over ranks and threads. Where no change is \
                      listed, they are the means as measured, with the noise.";

#[derive(Serialize)]
pub struct Comparison {
    facts: Vec<(&'static str, Vec<String>)>,
    warnings: Vec<String>,
    verdict: Option<&'static str>,
    notes: Vec<String>,
    changes: Vec<Change>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Change {
    label: String,
    established: bool,
    name: String,
    seconds: f64,
    figure: String,
    interval: String,
    evidence: Vec<String>,
    context: usize,
}

pub fn write(diff: &Diff, out: &mut dyn Write) -> Result<()> {
    let column = |name: &str, description: &str, seconds: fn(&Call) -> f64| Column {
        name: name.into(),
        unit: Unit::Nanoseconds.describe().into(),
        description: description.into(),
        exclusive: diff.calls.iter().map(|call| (seconds(call) * 1e9) as u64).collect(),
        ..Column::default()
    };
    let (base, meaning) = match diff.scaling {
        Some(_) => ("ideal", "what the base runs' time would be with ideal scaling"),
        None => ("base", ""),
    };
    let columns =
        vec![column("new", "", |it| it.new_seconds), column(base, meaning, |it| it.base_seconds)];
    let outline = Outline::new(diff.calls.iter().map(node).collect(), columns, MOST_CONTEXTS);
    let change = |(label, change): (&str, &diff::Change)| Change {
        label: label.to_lowercase(),
        established: change.verdict != Verdict::Same,
        name: context(change),
        seconds: change.interval.delta_seconds,
        figure: format!("{} s", signed(change.interval.delta_seconds)),
        interval: format!(
            "95%: {} to {}",
            signed(change.interval.low),
            signed(change.interval.high)
        ),
        evidence: evidence(change),
        context: outline.position[change.call],
    };
    let changes = Vec::from_iter(listed(diff).into_iter().map(change));
    let sides = [("base", &diff.base), ("new", &diff.new)];
    let cut_short = sides.iter().flat_map(|(name, runs)| {
        runs.unfinished.iter().map(move |run| format!("The {name} run {run} did not finish."))
    });
    let is_quiet = diff.outcome != Outcome::Unfinished
        && diff.changes.iter().all(|it| it.verdict != Verdict::Cause);
    let notes = diff.notes.iter().map(|note| format!("{note}."));
    let comparison = Comparison {
        facts: facts(diff),
        warnings: cut_short.chain(diff.warnings.iter().cloned()).collect(),
        verdict: is_quiet.then_some("No thread's work changed by more than the noise."),
        notes: notes.chain([METHOD.into()]).collect(),
        changes,
    };
    let page = Page {
        title: "Comparison".into(),
        facts: sides.map(|(name, runs)| format!("{name}: {}", side(runs).join(", "))).into(),
        pruning: outline.note.iter().cloned().collect(),
        outline: &outline,
        metrics: &outline.metrics,
        files: Vec::new(),
        lanes: &Lanes::default(),
        overview: None,
        communication: Vec::new(),
        tables: Vec::new(),
        comparison: Some(comparison),
        has_matrix: false,
        times: None,
    };
    Document::start(out, &page)?.finish()
}

fn node(call: &Call) -> Node {
    let kind = Kind::of(&call.name);
    // The sides share no table of files, so the place is text, where a library would be named.
    let module = call.place.clone().unwrap_or_default();
    Node {
        parent: call.parent,
        frame: Frame { name: call.name.clone(), kind, module, ..Frame::default() },
        activity: Activity::new(call.activity, kind),
        ..Node::default()
    }
}
