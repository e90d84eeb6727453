//! A sample of Python beside a native one, and a whole run beside py-spy.

use crate::handler::Meter;
use crate::job::Job;
use crate::tool::{Extras, Tool};
use crate::trial::children_cpu_seconds;
use crate::{heading, median_of, numbers_after};
use scenarios::{Scratch, hpcrun_path, installed, processes, pythons, source};

const ROUNDS: usize = 3;
/// py-spy's default.
const RATE: [&str; 2] = ["-e", "CPUTIME@f100"];
const SECONDS: f64 = 4.0;

pub fn handler_table(scratch: &Scratch) {
    let meter = Meter::new(scratch);
    let native = Job::new("", &scratch.compile("cc", "bench/deep_paths.c", &[]), "27 120000");
    // The stopwatch's mean includes the timer's signals that take no sample.
    let sample_us = |job: &Job| {
        let (times, folder) =
            meter.run(Tool::Ours, job, Extras { flags: &RATE, ..Extras::default() });
        let it = processes(&folder).remove(0).tracks.remove(0).sampling;
        let signals = (it.clock_signals + it.timer_signals) as f64;
        let handler = times.mean() * signals / it.samples as f64;
        [handler, handler + it.signals_ns as f64 / 1e3 / it.samples as f64]
    };
    heading("Python | Handler | Native | Ratio | With its signals | Native | Ratio");
    for python in pythons() {
        let name = "import sys; print(sys.version.split()[0] + sys.abiflags)";
        let version = scratch.command(&python).args(["-c", name]).succeed().stdout;
        let job = Job::new(
            "",
            &python,
            &format!("{} 27 200000", source("bench/deep_paths.py").display()),
        );
        let rounds = [(); ROUNDS].map(|()| [&job, &native].map(sample_us));
        let cells = [0, 1].map(|nth| {
            let [ours, theirs] = [0, 1].map(|side| median_of(&rounds, |it| it[side][nth]));
            let ratio = median_of(&rounds, |it| it[0][nth] / it[1][nth]);
            format!("{ours:.1} µs | {theirs:.1} µs | {ratio:.2}")
        });
        println!("| {} | {} |", version.trim(), cells.join(" | "));
    }
}

pub fn peer_table(scratch: &Scratch) {
    let (hpcrun, py_spy) = (hpcrun_path(), installed("py-spy", "py-spy"));
    let [hpcrun, py_spy] = [&hpcrun, &py_spy].map(|path| path.to_str().unwrap());
    let record = [py_spy, "record", "--rate", "100", "--format", "raw", "--output", "stacks"];
    let tools: [(&str, &[&str]); 4] = [
        ("none", &["env"]),
        ("hpcrun-rs", &[hpcrun, RATE[0], RATE[1]]),
        ("py-spy", &[&record[..], &["--"]].concat()),
        ("py-spy --native", &[&record[..], &["--native", "--"]].concat()),
    ];
    let run = |(_, words): (&str, &[&str])| {
        let (command, before) =
            (scratch.command(words[0]).args(&words[1..]), children_cpu_seconds());
        let script = command.arg("/usr/bin/python3").arg(source("bench/interruptions.py"));
        // py-spy may fail when it finds that its child has ended.
        let printed = script.arg(SECONDS.to_string()).finish().stdout;
        let [lost_ns, own] = ["lost_ns=", "own_cpu="].map(|it| numbers_after(&printed, it)[0]);
        [lost_ns / 1e9, children_cpu_seconds() - before - own].map(|it| 100.0 * it / SECONDS)
    };
    let rounds = [(); ROUNDS].map(|()| tools.map(run));
    heading("Tool | Time taken from the script | CPU time of the tool's processes");
    for (index, (name, _)) in tools.into_iter().enumerate() {
        let [lost, own] = [0, 1].map(|nth| median_of(&rounds, |round| round[index][nth]));
        println!("| {name} | {lost:.2}% | {own:.2}% |");
    }
}
