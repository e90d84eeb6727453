//! The page of a comparison: the ranked changes, and a tree with both sides' time.

use super::Page;
use super::document::Document;
use super::frames::{Activity, Frame, Kind, Node};
use super::outline::{Column, MOST_CONTEXTS, Outline};
use crate::diff::{self, Call, Diff, Verdict};
use crate::model::Unit;
use crate::report::diff::{context, evidence, facts, side};
use anyhow::Result;
use serde::Serialize;
use std::io::Write;

const METHOD: &str = "Seconds are per run, summed over ranks and threads. The graph and tables \
                      are as measured, with the noise.";

#[derive(Serialize)]
pub struct Comparison {
    facts: Vec<(&'static str, Vec<String>)>,
    notes: Vec<String>,
    changes: Vec<Change>,
}

#[derive(Serialize)]
struct Change {
    verdict: Verdict,
    name: String,
    seconds: f64,
    low: f64,
    high: f64,
    evidence: Vec<String>,
    context: usize,
}

pub fn write(diff: &Diff, out: &mut dyn Write) -> Result<()> {
    let column = |name: &str, seconds: fn(&Call) -> f64| Column {
        name: name.into(),
        unit: Unit::Nanoseconds.describe().into(),
        maxima: false,
        caveat: None,
        exclusive: diff.calls.iter().map(|call| (seconds(call) * 1e9) as u64).collect(),
    };
    let columns = vec![column("new", |it| it.new_seconds), column("base", |it| it.base_seconds)];
    let Outline { frames, contexts, metrics, position, note, .. } =
        Outline::new(diff.calls.iter().map(node).collect(), columns, MOST_CONTEXTS);
    let change = |change: &diff::Change| Change {
        verdict: change.verdict,
        name: context(change),
        seconds: change.interval.delta_seconds,
        low: change.interval.low,
        high: change.interval.high,
        evidence: evidence(change),
        context: position[change.call],
    };
    let changes =
        diff.changes.iter().filter(|it| it.verdict != Verdict::Same).map(change).collect();
    let notes = diff.notes.iter().map(|note| format!("{note}.")).chain([METHOD.into()]).collect();
    let sides = [("base", &diff.base), ("new", &diff.new)];
    let page = Page {
        title: "Comparison".into(),
        facts: sides.map(|(name, runs)| format!("{name}: {}", side(runs).join(", "))).into(),
        pruning: note.into_iter().collect(),
        frames,
        contexts,
        metrics,
        comparison: Some(Comparison { facts: facts(diff), notes, changes }),
        ..Page::default()
    };
    let mut document = Document::start(out)?;
    document.part("page", &page)?;
    document.finish()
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
