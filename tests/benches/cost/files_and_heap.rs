//! What counting calls on files adds to them, and what `-e HEAP` costs beside heaptrack.

use crate::job::Job;
use crate::{heading, median_of, numbers_after};
use scenarios::{Scratch, hpcrun_path};
use std::time::Instant;

const ROUNDS: usize = 5;

pub fn files_table(scratch: &Scratch) {
    let program = scratch.compile("cc", "bench/file_wrapper_cost.c", &["-ldl"]);
    let run = |()| {
        let hpcrun = scratch.hpcrun().arg("-o").arg(scratch.new_path("profile"));
        let printed = hpcrun.arg(&program).arg("/dev/shm").succeed().stdout;
        ["direct_ns=", "added_ns="].map(|label| numbers_after(&printed, label))
    };
    let rounds = [(); ROUNDS].map(run);
    heading("On a tmpfs | Direct | Added | Share");
    for (nth, calls) in ["`write` of one byte", "`open` and `close`"].into_iter().enumerate() {
        let [direct, added] = [0, 1].map(|figure| median_of(&rounds, |it| it[figure][nth]));
        println!("| {calls} | {direct:.0} ns | {added:.1} ns | {:.1}% |", 100.0 * added / direct);
    }
}

pub fn heap_table(scratch: &Scratch) {
    let allocations = scratch.compile("c++", "bench/allocations.cc", &[]);
    let lammps = Job { name: "LAMMPS, 1 rank".into(), ..Job::lammps(200) };
    let hpcrun = hpcrun_path().display().to_string();
    let tools: [&[&str]; 4] = [&[], &[&hpcrun], &[&hpcrun, "-e", "HEAP"], &["heaptrack"]];
    heading(
        "Program | Native | Default run | `-e HEAP` | heaptrack | Samples in wrappers | Our peak | heaptrack's peak",
    );
    for job in [Job::new("Maps of strings", &allocations, ""), lammps] {
        let trial = |tool: &[&str]| {
            let (output, start) = (scratch.new_path("output"), Instant::now());
            let flags = ["-o", output.to_str().unwrap()].into_iter().filter(|_| !tool.is_empty());
            let mut words =
                tool.iter().copied().chain(flags).chain(job.program.iter().map(String::as_str));
            scratch.command(words.next().unwrap()).args(words).succeed();
            (start.elapsed().as_secs_f64(), output)
        };
        let rounds = [(); ROUNDS].map(|()| tools.map(trial));
        let added = [1, 2, 3].map(|nth| {
            format!("{:+.1}%", median_of(&rounds, |it| 100.0 * (it[nth].0 / it[0].0 - 1.0)))
        });
        let reports = rounds.each_ref().map(|it| scratch.report(&it[2].1));
        let ours =
            |pointer| median_of(&reports, |it| it.pointer(pointer).unwrap().as_f64().unwrap());
        let print =
            scratch.command("sh").args(["-c", "heaptrack_print \"$0\".*"]).arg(&rounds[0][3].1);
        let printed = print.succeed().stdout;
        let theirs =
            printed.lines().find_map(|it| it.strip_prefix("peak heap memory consumption: "));
        println!(
            "| {} | {:.2} s | {} | {:.2}% | {:.2}M | {} |",
            job.name,
            median_of(&rounds, |it| it[0].0),
            added.join(" | "),
            100.0 * ours("/cost/wrappers"),
            ours("/heap/peak_bytes") / 1e6,
            theirs.unwrap(),
        );
    }
}
