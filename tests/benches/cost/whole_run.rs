//! What a whole run costs: measured in wall time, and accounted for from the prices of its parts.

use crate::handler::Meter;
use crate::interval::Change;
use crate::job::Job;
use crate::prices::Prices;
use crate::tool::{Extras, Tool};
use crate::trial::Trial;
use crate::{heading, median_of};
use scenarios::Scratch;
use std::time::Duration;

const ROUNDS: usize = 8;
/// Seconds of LAMMPS, and how many runs of each tool.
const LENGTHS: [(u64, usize); 2] = [(3, ROUNDS), (60, 1)];
const LONG_SECONDS: u64 = 600;
const GPERFTOOLS_OWN_RATE: f64 = 100.0;

pub fn table(scratch: &Scratch) {
    let table = Table::start(scratch);
    for job in Job::usual(scratch) {
        let trials = interleaved(scratch, &job);
        for (tool, runs) in Tool::ALL.into_iter().zip(&trials).skip(1) {
            table.print_row(tool, &job, &trials[0], runs);
        }
    }
}

/// Beside gperftools at its own rate.
pub fn lengths_table(scratch: &Scratch) {
    let (mut table, pace) = (Table::start(scratch), Pace::measure(scratch));
    let extras = Extras { rate: Some(GPERFTOOLS_OWN_RATE), ..Extras::default() };
    for (seconds, rounds) in LENGTHS {
        let (job, tools) = (pace.job(seconds), [Tool::Ours, Tool::Gperftools]);
        let run = |tool| Trial::run(scratch, tool, &job, extras, Duration::from_secs(seconds));
        let mut trials = tools.map(|_| Vec::new());
        for _ in 0..rounds {
            trials.iter_mut().zip(tools).for_each(|(runs, tool)| runs.push(run(tool)));
        }
        table.stand_in = Some(pace.job(3));
        for (tool, runs) in tools.into_iter().zip(&trials) {
            table.print_row(tool, &job, &pace.native, runs);
        }
    }
}

pub fn long_table(scratch: &Scratch) {
    let (mut table, pace) = (Table::start(scratch), Pace::measure(scratch));
    let (job, length) = (pace.job(LONG_SECONDS), Duration::from_secs(LONG_SECONDS));
    table.stand_in = Some(pace.job(3));
    let ours = Trial::run(scratch, Tool::Ours, &job, Extras::default(), length);
    table.print_row(Tool::Ours, &job, &pace.native, &[ours]);
}

/// How fast LAMMPS runs on this machine today.
struct Pace {
    native: [Trial; 1],
}

impl Pace {
    const STEPS: u32 = 3000;

    fn measure(scratch: &Scratch) -> Self {
        Self { native: [brief_trial(scratch, Tool::Native, &Job::lammps(Self::STEPS))] }
    }

    fn job(&self, seconds: u64) -> Job {
        let steps_a_second = f64::from(Self::STEPS) / (self.native[0].job_cpu_seconds / 2.0);
        Job::lammps((steps_a_second * seconds as f64) as u32)
    }
}

fn brief_trial(scratch: &Scratch, tool: Tool, job: &Job) -> Trial {
    Trial::run(scratch, tool, job, Extras::default(), Duration::ZERO)
}

struct Table<'a> {
    meter: Meter<'a>,
    prices: Prices,
    /// A shorter job in which to time the handler.
    stand_in: Option<Job>,
}

impl<'a> Table<'a> {
    fn start(scratch: &'a Scratch) -> Self {
        let meter = Meter::new(scratch);
        let prices = Prices::measure(scratch, &meter);
        prices.print();
        heading(
            "Program | Tool | Interruptions a second | Those + wrappers + own processes | Trust line | \
             Wall time (95% interval) | Added memory | Disk",
        );
        Self { meter, prices, stand_in: None }
    }

    fn print_row(&self, tool: Tool, job: &Job, native: &[Trial], runs: &[Trial]) {
        let percent = |seconds: &dyn Fn(&Trial) -> f64| {
            median_of(runs, |trial| 100.0 * seconds(trial) / trial.job_cpu_seconds)
        };
        let added = |value: fn(&Trial) -> f64| median_of(runs, value) - median_of(native, value);
        let handler = self.meter.mean_seconds(tool, self.stand_in.as_ref().unwrap_or(job));
        let prices = [tool, Tool::Native].map(|it| self.prices.delivery[it as usize] + handler);
        let samples =
            percent(&|trial| trial.interruptions.iter().zip(prices).map(|(n, it)| n * it).sum());
        let own = percent(&|_| added(|trial| trial.other_cpu_seconds).max(0.0));
        let (name, wrappers) = match tool {
            Tool::Ours => (
                format!("{}, {:.1} s", job.name, median_of(runs, |trial| trial.wall_seconds)),
                percent(&|trial| wrapper_seconds(&self.prices, job, trial)),
            ),
            _ => (String::new(), 0.0),
        };
        println!(
            "| {name} | {} | {:.0} | {samples:.3} + {wrappers:.3} + {own:.3} = {:.3}% | {} | {} | \
             {:.1} MiB | {:.1} KiB |",
            tool.name(),
            median_of(runs, |trial| trial.interruptions.iter().sum::<f64>()
                / trial.job_cpu_seconds),
            samples + wrappers + own,
            if tool == Tool::Ours {
                format!("{:.2}%", 100.0 * median_of(runs, |it| it.claimed))
            } else {
                String::new()
            },
            wall_change(native, runs),
            added(|trial| trial.memory_bytes) / f64::from(1 << 20),
            median_of(runs, |trial| trial.disk_bytes) / 1024.0,
        );
    }
}

fn wall_change(native: &[Trial], runs: &[Trial]) -> String {
    if runs.len().min(native.len()) < ROUNDS {
        return "too few runs".into();
    }
    let walls = |trials: &[Trial]| Vec::from_iter(trials.iter().map(|trial| trial.wall_seconds));
    let wall = Change::between(&walls(native), &walls(runs));
    format!(
        "{:+.1}% ({:+.1} to {:+.1})",
        wall.overhead_percent, wall.low_percent, wall.high_percent
    )
}

/// Each tool's runs. They take turns, and each round starts with another, after one to warm up.
fn interleaved(scratch: &Scratch, job: &Job) -> [Vec<Trial>; 4] {
    brief_trial(scratch, Tool::Ours, job);
    let mut trials = Tool::ALL.map(|_| Vec::new());
    for round in 0..ROUNDS {
        for &tool in Tool::ALL.iter().cycle().skip(round).take(Tool::ALL.len()) {
            trials[tool as usize].push(brief_trial(scratch, tool, job));
        }
    }
    trials
}

/// A region or barrier holds up every thread. The prices are for warm caches, so the run's own
/// samples count if they find more.
fn wrapper_seconds(prices: &Prices, job: &Job, trial: &Trial) -> f64 {
    let per_thread = job.regions * prices.region.max(0.0) + job.barriers * prices.barrier.max(0.0);
    let priced =
        trial.mpi_calls * prices.mpi_call.max(0.0) + per_thread * f64::from(job.openmp_threads);
    priced.max(trial.in_wrappers * trial.job_cpu_seconds)
}
