//! Static executables, which are sampled from outside.

use scenarios::{Mpi, Scratch, hpcrun_path, processes};
use std::path::{Path, PathBuf};

fn family(scratch: &Scratch, link: &str) -> PathBuf {
    scratch.compile("cc", "events/static_family.c", &[link])
}

#[track_caller]
fn assert_paths(scratch: &Scratch, profile: &Path, flags: &[&str]) {
    let stacks = scratch.folded(profile, flags);
    for path in [
        "_start;*;main;in_main;spin",
        "_start;*;main;in_child;spin",
        "start_thread;in_thread;spin",
        "_start;*;main;raise;*;in_handler;spin",
        "[partial;in_large_frame;spin",
    ] {
        stacks.assert_share(path, 0.1);
    }
}

#[test]
fn threads_children_and_signal_frames_have_whole_paths() {
    let scratch = Scratch::default();
    for link in ["-static", "-static-pie"] {
        let profile = scratch.new_path("profile");
        let outcome =
            scratch.hpcrun().arg("-o").arg(&profile).arg(family(&scratch, link)).succeed();
        assert_eq!(outcome.stdout, "done\n");
        assert!(outcome.stderr.contains("statically linked"), "{}", outcome.stderr);
        assert_paths(&scratch, &profile, &[]);
        let cpu_seconds = scratch.report(&profile)["cpu_seconds"].as_f64().unwrap();
        assert!((0.95..1.5).contains(&cpu_seconds), "{cpu_seconds}");
    }
}

#[test]
fn an_ordinary_user_is_told_what_is_missing() {
    let scratch = Scratch::default();
    let program = family(&scratch, "-static");
    let outcome = scratch.unprivileged_hpcrun().args(["-o", "profile"]).arg(program).succeed();
    let profile = scratch.path().join("profile");
    assert_paths(&scratch, &profile, &[]);
    let is_labelled = processes(&profile)[0].metrics[0].caveat.is_some();
    assert_eq!(is_labelled, scenarios::kernel_is_hidden());
    assert_eq!(is_labelled, outcome.stderr.contains("only its user time"), "{}", outcome.stderr);
}

#[test]
fn ranks_are_found_in_both_launch_orders() {
    let scratch = Scratch::default();
    let (program, hpcrun) = (family(&scratch, "-static"), hpcrun_path());
    for (mpi, is_outer) in [(Mpi::Open, true), (Mpi::Mpich, false)] {
        let profile = scratch.new_path("profile");
        let profiler = [&hpcrun, Path::new("-o"), &profile].map(|word| word.display().to_string());
        let mut parts = [profiler.to_vec(), mpi.launcher(2)];
        parts.rotate_left(usize::from(!is_outer));
        let words = parts.concat();
        scratch.command(&words[0]).args(&words[1..]).arg(&program).succeed();
        for rank in ["0", "1"] {
            scratch.folded(&profile, &["--rank", rank]).assert_share("main;in_main;spin", 0.1);
        }
    }
}

#[test]
fn without_perf_events_it_runs_unprofiled_and_says_why() {
    let scratch = Scratch::default();
    let filter = scratch.compile("cc", "events/without_perf.c", &[]);
    let outcome =
        scratch.command(filter).arg(hpcrun_path()).arg(family(&scratch, "-static")).succeed();
    assert_eq!(outcome.stdout, "done\n");
    assert!(
        outcome.stderr.contains("unprofiled: perf events are not allowed"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn a_wrapper_hides_nothing_and_the_kernels_counts_are_there() {
    let scratch = Scratch::default();
    let program = family(&scratch, "-static");
    let profile = scratch.profile(["env", "A=1", "nice", "-n", "0", program.to_str().unwrap()]);
    assert_paths(&scratch, &profile, &[]);
    let ours = processes(&profile).into_iter().find(|it| it.tracks.len() == 2).unwrap();
    assert!(ours.peak_memory_bytes > 0 && ours.tracks[0].usage.minor_faults > 0);
    assert!(ours.tracks.iter().all(|thread| !thread.affinity.is_empty()));
}

#[test]
fn names_outlast_the_executable() {
    let scratch = Scratch::default();
    let program = family(&scratch, "-static");
    let profile = scratch.profile([&program]);
    std::fs::remove_file(program).unwrap();
    assert_paths(&scratch, &profile, &[]);
}

#[test]
fn code_without_tables_has_whole_paths() {
    let scratch = Scratch::default();
    let flags = ["-static", "-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"];
    let profile = scratch.profile([scratch.compile("cc", "events/static_family.c", &flags)]);
    scratch.folded(&profile, &[]).assert_share("start_thread;in_thread;spin", 0.1);
}
