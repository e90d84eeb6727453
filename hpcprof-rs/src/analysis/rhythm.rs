//! Whether samples on the kernel's tick can be trusted.
//!
//! A program that takes its pace from the clock can be at the same point on every tick. Such samples
//! look like any others, so the evidence is the pacing itself.

use super::folding::Activity;
use super::idle::{is_c_call, share_under};
use super::phrases::percent;
use super::teams::Team;
use super::{Analysis, ratio, seconds};
use crate::model::Values;
use anyhow::Result;

const NOTABLE_ON_TICK: f64 = 0.25;
/// Of the CPU time in reading the clock, or of the blocked time in timed sleeps.
const NOTABLE_PACING: f64 = 0.05;
/// Between rarer sleeps, a thread runs through many ticks.
const LONGEST_TURN_SECONDS: f64 = 0.02;

const READING_THE_CLOCK: &str = "clock_gettime gettimeofday timespec_get";
const RUNTIMES_CLOCKS: [&str; 3] = ["MPI_Wtime", "PMPI_Wtime", "omp_get_wtime"];
const SLEEPING: &str = "nanosleep clock_nanosleep usleep select pselect";

/// A sentence for the report, if they cannot.
pub fn doubt(analysis: &Analysis) -> Result<Option<String>> {
    let profile = analysis.profile;
    let threads = || analysis.teams.iter().flat_map(Team::threads).map(|id| profile.thread(id));
    let cpu_ns = analysis.cpu.total().amount;
    let on_tick = ratio(threads().map(|it| it.sampling.on_tick_ns as f64).sum(), cpu_ns as f64);
    if on_tick < NOTABLE_ON_TICK {
        return Ok(None);
    }
    let share_in = |values: &Values, calls: &str| {
        share_under(profile, values, |context, function| {
            // A runtime reads the clock while it polls, which paces nothing.
            let is_programs = analysis.folding.activity(context) == Activity::Compute;
            RUNTIMES_CLOCKS.contains(&&*profile.functions[function].name)
                || is_programs && is_c_call(profile, function, calls)
        })
    };
    let turns: f64 = threads().map(|it| it.usage.voluntary_switches as f64).sum();
    let pacing = if share_in(&analysis.cpu, READING_THE_CLOCK) >= NOTABLE_PACING {
        "watches the clock"
    } else if seconds(cpu_ns) < LONGEST_TURN_SECONDS * turns
        && share_in(&analysis.waits(analysis.teams.iter())?, SLEEPING) >= NOTABLE_PACING
    {
        "often sleeps for set times"
    } else {
        return Ok(None);
    };
    Ok(Some(format!(
        "Do not trust the shares of CPU time: the program {pacing}, so it may keep step with the \
         kernel's tick, on which {} of that time was sampled. Sampling off the tick needs perf \
         events, and threads that neither end at once nor switch thousands of times a second",
        percent(on_tick.min(1.0))
    )))
}
