//! Kernels, copies and idle devices. `tests/install-gpu.sh` installs what these need.

mod cuda;
mod opencl;

use scenarios::{Scratch, Stacks};
use std::path::Path;

fn metric(scratch: &Scratch, profile: &Path, name: &str) -> Stacks {
    scratch.folded(profile, &["--metric", name])
}

/// What the report says beside its figures.
fn caveats(scratch: &Scratch, profile: &Path) -> String {
    let report = scratch.hpcprof().arg(profile).succeed().stdout;
    Vec::from_iter(report.split_whitespace()).join(" ")
}

fn numbers<const N: usize>(printed: &str) -> [f64; N] {
    Vec::from_iter(printed.split_whitespace().map(|it| it.parse().unwrap())).try_into().unwrap()
}

#[track_caller]
fn assert_near(stacks: &Stacks, path: &str, wanted: f64, tolerance: f64) {
    let found = stacks.through(path) as f64;
    assert!((found / wanted - 1.0).abs() <= tolerance, "{path}: {found}, not {wanted}\n{stacks}");
}
