//! CUDA without a device: a stand-in for CUPTI writes records by NVIDIA's own headers. The last test
//! needs a device.

use super::{assert_near, caveats, metric, numbers};
use libsampler::profile::TrackKind;
use scenarios::gpus::{compile_for_cuda, installed, wheels, with_stand_in};
use scenarios::{Run, Scratch, processes};
use std::path::PathBuf;

const FLAG: [&str; 2] = ["-e", "gpu=cuda"];
const UNTRIED: &str = "has not been run on a real device";

fn hpcrun(scratch: &Scratch) -> (Run, PathBuf) {
    let profile = scratch.new_path("profile");
    (scratch.hpcrun().arg("-o").arg(&profile).args(FLAG), profile)
}

#[test]
fn the_records_of_each_version_are_decoded_and_joined_to_their_launches() {
    for version in [11, 12, 13] {
        let scratch = Scratch::default();
        let (run, profile) = hpcrun(&scratch);
        let outcome = run.arg(with_stand_in(&scratch, version)).args(["all", "5000"]).succeed();
        assert_eq!(outcome.stderr.matches(UNTRIED).count(), 1, "{outcome:?}");
        let [time, bytes] = ["gpu", "gpu-bytes"].map(|name| metric(&scratch, &profile, name));
        for (path, microseconds, moved) in [
            ("main;work;by_driver;*;plain", 10_000, 0),
            ("by_runtime;cudaLaunchKernel;*;stencil", 10, 0),
            ("by_graph;*;first", 3, 0),
            ("by_graph;*;second", 4, 0),
            ("transfers;*;[copy to device", 11, 5_000_000_000),
            ("transfers;*;[copy from device", 11, 700),
            ("transfers;*;[copy between devices", 13, 90),
            ("transfers;*;[fill", 17, 0),
            ("[unknown launch;orphan", 9, 0),
        ] {
            let found = (time.through(path), bytes.through(path));
            assert_eq!(found, (microseconds, moved), "{path} in CUDA {version}\n{time}");
        }
        let process = processes(&profile).remove(0);
        let streams = process.tracks.iter().filter(|it| it.kind == TrackKind::Stream);
        let names =
            ["1 of Paper GPU #0a1b2c3d", "2 of Paper GPU #0a1b2c3d", "1 of Paper GPU #f4e5d6c7"];
        let mut names = names.map(|it| format!("stream {it}"));
        let mut found = Vec::from_iter(streams.clone().map(|it| it.name.clone()));
        found.sort();
        names.sort();
        assert_eq!(found, names);
        assert!(streams.clone().all(|it| 0 < it.start_ns && it.end_ns < process.wall_ns));
        let said = caveats(&scratch, &profile);
        assert!(said.contains("42 kernels and copies are missing") && said.contains(UNTRIED));
    }
}

#[test]
fn a_killed_process_keeps_what_was_delivered() {
    let scratch = Scratch::default();
    let (run, profile) = hpcrun(&scratch);
    run.arg(with_stand_in(&scratch, 12)).args(["killed", "100"]).finish();
    assert_eq!(metric(&scratch, &profile, "gpu-calls").through("by_driver;*;plain"), 100);
    assert!(caveats(&scratch, &profile).contains("1 of the last launches may be missing"));
}

#[test]
fn records_behind_an_incomplete_one_are_counted_as_missing() {
    let scratch = Scratch::default();
    let (run, profile) = hpcrun(&scratch);
    run.arg(with_stand_in(&scratch, 12)).args(["unfinished", "100"]).succeed();
    assert_eq!(metric(&scratch, &profile, "gpu-calls").through("by_driver;*;plain"), 100);
    assert!(caveats(&scratch, &profile).contains("3 of the last launches may be missing"));
}

