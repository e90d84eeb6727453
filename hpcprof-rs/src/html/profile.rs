//! The page of one run.

use super::document::Document;
use super::frames::Node;
use super::outline::{Column, MOST_CONTEXTS, Outline};
use super::overview::Overview;
use super::slices::{self, Times};
use super::{Page, communication, lanes::Lanes, matrix, source, spread, tables, timeline};
use crate::analysis::calls::{CallTree, Loops};
use crate::analysis::{Analysis, folding::Folding, views};
use crate::model::{Combine, ContextId, Id, Metric, MetricId, Totals};
use crate::report::header;
use crate::summary::Summary;
use anyhow::Result;
use std::io::Write;

/// How a profile's contexts appear in the page.
pub struct PageTree<'a> {
    pub analysis: &'a Analysis<'a>,
    pub folding: &'a Folding,
    pub calls: CallTree,
    pub outline: Outline,
}

impl<'a> PageTree<'a> {
    fn new(analysis: &'a Analysis, folding: &'a Folding, totals: &[Totals]) -> Self {
        let profile = analysis.profile;
        let calls = CallTree::new(profile, folding, Loops::Shown);
        let column = |((id, metric), totals): ((MetricId, &Metric), &Totals)| {
            let costs = calls.combined_costs(&totals.values());
            Column {
                name: metric.name.clone(),
                unit: metric.unit_name().into(),
                maxima: metric.combine == Combine::Max,
                description: metric.description.clone(),
                timed: slices::is_timed(metric),
                caveat: metric.caveat.clone().or_else(|| views::idle_caveat(analysis, id)),
                exclusive: calls.calls.ids().map(|call| costs.own(call).amount).collect(),
            }
        };
        let columns = profile.metrics.entries().zip(totals).map(column).collect();
        let nodes =
            calls.calls.ids().map(|call| Node::of_call(analysis, folding, &calls, call)).collect();
        Self { analysis, folding, outline: Outline::new(nodes, columns, MOST_CONTEXTS), calls }
    }

    pub fn position(&self, context: ContextId) -> usize {
        self.outline.position[self.calls.of_context[context].index()]
    }
}

/// The tree is folded as `folding` says; the overview is always as the analysis has it.
pub fn write(analysis: &Analysis, folding: &Folding, out: &mut dyn Write) -> Result<()> {
    let profile = analysis.profile;
    let totals = profile.metrics.ids().map(|metric| profile.totals(metric, analysis.selection));
    let totals = totals.collect::<Result<Vec<_>>>()?;
    let shown = PageTree::new(analysis, folding, &totals);
    let summary = Summary::new(analysis)?;

    let lanes = Lanes::new(analysis);
    let timeline = timeline::timeline(&shown)?;
    let times = timeline.is_some().then(|| Times::new(profile));
    let source = source::source(&shown, &totals)?;
    let matrix = matrix::heat_map(analysis)?;
    let pruning = [&shown.outline.note, &source.note, &lanes.note].into_iter().flatten();
    let (first, others) = shown.outline.metrics.split_at(1);
    let page = Page {
        title: summary.program.clone(),
        facts: header::title_facts(&summary, analysis.selection),
        pruning: pruning.cloned().collect(),
        outline: &shown.outline,
        metrics: first,
        files: profile.files.iter().map(|file| file.path.clone()).collect(),
        lanes: &lanes,
        overview: Some(Overview::new(&shown, &summary)),
        communication: communication::sites(&shown, &summary.communication),
        tables: tables::all(analysis)?,
        comparison: None,
        has_matrix: matrix.is_some(),
        times,
    };

    let mut document = Document::start(out, &page)?;
    document.part("metrics", &others)?;
    document.part("source", &source)?;
    for metric in profile.metrics.ids() {
        document.part(&format!("spread-{}", metric.0), &spread::spread(&shown, &lanes, metric)?)?;
    }
    document.part("matrix", &matrix)?;
    document.part("trace", &timeline)?;
    document.part("slices", &times.map(|times| slices::slices(&shown, times)).transpose()?)?;
    document.finish()
}
