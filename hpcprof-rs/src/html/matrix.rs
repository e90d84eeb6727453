//! The heat map of who sends what to whom, and who waits for whom.

use crate::analysis::Analysis;
use crate::analysis::matrix::{Matrix, Traffic};
use crate::model::Unit;
use crate::report::matrix::total_facts;
use anyhow::Result;
use serde::Serialize;
use std::collections::BTreeMap;

/// Enough for 8,192 ranks with 32 peers each. With more, neighbouring ranks are summed.
const MOST_CELLS: usize = 1 << 18;

#[derive(Serialize)]
pub struct HeatMap {
    ranks: u32,
    measures: Vec<Measure>,
    totals: Vec<(&'static str, String)>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Measure {
    name: &'static str,
    unit: &'static str,
    /// What the rows' and the columns' ranks are.
    axes: [&'static str; 2],
    /// A power of two.
    ranks_per_cell: u32,
    /// A row's first rank, how far a column's is beyond that, and a value above 0. Distances
    /// repeat from row to row, and so take little room.
    cells: Vec<(u32, i64, u64)>,
}

/// `None` if no rank sent to another or waited for one.
pub fn heat_map(analysis: &Analysis) -> Result<Option<HeatMap>> {
    let matrix = Matrix::new(analysis)?;
    let traffic = |name, unit, amount: fn(&Traffic) -> u64| {
        let cells = matrix.cells.iter().map(|it| ([it.from, it.to], amount(&it.traffic)));
        Measure::new(name, unit, ["from rank", "to rank"], cells)
    };
    let waits = matrix.waits.iter().map(|it| ([it.rank, it.late_rank], (it.seconds * 1e9) as u64));
    let mut measures = vec![
        traffic("bytes", Unit::Bytes, |it| it.bytes),
        traffic("messages", Unit::Count, |it| it.messages),
        Measure::new("waiting", Unit::Nanoseconds, ["rank", "waits for rank"], waits),
    ];
    measures.retain(|it| !it.cells.is_empty());
    let totals = if matrix.cells.is_empty() { Vec::new() } else { total_facts(&matrix) };
    Ok((!measures.is_empty()).then_some(HeatMap { ranks: matrix.ranks, measures, totals }))
}

impl Measure {
    fn new(
        name: &'static str,
        unit: Unit,
        axes: [&'static str; 2],
        cells: impl Iterator<Item = ([u32; 2], u64)>,
    ) -> Self {
        let (mut cells, mut ranks_per_cell) = (BTreeMap::from_iter(cells.filter(|it| it.1 > 0)), 1);
        while cells.len() > MOST_CELLS {
            ranks_per_cell *= 2;
            for (ranks, amount) in std::mem::take(&mut cells) {
                let sum = cells.entry(ranks.map(|it| it - it % ranks_per_cell)).or_default();
                *sum = sum.saturating_add(amount);
            }
        }
        let cell = |([row, column], amount): ([u32; 2], u64)| {
            (row, i64::from(column) - i64::from(row), amount)
        };
        let cells = cells.into_iter().map(cell).collect();
        Self { name, unit: unit.describe(), axes, ranks_per_cell, cells }
    }
}

#[test]
fn a_dense_matrix_is_summed_until_it_fits() {
    let all = (0..600).flat_map(|from| (0..600).map(move |to| ([from, to], 3)));
    let measure = Measure::new("bytes", Unit::Bytes, ["", ""], all);
    assert_eq!((measure.ranks_per_cell, measure.cells.len()), (2, 300 * 300));
    assert_eq!(measure.cells[300], (2, -2, 12));
}
