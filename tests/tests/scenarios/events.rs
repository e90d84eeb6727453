//! Sample sources other than the default. All hold with and without hardware counters.

use libsampler::profile::{Frame, Partial};
use scenarios::{Scratch, Stacks, hpcrun_path, is_root, kernel_is_hidden, processes};
use std::path::{Path, PathBuf};

fn profile_unprivileged(scratch: &Scratch, flags: &[&str], program: &Path) -> PathBuf {
    let profile = scratch.new_path("profile");
    scratch.unprivileged_hpcrun().arg("-o").arg(&profile).args(flags).arg(program).succeed();
    profile
}

fn sum_ending_in(stacks: &Stacks, function: &str, leaf: &str) -> u64 {
    let ends = |frames: &[String]| frames.last().is_some_and(|last| last.contains(leaf));
    stacks.only(ends).through(function)
}

#[test]
fn page_faults_tell_the_kind_of_memory() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "events/kinds_of_memory.c", &[]);
    let events = "Page-Faults@1,minor-faults@10,major-faults@1";
    let profile = profile_unprivileged(&scratch, &["-e", events], &program);
    // Which faults are major depends on the kernel and the file system.
    let major = scratch.folded(&profile, &["--metric", "major-faults"]);
    for (metric, within) in [("Page-Faults", 970..1020), ("minor-faults", 970..1040)] {
        let mut stacks = scratch.folded(&profile, &["--metric", metric]);
        stacks.0.extend(major.0.iter().cloned());
        for (function, kind) in [
            ("on_stack", "[stack]"),
            ("in_file;map_and_touch", "table.bin]"),
            ("in_shared;map_and_touch", "[shared memory]"),
            ("in_segment", "[shared memory]"),
            ("on_heap", "[heap]"),
        ] {
            let faults = sum_ending_in(&stacks, &format!("main;{function};touch"), kind);
            assert!(within.contains(&faults), "{faults} of {kind} in {function}:\n{stacks}");
        }
    }
}

#[test]
fn a_fast_clock_survives_a_blocked_signal_and_invents_no_place_for_it() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "events/blocks_signals_directly.c", &[]);
    let profile = profile_unprivileged(&scratch, &["-e", "cpu-clock@f10000"], &program);
    let stacks = scratch.folded(&profile, &["--metric", "cpu-clock"]);
    stacks.assert_share("main;afterwards;spin", 0.2);
    stacks.assert_share("[not sampled", 0.5);
    assert!(stacks.share("main;afterwards") + stacks.share("[not sampled") > 0.99, "{stacks}");
    assert!(scratch.report(&profile)["samples"].as_u64().unwrap() > 500);
}

/// Only a fast clock hits libgcc often enough while it hands over to the frame where an exception lands.
#[test]
fn a_landing_exception_breaks_no_path_and_invents_none() {
    let scratch = Scratch::default();
    for frames in ["-fomit-frame-pointer", "-fno-omit-frame-pointer"] {
        let flags = [frames, "-fno-reorder-blocks-and-partition"];
        let program = scratch.compile("c++", "cases/throw_storm.cc", &flags);
        let profile = profile_unprivileged(&scratch, &["-e", "cpu-clock@f10000"], &program);
        let stacks = scratch.folded(&profile, &["--metric", "cpu-clock"]);
        assert!(stacks.share("[partial") < 0.001, "{stacks}");
        for invented in ["throw_from_depth;catch_loop", &["throw_from_depth"; 7].join(";")] {
            stacks.assert_never(invented);
        }
        let [all, whole, partial] = ["", "catch_loop;", "[partial;*;"]
            .map(|above| stacks.through(&format!("{above}throw_from_depth")));
        assert!(0 < all && all <= whole + partial, "catch_loop was skipped in\n{stacks}");
    }
}

