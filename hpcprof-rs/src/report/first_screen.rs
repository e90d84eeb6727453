//! The report without flags: the header, the findings, and as much of the tree as fits.

use super::page::Page;
use super::{fit::fit, header, libraries, tree};
use crate::analysis::views::View;
use crate::summary::Summary;

/// The rows of a report in a pipe.
const PIPE_ROWS: usize = 60;
const LEAST_TREE_ROWS: usize = 5;
/// The tree's heading, the hint, and the shell's prompt.
const FIXED_ROWS: usize = 3;
/// What findings leave for the tree, with its fixed rows, a gap, and a finding's second line.
const KEPT_FOR_TREE: usize = LEAST_TREE_ROWS + FIXED_ROWS + 4;

pub fn write(page: &mut Page, summary: &Summary, view: &View) {
    let height = page.screen.map_or(PIPE_ROWS, |screen| screen.rows);
    header::overview(page, summary);
    header::findings(page, summary, height.saturating_sub(KEPT_FOR_TREE));
    tree::caption(page, view);
    libraries::mention_unnamed(page, view);
    let room = height.saturating_sub(page.height() + FIXED_ROWS).max(LEAST_TREE_ROWS);
    tree::draw(page, view, &fit(&view.rows, room));
    let communication = if summary.communication.is_empty() { "" } else { "|communication|matrix" };
    let files = if super::files::notable(summary).is_some() { "|files" } else { "" };
    let gpu = if summary.gpus.is_some() { " --metric gpu" } else { "" };
    page.line(&format!(
        "More: --view top-down|bottom-up|flat|ranks|timeline{communication}{files} --source NAME{gpu}"
    ));
}
