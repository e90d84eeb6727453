//! Everything that heads a report: can the run be trusted, where did the time go, what to look at.

use crate::analysis::account::Account;
use crate::analysis::communication::{self, Site};
use crate::analysis::devices::Gpus;
use crate::analysis::efficiency::Efficiency;
use crate::analysis::elapsed::Elapsed;
use crate::analysis::files;
use crate::analysis::heap::Heap;
use crate::analysis::resources::Resources;
use crate::analysis::run::RunFacts;
use crate::analysis::time_split::TimeSplit;
use crate::analysis::trust::Trust;
use crate::analysis::{Analysis, rates, seconds};
use crate::findings::{self, Finding};
use crate::model::file_name;
use anyhow::Result;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Debug, Serialize)]
pub struct Summary {
    /// The file name of the executable that used the most CPU time.
    pub program: String,
    pub run: RunFacts,
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    #[serde(flatten)]
    pub trust: Trust,
    /// Over all ranks, without their helper processes.
    pub time: TimeSplit,
    /// The same without sleep, and with the helpers: the split of the tree of `cpu`.
    pub cpu_time: TimeSplit,
    pub elapsed: Option<Elapsed>,
    pub account: Option<Account>,
    /// Where working threads were blocked most.
    #[serde(skip)]
    pub longest_wait: Option<String>,
    /// Outside a parallel job there is one, without a number.
    pub ranks: Vec<RankSummary>,
    pub efficiency: Efficiency,
    pub resources: Resources,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpus: Option<Gpus>,
    /// `None` where they were not measured.
    pub file_totals: Option<files::Counts>,
    pub heap: Option<Heap>,
    /// Such as `IPC`, where the events were counted.
    pub rates: BTreeMap<String, f64>,
    pub findings: Vec<Finding>,
    pub communication: Vec<Site>,
}

#[derive(Debug, Serialize)]
pub struct RankSummary {
    pub rank: Option<u32>,
    /// How many threads worked side by side, without those that only helped.
    pub working_threads: usize,
    pub time: TimeSplit,
}

impl Summary {
    /// Sleeping OpenMP threads belong to the account, unless the run has none.
    pub fn shown_time(&self) -> &TimeSplit {
        if self.account.is_some() { &self.cpu_time } else { &self.time }
    }

    pub fn new(analysis: &Analysis) -> Result<Self> {
        let profile = analysis.profile;
        let processes =
            || profile.selected_processes(analysis.selection).map(|id| &profile.processes[id]);
        let busiest = processes().max_by_key(|process| process.cpu_ns);
        let start = processes().map(|process| process.start_ns).min().unwrap_or(0);
        let end = processes().map(|process| process.end_ns()).max().unwrap_or(0);
        let ranks = analysis.teams.iter().map(|team| RankSummary {
            rank: team.rank,
            working_threads: team.lanes.len(),
            time: team.time,
        });
        let mut rates = BTreeMap::new();
        for rate in rates::available(profile) {
            let total = |metric| analysis.values(metric).map(|values| values.total().amount);
            let value = rate.of(total(rate.part)?, total(rate.whole)?);
            rates.extend(value.map(|value| (rate.name, value)));
        }
        let communication = communication::sites(analysis)?;
        Ok(Self {
            program: busiest.map_or("", |process| file_name(&process.executable)).into(),
            run: RunFacts::new(profile),
            elapsed: Elapsed::of_selection(analysis)?,
            account: Account::new(analysis)?,
            cpu_time: analysis.cpu_time()?,
            longest_wait: analysis.longest_wait()?,
            wall_seconds: seconds(end - start),
            cpu_seconds: seconds(analysis.cpu.total().amount),
            trust: Trust::new(analysis)?,
            time: analysis.teams.iter().map(|team| team.time).sum(),
            ranks: ranks.collect(),
            efficiency: Efficiency::new(&analysis.teams),
            resources: Resources::new(analysis),
            gpus: Gpus::new(analysis)?,
            file_totals: files::Counts::of_run(analysis)?,
            heap: Heap::new(analysis)?,
            rates,
            findings: findings::find(analysis, &communication)?,
            communication,
        })
    }
}
