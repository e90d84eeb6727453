//! Under `-e HEAP`, each path has what it held at the peak and at the end, and all that it allocated.

use crate::files::{assert_finding, finding, on_two_ranks};
use scenarios::{Mpi, Scratch, Stacks, source};
use std::path::Path;

const MIB: f64 = (1 << 20) as f64;
const WAYS: [&str; 8] =
    ["malloc", "calloc", "new", "alignment", "realloc", "mapping", "another_thread", "leaking"];

fn metric(scratch: &Scratch, profile: &Path, name: &str) -> Stacks {
    scratch.folded(profile, &["--metric", &format!("heap-{name}")])
}

/// Each period has one sample, so a function is off by those at its two ends. One is 4 MiB at most.
#[track_caller]
fn assert_holds(stacks: &Stacks, path: &str, mebibytes: f64) {
    let found = stacks.through(path) as f64 / MIB;
    assert!((found - mebibytes).abs() < 8.0, "{path} has {found} MiB in\n{stacks}");
}

#[test]
fn every_way_to_allocate_is_seen_once_over_every_allocator() {
    let scratch = Scratch::default();
    let program = scratch.compile("c++", "heap/kinds.cc", &[]);
    for (allocator, events) in [
        ("", "HEAP,page-faults"),
        ("libjemalloc.so.2", "memleak"),
        ("libtcmalloc.so.4", "HEAP@65536"),
    ] {
        let profile = scratch.new_path("profile");
        let run = scratch.hpcrun().args(["-e", events, "-o"]).arg(&profile).arg(&program);
        assert!(!run.env("LD_PRELOAD", allocator).succeed().stderr.contains("cannot be preloaded"));
        let [peak, left, all] =
            ["peak", "at-exit", "allocated"].map(|it| metric(&scratch, &profile, it));
        for way in WAYS {
            assert_holds(&peak, &format!("by_{way}"), 32.0);
        }
        assert!((peak.total() as f64 / MIB - 256.0).abs() < 10.0, "{allocator}: {peak}");
        assert_holds(&left, "main;by_leaking;*;strdup", 32.0);
        assert_eq!([peak.through("by_new"), left.through("main;by_mapping")], [32 << 20, 16 << 20]);
        assert!(left.total() as f64 / MIB < 58.0, "{allocator}: {left}");
        assert_holds(&all, "main;churn", 1024.0);
        let allocations = metric(&scratch, &profile, "allocations").through("main;churn");
        assert!(allocations.abs_diff(1 << 20) < 10_000, "{allocations}");
    }
}

#[test]
fn a_killed_process_opens_the_report_with_what_it_held() {
    let scratch = Scratch::default();
    let (program, profile) =
        (scratch.compile("c++", "heap/kinds.cc", &[]), scratch.new_path("profile"));
    let run = scratch.hpcrun().args(["-e", "HEAP", "-o"]).arg(&profile).arg(&program);
    assert_eq!(run.arg("killed").finish().status, 137);
    let left = metric(&scratch, &profile, "at-exit");
    WAYS.iter().for_each(|way| assert_holds(&left, &format!("by_{way}"), 32.0));
    let report = scratch.report(&profile);
    assert_eq!(report["findings"][0]["kind"], "heap-killed");
    assert_finding(&report, "heap-killed", &["was killed while it held 2", "(kinds.cc:"]);
}

#[test]
fn fortran_and_numpy_arrays_count() {
    let scratch = Scratch::default();
    let profile = scratch
        .profile([Path::new("-eHEAP"), &scratch.compile("gfortran", "files/units.f90", &[])]);
    assert!(metric(&scratch, &profile, "peak").0.iter().any(|it| it.1 == 16_000_000));
    let profile = scratch.profile([
        "-eHEAP",
        "/usr/bin/python3",
        source("files/arrays.py").to_str().unwrap(),
    ]);
    let peak = metric(&scratch, &profile, "peak");
    for function in ["ones", "__getitem__"] {
        assert_holds(&peak, function, 16e6 / MIB);
    }
}

#[test]
fn growth_an_uneven_rank_and_a_hot_loop_are_found_only_where_they_are() {
    let scratch = Scratch::default();
    let program = scratch.compile("mpicc.mpich", "heap/troubles.c", &[]);
    let run = |words: &[&str]| on_two_ranks(&scratch, Mpi::Mpich, &["-e", "HEAP"], words);
    let (troubled, healthy) =
        (run(&[program.to_str().unwrap()]), run(&[program.to_str().unwrap(), "healthy"]));
    for (kind, parts) in [
        ("heap-growth", ["main > remember (troubles.c:", "still live"]),
        ("heap-imbalance", ["Rank 1 has", "gather (troubles.c:9) holds 200 MiB more"]),
        ("hot-allocation", ["main > refine (troubles.c:", "blocks of 1.95 KiB"]),
    ] {
        assert_finding(&troubled, kind, &parts);
        assert_eq!(finding(&healthy, kind), None);
    }
}

#[test]
fn without_the_flag_the_allocator_is_called_directly() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "heap/whose_malloc.c", &["-fPIE", "-pie"]);
    let owner = |flags: &[&str]| scratch.hpcrun().args(flags).arg(&program).succeed().stdout;
    assert_eq!([owner(&[]), owner(&["-e", "HEAP"])], ["libc\n", "another\n"]);
    let profile = scratch.profile([&program]);
    let refusal = scratch.hpcprof().arg(profile).args(["--metric", "heap-peak"]).finish();
    assert!(refusal.status != 0 && refusal.stderr.contains("-e HEAP"), "{refusal:?}");
}

#[test]
fn programs_that_strain_an_allocator_are_unharmed() {
    for name in ["malloc_reentry", "forks_in_a_storm", "tiny_stacks", "sanitized", "throw_storm"] {
        crate::cases::behaves_natively_with(&["-e", "HEAP@4096"], "cases", name);
    }
}

#[test]
fn diff_compares_files_and_the_heap() {
    let scratch = Scratch::default();
    let run = |size: &str| {
        let words = ["-e", "HEAP", "dd", "if=/dev/zero", "of=zeros", "count=1", "iflag=fullblock"];
        scratch.profile(words.into_iter().chain([size]))
    };
    let (base, new) = (run("bs=8M"), run("bs=24M"));
    let diff =
        scratch.hpcprof().args(["diff", "--json", "--base"]).arg(base).arg("--new").arg(&new);
    let changes = diff.succeed().json()["metrics"].take();
    for name in ["written-bytes", "heap-peak", "heap-allocated"] {
        let change = changes.as_array().unwrap().iter().find(|it| it["metric"] == name);
        let grown = change.map(|it| it["new"].as_f64().unwrap() - it["base"].as_f64().unwrap());
        assert!(grown.is_some_and(|it| (it / MIB - 16.0).abs() < 1.0), "{name}: {changes:#}");
    }
}
