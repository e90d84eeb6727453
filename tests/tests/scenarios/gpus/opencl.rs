//! OpenCL runs for real, on PoCL, whose devices are the CPU.

use super::{assert_near, caveats, metric, numbers};
use libsampler::profile::{Record, TrackKind};
use scenarios::gpus::{installed, on_pocl};
use scenarios::{Mpi, Run, Scratch, processes};
use std::path::{Path, PathBuf};

const FLAG: [&str; 2] = ["-e", "gpu=opencl"];

fn program(scratch: &Scratch) -> String {
    scratch.compile("cc", "gpu/opencl.c", &["-lOpenCL"]).display().to_string()
}

fn hpcrun(scratch: &Scratch) -> (Run, PathBuf) {
    let profile = scratch.new_path("profile");
    (on_pocl(scratch.hpcrun()).arg("-o").arg(&profile), profile)
}

/// Returns the profile, and what the program printed.
fn measure(scratch: &Scratch, words: &[&str]) -> (PathBuf, String) {
    let (run, profile) = hpcrun(scratch);
    (profile, run.args(FLAG).arg(program(scratch)).args(words).succeed().stdout)
}

/// The same once PoCL has compiled the kernels, which it does at their first launch.
fn measure_warm(scratch: &Scratch, words: &[&str]) -> (PathBuf, String) {
    measure(scratch, words);
    measure(scratch, words)
}

fn finding(scratch: &Scratch, profile: &Path, kind: &str) -> Option<String> {
    let report = scratch.report(profile);
    let found = report["findings"].as_array().unwrap().iter().find(|it| it["kind"] == kind);
    found.map(|it| it["sentence"].as_str().unwrap().into())
}

#[test]
fn device_time_and_idleness_are_as_the_program_measures_them() {
    let scratch = Scratch::default();
    let (profile, printed) = measure_warm(&scratch, &["phases"]);
    let [coarse, fine, assembling, sleeping] = numbers(&printed);
    let time = metric(&scratch, &profile, "gpu");
    assert_near(&time, "main;phases;coarse;timed;relax_by;relax", coarse, 0.001);
    assert_near(&time, "main;phases;fine;timed;relax_by;relax", fine, 0.001);
    let blame = metric(&scratch, &profile, "gpu-idle-blame");
    assert_near(&blame, "phases;assemble", assembling, 0.25);
    assert_near(&blame, "phases;await_input", sleeping, 0.25);
    assert!((blame.through("relax_by") as f64) < 0.2 * (coarse + fine), "{blame}");
    let report =
        scratch.hpcprof().arg(&profile).args(["--view", "timeline", "--json"]).succeed().json();
    assert_eq!(report["gpus"]["kernels"][0]["launches"], 30);
    let busy = |slice: &serde_json::Value| {
        let [from, to, streams] =
            ["from", "to", "busy_streams"].map(|key| slice[key].as_f64().unwrap());
        (to - from) * streams * 1e6
    };
    let in_slices: f64 = report["timeline"].as_array().unwrap().iter().map(busy).sum();
    assert!((in_slices / (coarse + fine) - 1.0).abs() < 0.01, "{report}");
    let middle = (report["wall_seconds"].as_f64().unwrap() / 2.0).to_string();
    let halves = ["--to", "--from"]
        .map(|it| scratch.folded(&profile, &["--metric", "gpu", it, &middle]).total());
    assert!(
        !halves.contains(&0) && (halves[0] + halves[1]).abs_diff(time.total()) < 100,
        "{halves:?}"
    );
    let perfetto = crate::exports::read(&scratch, &profile, "perfetto", &[]);
    let in_relax = perfetto["functions"]["relax"].as_f64().unwrap() * 1e6;
    assert!((in_relax / (coarse + fine) - 1.0).abs() < 0.001, "{perfetto}");
    assert!(perfetto["tracks"].to_string().contains("stream 1 of "), "{perfetto}");
    let sentence = finding(&scratch, &profile, "idle-gpu").unwrap();
    assert!(sentence.contains("assemble"), "{sentence}");
    assert_near(
        &metric(&scratch, &profile, "wall"),
        "relax_by;*;wait_for_device",
        coarse + fine,
        0.35,
    );
    let waited = scratch.report(&profile)["account"]["waiting_for_gpu"].as_f64().unwrap();
    assert!((waited * 1e6 / (coarse + fine) - 1.0).abs() < 0.35, "{waited} s");
}

