//! The rows of a top-down, bottom-up or flat view.

use super::page::{Page, keep_end};
use crate::analysis::keys::{ByKey, KeyRow};
use crate::analysis::phrases::{bytes, count, figure};
use crate::analysis::ratio;
use crate::analysis::views::{Order, Row, View};
use crate::model::Role;
use console::measure_text_width;
use std::collections::BTreeSet;

/// The minimum and mean give way before names get narrower than this.
const LEAST_NAME_COLUMNS: usize = 36;
const MOST_INDENT: usize = 40;

/// A row as it is drawn.
pub struct Drawn<'a> {
    pub row: &'a Row,
    pub depth: usize,
    /// Whether frames between it and the row above it in the tree were left out.
    pub after_gap: bool,
}

pub fn whole(page: &mut Page, view: &View) {
    caption(page, view);
    let rows = view.rows.iter().map(|row| Drawn { row, depth: row.depth, after_gap: false });
    draw(page, view, &rows.collect::<Vec<_>>());
    if let Some(ByKey { keys, rows }) = view.by_key.as_ref().filter(|it| !it.rows.is_empty()) {
        let heading = vec!["total".to_owned(), view.unit.clone()];
        let figures =
            |row: &KeyRow| vec![share(row.amount, view.total), amount(row.amount, &view.unit)];
        let cells = Vec::from_iter([heading].into_iter().chain(rows.iter().map(figures)));
        page.gap();
        page.table(&cells, |index, width| match index.checked_sub(1) {
            Some(index) => keep_end(&rows[index].key, width),
            None => keys.clone(),
        });
    }
}

pub fn amount(value: f64, unit: &str) -> String {
    match unit {
        "seconds" => figure(value),
        "bytes" => bytes(value.round() as u64),
        _ => count(value.round() as u64),
    }
}

pub fn share(part: f64, total: f64) -> String {
    if part == 0.0 { String::new() } else { format!("{:.1}%", 100.0 * ratio(part, total)) }
}

/// Says which metric the figures are of, unless it is the usual one.
pub fn caption(page: &mut Page, view: &View) {
    page.gap();
    if view.role != Role::CpuTime {
        let unit = match &*view.unit {
            "seconds" => " s".into(),
            "count" | "bytes" => String::new(),
            other => format!(" {other}"),
        };
        let whole = if view.maxima { "at most" } else { "in all" };
        let total = format!("{}{unit} {whole}", amount(view.total, &view.unit));
        let remarks = [&view.description, &view.caveat].into_iter().flatten().cloned();
        page.facts(&format!("{}: ", view.metric), [total].into_iter().chain(remarks));
    }
}

pub fn draw(page: &mut Page, view: &View, rows: &[Drawn]) {
    if rows.is_empty() {
        return match view.total > 0.0 {
            true => page.line("No row reaches --threshold. Give a lower one."),
            false => page.line(&format!("No {} to show.", view.metric)),
        };
    }
    let mut cells = figures(view, rows);
    if view.spread_over.is_some() && !page.leaves(&cells, LEAST_NAME_COLUMNS) {
        cells.iter_mut().for_each(|row| drop(row.drain(2..4)));
    }
    let labels = labels(rows);
    page.table(&cells, |index, width| match index.checked_sub(1) {
        Some(index) => name(&rows[index], &labels[index], width),
        None => legend(view),
    });
}

fn legend(view: &View) -> String {
    let unit = if view.unit == "seconds" { "seconds" } else { &view.metric };
    let measure = if view.order == Order::TopDown { "total" } else { "self" };
    view.spread_over.map_or(String::new(), |peer| format!("{measure} {unit} per {}", peer.noun()))
}

fn figures(view: &View, rows: &[Drawn]) -> Vec<Vec<String>> {
    let top_down = view.order == Order::TopDown;
    let mut heading = vec!["total".to_owned(), "self".into()];
    match view.spread_over {
        Some(peer) => {
            heading.extend(["min".into(), "mean".into(), format!("max ({})", peer.noun())])
        }
        None if top_down => heading.push(view.unit.clone()),
        None => heading.push(format!("self {}", view.unit)),
    }
    let rates: BTreeSet<_> = rows.iter().flat_map(|it| it.row.rates.keys()).collect();
    heading.extend(rates.iter().map(|&name| name.clone()));
    let cells = |&Drawn { row, .. }: &Drawn| {
        let mut cells = vec![share(row.inclusive, view.total), share(row.exclusive, view.total)];
        let amount = |value| amount(value, &view.unit);
        match if top_down { row.inclusive_spread } else { row.exclusive_spread } {
            Some(it) => cells.extend([
                amount(it.min),
                amount(it.mean),
                format!("{} ({})", amount(it.max), it.max_at),
            ]),
            None => cells.push(amount(if top_down { row.inclusive } else { row.exclusive })),
        }
        cells.extend(
            rates.iter().map(|&name| row.rates.get(name).map_or(String::new(), |&it| figure(it))),
        );
        cells
    };
    [heading].into_iter().chain(rows.iter().map(cells)).collect()
}

/// The lines that join each row to its parent: one column for each level.
fn labels(rows: &[Drawn]) -> Vec<String> {
    let mut continued: Vec<bool> = Vec::new();
    let mut labels = Vec::new();
    for drawn in rows.iter().rev() {
        continued.resize(drawn.depth + 1, false);
        let rails =
            (1..drawn.depth.min(MOST_INDENT)).map(|level| if continued[level] { '│' } else { ' ' });
        let joint = match (drawn.depth, continued[drawn.depth]) {
            (0, _) => "",
            (_, true) => "├ ",
            (_, false) => "└ ",
        };
        labels.push(rails.chain(joint.chars()).collect());
        continued[drawn.depth] = true;
    }
    labels.reverse();
    labels
}

/// When room is short the place goes first, then the start of the name.
fn name(drawn: &Drawn, rails: &str, width: usize) -> String {
    let row = drawn.row;
    let rails = match drawn.depth > MOST_INDENT.min(width / 3) {
        true => format!("{:>1$} ", format!("[{}]", drawn.depth), MOST_INDENT.min(width / 3)),
        false => rails.into(),
    };
    let lead = format!("{rails}{}", if drawn.after_gap { "… " } else { "" });
    let levels = if row.levels > 1 { format!(" ×{}", row.levels) } else { String::new() };
    let room = width.saturating_sub(measure_text_width(&lead) + measure_text_width(&levels));
    let text = format!("{lead}{}{levels}", keep_end(&row.name, room));
    let place = row.place.as_ref().or(row.module.as_ref());
    let place = place.filter(|place| !row.name.contains(place.as_str()));
    let inlined = if row.inlined { ", inlined" } else { "" };
    let longer = place
        .into_iter()
        .flat_map(|it| [format!("{text}  {it}{inlined}"), format!("{text}  {it}")]);
    longer.into_iter().find(|it| measure_text_width(it) <= width).unwrap_or(text.clone())
}
