//! The heat map of who sends what to whom, and who waits for whom.

use crate::analysis::Analysis;
use crate::analysis::matrix::{Matrix, Traffic};
use crate::model::Unit;
use crate::report::matrix::total_facts;
use anyhow::Result;
use serde::Serialize;
use std::collections::BTreeMap;

/// A square then has two pixels on a small screen.
const MOST_SQUARES: u32 = 256;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HeatMap {
    ranks: u32,
    ranks_per_square: u32,
    measures: Vec<Measure>,
    totals: Vec<(&'static str, String)>,
}

#[derive(Serialize)]
struct Measure {
    name: &'static str,
    unit: &'static str,
    /// What the rows' and the columns' ranks are.
    axes: [&'static str; 2],
    /// A row, a column and a value above 0.
    squares: Vec<(usize, usize, u64)>,
}

/// `None` if no rank sent to another or waited for one.
pub fn heat_map(analysis: &Analysis) -> Result<Option<HeatMap>> {
    let matrix = Matrix::new(analysis)?;
    let grid = matrix.grid(MOST_SQUARES);
    let traffic = |name, unit: Unit, amount: fn(&Traffic) -> u64| {
        let squares = grid.squares.iter().enumerate().flat_map(|(row, squares)| {
            squares.iter().enumerate().map(move |(column, it)| (row, column, amount(it)))
        });
        let squares = squares.filter(|it| it.2 > 0).collect();
        Measure { name, unit: unit.describe(), axes: ["from rank", "to rank"], squares }
    };
    let mut waits = BTreeMap::<_, f64>::new();
    for wait in &matrix.waits {
        let square =
            |rank: u32| ((rank / grid.ranks_per_square) as usize).min(grid.squares.len() - 1);
        *waits.entry((square(wait.rank), square(wait.late_rank))).or_default() += wait.seconds;
    }
    let waits =
        waits.into_iter().map(|((row, column), it)| (row, column, (it * 1e9).round() as u64));
    let mut measures = vec![
        traffic("bytes", Unit::Bytes, |it| it.bytes),
        traffic("messages", Unit::Count, |it| it.messages),
        Measure {
            name: "waiting",
            unit: Unit::Nanoseconds.describe(),
            axes: ["rank", "waits for rank"],
            squares: waits.filter(|it| it.2 > 0).collect(),
        },
    ];
    measures.retain(|it| !it.squares.is_empty());
    Ok((!measures.is_empty()).then(|| HeatMap {
        ranks: matrix.ranks,
        ranks_per_square: grid.ranks_per_square,
        measures,
        totals: if matrix.cells.is_empty() { Vec::new() } else { total_facts(&matrix) },
    }))
}
