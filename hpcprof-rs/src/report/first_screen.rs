//! The report without flags: the header, the findings, and as much of the tree as fits.

use super::header;
use super::page::Page;
use super::tree::{self, Drawn};
use crate::analysis::views::{Row, View};
use crate::summary::Summary;
use std::cmp::Reverse;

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
    let room = height.saturating_sub(page.height() + FIXED_ROWS).max(LEAST_TREE_ROWS);
    tree::draw(page, view, &fit(&view.rows, room));
    let communication = if summary.communication.is_empty() { "" } else { "|communication|matrix" };
    let files = if super::files::notable(summary).is_some() { "|files" } else { "" };
    let gpu = if summary.gpus.is_some() { " --metric gpu" } else { "" };
    page.line(&format!(
        "More: --view top-down|bottom-up|flat|ranks|timeline{communication}{files} --source NAME{gpu}"
    ));
}

/// At most `room` rows of a top-down view. Rows where time is spent or paths part come first, so
/// that no depth of callers can push the hot spot off the screen.
fn fit(rows: &[Row], room: usize) -> Vec<Drawn<'_>> {
    let mut path: Vec<usize> = Vec::new();
    let mut parents = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        path.truncate(row.depth);
        parents.push(path.last().copied());
        path.push(index);
    }
    let mut costs: Vec<_> = rows.iter().map(|row| row.inclusive).collect();
    costs.sort_by(f64::total_cmp);
    let telling = |least| telling(rows, &parents, least);
    let crowded = |&least: &f64| telling(least).len() > (room * 3).div_ceil(5);
    let least = costs.get(costs.partition_point(crowded)).or(costs.last()).copied().unwrap_or(0.0);

    // The room that is left goes to the callers nearest above those rows, and to the roots.
    let mut distance = vec![usize::MAX; rows.len()];
    telling(least).into_iter().for_each(|index| distance[index] = 0);
    for (index, parent) in parents.iter().enumerate().rev() {
        if let Some(parent) = *parent {
            distance[parent] = distance[parent].min(distance[index].saturating_add(1));
        }
    }
    let mut chosen: Vec<_> =
        (0..rows.len()).filter(|&index| distance[index] < usize::MAX).collect();
    let priority =
        |index: usize| distance[index].min(if rows[index].depth == 0 { 1 } else { usize::MAX });
    chosen.sort_by_key(|&index| (priority(index), Reverse(rows[index].inclusive.to_bits())));
    chosen.truncate(room);
    chosen.sort_unstable();

    let mut depths = vec![None; rows.len()];
    let drawn = chosen.into_iter().map(|index| {
        let mut ancestors = std::iter::successors(parents[index], |&above| parents[above]);
        let depth = ancestors.find_map(|above| depths[above]).map_or(0, |depth: usize| depth + 1);
        depths[index] = Some(depth);
        let after_gap = parents[index].is_some_and(|parent| depths[parent].is_none());
        Drawn { row: &rows[index], depth, after_gap }
    });
    drawn.collect()
}

/// Of the rows that cost at least so much, those that do more than pass it on to one callee.
fn telling(rows: &[Row], parents: &[Option<usize>], least: f64) -> Vec<usize> {
    let costly = || (0..rows.len()).filter(|&index| rows[index].inclusive >= least);
    let mut callees = vec![0; rows.len()];
    costly().filter_map(|index| parents[index]).for_each(|parent| callees[parent] += 1);
    costly().filter(|&index| callees[index] != 1 || rows[index].exclusive >= least).collect()
}
