//! One run of a job, and what it used.

use crate::job::Job;
use crate::tool::{Extras, Tool};
use crate::{median_of, numbers_after};
use scenarios::{Scratch, processes};
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

/// Every job is in its main loop by then.
const MID_RUN: Duration = Duration::from_millis(1200);
const SPARE_TIME: Duration = Duration::from_secs(120);
/// Prints the CPU time of the job alone, inside whatever profiles it.
const TIMED: [&str; 4] =
    ["bash", "-c", "TIMEFORMAT='job_cpu=%3U job_cpu=%3S'; time \"$@\"", "bash"];

pub struct Trial {
    pub wall_seconds: f64,
    pub job_cpu_seconds: f64,
    /// Of the profiler's own processes.
    pub other_cpu_seconds: f64,
    /// As [`Tool::interruptions`] has them.
    pub interruptions: [f64; 2],
    /// What our profile says that it cost, as a share of the CPU time.
    pub claimed: f64,
    /// The part of that which its samples found in wrappers.
    pub in_wrappers: f64,
    pub mpi_calls: f64,
    /// For each of the program's processes.
    pub memory_bytes: f64,
    pub disk_bytes: f64,
}

impl Trial {
    /// The job should take about so long.
    pub fn run(scratch: &Scratch, tool: Tool, job: &Job, extras: Extras, length: Duration) -> Self {
        let (run, folder) = tool.command(scratch, job, Extras { inner: &TIMED, ..extras });
        let (start, cpu_before) = (Instant::now(), children_cpu_seconds());
        let running = run.start();
        std::thread::sleep(MID_RUN.max(length * 2 / 5));
        let memory = memory_bytes(scratch, &job.program[0]);
        let outcome = running.finish_within(2 * length + SPARE_TIME);
        let wall_seconds = start.elapsed().as_secs_f64();
        assert!(
            outcome.status == 0 && !memory.is_empty(),
            "{} failed or ended early: {outcome:?}",
            job.name
        );

        let job_cpu_seconds = numbers_after(&outcome.stderr, "job_cpu=").iter().sum();
        let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().metadata().unwrap());
        let other_cpu_seconds = children_cpu_seconds() - cpu_before - job_cpu_seconds;
        let report = (tool == Tool::Ours).then(|| scratch.report(&folder));
        let cost = |key: &str| report.as_ref().map_or(0.0, |it| it["cost"][key].as_f64().unwrap());
        let trial = Self {
            wall_seconds,
            job_cpu_seconds,
            other_cpu_seconds,
            interruptions: tool.interruptions(&outcome, &folder),
            claimed: cost("share_of_cpu"),
            in_wrappers: cost("wrappers"),
            mpi_calls: if tool == Tool::Ours { mpi_calls(&folder) } else { 0.0 },
            memory_bytes: median_of(&memory, |&bytes| bytes),
            disk_bytes: files.map(|file| file.len() as f64).sum::<f64>() / memory.len() as f64,
        };
        fs::remove_dir_all(folder).unwrap();
        trial
    }
}

pub fn children_cpu_seconds() -> f64 {
    // SAFETY: zeros are a valid `rusage`, and the kernel fills it in.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|t| t.tv_sec as f64 + t.tv_usec as f64 / 1e6).sum()
}

/// Of each process that runs the program in this folder. Clean file pages cost nothing.
fn memory_bytes(scratch: &Scratch, program: &str) -> Vec<f64> {
    let measure = |process: &Path| {
        let is_ours = fs::read_link(process.join("cwd")).ok()? == scratch.path()
            && fs::read_link(process.join("exe")).ok()?.ends_with(program);
        let status = fs::read_to_string(process.join("status")).ok().filter(|_| is_ours)?;
        Some(
            1024.0
                * (numbers_after(&status, "RssAnon:")[0] + numbers_after(&status, "RssShmem:")[0]),
        )
    };
    fs::read_dir("/proc").unwrap().filter_map(|entry| measure(&entry.ok()?.path())).collect()
}

fn mpi_calls(profile: &Path) -> f64 {
    let ranks =
        processes(profile).into_iter().filter(|process| process.rank.is_some() && !process.helper);
    ranks.map(|process| scenarios::total(&process, "mpi-calls") as f64).sum()
}
