//! Tables of text, each under a tab of its own. The page knows nothing of what they hold.

use crate::analysis::Analysis;
use crate::analysis::files::{FileRow, Files};
use crate::analysis::keys::ByKey;
use crate::analysis::phrases::{bytes, count, duration, plural};
use crate::model::{Metric, Unit, describe_ranges};
use crate::report::files;
use anyhow::Result;
use indexmap::IndexMap;
use libsampler::metric::FILE;
use serde::Serialize;

/// They are unpacked with the first screen.
const MOST_ROWS: usize = 10_000;

#[derive(Serialize)]
pub struct Table {
    title: String,
    /// The first is over the rows' names.
    headings: Vec<String>,
    rows: Vec<Row>,
    note: String,
}

/// A name, and for each further column a text and the number by which it is sorted.
type Row = (String, Vec<(String, f64)>);

impl Table {
    /// The most important rows come first.
    fn new(title: String, headings: Vec<String>, mut rows: Vec<Row>, mut note: String) -> Self {
        if let more @ 1.. = rows.len().saturating_sub(MOST_ROWS) {
            note += &format!(" The last {} are pruned.", plural(more as u64, "row"));
            rows.truncate(MOST_ROWS);
        }
        Self { title, headings, rows, note }
    }
}

pub fn all(analysis: &Analysis) -> Result<Vec<Table>> {
    Ok(files(analysis)?.into_iter().chain(by_keys(analysis)?).collect())
}

fn files(analysis: &Analysis) -> Result<Option<Table>> {
    let Files { rows, kernel } = Files::new(analysis)?;
    let has_ranks = analysis.teams.len() > 1;
    let row = |it: &FileRow| {
        let number: u32 =
            it.ranks.iter().map(|(first, last)| (last - first).saturating_add(1)).sum();
        let ranks = (describe_ranges(it.ranks.iter().copied()), number.into());
        let cells = files::cells(&it.counts).into_iter().chain(has_ranks.then_some(ranks));
        (it.describe(&it.path), cells.collect())
    };
    let headings = [FILE].into_iter().chain(files::HEADINGS).chain(has_ranks.then_some("ranks"));
    let note = Vec::from_iter(kernel.iter().flat_map(files::reconciliation)).join(" ");
    let table = Table::new(
        "Files".into(),
        headings.map(String::from).collect(),
        rows.iter().map(row).collect(),
        note,
    );
    Ok((!rows.is_empty()).then_some(table))
}

/// A table for each kind of key, with a column for each metric that has such keys.
fn by_keys(analysis: &Analysis) -> Result<Vec<Table>> {
    let mut kinds = IndexMap::<String, Vec<(&Metric, ByKey)>>::new();
    for (id, metric) in analysis.profile.metrics.entries().filter(|it| !it.1.role.is_of_files()) {
        if let Some(by_key) = ByKey::new(analysis, id, 1)?.filter(|it| !it.rows.is_empty()) {
            kinds.entry(by_key.keys.clone()).or_default().push((metric, by_key));
        }
    }
    let table = |(keys, columns): (String, Vec<(&Metric, ByKey)>)| {
        let mut rows = IndexMap::<String, Vec<(String, f64)>>::new();
        for (column, (metric, by_key)) in columns.iter().enumerate() {
            for row in &by_key.rows {
                let blank = || vec![Default::default(); columns.len()];
                rows.entry(row.key.clone()).or_insert_with(blank)[column] =
                    (spelled(metric, row.amount), row.amount);
            }
        }
        let metrics = || columns.iter().map(|(metric, _)| metric);
        let headings = [keys.clone()].into_iter().chain(metrics().map(|it| it.name.clone()));
        let described = metrics().filter(|it| !it.description.is_empty());
        let note = Vec::from_iter(described.map(|it| format!("{}: {}.", it.name, it.description)));
        Table::new(
            format!("By {keys}"),
            headings.collect(),
            rows.into_iter().collect(),
            note.join(" "),
        )
    };
    Ok(kinds.into_iter().map(table).collect())
}

fn spelled(metric: &Metric, amount: f64) -> String {
    match (metric.unit, &metric.counted) {
        (Unit::Nanoseconds, _) => duration(amount),
        (Unit::Bytes, _) => bytes(amount as u64),
        (Unit::Count, None) => count(amount as u64),
        (Unit::Count, Some(unit)) => format!("{} {unit}", count(amount as u64)),
    }
}
