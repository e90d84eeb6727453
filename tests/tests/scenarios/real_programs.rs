//! Debian's own programs, unmodified and stripped.

use scenarios::{Mpi, Scratch, lammps, source};
use std::path::Path;

/// For a fixed amount of work, which a fast machine does in few samples.
const OFTEN: &str = "-eCPUTIME@f500";

#[track_caller]
fn assert_whole(scratch: &Scratch, profile: &Path) {
    let report = scratch.report(profile);
    let count = |key: &str| report[key].as_u64().unwrap();
    let broken = count("partial_samples") + count("dropped_samples");
    assert!(
        count("samples") > 200 && broken * 200 <= count("samples"),
        "{broken} of {}",
        count("samples")
    );
}

#[test]
fn lammps_in_both_launch_orders() {
    let scratch = Scratch::default();
    let outside = scratch.profile(Mpi::Open.launcher(2).into_iter().chain(lammps()));
    let (inside, launcher) = (scratch.new_path("profile"), Mpi::Open.launcher(2));
    let each_rank =
        scratch.command(&launcher[0]).args(&launcher[1..]).arg(scenarios::hpcrun_path());
    each_rank.arg("-o").arg(&inside).args(lammps()).succeed();
    for profile in [outside, inside] {
        assert_whole(&scratch, &profile);
        for rank in ["0", "1"] {
            scratch.folded(&profile, &["--rank", rank]).assert_share("Verlet;PairLJCut", 0.15);
        }
        assert!(scratch.hpcprof().arg(&profile).succeed().stdout.contains("PairLJCut::compute"));
    }
}

#[test]
fn hpcc() {
    let scratch = Scratch::default();
    std::fs::copy("/usr/share/doc/hpcc/examples/_hpccinf.txt", scratch.path().join("hpccinf.txt"))
        .unwrap();
    assert_whole(
        &scratch,
        &scratch.profile([vec![OFTEN.into()], Mpi::Open.launcher(4), vec!["hpcc".into()]].concat()),
    );
}

#[test]
fn python_with_numpy_and_multiprocessing() {
    let scratch = Scratch::default();
    let profile = scratch.profile([
        Path::new(OFTEN),
        Path::new("/usr/bin/python3"),
        &source("numpy_pool.py"),
    ]);
    assert_whole(&scratch, &profile);
    scratch.folded(&profile, &[]).assert_share("Py_BytesMain;*;cblas_dgemm", 0.1);
}
