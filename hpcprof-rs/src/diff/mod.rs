//! Compares two sets of runs: whether they differ in elapsed time, and why.
//!
//! [`replicates`] picks the runs, and [`wall`] says whether they got slower. Nothing after that can
//! take it back. [`runs`] puts all runs in one tree of [`paths`], which [`alignment`] adjusts for
//! rebuilds. [`timings`] holds their times, with the [`messages`] counted. In those, [`causes`] are
//! searched for, by context and by [`functions`]. [`verdicts`] adds symptoms and ranks, and looks
//! [`inside`] runtimes. [`changes`] adds the evidence, some of it from the other [`metrics`].

mod account;
mod alignment;
mod causes;
mod changes;
mod functions;
mod inside;
mod messages;
mod metrics;
mod paths;
mod replicates;
mod runs;
mod statistics;
mod timings;
mod tree;
mod verdicts;
pub mod wall;
mod workers;

pub use account::{Balance, Kind};
pub use changes::{Change, Verdict};
pub use messages::CountChange;
pub use metrics::{MetricChange, amount, signed_amount};
pub use replicates::Replicate;
pub use statistics::{Interval, Series};
pub use tree::Call;
pub use wall::Outcome;

use crate::analysis::phrases::{duration, ranks};
use crate::analysis::resources::Resources;
use crate::analysis::{ratio, seconds};
use anyhow::{Result, bail};
use replicates::Chosen;
use runs::{Run, Runs, TimeScope};
use serde::Serialize;
use timings::Timings;
use wall::Estimate;

#[derive(Debug, Serialize)]
pub struct Diff {
    pub outcome: Outcome,
    pub base: Side,
    pub new: Side,
    /// The change in wall time.
    pub wall: Interval,
    /// How many times as long the typical function took in the new runs. Nothing is corrected by it.
    pub speed_factor: Option<f64>,
    /// The slowdown that is established, as a share of the base runs' wall time; 0 if there is none.
    pub regression: f64,
    /// For runs of different sizes. The base runs' seconds are then those of ideal scaling.
    pub scaling: Option<Scaling>,
    /// Only if it changed.
    pub balance: Option<Balance>,
    /// The largest change first.
    pub time: Vec<Kind>,
    /// About the comparison.
    pub notes: Vec<String>,
    /// What is missing or doubtful in the profiles, each after its profile's name.
    pub warnings: Vec<String>,
    /// The most important first.
    pub changes: Vec<Change>,
    /// The MPI functions whose calls or bytes changed, over the whole program.
    pub counts: Vec<CountChange>,
    /// The other metrics that changed, times first.
    pub metrics: Vec<MetricChange>,
    #[serde(skip)]
    pub calls: Vec<Call>,
}

#[derive(Debug, Serialize)]
pub struct Side {
    /// The command that was run or, if the profile does not say, the first run's name.
    pub label: String,
    /// Those that are compared.
    pub runs: usize,
    pub ranks: usize,
    /// The threads that share the work, over all ranks.
    pub threads: usize,
    /// The mean over the runs.
    pub wall_seconds: f64,
    /// The names of the runs that were cut short.
    pub unfinished: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum ScalingKind {
    /// The same problem on more processors
    Strong,
    /// A problem that grows with the processors
    Weak,
}

#[derive(Debug, Serialize)]
pub struct Scaling {
    pub kind: ScalingKind,
    /// 1 if it is ideal.
    pub efficiency: f64,
    /// The new runs' seconds over all threads. A change's share of them is the efficiency it loses.
    pub new_seconds: f64,
}

/// What `--fail-above` makes of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    Passes,
    Fails,
    TooNoisy,
    Unfinished,
}

/// Time off the CPU is worth a note from this share of the wall time on.
const NOTABLE_BLOCKING: f64 = 0.08;
/// With this share of the time spent waiting for a CPU, samples are skewed.
const NOTABLE_CROWDING: f64 = 0.25;

impl Diff {
    /// A time in seconds as a share of the base runs' wall time.
    pub fn share(&self, seconds: f64) -> f64 {
        ratio(seconds, self.base.wall_seconds)
    }

