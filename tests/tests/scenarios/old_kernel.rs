//! The fallbacks for what Linux 4.18 lacks, under a filter that refuses all that came later, or
//! under an old release's name.

use scenarios::{Mpi, Scratch, hpcrun_path, processes, total};
use std::path::{Path, PathBuf};

#[test]
fn ranks_start_a_collector_and_their_ends_are_noticed() {
    let scratch = Scratch::default();
    let filter = scratch.compile("cc", "run/linux_4_18.c", &[]);
    let program = scratch.compile("cc", "cases/fork_workers.c", &[]);
    let profile = scratch.new_path("profile");
    let job = scratch.command(filter).args(Mpi::Mpich.launcher(2));
    job.arg(hpcrun_path()).arg("-o").arg(&profile).arg(program).succeed();
    for rank in ["0", "1"] {
        scratch.folded(&profile, &["--rank", rank]).assert_share("main;before_fork;hot_leaf", 0.1);
    }
}

/// A profile of a program that spends much of its time in the kernel, and the kernel's own share.
fn under_an_old_name(scratch: &Scratch, wrapper: &[&Path]) -> (PathBuf, f64) {
    let program = scratch.compile("cc", "cases/kernel_time.c", &[]);
    let profile = scratch.new_path("profile");
    let job = scratch.command("setarch").args([std::env::consts::ARCH, "--uname-2.6"]);
    job.args(wrapper).arg(hpcrun_path()).arg("-o").arg(&profile).arg(program).succeed();
    let [process] = &processes(&profile)[..] else { panic!("not one process") };
    let share = |ns: u64| ns as f64 / process.cpu_ns as f64;
    let (sampled, counted) = (total(process, "kernel"), process.tracks[0].usage.kernel_ns);
    assert!((share(total(process, "cpu")) - 1.0).abs() < 0.2, "{process:?}");
    assert!((share(sampled) - share(counted)).abs() < 0.15, "{sampled} and {counted} ns");
    (profile, share(counted))
}

#[test]
fn kernel_time_is_sampled_from_outside() {
    let scratch = Scratch::default();
    let (profile, in_kernel) = under_an_old_name(&scratch, &[]);
    assert!(in_kernel > 0.15);
    scratch.folded(&profile, &["--metric", "kernel"]).assert_share("main", 0.8);
}

#[test]
fn without_perf_events_kernel_time_keeps_its_total() {
    let scratch = Scratch::default();
    let filter = scratch.compile("cc", "events/without_perf.c", &[]);
    let (profile, _) = under_an_old_name(&scratch, &[&filter]);
    assert_eq!(scratch.folded(&profile, &["--metric", "kernel"]).share("[not sampled]"), 1.0);
    let report = scratch.hpcprof().arg(&profile).succeed().stdout;
    assert!(report.contains("Time in the kernel is under [not sampled]"), "{report}");
}
