//! The page of one run.

use super::communication::CallSite;
use super::document::Document;
use super::frames::Node;
use super::outline::{Column, MOST_CONTEXTS, Outline};
use super::overview::Overview;
use super::{Page, lanes::Lanes, source, spread, timeline};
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
                caveat: metric.caveat.clone().or_else(|| views::idle_caveat(analysis, id)),
                exclusive: calls.calls.ids().map(|call| costs.own(call).amount).collect(),
            }
        };
        let columns = profile.metrics.entries().zip(totals).map(column).collect();
        let nodes = calls.calls.ids().map(|call| Node::of_call(profile, &calls, call)).collect();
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

    let mut document = Document::start(out)?;
    let lanes = Lanes::new(analysis);
    for metric in profile.metrics.ids() {
        document.part(&format!("spread-{}", metric.0), &spread::spread(&shown, &lanes, metric)?)?;
    }
    let timeline = timeline::timeline(&shown)?;
    document.part("trace", &timeline)?;

    let source = source::source(&shown, &totals)?;
    document.part("source", &source)?;

    let communication = summary.communication.iter().map(|it| CallSite::new(&shown, it)).collect();
    let overview = Some(Overview::new(&shown, &summary));
    let Outline { frames, contexts, metrics, note, .. } = shown.outline;
    let page = Page {
        title: summary.program.clone(),
        facts: header::title_facts(&summary, analysis.selection),
        pruning: [note, source.note, lanes.note.clone()].into_iter().flatten().collect(),
        frames,
        files: profile.files.iter().map(|file| file.path.clone()).collect(),
        contexts,
        metrics,
        lanes,
        overview,
        communication,
        comparison: None,
        traced: timeline.is_some(),
    };
    document.part("page", &page)?;
    document.finish()
}
