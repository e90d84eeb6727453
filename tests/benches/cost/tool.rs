//! How each profiler is put around a job.

use crate::job::Job;
use crate::numbers_after;
use scenarios::{Outcome, Run, Scratch, hpcrun_path, processes};
use std::path::{Path, PathBuf};

/// Of the other profilers.
pub const RATE: f64 = 250.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Native,
    Ours,
    Gperftools,
    Perf,
}

/// One run's variations.
#[derive(Clone, Copy, Default)]
pub struct Extras<'a> {
    /// Words before the profiler, for it, and between it and the launcher.
    pub outer: &'a [&'a str],
    pub flags: &'a [&'a str],
    pub inner: &'a [&'a str],
    /// One more library for the program.
    pub preload: Option<&'a Path>,
    /// In place of [`RATE`].
    pub rate: Option<f64>,
}

impl Tool {
    pub const ALL: [Self; 4] = [Self::Native, Self::Ours, Self::Gperftools, Self::Perf];

    pub fn name(self) -> &'static str {
        ["native", "hpcrun-rs", "gperftools", "perf"][self as usize]
    }

    /// The command, and the new folder to which it writes.
    pub fn command(self, scratch: &Scratch, job: &Job, extras: Extras) -> (Run, PathBuf) {
        let folder = scratch.new_path("output");
        std::fs::create_dir(&folder).unwrap();
        let (output, rate) = (folder.to_str().unwrap(), extras.rate.unwrap_or(RATE).to_string());
        let (hpcrun, file) = (hpcrun_path(), format!("{output}/profile"));
        let profiler: &[&str] = match self {
            Self::Ours => &[hpcrun.to_str().unwrap(), "-o", output],
            Self::Perf => {
                &["perf", "record", "--call-graph", "dwarf", "-N", "-F", &rate, "-o", &file]
            }
            Self::Native | Self::Gperftools => &[],
        };
        let mut words = [extras.outer, profiler, extras.flags, extras.inner].concat();
        words.extend(job.launcher.iter().map(String::as_str));
        let mut preload = extras.preload.map_or("", |path| path.to_str().unwrap()).to_owned();
        let assignment = format!("LD_PRELOAD=libprofiler.so:{preload}");
        // gperftools would sample a launcher too, which passes its signal on to the ranks.
        match self {
            Self::Gperftools if words.is_empty() => preload.insert_str(0, "libprofiler.so:"),
            Self::Gperftools => words.extend(["env", &assignment]),
            _ => {}
        }
        words.extend(job.program.iter().map(String::as_str));

        let run = scratch.command(words[0]).args(&words[1..]).env("LD_PRELOAD", preload);
        let run = run.env("CPUPROFILE", &file).env("CPUPROFILE_FREQUENCY", &rate);
        let run = run.env("CPUPROFILE_USE_PID", "1");
        (run.env("OMP_NUM_THREADS", job.openmp_threads.to_string()), folder)
    }

    /// Its own kind of sample, and our timer's signals on the tick.
    pub fn interruptions(self, outcome: &Outcome, folder: &Path) -> [f64; 2] {
        match self {
            Self::Native => [0.0; 2],
            Self::Ours => {
                let threads = processes(folder).into_iter().flat_map(|process| process.tracks);
                threads.map(|it| it.sampling).fold([0.0; 2], |[clock, timer], it| {
                    [clock + it.clock_signals as f64, timer + it.timer_signals as f64]
                })
            }
            Self::Gperftools => {
                [numbers_after(&outcome.stderr, "evictions/bytes =").iter().sum(), 0.0]
            }
            Self::Perf => [numbers_after(&outcome.stderr, "/profile (")[0], 0.0],
        }
    }
}
