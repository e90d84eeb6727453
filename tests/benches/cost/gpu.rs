//! What `-e gpu=` adds to one launch, where no real device is needed.

use crate::{heading, median_of};
use scenarios::Scratch;
use scenarios::gpus::{on_pocl, with_stand_in};
use std::time::Instant;

const ROUNDS: usize = 5;

pub fn table(scratch: &Scratch) {
    let opencl = scratch.compile("cc", "gpu/opencl.c", &["-lOpenCL"]);
    heading("Launches | Without the flag | With it | Added");
    for (name, flag, program, work, launches) in [
        ("OpenCL, on PoCL", "gpu=opencl", opencl, "crumbs", 200_000),
        (
            "CUDA, with a stand-in for CUPTI",
            "gpu=cuda",
            with_stand_in(scratch, 13),
            "plain",
            2_000_000,
        ),
    ] {
        let seconds = |flags: &[&str], launches: u32| {
            let run = on_pocl(scratch.hpcrun()).arg("-o").arg(scratch.new_path("profile"));
            let run = run.args(flags).arg(&program).args([work, &launches.to_string()]);
            let start = Instant::now();
            run.succeed();
            start.elapsed().as_secs_f64()
        };
        seconds(&[], 1);
        let each_us = |flags: &[&str]| {
            (seconds(flags, launches) - seconds(flags, 1)) * 1e6 / f64::from(launches)
        };
        let rounds = [(); ROUNDS].map(|()| [each_us(&[]), each_us(&["-e", flag])]);
        let [without, with] = [0, 1].map(|side| median_of(&rounds, |round| round[side]));
        let added = median_of(&rounds, |[without, with]| with - without);
        println!("| {name} | {without:.2} µs | {with:.2} µs | {added:.2} µs |");
    }
}
