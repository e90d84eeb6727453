//! Our handler while every `mmap` takes 100 ms, as it can on a busy node with a parallel file system.

use crate::handler::{COLUMNS, Meter, Times};
use crate::job::Job;
use crate::tool::{Extras, Tool};
use crate::{heading, median_of};
use scenarios::{Scratch, processes};

const ROUNDS: usize = 3;
const STRACE: [&str; 7] = ["strace", "-f", "--seccomp-bpf", "-o", "/dev/null", "-e", "trace=mmap"];
const DELAY: [&str; 2] = ["-e", "inject=mmap:delay_enter=100000"];

pub fn table(scratch: &Scratch) {
    let meter = Meter::new(scratch);
    let job = Job::new("", &scratch.compile("cc", "bench/many_paths.c", &[]), "20 2");
    heading(&format!("`mmap` | {COLUMNS} | Worst by the agent's own clock"));
    for (name, outer) in [("as it is", &STRACE[..]), ("100 ms", &[&STRACE[..], &DELAY].concat())] {
        let rounds = [(); ROUNDS]
            .map(|()| meter.run(Tool::Ours, &job, Extras { outer, ..Extras::default() }));
        // The meter starts late, and so misses the first samples.
        let worst_ns = median_of(&rounds, |(_, profile)| {
            let threads = processes(profile).into_iter().flat_map(|process| process.tracks);
            threads.map(|thread| thread.sampling.worst_handler_ns).max().unwrap() as f64
        });
        let times = Times::median_of(&rounds.map(|(times, _)| times));
        println!("| {name} | {} | {:.1} µs |", times.cells(), worst_ns / 1e3);
    }
}
