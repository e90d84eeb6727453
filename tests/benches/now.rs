//! Times `hpcprof-rs now` on jobs of 8,192 ranks, whose live files are made from a real hung job's.

use scenarios::live::{Job, enlarge, live_record};
use scenarios::{Mpi, Scratch};
use std::time::Instant;

const MOST_SECONDS: f64 = 2.0;

fn main() {
    let scratch = Scratch::default();
    let job = Job::stalled(&scratch, Mpi::Open, 4, "orphan");
    job.until(|answer| answer["deadlocks"][0].is_object());
    let record = live_record(&job.profile);
    drop(job);
    let mut slowest: f64 = 0.0;
    for shape @ [nodes, ranks] in [[64, 128], [1024, 8], [8192, 1]] {
        let directory = scratch.new_path("large");
        let bytes = enlarge(&record, shape, &directory);
        let start = Instant::now();
        let text = scratch.hpcprof().arg("now").arg(&directory).succeed().stdout;
        let seconds = start.elapsed().as_secs_f64();
        assert!(text.contains("8,192 ranks") && text.contains("Deadlock"), "{text}");
        println!("{nodes:>4} nodes × {ranks:>3} ranks: {seconds:.2} s, {bytes} bytes a node");
        slowest = slowest.max(seconds);
    }
    assert!(slowest < MOST_SECONDS, "the target is {MOST_SECONDS} s");
}
