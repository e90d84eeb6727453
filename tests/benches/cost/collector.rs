//! The collector's CPU time beside jobs of 128 threads.

use crate::heading;
use crate::job::Job;
use crate::tool::{Extras, Tool};
use scenarios::{Scratch, processes};

pub fn table(scratch: &Scratch) {
    heading("Job | Wall time | Collector | Share of a core");
    let crowd = scratch.compile("cc", "bench/crowd.c", &[]);
    let crowd = |name, arguments| Job::new(name, &crowd, arguments);
    let jobs = [
        crowd("128 threads that compute", "128 20 1000 0"),
        crowd("128 threads that sleep", "128 20 0 20000000"),
        crowd("128 threads that compute for 0.2 ms and sleep for 20", "128 20 200 20000"),
        Job { name: "the same, as 8 ranks of 16".into(), ..crowd("", "16 20 200 20000").on(8) },
        crowd("the same, as 128 processes", "-128 20 200 20000"),
        Job::many_threads_deep(scratch, 128, 3000),
    ];
    for job in jobs {
        let (run, folder) = Tool::Ours.command(scratch, &job, Extras::default());
        run.succeed();
        let processes = processes(&folder);
        let used = processes.iter().map(|it| it.run.collector_ns).sum::<u64>() as f64 / 1e9;
        let wall = processes.iter().map(|it| it.wall_ns).max().unwrap() as f64 / 1e9;
        println!(
            "| {} | {wall:.1} s | {:.0} ms | {:.2}% |",
            job.name,
            used * 1e3,
            100.0 * used / wall
        );
    }
}
