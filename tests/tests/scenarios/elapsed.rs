//! A default run accounts for all elapsed time, by path and over time.

use scenarios::{Mpi, Scratch, every_command, hpcrun_path};
use std::path::PathBuf;

/// A profile of three phases of a second, and when the program says that each ended.
fn phases(scratch: &Scratch, flags: &[&str]) -> (PathBuf, [f64; 3]) {
    let (program, profile) = (scratch.compile("cc", "events/phases.c", &[]), scratch.new_path("p"));
    let hpcrun = scratch.unprivileged_hpcrun().arg("-o").arg(&profile).args(flags);
    let said = hpcrun.arg(program).args(["1", "1", "1"]).succeed().stdout;
    let ends: Vec<f64> = said.lines().map(|line| line.parse().unwrap()).collect();
    (profile, ends.try_into().unwrap())
}

#[track_caller]
fn assert_near(microseconds: u64, seconds: f64) {
    let found = microseconds as f64 / 1e6;
    assert!((found - seconds).abs() <= 0.03 + 0.12 * seconds, "{found} s, not {seconds}");
}

#[test]
fn a_parent_that_watches_its_workers_and_their_idle_companion_stay_out_of_sums() {
    let script = "import os, select, subprocess\nsum(range(10000000))\n\
                  idle = subprocess.Popen('cat', stdin=subprocess.PIPE)\nends = os.pipe()\n\
                  if not os.fork():\n    sum(range(200000000))\n    os._exit(0)\n\
                  os.close(ends[1])\nselect.select(ends[:1], [], [])\nidle.communicate()\nos.wait()";
    let scratch = Scratch::default();
    let profile = scratch.profile(["/usr/bin/python3", "-c", script]);
    let total = |flags: &[&str]| scratch.folded(&profile, flags).total();
    let cpu = total(&[]);
    assert!(total(&["--metric", "blocked"]) < cpu / 5);
    assert!(total(&["--metric", "blocked", "--idle-threads"]) > cpu);
}

#[test]
fn every_thread_has_all_its_time_but_an_idle_one_stays_out_of_sums() {
    let scratch = Scratch::default();
    let (profile, [.., end]) = phases(&scratch, &[]);
    let wall = |flags: &[&str]| scratch.folded(&profile, &[&["--metric", "wall"], flags].concat());
    let summed = wall(&[]);
    assert_near(summed.through("main"), end);
    assert_near(summed.through("locked_out"), end);
    assert_eq!(summed.through("logger"), 0, "{summed}");
    assert_near(wall(&["--idle-threads"]).through("logger"), end);
    assert_near(wall(&["--thread", "1"]).through("logger"), end);
    assert_near(scratch.folded(&profile, &["--metric", "blocked"]).through("main;asleep"), 1.0);

    let report = scratch.report(&profile);
    for (thread, is_idle) in
        report["processes"][0]["thread_list"].as_array().unwrap().iter().zip([false, true, false])
    {
        let parts = thread["elapsed"].as_object().unwrap().values();
        assert_near((parts.map(|it| it.as_f64().unwrap()).sum::<f64>() * 1e6) as u64, end);
        assert_eq!(thread["idle"], is_idle);
    }
}

#[test]
fn waiting_for_a_cpu_is_told_from_being_blocked() {
    let scratch = Scratch::default();
    let (program, profile) = (scratch.compile("cc", "bench/crowd.c", &[]), scratch.new_path("p"));
    let hpcrun = scratch.command("taskset").args(["-c", "0"]).arg(hpcrun_path()).arg("-o");
    hpcrun.arg(&profile).arg(program).args(["4", "2", "1000", "0"]).succeed();
    let total =
        |metric| scratch.folded(&profile, &["--metric", metric]).through("take_turns") as f64;
    let [wall, cpu, cpu_wait, blocked] = ["wall", "cpu", "cpu-wait", "blocked"].map(total);
    assert!(cpu_wait > 2.5 * cpu && blocked == 0.0, "{cpu} {cpu_wait} {blocked}");
    assert!((0.95..1.05).contains(&((cpu + cpu_wait) / wall)), "{cpu} {cpu_wait} {wall}");
}

#[test]
fn a_wrapper_script_does_not_double_the_time() {
    let scratch = Scratch::default();
    let profile = scratch.profile(["sh", "-c", "sleep 1; true"]);
    assert_near(scratch.folded(&profile, &["--metric", "wall"]).total(), 1.0);
}