#[test]
fn a_streams_spans_lie_within_the_hosts_waits_for_them() {
    const SLACK_US: f64 = 5000.0;
    let scratch = Scratch::default();
    let (run, profile) = hpcrun(&scratch);
    let printed = run.arg("-t").args(FLAG).args([&program(&scratch), "clocked"]).succeed().stdout;
    let mut tracks = processes(&profile).into_iter().flat_map(|it| it.tracks);
    let stream = tracks.find(|it| it.kind == TrackKind::Stream).unwrap();
    assert!(stream.name.starts_with("stream 1 of "), "{}", stream.name);
    let mut spans = Vec::new();
    for record in scenarios::records(&profile) {
        if let Record::Trace(chunk) = record
            && chunk.track == stream.index
        {
            let mut start_us = chunk.start_unix_ns as f64 / 1e3;
            for (&gap_us, &ns) in chunk.gaps_us.iter().zip(&chunk.durations_ns) {
                start_us += f64::from(gap_us);
                spans.push([start_us, start_us + ns as f64 / 1e3]);
            }
        }
    }
    assert_eq!(spans.len(), 5);
    for ([start, end], wait) in spans.iter().zip(numbers::<10>(&printed).chunks(2)) {
        assert!(
            wait[0] - SLACK_US < *start && *end < wait[1] + SLACK_US,
            "{spans:?} and {printed}"
        );
    }
    let all_us = spans.iter().map(|[start, end]| end - start).sum();
    assert_near(&metric(&scratch, &profile, "gpu"), "relax", all_us, 0.001);
    for command in scenarios::every_command() {
        let words = command.split(' ').map(|it| it.replace("DIR", profile.to_str().unwrap()));
        scratch.hpcprof().args(words).succeed();
    }
}

#[test]
fn copies_have_exact_bytes_and_directions_and_errors_reach_the_program() {
    let scratch = Scratch::default();
    let (profile, _) = measure(&scratch, &["transfers"]);
    let bytes = metric(&scratch, &profile, "gpu-bytes");
    let of = |direction| bytes.through(&format!("main;transfers;[copy {direction} device"));
    assert_eq!([of("to"), of("from"), of("within")], [1000 + 5 * 2 * 16, 16 * 3 * 2, 300]);
    assert_eq!(metric(&scratch, &profile, "gpu-calls").through("main;transfers"), 7);
}

#[test]
fn every_launch_is_counted_from_threads_by_dlsym_and_before_a_kill() {
    let scratch = Scratch::default();
    let (profile, _) = measure(&scratch, &["threads"]);
    let launches = |profile| metric(&scratch, profile, "gpu-calls").through("crumbs;nudge");
    assert_eq!(launches(&profile), 1500);
    let tracks = processes(&profile).into_iter().flat_map(|it| it.tracks);
    let streams = tracks.filter(|it| it.kind == TrackKind::Stream).count();
    assert!((65..70).contains(&streams), "{streams} tracks for 150 queues");
    let (profile, _) = measure(&scratch, &["looked-up"]);
    assert_eq!(launches(&profile), 77);
    let (run, profile) = hpcrun(&scratch);
    assert_eq!(run.args(FLAG).args([&program(&scratch), "killed"]).finish().signal, Some(9));
    assert_eq!(launches(&profile), 500);
}

#[test]
fn tiny_kernels_and_costly_copies_are_found() {
    let scratch = Scratch::default();
    let (crumbs, _) = measure(&scratch, &["crumbs", "200000"]);
    let sentence = finding(&scratch, &crumbs, "tiny-kernels").unwrap();
    assert!(sentence.contains("200,000 launches"), "{sentence}");
    assert!(sentence.contains("nudge from crumbs (opencl.c:"), "{sentence}");
    let (uploads, _) = measure(&scratch, &["upload"]);
    let sentence = finding(&scratch, &uploads, "gpu-copies").unwrap();
    assert!(sentence.contains("upload (opencl.c:") && sentence.contains("copy to device"));
    assert_eq!(finding(&scratch, &crumbs, "gpu-copies"), None);
    assert_eq!(finding(&scratch, &uploads, "tiny-kernels"), None);
}