    pub fn gate(&self, limit: f64) -> Gate {
        match () {
            () if self.regression > limit => Gate::Fails,
            () if self.outcome == Outcome::Unfinished || !self.new.unfinished.is_empty() => {
                Gate::Unfinished
            }
            () if self.share(self.wall.delta_seconds) > limit => Gate::TooNoisy,
            () => Gate::Passes,
        }
    }
}

impl Side {
    fn new(flag: &str, given: &[Replicate], chosen: &Chosen, runs: &[Run]) -> Result<Self> {
        let mut ranks: Vec<_> = runs.iter().map(|run| run.analysis.teams.len()).collect();
        ranks.dedup();
        let [ranks] = ranks[..] else {
            bail!(
                "the runs after --{flag} have different numbers of ranks {ranks:?}; give each side runs of one size"
            );
        };
        let workers = Vec::from_iter(runs.iter().map(|run| run.workers.count as f64));
        let mut commands = runs[0].analysis.profile.processes.iter().map(|it| &it.run.command);
        let command = commands.find(|words| !words.is_empty());
        Ok(Self {
            label: command.map_or_else(|| given[0].name.clone(), |words| words.join(" ")),
            runs: runs.len(),
            ranks,
            threads: statistics::median(&workers) as usize,
            wall_seconds: statistics::mean(&Vec::from_iter(runs.iter().map(wall_seconds))),
            unfinished: chosen.unfinished.clone(),
        })
    }
}

fn wall_seconds(run: &Run) -> f64 {
    seconds(run.analysis.profile.wall_ns())
}

/// Whether the sides divide their work among different numbers of threads. How
/// busy a thread is changes with the code, so the number of threads that exist must differ too.
fn is_resized(runs: &Runs) -> bool {
    let workers = runs.series(|run| run.workers.count as f64);
    let created = runs.series(|run| {
        let teams = run.analysis.teams.iter().flat_map(|team| &team.processes);
        let processes = teams.map(|&id| &run.analysis.profile.processes[id]);
        processes.map(|it| it.cpu_threads().count() as f64 + it.brief_threads as f64).sum()
    });
    let ranks = runs.series(|run| run.analysis.teams.len() as f64);
    ranks.delta() != 0.0 || workers.is_apart() && created.is_apart()
}