#[test]
fn samples_of_an_event_rest_when_unwinding_is_slow() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "cases/slow_unwinding.c", &[]);
    let profile = profile_unprivileged(&scratch, &["-e", "task-clock@f10000"], &program);
    let stacks = scratch.folded(&profile, &["--metric", "task-clock"]);
    stacks.assert_share("[not sampled", 0.1);
    stacks.assert_share("main;afterwards;hot_leaf", 0.1);
}

#[test]
fn events_follow_forks_and_interrupt_no_wait() {
    let scratch = Scratch::default();
    let flags = ["-e", "cpu-clock@f2000", "-e", "REALTIME", "-t"];
    for name in ["blocking_calls", "fork_workers", "close_all_fds", "claim_all_signals"] {
        let program = scratch.compile("cc", &format!("cases/{name}.c"), &[]);
        let profile = profile_unprivileged(&scratch, &flags, &program);
        scratch.folded(&profile, &["--metric", "cpu-clock"]).assert_share("hot_leaf", 0.5);
    }
}

#[test]
fn cycles_always_give_a_profile_and_say_what_they_are() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "events/start_stop.c", &[&crate::partial_runs::include()]);
    let filter = scratch.compile("cc", "events/without_perf.c", &[]);
    for wrapper in [Path::new("env"), &filter] {
        let profile = scratch.new_path("profile");
        let hpcrun = scratch.command(wrapper).arg(hpcrun_path()).args(["-e", "papi_tot_cyc", "-o"]);
        let said = hpcrun.arg(&profile).arg(&program).succeed().stderr;
        scratch.folded(&profile, &["--metric", "papi_tot_cyc"]).assert_share("main;*;spin", 0.9);
        let is_real = processes(&profile)[0].metrics.iter().any(|metric| metric.source == "cycles");
        let report = scratch.hpcprof().arg(&profile).succeed().stdout;
        assert_eq!(said.contains("a clock stands in"), !is_real, "{said}");
        assert_eq!(report.contains("in place of"), !is_real, "{report}");
    }
}

#[test]
fn what_the_list_rules_out_is_left_out() {
    let scratch = Scratch::default();
    let list = scratch.unprivileged_hpcrun().arg("-L").succeed().stdout;
    for event in ["page-faults", "context-switches", "instructions"] {
        let group =
            list.split("\n\n").find(|group| group.contains(&format!("  {event} "))).unwrap();
        let outcome = scratch.unprivileged_hpcrun().args(["-e", event, "echo", "ran"]).finish();
        match group.lines().next().unwrap().strip_prefix("Not available, because ") {
            Some(cause) => {
                assert_eq!((outcome.status, &*outcome.stdout), (0, "ran\n"));
                assert!(outcome.stderr.contains(cause.trim_end_matches(':')), "{}", outcome.stderr);
            }
            None => assert_eq!(outcome.stdout, "ran\n"),
        }
    }
    assert_eq!(list.contains("would count nothing"), kernel_is_hidden(), "{list}");
    let typo = scratch.hpcrun().args(["-e", "page-fault", "true"]).finish();
    assert!(typo.status != 0 && typo.stderr.contains("is page-faults"), "{}", typo.stderr);
}

#[test]
fn context_switches_are_placed_or_refused() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "bench/waits.c", &[]);
    let outcome = scratch.hpcrun().args(["-e", "cs@1", "-o", "profile"]).arg(program).finish();
    if is_root() || !kernel_is_hidden() {
        assert_eq!(outcome.status, 0, "{}", outcome.stderr);
        let stacks = scratch.folded(&scratch.path().join("profile"), &["--metric", "cs"]);
        stacks.assert_never("exit");
        assert!((25..=40).contains(&stacks.through("main;take_a_nap")), "{stacks}");
    } else {
        assert!(outcome.stderr.contains("perf_event_paranoid"), "{}", outcome.stderr);
    }
}