#[test]
fn diff_names_the_kernel_that_changed() {
    let scratch = Scratch::default();
    let [base, new] = ["100", "1000"].map(|steps| measure(&scratch, &["relax", steps]).0);
    let diff = scratch.hpcprof().args(["diff", "--json", "--base"]).arg(base).arg("--new").arg(new);
    let diff = diff.succeed().json();
    let time = diff["metrics"].as_array().unwrap().iter().find(|it| it["metric"] == "gpu");
    let change = &time.unwrap_or_else(|| panic!("{diff}"))["paths"][0];
    assert_eq!(change["path"].as_array().unwrap().last().unwrap(), "relax", "{diff}");
    assert!(change["new"].as_f64() > change["base"].as_f64(), "{diff}");
}

#[test]
fn a_process_may_use_two_devices_unequally() {
    let scratch = Scratch::default();
    let (run, profile) = hpcrun(&scratch);
    run.env("POCL_DEVICES", "pthread pthread")
        .args(FLAG)
        .args([&program(&scratch), "unequal"])
        .succeed();
    let sentence = finding(&scratch, &profile, "gpu-imbalance").unwrap();
    assert!(sentence.find("#0 on ").unwrap() < sentence.find("#1 on ").unwrap(), "{sentence}");
}

#[test]
fn a_device_is_not_idle_while_another_rank_uses_it() {
    let scratch = Scratch::default();
    let (run, profile) = hpcrun(&scratch);
    run.args(FLAG).args(Mpi::Open.launcher(2)).args([&program(&scratch), "shared"]).succeed();
    let blame = scratch.folded(&profile, &["--metric", "gpu-idle-blame", "--rank", "1"]);
    let asleep_us = blame.through("main;usleep");
    assert!(blame.total() > 0 && asleep_us < 300_000, "{blame}");
    assert_eq!(finding(&scratch, &profile, "gpu-imbalance"), None);
}

#[test]
fn clpeak_runs_and_its_kernels_are_named() {
    let scratch = Scratch::default();
    let (run, profile) = hpcrun(&scratch);
    let clpeak = run.args(FLAG).arg(installed("opencl").join("bin/clpeak"));
    assert!(clpeak.arg("--kernel-latency").succeed().stdout.contains("Kernel launch latency"));
    let launches = metric(&scratch, &profile, "gpu-calls");
    assert!(launches.through("main;*;global_bandwidth_v1_local_offset") > 1000, "{launches}");
}

#[test]
fn pyopencl_has_exact_copies_under_pythons_frames() {
    const SCRIPT: &str = "\
import numpy, pyopencl, pyopencl.array
def double(array): return (array * 2).get()
queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
print(int(double(pyopencl.array.to_device(queue, numpy.ones(1000, 'f4'))).sum()))";
    let scratch = Scratch::default();
    let (run, profile) = hpcrun(&scratch);
    let python = run.env("XDG_CACHE_HOME", scratch.path()).args(FLAG);
    let python = python.arg(installed("opencl").join("bin/python"));
    assert_eq!(python.args(["-c", SCRIPT]).succeed().stdout, "2000\n");
    let bytes = metric(&scratch, &profile, "gpu-bytes");
    assert_eq!([bytes.through("[copy to device"), bytes.through("[copy from device")], [4000; 2]);
    assert_eq!(metric(&scratch, &profile, "gpu-calls").through("module;double;*;axpb"), 1);
    assert_eq!(bytes.through("module;double;*;get;*;[copy from device"), 4000, "{bytes}");
}

#[test]
fn without_the_flag_the_report_names_it_unless_only_mpi_loaded_opencl() {
    let scratch = Scratch::default();
    let (run, profile) = hpcrun(&scratch);
    run.args([&program(&scratch), "transfers"]).succeed();
    assert_eq!(caveats(&scratch, &profile).matches("`-e gpu=opencl` measures").count(), 1);
    let (run, profile) = hpcrun(&scratch);
    run.args(Mpi::Open.launcher(1))
        .args([&crate::ranks::rank_program(&scratch, Mpi::Open), "0.05"])
        .succeed();
    assert!(!caveats(&scratch, &profile).contains("gpu="));
}
