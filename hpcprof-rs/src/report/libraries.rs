//! The view of libraries, and advice on those that lack debug information.

use super::page::Page;
use super::tree::{self, amount, share};
use crate::analysis::libraries::Library;
use crate::analysis::phrases::percent;
use crate::analysis::ratio;
use crate::analysis::views::View;
use crate::symbolize::HOW_TO_GET_DEBUG_INFORMATION;
use std::collections::BTreeMap;

/// Unnamed code in one library is worth a line of the first screen from this share on.
const NOTABLE: f64 = 0.1;

/// Leaves out those with less than `least` of the view's total.
pub fn write(page: &mut Page, all: &[Library], view: &View, least: f64) {
    tree::caption(page, view);
    let shown = Vec::from_iter(all.iter().filter(|it| ratio(it.inclusive, view.total) >= least));
    if shown.is_empty() {
        return tree::draw(page, view, &[]);
    }
    let cells = |it: &&Library| {
        let [total, own, unnamed] =
            [it.inclusive, it.exclusive, it.unnamed].map(|part| share(part, view.total));
        let lines = it.path.as_ref().map_or("", |_| if it.has_lines { "yes" } else { "no" });
        vec![total, own, amount(it.exclusive, &view.unit), unnamed, lines.into()]
    };
    let heading = ["total", "self", &format!("self {}", view.unit), "unnamed", "lines"];
    let mut rows = vec![heading.map(String::from).into()];
    rows.extend(shown.iter().map(cells));
    page.table(&rows, |index, _| match index.checked_sub(1).map(|it| shown[it]) {
        Some(Library { name, entry: Some(entry), .. }) => format!("{name}  mostly through {entry}"),
        Some(library) => library.name.clone(),
        None => "library".into(),
    });
    if shown.iter().any(|it| it.path.is_some() && !it.has_lines) {
        page.paragraph("", &format!("For names and lines, {HOW_TO_GET_DEBUG_INFORMATION}."));
    }
}

pub fn mention_unnamed(page: &mut Page, view: &View) {
    let mut unnamed = BTreeMap::<_, f64>::new();
    for row in view.rows.iter().filter(|row| row.unnamed) {
        *unnamed.entry(row.module.as_deref()).or_default() += ratio(row.exclusive, view.total);
    }
    if let Some((Some(module), share)) = unnamed.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))
        && share >= NOTABLE
    {
        let share = percent(share);
        page.line(&format!("Unnamed code in {module} has {share} or more: see --view libraries"));
    }
}
