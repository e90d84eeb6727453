//! Compares two sets of runs, and names the cause of their difference.
//!
//! [`runs`] puts all runs in one tree of [`paths`], which [`alignment`] adjusts for rebuilds.
//! [`timings`] holds their times, with the machine's [`speed`] taken out and the [`messages`]
//! counted. In those, [`causes`] are searched for, by context and by [`functions`]. [`verdicts`] adds
//! symptoms and ranks, and [`changes`] the evidence.

mod alignment;
mod causes;
mod changes;
mod functions;
mod messages;
mod paths;
mod runs;
mod speed;
mod statistics;
mod timings;
mod tree;
mod verdicts;

pub use changes::{Change, Verdict};
pub use messages::CountChange;
pub use statistics::Interval;
pub use tree::Call;

use crate::analysis::phrases::{duration, ranks};
use crate::analysis::resources::Resources;
use crate::analysis::teams::Team;
use crate::analysis::{Analysis, ratio, seconds};
use anyhow::{Result, bail};
use runs::{Run, Runs, TimeScope};
use serde::Serialize;
use statistics::Noise;
use timings::Timings;

#[derive(Debug, Serialize)]
pub struct Diff {
    pub base: Side,
    pub new: Side,
    /// The change in wall time, as measured.
    pub wall: Interval,
    /// How many times as long unchanged code took in the new runs. The changes are without it.
    pub speed_factor: Option<f64>,
    /// The slowdown that is established, as a share of the base runs' time; 0 if there is none.
    pub regression: f64,
    /// For runs of different sizes. The base runs' seconds are then those of ideal scaling.
    pub scaling: Option<Scaling>,
    pub notes: Vec<String>,
    /// The most important first.
    pub changes: Vec<Change>,
    /// The MPI functions whose calls or bytes changed, over the whole program.
    pub counts: Vec<CountChange>,
    #[serde(skip)]
    pub calls: Vec<Call>,
}

#[derive(Debug, Serialize)]
pub struct Side {
    pub runs: usize,
    pub ranks: usize,
    /// Working threads, over all ranks.
    pub threads: usize,
    /// The mean over the runs.
    pub wall_seconds: f64,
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

/// The level at which a change in wall time counts by itself.
const WALL_LEVEL: f64 = 0.02;
/// A thread's longer sleep is worth a note from this share of the wall time on.
const NOTABLE_BLOCKING: f64 = 0.08;
/// So is waiting for a CPU, from this share of the time on.
const NOTABLE_CROWDING: f64 = 0.25;

impl Side {
    fn new(name: &str, runs: &[Analysis]) -> Result<Self> {
        let mut ranks: Vec<_> = runs.iter().map(|run| run.teams.len()).collect();
        ranks.dedup();
        let [ranks] = ranks[..] else {
            bail!(
                "the runs after --{name} have different numbers of ranks {ranks:?}; give each side runs of one size"
            );
        };
        let threads = |run: &Analysis| run.teams.iter().map(|team| team.lanes.len()).sum();
        let walls: Vec<_> = runs.iter().map(|run| seconds(run.profile.wall_ns())).collect();
        let threads = runs.iter().map(threads).max().unwrap_or(0);
        Ok(Self { runs: runs.len(), ranks, threads, wall_seconds: statistics::mean(&walls) })
    }
}

fn elapsed(run: &Run) -> f64 {
    run.analysis.teams.iter().map(|team: &Team| team.elapsed).fold(0.0, f64::max)
}

/// Runs of different sizes are taken as strong scaling, unless `scaling` says otherwise.
pub fn compare<'a>(
    base_runs: &'a [Analysis<'a>],
    new_runs: &'a [Analysis<'a>],
    scaling: Option<ScalingKind>,
) -> Result<Diff> {
    let (base, new) = (Side::new("base", base_runs)?, Side::new("new", new_runs)?);
    let resized = (base.ranks, base.threads) != (new.ranks, new.threads);
    let scaling = scaling.or(resized.then_some(ScalingKind::Strong));
    let growth = new.threads.max(1) as f64 / base.threads.max(1) as f64;
    let runs = Runs::new(
        base_runs,
        new_runs,
        if scaling == Some(ScalingKind::Weak) { growth } else { 1.0 },
    )?;
    let nodes = alignment::align(&runs.paths, &runs.times(TimeScope::All)?);
    let timings = Timings::new(&runs, &nodes, TimeScope::All, scaling.is_none().then_some(1.0))?;
    let judged = verdicts::judge(&timings, scaling.is_none())?;

    let walls = runs.series(|run| seconds(run.analysis.profile.wall_ns()));
    let (base_elapsed, new_elapsed) = runs.series(elapsed).means();
    let (wall, delay) = (walls.interval(0.0), verdicts::delay(&timings, &judged));
    // Causes delay a run only as far as they are on its critical path, and runs of another size
    // have them even when they are faster.
    let by_causes = match scaling {
        Some(_) => 0.0,
        None if base.runs.min(new.runs) == 1 => ratio(delay, base.wall_seconds),
        None => ratio(delay.min(wall.high), base.wall_seconds),
    };
    let mut notes = notes(&runs);
    if scaling.is_none() && 2.0 * delay < wall.delta_seconds {
        notes.extend(blocking(&runs, base.wall_seconds));
    }
    let is_sure = walls
        .p_value(Noise { period: runs.period, relative: runs.assumed(speed::DRIFT) })
        <= WALL_LEVEL;
    let by_wall = if is_sure { ratio(walls.delta(), base.wall_seconds) } else { 0.0 };
    let scaling = scaling.map(|kind| {
        let new_seconds = new_elapsed * new.threads as f64;
        let ideal = base_elapsed * base.threads as f64 * runs.base[0].weight;
        Scaling { kind, efficiency: ratio(ideal, new_seconds), new_seconds }
    });
    let speed_factor = verdicts::speed_taken_out(&timings, &judged);
    let faults = runs.faults()?;
    let (calls, call_of) = tree::calls(&timings);
    let mut changes: Vec<_> =
        judged.into_iter().map(|change| change.into_change(&timings, &faults, &call_of)).collect();
    changes::note_replacements(&mut changes);
    Ok(Diff {
        wall,
        speed_factor,
        regression: by_causes.max(by_wall).max(0.0),
        scaling,
        notes,
        changes,
        counts: timings.traffic.changes(),
        calls,
        base,
        new,
    })
}

fn notes(runs: &Runs) -> Vec<String> {
    let mut notes = Vec::new();
    if runs.base.len().min(runs.new.len()) == 1 {
        let note = "With one run on a side only sampling error is known, so the intervals are too \
                    narrow and a cause must be large to show; give three runs or more";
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
