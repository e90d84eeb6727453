//! Who sends what to whom, and who waits for whom, in ranks of the whole job.

use super::{Analysis, seconds};
use crate::model::{Key, Role, Selection};
use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Debug, Default, Serialize)]
pub struct Matrix {
    /// In order of `from`, then of `to`. A get's bytes go from its target to the rank that made it.
    #[serde(rename = "matrix")]
    pub cells: Vec<Cell>,
    #[serde(rename = "matrix_totals")]
    pub totals: Totals,
    /// The longest first.
    pub waits: Vec<WaitFor>,
    /// One more than the highest rank.
    #[serde(skip)]
    pub ranks: u32,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Cell {
    pub from: u32,
    pub to: u32,
    #[serde(flatten)]
    pub traffic: Traffic,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Traffic {
    pub messages: u64,
    pub bytes: u64,
}

#[derive(Debug, Default, Serialize)]
pub struct Totals {
    pub on_node: Traffic,
    pub off_node: Traffic,
    /// With ranks that were not profiled.
    pub unknown_node: Traffic,
    /// Whether some calls came so fast that only a part of them was looked at.
    pub estimated: bool,
}

#[derive(Debug, Serialize)]
pub struct WaitFor {
    pub rank: u32,
    pub late_rank: u32,
    pub seconds: f64,
}

/// The matrix in a bounded number of squares.
#[derive(Debug)]
pub struct Grid {
    pub ranks_per_square: u32,
    /// By sender, then by receiver.
    pub squares: Vec<Vec<Traffic>>,
}

impl std::ops::AddAssign for Traffic {
    fn add_assign(&mut self, more: Self) {
        self.messages = self.messages.saturating_add(more.messages);
        self.bytes = self.bytes.saturating_add(more.bytes);
    }
}

impl Matrix {
    /// It has what the selected threads sent, fetched and waited for.
    pub fn new(analysis: &Analysis) -> Result<Self> {
        let (mut matrix, mut cells) = (Self::default(), BTreeMap::<_, Traffic>::new());
        for role in [Role::SentMessages, Role::SentBytes, Role::FetchedMessages, Role::FetchedBytes]
        {
            for ([own, peer], amount, is_estimate) in by_peer(analysis, role)? {
                let is_sent = matches!(role, Role::SentMessages | Role::SentBytes);
                *cells.entry(if is_sent { (own, peer) } else { (peer, own) }).or_default() +=
                    match role {
                        Role::SentMessages | Role::FetchedMessages => {
                            Traffic { messages: amount, bytes: 0 }
                        }
                        _ => Traffic { messages: 0, bytes: amount },
                    };
                matrix.totals.estimated |= is_estimate;
            }
        }
        let processes = analysis.profile.processes.iter().filter(|it| !it.helper);
        let hosts = BTreeMap::from_iter(processes.map(|it| (it.rank.unwrap_or(0), &it.host)));
        for ((from, to), traffic) in cells {
            *match hosts.get(&from).zip(hosts.get(&to)) {
                None => &mut matrix.totals.unknown_node,
                Some((one, other)) if one == other => &mut matrix.totals.on_node,
                Some(_) => &mut matrix.totals.off_node,
            } += traffic;
            matrix.cells.push(Cell { from, to, traffic });
        }
        let highest =
            matrix.cells.iter().map(|it| it.from.max(it.to)).chain(hosts.into_keys()).max();
        matrix.ranks = highest.unwrap_or(0).saturating_add(1);

        let mut waits = BTreeMap::<_, f64>::new();
        for (ranks, ns, _) in by_peer(analysis, Role::RankWait)? {
            *waits.entry(ranks).or_default() += seconds(ns);
        }
        let wait =
            |([rank, late_rank], seconds): ([u32; 2], f64)| WaitFor { rank, late_rank, seconds };
        matrix.waits = waits.into_iter().map(wait).collect();
        matrix.waits.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        Ok(matrix)
    }

    pub fn grid(&self, most_squares: u32) -> Grid {
        let ranks_per_square = self.ranks.div_ceil(most_squares).next_power_of_two();
        let side = self.ranks.div_ceil(ranks_per_square) as usize;
        let mut squares = vec![vec![Traffic::default(); side]; side];
        for cell in &self.cells {
            let [row, column] =
                [cell.from, cell.to].map(|it| ((it / ranks_per_square) as usize).min(side - 1));
            squares[row][column] += cell.traffic;
        }
        Grid { ranks_per_square, squares }
    }
}

/// A rank and its peer, an amount, and whether that is an estimate. A pair may occur several times.
pub fn by_peer(analysis: &Analysis, role: Role) -> Result<Vec<([u32; 2], u64, bool)>> {
    let (profile, selection): (_, Selection) = (analysis.profile, analysis.selection);
    let Some(metric) = profile.metric_for(role) else { return Ok(Vec::new()) };
    let threads = Vec::from_iter(profile.selected_threads(selection));
    let rows = threads.into_par_iter().map(|thread| {
        let own = profile.processes[thread.process].rank.unwrap_or(0);
        let costs = profile.keyed_costs(thread, metric)?.into_iter().filter_map(|it| {
            let Key::Number(peer) = it.key else { return None };
            Some(([own, peer.try_into().ok()?], it.cost.amount, it.cost.samples > 0))
        });
        Ok(Vec::from_iter(costs))
    });
    Ok(rows.collect::<Result<Vec<_>>>()?.concat())
}
