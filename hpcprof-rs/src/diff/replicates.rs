//! Which of the given runs are compared: not those that were cut short, nor the outliers.

use super::statistics::Series;
use super::wall;
use crate::analysis::phrases::duration;
use crate::analysis::{Analysis, seconds};
use crate::model::{Ending, Process, Profile};
use std::collections::BTreeSet;

/// One run, under the name that the user gave it.
pub struct Replicate<'a> {
    pub name: String,
    pub analysis: Analysis<'a>,
}

pub struct Chosen<'a> {
    pub runs: Vec<&'a Analysis<'a>>,
    /// The names of the given runs that were cut short.
    pub unfinished: Vec<String>,
    /// Whether no run finished, so that those had to be compared.
    pub is_cut_short: bool,
    /// Whether each run is compared with the one at its position on the other side.
    pub is_paired: bool,
}

fn wall_seconds(run: &Replicate) -> f64 {
    seconds(run.analysis.profile.wall_ns())
}

fn has_not_ended(process: &Process) -> bool {
    matches!(process.ending, Ending::Killed | Ending::Running)
}

/// The ranks or, without ranks, the command itself.
fn program(profile: &Profile) -> impl Iterator<Item = &Process> {
    let is_rank = |it: &Process| it.rank.is_some() && !it.helper;
    let has_ranks = profile.processes.iter().any(is_rank);
    let first = profile.processes.iter().min_by_key(|it| it.start_ns).map(|it| (&it.host, it.pid));
    let belongs = move |it: &&Process| match has_ranks {
        true => is_rank(it),
        false => Some((&it.host, it.pid)) == first,
    };
    profile.processes.iter().filter(belongs)
}

fn exit_status(run: &Replicate) -> u32 {
    program(run.analysis.profile).map(|it| it.exit_status).max().unwrap_or(0)
}

/// As under `timeout`, or in a script that goes on.
fn lost_its_busiest_process(profile: &Profile) -> bool {
    profile.processes.iter().max_by_key(|it| it.cpu_ns).is_some_and(has_not_ended)
}

fn start(run: &Replicate) -> u64 {
    run.analysis.profile.start_unix_ns
}

/// Whether each side's n-th run began before the other's next. Both are in order of time.
fn took_turns([base, new]: [&[&Replicate]; 2]) -> bool {
    let before_next = |some: &[&Replicate], others: &[&Replicate]| {
        some.iter().zip(others.iter().skip(1)).all(|(run, next)| start(run) < start(next))
    };
    base.len() == new.len() && before_next(base, new) && before_next(new, base)
}

pub fn choose<'a>(sides: [&'a [Replicate<'a>]; 2], notes: &mut Vec<String>) -> [Chosen<'a>; 2] {
    // A pool of workers may be ended by a signal in every run, on purpose.
    let is_habit =
        sides.into_iter().flatten().all(|it| lost_its_busiest_process(it.analysis.profile));
    // Some programs have the same status whenever they end well.
    let statuses = BTreeSet::from_iter(sides.into_iter().flatten().map(exit_status));
    let has_failed = |run: &Replicate| exit_status(run) != 0 && statuses.len() > 1;
    let is_unfinished = |run: &&Replicate| {
        let profile = run.analysis.profile;
        program(profile).any(has_not_ended)
            || has_failed(run)
            || !is_habit && lost_its_busiest_process(profile)
    };
    let mut parted = sides.map(|side| side.iter().partition::<Vec<_>, _>(is_unfinished));
    parted.iter_mut().for_each(|(_, finished)| finished.sort_by_key(|run| start(run)));
    for (unfinished, finished) in &parted {
        let fate = if finished.is_empty() { "its times are too short" } else { "it is left out" };
        notes.extend(unfinished.iter().map(|run| {
            let time = duration(wall_seconds(run));
            let end = match has_failed(run) {
                true => format!("failed with status {}", exit_status(run)),
                false => "was killed or had not ended".into(),
            };
            format!("{} {end} after {time}, so {fate}", run.name)
        }));
    }
    if is_habit && parted.iter().all(|(unfinished, _)| unfinished.is_empty()) {
        let note = "The busiest process was killed in every run. If a time limit did that, the \
                    wall times say nothing";
        notes.push(note.into());
    }
    let usable = parted.each_ref().map(|(cut, whole)| if whole.is_empty() { cut } else { whole });
    let [base, new] = usable.map(|side| side.iter().map(|run| wall_seconds(run)).collect());
    let in_turns = took_turns(usable.map(Vec::as_slice));
    let wall::Method { outliers, is_paired } = wall::Method::new(&Series { base, new }, in_turns);
    if is_paired {
        notes
            .push("The machine's speed varied, so the wall times are compared turn by turn".into());
    }
    let oddity = if is_paired { "in a turn unlike any other" } else { "unlike any other run" };
    [0, 1].map(|side| {
        let mut runs = Vec::new();
        for (position, run) in usable[side].iter().enumerate() {
            match outliers[side].contains(&position) {
                true => notes.push(format!(
                    "{} took {}, {oddity}, so it is left out",
                    run.name,
                    duration(wall_seconds(run))
                )),
                false => runs.push(&run.analysis),
            }
        }
        let (unfinished, finished) = &parted[side];
        let unfinished = unfinished.iter().map(|run| run.name.clone()).collect();
        Chosen { runs, unfinished, is_cut_short: finished.is_empty(), is_paired }
    })
}
