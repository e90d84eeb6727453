//! What became of the threads' time as a whole: its kinds, and how evenly the ranks share the work.

use super::runs::{Run, Runs};
use super::statistics::Noise;
use crate::analysis::account::Account;
use crate::analysis::ratio;
use anyhow::Result;
use serde::Serialize;

/// The busiest rank's lead over the mean must change by this share of its time to be worth a line.
const NOTABLE_LEAD: f64 = 0.03;
const LEVEL: f64 = 0.02;

/// One kind of time, in seconds summed over ranks and threads.
#[derive(Debug, Serialize)]
pub struct Kind {
    pub kind: &'static str,
    pub base_seconds: f64,
    pub new_seconds: f64,
}

/// The ranks' mean work over the busiest one's, on each side.
#[derive(Debug, Serialize)]
pub struct Balance {
    pub base: f64,
    pub new: f64,
    /// How much longer the busiest rank works than the mean one, less what it did in the base runs.
    pub lead_seconds: f64,
    /// The position of the busiest team on the less even side.
    #[serde(skip)]
    pub busiest: usize,
}

/// The parts of the account of elapsed time, or of the CPU time if a run has no such account.
pub fn kinds(runs: &Runs) -> Result<Vec<Kind>> {
    let accounts = runs.all().map(|run| Account::new(run.analysis)).collect::<Result<Vec<_>>>()?;
    let has_accounts = accounts.iter().all(Option::is_some);
    // Waiting can be told from transfer in some runs only.
    let is_split = accounts.iter().flatten().all(|it| it.transfer + it.waiting_for_ranks > 0.0);
    let mut accounts = accounts.into_iter();
    let sums = runs.tabulate(|run| {
        Ok(match accounts.next().flatten().filter(|_| has_accounts) {
            Some(account) if is_split => account.parts(),
            Some(it) => {
                let communication = it.communication + it.transfer + it.waiting_for_ranks;
                Account { communication, transfer: 0.0, waiting_for_ranks: 0.0, ..it }.parts()
            }
            None => run.analysis.cpu_time()?.parts().into(),
        })
    })?;
    let mut kinds = Vec::new();
    for (kind, series) in sums.into_iter().filter(|it| it.1.larger_mean() > 0.0) {
        let (base_seconds, new_seconds) = series.means();
        kinds.push(Kind { kind, base_seconds, new_seconds });
    }
    let size = |it: &Kind| (it.new_seconds - it.base_seconds).abs();
    kinds.sort_by(|a, b| size(b).total_cmp(&size(a)));
    Ok(kinds)
}

/// For each thread of a team. Time that it is blocked in its own code holds the others up as well.
pub fn work(run: &Run, position: usize) -> f64 {
    let team = &run.analysis.teams[position];
    ratio(team.time.useful() + team.time.locks + run.stalls[position], team.lanes.len() as f64)
}

/// `None` unless it changed. The runs have the same number of ranks.
pub fn balance(runs: &Runs) -> Option<Balance> {
    let count = runs.new[0].analysis.teams.len();
    let works = Vec::from_iter((0..count).map(|team| runs.series(|run| work(run, team))));
    let most =
        works.iter().cloned().reduce(|a, b| a.combine(&b, f64::max)).filter(|_| count > 1)?;
    let mean = works.iter().fold(runs.zero(), |sum, it| sum.plus(it)).map(|it| it / count as f64);
    let lead = most.combine(&mean, |most, mean| most - mean);
    let excess = most.combine(&mean, ratio);
    let noise = Noise { period: ratio(runs.period, mean.larger_mean()), relative: NOTABLE_LEAD };
    if lead.delta().abs() < NOTABLE_LEAD * most.larger_mean() || excess.p_value(noise) > LEVEL {
        return None;
    }
    let uneven = |team: &usize| match works[*team].means() {
        (_, new) if excess.delta() > 0.0 => new,
        (base, _) => base,
    };
    let busiest = (0..count).max_by(|a, b| uneven(a).total_cmp(&uneven(b)))?;
    let (base, new) = mean.combine(&most, ratio).means();
    Some(Balance { base, new, lead_seconds: lead.delta(), busiest })
}