/// The rate makes the kernel last for many samples.
#[test]
fn a_long_first_kernel_is_delivered_when_the_wait_ends_and_that_wait_is_not_blamed() {
    let scratch = Scratch::default();
    let (run, profile) = hpcrun(&scratch);
    let run = run.args(["-e", "CPUTIME@f2000"]).arg(with_stand_in(&scratch, 12));
    run.args(["awaited", "0"]).finish();
    assert_eq!(metric(&scratch, &profile, "gpu-calls").through("long"), 1);
    let blame = metric(&scratch, &profile, "gpu-idle-blame");
    assert!(blame.through("on_host") > 5 * blame.through("await_kernel"), "{blame}");
}

/// The process's peak in bytes, and the size of its record.
fn launch_often(launches: u64) -> (u64, u64) {
    let scratch = Scratch::default();
    let (run, profile) = hpcrun(&scratch);
    run.arg(with_stand_in(&scratch, 13)).args(["plain", &launches.to_string()]).succeed();
    assert_eq!(metric(&scratch, &profile, "gpu-calls").through("by_driver;*;plain"), launches);
    let files = profile.read_dir().unwrap().map(|it| it.unwrap().metadata().unwrap().len());
    (processes(&profile)[0].peak_memory_bytes, files.sum())
}

#[test]
fn ten_million_launches_take_no_more_memory_than_a_few() {
    let ((few, _), (many, on_disk)) = (launch_often(500_000), launch_often(10_000_000));
    assert!(many < few + (2 << 20) && on_disk < 200_000, "{few}, {many} and {on_disk} bytes");
}

#[test]
fn the_program_runs_on_and_is_told_why_cupti_does_not_serve() {
    let scratch = Scratch::default();
    let (program, bare) =
        (with_stand_in(&scratch, 12), scratch.compile("cc", "gpu/without_device.c", &[]));
    let expect = |(run, profile): (Run, PathBuf), cause: &str| {
        let outcome = run.succeed();
        let cause = format!("CUDA is not measured, because {cause}");
        assert!(outcome.stdout == "ran on\n" && outcome.stderr.contains(&cause), "{outcome:?}");
        assert!(caveats(&scratch, &profile).contains(&cause));
    };
    let with = |name: &str, value: &dyn AsRef<std::ffi::OsStr>, program: &PathBuf| {
        let (run, profile) = hpcrun(&scratch);
        (run.env(name, value).arg(program).args(["all", "1"]), profile)
    };
    expect(with("FAIL", &"old", &program), "the CUPTI library is older than CUDA 11.8");
    expect(with("FAIL", &"taken", &program), "another tool holds CUPTI");
    expect(with("FAIL", &"silence", &program), "CUPTI gave no record");
    expect(with("HPCRUN_RS_CUPTI", &"absent.so", &bare), "no CUPTI library could be loaded");
    // NVIDIA's own libraries are found and have every function, but have no driver here. That of
    // CUDA 13 then cannot even name its error.
    for version in [11, 12, 13] {
        let site = installed(&format!("cuda-{version}"));
        expect(with("PYTHONPATH", &site, &bare), "CUPTI failed with ");
    }
    let runtime = wheels(12)[1].join("lib/libcudart.so.12");
    let (run, profile) = with("LD_PRELOAD", &runtime, &bare);
    let cause = "CUDA_INJECTION64_PATH names another tool";
    let run = run.env("CUDA_INJECTION64_PATH", "libm.so.6").succeed();
    assert!(run.stderr.contains(cause) && caveats(&scratch, &profile).contains(cause));
}

#[test]
fn cupti_is_found_in_a_toolkit_and_in_the_programs_environment() {
    let scratch = Scratch::default();
    let folders = ["kit/extras/CUPTI/lib64", "env/lib/python3.9/site-packages/nvidia/cu13/lib"];
    for folder in folders.map(|it| scratch.path().join(it)) {
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("libcupti.so.13"), "").unwrap();
    }
    std::fs::create_dir(scratch.path().join("env/bin")).unwrap();
    std::fs::copy("/usr/bin/printenv", scratch.path().join("env/bin/python")).unwrap();
    for (variable, folder) in [("CUDA_HOME", "kit"), ("LD_LIBRARY_PATH", folders[0])] {
        let run = hpcrun(&scratch).0.env(variable, scratch.path().join(folder));
        let settings = run.args(["env/bin/python", "HPCRUN_RS_SETTINGS"]).succeed().stdout;
        let [toolkit, own] = folders.map(|folder| settings.find(folder).unwrap());
        assert!(own < toolkit, "{settings}");
    }
}

