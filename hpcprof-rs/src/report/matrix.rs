//! The communication matrix as text: figures for a few ranks, and shades for many.

use super::page::Page;
use crate::analysis::matrix::{Matrix, Traffic};
use crate::analysis::phrases::{bytes, count, duration, percent, plural};
use crate::analysis::ratio;
use std::cmp::Reverse;

const MOST_RANKS_IN_FIGURES: u32 = 6;
const MOST_SQUARES: u32 = 32;
const MOST_PAIRS: usize = 8;
/// Each stands for up to four times the bytes of the one before.
const SHADES: [&str; 5] = ["··", "░░", "▒▒", "▓▓", "██"];

pub fn write(page: &mut Page, matrix: &Matrix) {
    page.gap();
    if matrix.cells.is_empty() {
        page.line("No message, put or get was counted. Collectives are not in the matrix.");
    } else {
        total_facts(matrix).iter().for_each(|(label, text)| page.paragraph(label, text));
        page.gap();
        if matrix.ranks <= MOST_RANKS_IN_FIGURES {
            figures(page, matrix)
        } else {
            shades(page, matrix)
        }
        heaviest(page, matrix);
    }
    if !matrix.waits.is_empty() {
        page.gap();
        let mut rows = vec![["waiting", "rank", "for rank"].map(String::from).into()];
        let waits = matrix.waits.iter().take(MOST_PAIRS);
        rows.extend(
            waits.map(|it| {
                vec![duration(it.seconds), it.rank.to_string(), it.late_rank.to_string()]
            }),
        );
        page.table(&rows, |_, _| String::new());
    }
}

/// The traffic within and between nodes, under headings.
pub fn total_facts(Matrix { totals, .. }: &Matrix) -> Vec<(&'static str, String)> {
    let mut facts = Vec::new();
    let parts = [
        ("Within nodes  ", totals.on_node),
        ("Between nodes ", totals.off_node),
        ("Unknown nodes ", totals.unknown_node),
    ];
    let all: f64 = parts.iter().map(|it| it.1.bytes as f64).sum();
    let mark = if totals.estimated { "~" } else { "" };
    for (nth, (label, traffic)) in parts.into_iter().enumerate() {
        let share = percent(ratio(traffic.bytes as f64, all));
        if nth < 2 || traffic.messages > 0 {
            let (size, messages) = (bytes(traffic.bytes), plural(traffic.messages, "message"));
            facts.push((label, format!("{mark}{size} ({share}) in {mark}{messages}")));
        }
    }
    facts
}

fn figures(page: &mut Page, matrix: &Matrix) {
    let heading =
        ["from \\ to".into()].into_iter().chain((0..matrix.ranks).map(|it| it.to_string()));
    let mut rows = vec![Vec::from_iter(heading)];
    for (rank, row) in matrix.grid(MOST_RANKS_IN_FIGURES).squares.iter().enumerate() {
        let cell = |it: &Traffic| if it.messages == 0 { "-".into() } else { bytes(it.bytes) };
        rows.push([rank.to_string()].into_iter().chain(row.iter().map(cell)).collect());
    }
    page.table(&rows, |_, _| String::new());
}

fn shades(page: &mut Page, matrix: &Matrix) {
    let grid = matrix.grid(MOST_SQUARES);
    let most = grid.squares.iter().flatten().map(|it| it.bytes).max().unwrap_or(0);
    let shade = |it: &Traffic| match (it.messages, most / it.bytes.max(1)) {
        (0, _) => "  ",
        (_, times) => SHADES[(SHADES.len() - 1).saturating_sub(times.max(1).ilog(4) as usize)],
    };
    let rank_at = |square: usize| square as u64 * u64::from(grid.ranks_per_square);
    let labels = (0..grid.squares.len()).step_by(4).map(|square| format!("{:<8}", rank_at(square)));
    page.heading(&format!("from \\ to {}", String::from_iter(labels)));
    for (square, row) in grid.squares.iter().enumerate() {
        page.line(&format!(
            "{:>8} │{}│",
            rank_at(square),
            String::from_iter(row.iter().map(shade))
        ));
    }
    let side = plural(grid.ranks_per_square.into(), "rank");
    let legend = format!(
        "A square is {side} wide. {} is up to {}, and each lighter shade a quarter of the last.",
        SHADES[4],
        bytes(most)
    );
    page.paragraph("", &legend);
}

fn heaviest(page: &mut Page, matrix: &Matrix) {
    let mut cells = Vec::from_iter(&matrix.cells);
    cells.sort_by_key(|it| Reverse((it.traffic.bytes, it.traffic.messages)));
    let mut rows = vec![["bytes", "messages", "from", "to"].map(String::from).into()];
    rows.extend(cells.iter().take(MOST_PAIRS).map(|it| {
        vec![
            bytes(it.traffic.bytes),
            count(it.traffic.messages),
            it.from.to_string(),
            it.to.to_string(),
        ]
    }));
    page.gap();
    page.table(&rows, |_, _| String::new());
    if let more @ 1.. = cells.len().saturating_sub(MOST_PAIRS) {
        page.line(&format!("and {}, in --json", plural(more as u64, "lighter pair")));
    }
}
