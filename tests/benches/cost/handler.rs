//! The signal handler's time, by a stopwatch that is preloaded beside the profiler.

use crate::job::Job;
use crate::tool::{Extras, Tool};
use crate::{heading, median_of, numbers_after};
use scenarios::Scratch;
use std::path::PathBuf;

const ROUNDS: usize = 5;
pub const COLUMNS: &str = "Median | Mean | 99th percentile | Worst";

/// In microseconds. Over several processes, the worst is the greatest and the rest are medians.
#[derive(Clone, Copy)]
pub struct Times([f64; 4]);

impl Times {
    pub fn median_of(all: &[Self]) -> Self {
        Self(std::array::from_fn(|index| median_of(all, |times| times.0[index])))
    }

    pub fn mean(self) -> f64 {
        self.0[1]
    }

    pub fn cells(self) -> String {
        self.0.map(|microseconds| format!("{microseconds:.1} µs")).join(" | ")
    }
}

pub struct Meter<'a> {
    scratch: &'a Scratch,
    library: PathBuf,
}

impl<'a> Meter<'a> {
    pub fn new(scratch: &'a Scratch) -> Self {
        let library = scratch.compile("cc", "bench/handler_meter.c", &["-shared", "-fPIC"]);
        Self { scratch, library }
    }

    /// 0 for a tool that has no handler.
    pub fn mean_seconds(&self, tool: Tool, job: &Job) -> f64 {
        let has_handler = matches!(tool, Tool::Ours | Tool::Gperftools);
        if has_handler { self.run(tool, job, Extras::default()).0.0[1] / 1e6 } else { 0.0 }
    }

    /// Also returns the profile.
    pub fn run(&self, tool: Tool, job: &Job, extras: Extras) -> (Times, PathBuf) {
        let extras = Extras { preload: Some(&self.library), ..extras };
        let (run, folder) = tool.command(self.scratch, job, extras);
        let printed = run.succeed().stderr;
        let [median, mean, tail, worst] = ["median_ns=", "mean_ns=", "p99_ns=", "max_ns="]
            .map(|label| numbers_after(&printed, label));
        let [median, mean, tail] = [median, mean, tail].map(|each| median_of(&each, |&ns| ns));
        let worst = worst.into_iter().fold(0.0, f64::max);
        (Times([median, mean, tail, worst].map(|ns| ns / 1e3)), folder)
    }
}

pub fn table(scratch: &Scratch) {
    let meter = Meter::new(scratch);
    heading(&format!("Program | Tool | {COLUMNS}"));
    for job in Job::usual(scratch) {
        let tools = [Tool::Ours, Tool::Gperftools];
        let rounds =
            [(); ROUNDS].map(|()| tools.map(|tool| meter.run(tool, &job, Extras::default()).0));
        for (index, tool) in tools.into_iter().enumerate() {
            let times = Times::median_of(&rounds.map(|round| round[index]));
            let name = if index == 0 { &job.name } else { "" };
            println!("| {name} | {} | {} |", tool.name(), times.cells());
        }
        let ratios =
            rounds.map(|[ours, peer]| Times(std::array::from_fn(|i| peer.0[i] / ours.0[i])));
        let ratios = Times::median_of(&ratios).0.map(|ratio| format!("{ratio:.1}×"));
        println!("| | ratio | {} |", ratios.join(" | "));
    }
}
