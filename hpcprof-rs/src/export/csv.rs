//! A table for spreadsheets and data frames: a row for each context, or each context and rank.

use super::{keys, propagation::propagate};
use crate::model::*;
use anyhow::{Result, ensure};
use csv::{QuoteStyle, Writer, WriterBuilder};
use std::collections::BTreeMap;
use std::io::{self, Write};

const PLACE_COLUMNS: [&str; 7] = ["context", "parent", "kind", "name", "module", "file", "line"];
const KEY_COLUMNS: [&str; 5] = ["metric", "keys", "key", "amount", "unit"];
/// What makes a spreadsheet evaluate a cell, in ASCII and in full width.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// What a row stands for, beside its context.
#[derive(Clone, Copy)]
pub struct Rows {
    pub by_rank: bool,
    pub by_key: bool,
}

pub fn write(
    profile: &Profile,
    metrics: &[MetricId],
    selection: Selection,
    Rows { by_rank, by_key }: Rows,
    out: &mut dyn Write,
) -> Result<()> {
    ensure!(
        !by_rank || !profile.ranks().is_empty(),
        "this is not a profile of a parallel job, so it has no ranks; omit --by-rank"
    );
    ensure!(
        !by_key || metrics.iter().any(|&id| keys::kind(profile, id).is_some()),
        "no exported metric has keys, such as peers or files; omit --by-key"
    );
    // Quoting all text keeps it whole in a spreadsheet that also splits at semicolons.
    let writer = WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(out);
    let mut sheet = Sheet { profile, metrics, writer };
    sheet.heading(by_rank, by_key)?;
    let rank = |id: &ProcessId| profile.processes[*id].rank.filter(|_| by_rank);
    let processes: Vec<_> = profile.selected_processes(selection).collect();
    for group in processes.chunk_by(|a, b| rank(a) == rank(b)) {
        let rank = by_rank.then(|| number(rank(&group[0])));
        if by_key {
            let threads = group.iter().flat_map(|&id| profile.threads_in(id, selection));
            sheet.keyed_rows(rank, &Vec::from_iter(threads))?;
            continue;
        }
        let values = |&metric: &MetricId| match by_rank {
            true => profile.group_values(group, metric, selection),
            false => Ok(profile.totals(metric, selection)?.values()),
        };
        let values = metrics.iter().map(values).collect::<Result<Vec<_>>>()?;
        sheet.rows(rank, &values)?;
    }
    Ok(sheet.writer.flush()?)
}

struct Sheet<'a, W: Write> {
    profile: &'a Profile,
    metrics: &'a [MetricId],
    writer: Writer<W>,
}

impl<W: Write> Sheet<'_, W> {
    fn heading(&mut self, by_rank: bool, by_key: bool) -> Result<()> {
        let names = by_rank.then_some("rank").into_iter().chain(PLACE_COLUMNS).map(String::from);
        if by_key {
            return self.record(names.chain(KEY_COLUMNS.map(String::from)).collect());
        }
        let values = self.metrics.iter().flat_map(|&id| {
            let Metric { name, unit, counted, .. } = &self.profile.metrics[id];
            let unit =
                if *unit == Unit::Nanoseconds { Some("seconds") } else { counted.as_deref() };
            let unit = unit.map_or(String::new(), |unit| format!("_{unit}"));
            ["self", "total"].map(|part| text(&format!("{name}_{part}{unit}")))
        });
        self.record(names.chain(values).collect())
    }

    fn rows(&mut self, rank: Option<String>, values: &[Values]) -> Result<()> {
        let mut rows = BTreeMap::<ContextId, Vec<[u64; 2]>>::new();
        for (column, own) in values.iter().enumerate() {
            for (part, inclusive) in [false, true].into_iter().enumerate() {
                for (context, sum) in propagate(&self.profile.tree, own, |_| inclusive) {
                    let row = rows.entry(context).or_insert_with(|| vec![[0; 2]; values.len()]);
                    row[column][part] = sum;
                }
            }
        }
        for (context, row) in rows {
            let units = self.metrics.iter().map(|&id| self.profile.metrics[id].unit);
            let amounts = row.iter().zip(units).flat_map(|(parts, unit)| {
                parts.map(|amount| crate::analysis::reported(amount, unit).to_string())
            });
            self.record(
                rank.clone().into_iter().chain(self.place(context)).chain(amounts).collect(),
            )?;
        }
        Ok(())
    }

    fn keyed_rows(&mut self, rank: Option<String>, threads: &[ThreadId]) -> Result<()> {
        for &id in self.metrics {
            let metric = &self.profile.metrics[id];
            let unit =
                if metric.unit == Unit::Nanoseconds { "seconds" } else { metric.unit_name() };
            let kind = keys::kind(self.profile, id).unwrap_or("");
            for ((context, key), amount) in
                keys::amounts(self.profile, threads.iter().copied(), id)?
            {
                let amount = crate::analysis::reported(amount, metric.unit).to_string();
                let cells = [&metric.name, kind, &keys::text(&key), &amount, unit].map(text);
                self.record(
                    rank.clone().into_iter().chain(self.place(context)).chain(cells).collect(),
                )?;
            }
        }
        Ok(())
    }

    fn place(&self, context: ContextId) -> [String; PLACE_COLUMNS.len()] {
        let (profile, Context { scope, parent, .. }) = (self.profile, self.profile.tree[context]);
        let kind = match scope {
            Scope::Root => "program",
            Scope::Function(_) => "function",
            Scope::Inlined(_) => "inlined",
            Scope::Loop(_) => "loop",
            Scope::Line(_) => "line",
            Scope::Marker(_) | Scope::Partial(_) | Scope::AnyCaller => "marker",
        };
        let function = profile.tree[profile.tree.frame(context)].scope.function();
        let module = function.and_then(|function| profile.module_of(function));
        let location = profile.location(context);
        [
            context.0.to_string(),
            number(parent.map(|parent| parent.0)),
            kind.into(),
            text(&profile.label(context)),
            text(module.map_or("", |module| &module.path)),
            text(location.map_or("", |location| &profile.files[location.file].path)),
            number(location.map(|location| location.line)),
        ]
    }

    /// Fails with the underlying error, by which `main` knows a closed pipe.
    fn record(&mut self, cells: Vec<String>) -> Result<()> {
        self.writer.write_record(cells).map_err(|error| match error.kind() {
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error).into(),
            _ => error.into(),
        })
    }
}

fn number(value: Option<u32>) -> String {
    value.map_or_else(String::new, |value| value.to_string())
}

/// A leading apostrophe tells a spreadsheet that the cell is text.
fn text(cell: &str) -> String {
    if cell.trim_start().starts_with(FORMULA_STARTS) { format!("'{cell}") } else { cell.into() }
}
