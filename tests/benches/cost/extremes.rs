//! Our handler with many threads, paths and libraries.

use crate::handler::{COLUMNS, Meter, Times};
use crate::heading;
use crate::job::Job;
use crate::tool::{Extras, Tool};
use scenarios::{Scratch, processes};

const ROUNDS: usize = 3;
const LIBRARIES: u32 = 500;

pub fn table(scratch: &Scratch) {
    let meter = Meter::new(scratch);
    let program = scratch.compile("cc", "bench/many_paths.c", &[]);
    let library = scratch.compile("cc", "bench/many_paths.c", &["-shared", "-fPIC"]);
    for copy in 0..LIBRARIES {
        std::fs::copy(&library, scratch.path().join(format!("copy{copy}.so"))).unwrap();
    }
    let paths = |name, arguments: &str| Job::new(name, &program, arguments);
    let million = format!("20 6 1 {LIBRARIES}");
    let rows: [(Job, &[&str]); 8] = [
        (paths("4 paths, 1 thread", "2 3"), &[]),
        (paths("4 paths, 16 threads", "2 6 16"), &[]),
        (paths("4 paths, 256 threads", "2 20 256"), &[]),
        (paths("4 paths, 8 ranks × 16 threads", "2 2 16").on(8), &[]),
        (Job::many_threads_deep(scratch, 16, 4000), &[]),
        (Job::many_threads_deep(scratch, 256, 1000), &[]),
        (paths("A million paths in each of 500 libraries", &million), &[]),
        (paths("The same at 10 kHz", &million), &["-e", "cpu-clock@f10000"]),
    ];
    heading(&format!("Program | {COLUMNS} | Contexts | Dropped"));
    for (job, flags) in rows {
        let extras = Extras { flags, ..Extras::default() };
        let rounds = [(); ROUNDS].map(|()| meter.run(Tool::Ours, &job, extras));
        let threads = Vec::from_iter(processes(&rounds[0].1).into_iter().flat_map(|p| p.tracks));
        println!(
            "| {} | {} | {} | {} |",
            job.name,
            Times::median_of(&rounds.map(|(times, _)| times)).cells(),
            threads.iter().map(|thread| thread.nodes.len()).sum::<usize>(),
            threads.iter().map(|thread| thread.sampling.dropped).sum::<u64>(),
        );
    }
}
