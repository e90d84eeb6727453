//! Communication by the program's own functions: the call tree, cut down to where it branches.

use super::calls::{CallId, Costs};
use super::{Analysis, ratio, seconds};
use crate::model::{Role, Values};
use anyhow::Result;
use serde::Serialize;

const MOST_ROWS: usize = 24;
/// A callee with this share of all that its caller has is shown on its caller's row.
const NEARLY_ALL: f64 = 0.95;

/// How the counts of a call site divide among paths is an estimate, so all of these are.
#[derive(Debug, Serialize)]
pub struct PathRow {
    pub depth: usize,
    /// Each calls the next.
    pub functions: Vec<String>,
    pub seconds: f64,
    pub waiting_seconds: Option<f64>,
    pub calls: u64,
    pub bytes: u64,
}

struct Measures<'a> {
    analysis: &'a Analysis<'a>,
    /// Time, calls, bytes and waiting.
    costs: [Costs<'a>; 4],
}

/// Rows with less than `least` of the time, of the calls and of the bytes are left out.
pub fn rows(analysis: &Analysis, least: f64) -> Result<Vec<PathRow>> {
    let profile = analysis.profile;
    if profile.call_sites.iter().all(|site| site.paths.is_empty()) {
        return Ok(Vec::new());
    }
    let of = |role| -> Result<Costs> {
        let values: Vec<Values> =
            profile.metrics_for(role).map(|it| analysis.values(it)).collect::<Result<_>>()?;
        let values = values.iter().flat_map(Values::iter);
        Ok(analysis.tree.costs(values.filter(|it| analysis.folding.activity(it.0).communicates())))
    };
    let costs = [
        of(Role::CpuTime)?,
        of(Role::CommunicationCalls)?,
        of(Role::CommunicationBytes)?,
        of(Role::RankWait)?,
    ];
    let measures = Measures { analysis, costs };
    let bars = std::iter::successors(Some(least), |bar| Some((bar * 1.5).max(0.001)));
    let mut tables = bars.map(|bar| measures.rows(bar));
    Ok(tables.find(|rows| least == 0.0 || rows.len() <= MOST_ROWS).unwrap_or_default())
}

impl Measures<'_> {
    /// What `part` has of `whole`, by each measure that `whole` has any of.
    fn shares(&self, part: CallId, whole: CallId) -> impl Iterator<Item = f64> {
        let amounts = self.costs[..3]
            .iter()
            .map(move |it| [part, whole].map(|call| it.inclusive(call).amount as f64));
        amounts.filter(|it| it[1] > 0.0).map(|[part, whole]| ratio(part, whole))
    }

    fn rows(&self, least: f64) -> Vec<PathRow> {
        let tree = &self.analysis.tree;
        let callees = |call| {
            let counts =
                |&it: &CallId| self.shares(it, CallId::ROOT).any(|it| it > 0.0 && it >= least);
            let mut callees = Vec::from_iter(tree.children(call).filter(counts));
            callees
                .sort_by_key(|&it| self.costs.each_ref().map(|costs| costs.inclusive(it).amount));
            callees
        };
        let mut rows = Vec::new();
        let mut pending = Vec::from_iter(callees(CallId::ROOT).into_iter().map(|call| (call, 0)));
        while let Some((first, depth)) = pending.pop() {
            let next = |&call: &CallId| {
                let &[only] = &callees(call)[..] else { return None };
                self.shares(only, first).all(|share| share >= NEARLY_ALL).then_some(only)
            };
            let chain = Vec::from_iter(std::iter::successors(Some(first), next));
            let [time, calls, bytes, waiting] =
                self.costs.each_ref().map(|it| it.inclusive(first).amount);
            let knows_waiting = self.analysis.profile.metric_for(Role::RankWait).is_some();
            rows.push(PathRow {
                depth,
                functions: chain.iter().map(|&call| tree.name(call).into()).collect(),
                seconds: seconds(time),
                waiting_seconds: knows_waiting.then(|| seconds(waiting.min(time))),
                calls,
                bytes,
            });
            pending
                .extend(callees(chain[chain.len() - 1]).into_iter().map(|call| (call, depth + 1)));
        }
        rows
    }
}