/// Runs of different sizes are taken as strong scaling, unless `scaling` says otherwise.
pub fn compare<'a>(
    base_runs: &'a [Replicate<'a>],
    new_runs: &'a [Replicate<'a>],
    scaling: Option<ScalingKind>,
) -> Result<Diff> {
    let mut notes = Vec::new();
    let [base_chosen, new_chosen] = replicates::choose([base_runs, new_runs], &mut notes);
    let mut runs = Runs::new(&base_chosen.runs, &new_chosen.runs)?;
    let base = Side::new("base", base_runs, &base_chosen, &runs.base)?;
    let new = Side::new("new", new_runs, &new_chosen, &runs.new)?;
    let scaling = scaling.or(is_resized(&runs).then_some(ScalingKind::Strong));
    if scaling == Some(ScalingKind::Weak) {
        let growth = new.threads.max(1) as f64 / base.threads.max(1) as f64;
        runs.base.iter_mut().for_each(|run| run.weight = growth);
    }

    // A run that was cut short would have taken longer, by an unknown time.
    let estimate = Estimate::new(&runs.series(wall_seconds), new_chosen.is_paired);
    let outcome = match (estimate.outcome(), base_chosen.is_cut_short, new_chosen.is_cut_short) {
        (outcome, false, false)
        | (outcome @ Outcome::Slower, false, true)
        | (outcome @ Outcome::Faster, true, false) => outcome,
        _ => Outcome::Unfinished,
    };
    let is_cut = |delta: f64| if delta > 0.0 { &base_chosen } else { &new_chosen }.is_cut_short;
    let wall = estimate.in_seconds(base.wall_seconds);

    let nodes = alignment::align(&runs.paths, &runs.times(TimeScope::All)?);
    let to_explain = Some(wall.delta_seconds).filter(|_| scaling.is_none());
    let timings =
        Timings::new(&runs, &nodes, TimeScope::All, to_explain, estimate.is_beyond_doubt())?;
    let balance = scaling.is_none().then(|| account::balance(&runs)).flatten();
    let mut judged = verdicts::judge(&timings, scaling.is_none(), balance.as_ref())?;
    judged.retain(|change| !is_cut(change.delta()));

    let compared = metrics::gather(&runs, base.wall_seconds, &mut notes)?;
    let mut metrics = Vec::from_iter(compared.iter().filter_map(|it| it.change(&runs)));
    metrics.retain(|it| !is_cut(it.new - it.base));
    metrics.sort_by_key(|it| it.unit != "seconds");
    let mut counts = timings.traffic.changes();
    counts.retain(|it| !is_cut(it.new_calls - it.base_calls));
    notes.extend(conditions(&runs));
    if scaling.is_none() && 2.0 * verdicts::delay(&timings, &judged) < wall.delta_seconds {
        notes.extend(blocking(&runs, base.wall_seconds));
    }
    let is_whole = !base_chosen.is_cut_short && !new_chosen.is_cut_short;
    let scaling = scaling.filter(|_| is_whole).map(|kind| {
        let new_seconds = new.wall_seconds * new.threads as f64;
        let ideal = base.wall_seconds * base.threads as f64 * runs.base[0].weight;
        Scaling { kind, efficiency: ratio(ideal, new_seconds), new_seconds }
    });
    let (calls, call_of) = tree::calls(&timings);
    let mut changes: Vec<_> =
        judged.into_iter().map(|it| it.into_change(&timings, &compared, &call_of)).collect();
    changes::note_replacements(&mut changes);
    let warnings = base_runs.iter().chain(new_runs).flat_map(|run| {
        run.analysis.profile.warnings.iter().map(|warning| format!("{}: {warning}", run.name))
    });
    Ok(Diff {
        outcome,
        wall,
        speed_factor: timings.typical_factor().filter(|_| is_whole && scaling.is_none()),
        regression: if outcome == Outcome::Slower { estimate.share } else { 0.0 },
        scaling,
        balance,
        time: if is_whole { account::kinds(&runs)? } else { Vec::new() },
        notes,
        warnings: warnings.collect(),
        changes,
        counts,
        metrics,
        calls,
        base,
        new,
    })
}

fn conditions(runs: &Runs) -> Vec<String> {
    let mut notes = Vec::new();
    if runs.base.len().min(runs.new.len()) == 1 {
        let note = "One run on a side does not show how much runs vary, so a change must be large \
                    to show; give three runs or more";
        notes.push(note.into());
    }
    let crowded = |run: &Run| Resources::new(run.analysis).descheduled_share >= NOTABLE_CROWDING;
    if runs.all().any(crowded) {
        notes.push(
            "Some runs had to share their CPUs, which stretches waits and skews samples".into(),
        );
    }
    notes
}

/// Time asleep is counted exactly, also where no sample says where.
fn blocking(runs: &Runs, base_wall: f64) -> Option<String> {
    let teams = &runs.new[0].analysis.teams;
    let longer = teams.iter().enumerate().filter_map(|(position, team)| {
        let blocked = runs.series(|run| run.analysis.blocked(&run.analysis.teams[position]));
        let least = NOTABLE_BLOCKING * base_wall * team.lanes.len() as f64;
        (blocked.delta() > least && blocked.is_clear()).then(|| (team.rank, blocked.delta()))
    });
    let (some, times): (Vec<_>, Vec<_>) = longer.unzip();
    let whose = match some.len() {
        0 => return None,
        count if count == teams.len() => String::new(),
        _ => format!(" of {}", ranks(&Vec::from_iter(some.into_iter().flatten()))),
    };
    Some(format!("Threads{whose} are blocked {} longer", duration(times.iter().sum()),))
}