#[test]
fn without_the_flag_the_report_names_it() {
    let scratch = Scratch::default();
    let runtime = wheels(12)[1].join("lib/libcudart.so.12");
    let flags = ["-Wl,--no-as-needed", runtime.to_str().unwrap(), &search_path(&runtime)];
    let profile = scratch.profile([scratch.compile("cc", "gpu/without_device.c", &flags)]);
    assert_eq!(caveats(&scratch, &profile).matches("`-e gpu=cuda` measures").count(), 1);
}

fn search_path(library: &std::path::Path) -> String {
    format!("-Wl,-rpath,{}", library.parent().unwrap().display())
}

/// The program for a device, the bare subscriber, and the CUPTI that both go with.
fn for_a_device(scratch: &Scratch, version: u32) -> [PathBuf; 3] {
    let ([cupti, runtime], major) = (wheels(version), version.to_string());
    let [first, second] = if version == 11 { ["11.8", "11.0"] } else { [&*major; 2] };
    let cupti = cupti.join(format!("lib/libcupti.so.{first}"));
    let runtime = runtime.join(format!("lib/libcudart.so.{second}"));
    let linked = |library: &PathBuf| vec![library.display().to_string(), search_path(library)];
    let bare = [linked(&cupti), ["-DBARE", "-shared", "-fPIC"].map(String::from).into()].concat();
    let build = |flags: &[String]| compile_for_cuda(scratch, "gpu/on_device.c", version, flags);
    [build(&linked(&runtime)), build(&bare), cupti]
}

#[test]
fn the_check_for_a_device_builds_with_each_version() {
    for version in [11, 12, 13] {
        assert!(for_a_device(&Scratch::default(), version).iter().all(|it| it.is_file()));
    }
}

#[test]
#[ignore = "needs a CUDA device; run tests/check-cuda"]
fn on_a_device() {
    let scratch = Scratch::default();
    let version = std::env::var("CUDA_MAJOR").map_or(12, |it| it.parse().unwrap());
    let [program, bare, cupti] = for_a_device(&scratch, version);
    let measure = |work: &str| {
        let (run, profile) = hpcrun(&scratch);
        (run.env("HPCRUN_RS_CUPTI", &cupti).arg(&program).arg(work).succeed().stdout, profile)
    };
    let (printed, profile) = measure("work");
    let [time, bytes] = ["gpu", "gpu-bytes"].map(|name| metric(&scratch, &profile, name));
    println!("By events, in µs: {printed}{time}{bytes}");
    for (caller, wanted) in
        ["long_ones", "short_ones", "by_graph"].iter().zip(numbers::<3>(&printed))
    {
        assert_near(&time, &format!("main;timed;{caller};*;spin"), wanted, 0.02);
    }
    assert_eq!(bytes.through("main;by_driver;*;[copy to device"), 1 << 20);
    assert_eq!(bytes.through("main;by_runtime;*;[copy from device"), 12345);

    let subscribed = scratch.command(&program).env("CUDA_INJECTION64_PATH", bare).arg("launches");
    let ([least], (printed, profile)) =
        (numbers(&subscribed.succeed().stdout), measure("launches"));
    let [ours] = numbers(&printed);
    println!("A launch: {ours} ns, against {least} with a bare subscriber. The aim is 2000 more.");
    assert_eq!(metric(&scratch, &profile, "gpu-calls").through("main;*;spin"), 200_000);
}