#[test]
fn a_stretch_has_only_what_happened_in_it() {
    let scratch = Scratch::default();
    for flags in [&[][..], &["-t"]] {
        let (profile, [first, second, _]) = phases(&scratch, flags);
        let database = scratch.new_path("database");
        scratch.hpcprof().arg("merge").arg(&profile).arg("-o").arg(&database).succeed();
        for input in [&profile, &database] {
            let within = |metric: &str, from: f64, to: f64| {
                let [from, to] = [from, to].map(|time| time.to_string());
                scratch.folded(
                    input,
                    &["--metric", metric, "--thread=0", "--from", &from, "--to", &to],
                )
            };
            let start = within("cpu", 0.0, first / 2.0);
            assert_near(start.through("early"), 0.5);
            assert_eq!(start.through("late"), 0, "{start}");
            assert_near(within("cpu", second, 99.0).through("late"), 1.0);
            let middle = within("wall", second - 0.7, second - 0.3);
            assert_near(middle.through("asleep"), 0.4);
            assert_near(middle.total(), 0.4);
        }
    }
}

#[test]
fn the_timeline_shows_each_phase_and_its_memory() {
    let scratch = Scratch::default();
    let (profile, [first, second, end]) = phases(&scratch, &[]);
    let report = |flags: &[&str]| scratch.hpcprof().arg(&profile).args(flags).succeed();
    let json = report(&["--view", "timeline", "--thread", "0", "--json"]).json();
    for (time, is_asleep) in [(first / 2.0, false), (second - 0.4, true), (end - 0.3, false)] {
        let slices = json["timeline"].as_array().unwrap();
        let slice = slices.iter().find(|it| it["to"].as_f64().unwrap() > time).unwrap();
        assert_eq!(slice["blocked_threads"].as_f64().unwrap() > 0.5, is_asleep, "{slice}");
        assert_eq!(slice["memory_bytes"].as_u64().unwrap() > 128 << 20, is_asleep, "{slice}");
    }
    assert!(report(&["--view", "timeline"]).stdout.contains("early > spin"));
    let late = report(&["--from", &(end - 0.4).to_string(), "--json"]).json();
    assert!(late["resources"]["peak_memory_bytes"].as_u64().unwrap() < 64 << 20, "{late}");
}

#[test]
fn a_stretch_that_cannot_be_is_refused_with_the_reason() {
    let scratch = Scratch::default();
    let new = scratch.profile(["sleep", "0.2"]);
    let old = scenarios::repository().join("tests/samples/version-1.hpcrs");
    for (profile, flags, words) in [
        (&new, "--from 2 --to 1", "later than --from"),
        (&new, "--from 1h", "the run lasted 0."),
        (&new, "--to soon", "2m30s"),
        (&old, "--to 1000h --metric mpi-calls", "for the whole run only"),
    ] {
        let outcome = scratch.hpcprof().arg(profile).args(flags.split(' ')).finish();
        assert!(outcome.status != 0 && outcome.stderr.contains(words), "{flags}: {outcome:?}");
    }
}

#[test]
fn a_stretch_has_no_counts_and_goes_into_every_format() {
    let scratch = Scratch::default();
    let program = scratch.compile(&Mpi::Mpich.tool("mpicc"), "mpi/polling.c", &[]);
    let profile =
        scratch.profile([Mpi::Mpich.launcher(1), vec![program.display().to_string()]].concat());
    let report = scratch.hpcprof().arg(&profile).args(["--from", "1ms", "--json"]).succeed().json();
    let sites = report["communication"].as_array().unwrap();
    assert!(!sites.is_empty() && sites.iter().all(|site| site["counts"].is_null()), "{report}");
    for line in
        every_command().iter().filter(|it| !it.starts_with("diff") && !it.starts_with("merge"))
    {
        let line = line.replace("DIR", profile.to_str().unwrap());
        scratch.hpcprof().args(line.split(' ')).args(["--from", "1ms"]).succeed();
    }
    let header = std::fs::read_to_string(scratch.path().join("csv")).unwrap();
    assert!(header.contains("blocked") && !header.contains("mpi-calls"));
}

#[test]
fn a_full_trace_counts_one_running_thread_at_any_rate() {
    let scratch = Scratch::default();
    let (profile, [first, ..]) = phases(&scratch, &["-t", "-e", "CPUTIME@f1000,cpu-clock"]);
    let flags = ["--view=timeline", "--thread=0", "--json", "--to", &first.to_string()];
    let json = scratch.hpcprof().arg(&profile).args(flags).succeed().json();
    let running = json["timeline"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["running_threads"].as_f64().unwrap());
    assert_near((running.sum::<f64>() / 20.0 * first * 1e6) as u64, 1.0);
}

#[test]
fn a_process_that_is_killed_before_its_first_checkpoint_keeps_its_cpu_time() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "events/phases.c", &[]);
    let line = format!("timeout -s KILL 1.9 {} 9 0 0; true", program.display());
    let profile = scratch.profile(["sh", "-c", &line]);
    let seconds =
        |metric| scratch.folded(&profile, &["--metric", metric]).through("early") as f64 / 1e6;
    assert!(seconds("cpu") + seconds("cpu-wait") > 1.6, "{}", seconds("cpu"));
}