#[test]
fn blocked_time_has_whole_paths_however_the_code_was_built() {
    let scratch = Scratch::default();
    for (compiler, flags) in [
        ("gcc", &["-O0"][..]),
        ("gcc", &["-O2"]),
        ("gcc", &["-fno-omit-frame-pointer", "-fno-ipa-icf"]),
        ("clang", &["-O0"]),
        ("clang", &["-fno-omit-frame-pointer"]),
    ] {
        let program = scratch.compile(compiler, "events/blocked_frames.c", flags);
        let profile = profile_unprivileged(&scratch, &["-e", "REALTIME"], &program);
        let stacks = scratch.folded(&profile, &["--metric", "wall", "--thread", "0"]);
        for function in
            ["plain", "with_array", "with_variable_array", "realigned", "through_pointer"]
        {
            stacks.assert_share(&format!("_start;*;main;{function};usleep"), 0.08);
        }
        stacks.assert_never("nest;usleep");
        let waiter = scratch.folded(&profile, &["--metric", "wall", "--thread", "1"]);
        waiter.assert_share("wait_for_lock", 0.7);
        waiter.assert_never("[partial;wait_for_lock");
        let nodes =
            processes(&profile).remove(0).tracks.into_iter().flat_map(|thread| thread.nodes);
        assert_eq!(nodes.filter(|it| it.frame == Frame::from(Partial::UnknownRegister)).count(), 0);
    }
}

#[test]
fn elapsed_time_adds_up_over_running_and_waiting() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "bench/waits.c", &[]);
    let profile = profile_unprivileged(&scratch, &["-e", "REALTIME"], &program);
    let stacks = scratch.folded(&profile, &["--metric", "wall", "--thread", "0"]);
    for function in ["compute", "take_a_nap", "await_reply"] {
        stacks.assert_share(&format!("main;{function}"), 0.15);
    }
    let covered =
        stacks.total() as f64 / 1e6 / scratch.report(&profile)["wall_seconds"].as_f64().unwrap();
    assert!((0.9..1.05).contains(&covered), "{covered}");
}

#[test]
fn short_waits_are_not_taken_for_work_or_for_another_wait() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "events/short_naps.c", &[]);
    let said = scratch.hpcrun().args(["-e", "WALLCLOCK", "-o", "profile"]).arg(program).succeed();
    let own: Vec<f64> = said.stdout.split_whitespace().map(|it| it.parse().unwrap()).collect();
    let profile = scratch.path().join("profile");
    let stacks = scratch.folded(&profile, &["--metric", "REALTIME"]);
    // On a busy machine, the wait for a CPU after a nap goes where the thread runs.
    let waited = 1e6 * processes(&profile)[0].tracks[0].usage.descheduled_ns.unwrap() as f64 / 1e9;
    for (function, own) in ["compute", "long_nap"].into_iter().zip([own[0], own[2]]) {
        let found = stacks.through(function) as f64;
        assert!((found - own).abs() < 0.2 * own + waited, "{function} took {own}:\n{stacks}");
    }
    assert!(stacks.through("short_nap") as f64 > 0.5 * own[1] - waited, "{own:?}\n{stacks}");
}

#[test]
fn threads_that_share_a_cpu_are_reported_even_after_they_end() {
    let scratch = Scratch::default();
    let profile = scratch.profile([scratch.compile("cc", "events/crowded_threads.c", &[])]);
    let report = scratch.report(&profile);
    let threads = report["processes"][0]["thread_list"].as_array().unwrap();
    assert_eq!(threads.len(), 3, "{report}");
    for thread in &threads[1..] {
        assert!(thread["descheduled_seconds"].as_f64().unwrap() > 0.6, "{thread}");
        assert!(thread["involuntary_switches"].as_u64().unwrap() > 0, "{thread}");
        assert_eq!(thread["affinity"][0][0], thread["affinity"][0][1].as_u64().unwrap());
    }
    let text = scratch.hpcprof().arg(&profile).succeed().stdout;
    assert!(text.contains("2 threads share 1 CPU"), "{text}");
}
