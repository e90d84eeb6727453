//! The header, the views and their fit, on synthetic profiles.

use super::synthetic::{CPU, Program, write};
use super::{assert_near, text};
use insta::assert_snapshot;
use libsampler::profile::Unit;
use scenarios::{Scratch, hpcprof_path};
use std::path::{Path, PathBuf};

const MAIN: &str = "_start;libc.so.6!__libc_start_main;main";

/// Four ranks, of which the third relaxes for longer while the others wait.
fn solver(scratch: &Scratch) -> PathBuf {
    let rank = |rank| {
        let relax = if rank == 2 { 8.0 } else { 4.0 };
        Program::new(Some(rank))
            .spend(&format!("{MAIN};libmpi.so.40!PMPI_Init;libc.so.6!read"), 0.2)
            .spend(&format!("{MAIN};solve;relax"), relax)
            .spend(&format!("{MAIN};solve;coarsen;refine;coarsen;relax"), 1.0)
            .call(&format!("{MAIN};solve;dot"), "MPI_Allreduce", 500, 8, 9.0 - relax)
    };
    write(scratch, (0..4).map(rank))
}

fn in_terminal(scratch: &Scratch, profile: &Path, columns: usize, rows: usize) -> String {
    let command = format!("stty cols {columns} rows {rows}; \"$HPCPROF\" \"$PROFILE\"");
    let script = scratch.command("script").args(["-qec", &command, "/dev/null"]);
    let script = script.env("HPCPROF", hpcprof_path()).env("PROFILE", profile).env("NO_COLOR", "1");
    script.succeed().stdout.replace('\r', "")
}

#[test]
fn threads_that_follow_one_another_keep_their_numbers() {
    let scratch = Scratch::default();
    let program = Program::new(None).spend("main;prepare", 1.0);
    let mut program = program.add(1, CPU, "worker", 2.0).add(2, CPU, "worker", 3.0);
    for worker in [1, 2] {
        let thread = program.thread(worker);
        (thread.start_ns, thread.end_ns) = (1_000_000_000, 4_000_000_000);
    }
    let report = text(&scratch, &write(&scratch, [program]), &[]);
    assert!(report.contains("1.00 (0)  main") && report.contains("3.00 (2)  worker"), "{report}");
}

#[test]
fn counts_that_were_never_seen_are_not_zero() {
    let scratch = Scratch::default();
    let mut program = Program::new(None).spend("main", 1.0);
    program.0.peak_memory_bytes = 0;
    let report = text(&scratch, &write(&scratch, [program]), &[]);
    assert!(report.contains("System  not seen before the end"), "{report}");
}

#[test]
fn each_view_of_an_unbalanced_solver() {
    let scratch = Scratch::default();
    let profile = solver(&scratch);
    assert_snapshot!("first_screen", text(&scratch, &profile, &[]));
    let body = |flags: &[&str]| {
        text(&scratch, &profile, flags).splitn(3, "\n\n").last().unwrap().to_owned()
    };
    for view in ["bottom-up", "flat", "communication", "ranks"] {
        assert_snapshot!(view, body(&["--view", view]));
    }
    assert_snapshot!("unfolded", body(&["--view", "top-down", "--unfold"]));
    assert_snapshot!("one_rank", text(&scratch, &profile, &["--rank", "2"]));
}

#[test]
fn efficiencies_leave_out_start_up_and_helpers() {
    let scratch = Scratch::default();
    let rank = |rank, work| {
        Program::new(Some(rank))
            .spend("main;libmpi.so.40!PMPI_Init", 3.0)
            .spend("main;work", work)
            .call("main", "MPI_Barrier", 10, 0, 10.0 - work)
            .add(1, CPU, "libc.so.6!start_thread;libpmix.so.2!progress_engine", 5.0)
            .add(2, CPU, "libc.so.6!start_thread;watchdog", 0.01)
    };
    let mut script = Program::new(Some(0)).spend("bash!main", 2.0);
    (script.0.helper, script.0.id.pid) = (true, 7);
    let report = scratch.report(&write(&scratch, [rank(0, 8.0), rank(1, 4.0), script]));
    for (key, wanted) in [("parallel", 0.6), ("load_balance", 0.75), ("communication", 0.8)] {
        assert_near(&report["efficiency"][key], wanted);
    }
    let helper = report["processes"].as_array().unwrap().iter().find(|it| it["pid"] == 7).unwrap();
    assert!(helper.get("rank").unwrap().is_null() && helper["helper_of_rank"] == 0, "{helper}");
}

#[test]
fn the_hot_spot_shows_in_any_terminal_under_any_depth() {
    let scratch = Scratch::default();
    let layers = (0..150).map(|layer| format!("namespace_of_some_length::layer_{layer}"));
    let path = format!("main;{};{}", Vec::from_iter(layers).join(";"), ["descend"; 36].join(";"));
    let mut program = Program::new(None).spend(&format!("{path};hot_spot"), 5.0);
    for other in 0..60 {
        program = program.spend(&format!("main;other_{other}"), 0.1);
    }
    let profile = write(&scratch, [program]);
    for (columns, rows) in [(80, 24), (50, 20), (200, 60)] {
        let screen = in_terminal(&scratch, &profile, columns, rows);
        assert!(screen.contains("hot_spot") && screen.contains("descend ×36"), "{screen}");
        assert!(screen.lines().count() < rows, "{screen}");
        assert!(screen.lines().all(|line| line.chars().count() <= columns), "{screen}");
    }
    assert!(!text(&scratch, &profile, &[]).contains('\x1b'));
}

#[test]
fn trust_names_all_that_is_doubtful() {
    let scratch = Scratch::default();
    let mut program = Program::new(Some(0)).spend("main;work", 3.6).spend("[partial];jit", 0.4);
    program = program.with_event("cycles", Unit::Nanoseconds, "cpu-clock").add(
        0,
        "cycles",
        "main;work",
        3.6,
    );
    program.0.metrics[3].caveat = Some("no hardware counters, so a clock stood in".into());
    program.0.job.ranks = Some(2);
    program.0.limits.push((
        "threads were not sampled because no memory or timer could be had for them".into(),
        3,
    ));
    program.0.notes.push("MPI calls were not counted".into());
    program.thread(0).sampling.dropped = 5;
    assert_snapshot!(text(&scratch, &write(&scratch, [program]), &[]));
}

#[test]
fn rates_come_from_counted_events() {
    let scratch = Scratch::default();
    let mut program = Program::new(None).spend("main;work", 1.0);
    let events = [
        ("cycles", 4e9),
        ("instructions", 6e9),
        ("cache-references", 1e8),
        ("cache-misses", 1e7),
        ("branch-misses", 3e7),
    ];
    for (event, count) in events {
        program = program.with_event(event, Unit::Count, event).add(0, event, "main;work", count);
    }
    let report = scratch.report(&write(&scratch, [program]));
    for (rate, wanted) in [("IPC", 1.5), ("cache miss %", 10.0), ("branch MPKI", 5.0)] {
        assert_near(&report["rates"][rate], wanted);
        assert_near(&report["view"]["rows"][1]["rates"][rate], wanted);
    }
}

#[test]
fn other_runtimes_and_a_users_own_count_as_communication() {
    let scratch = Scratch::default();
    let rank = |rank| {
        Program::new(Some(rank))
            .spend("main;work", 4.0)
            .spend("main;chpl_comm_get;gasnetc_poll;inner", 3.0)
            .spend("main;libupcxx.so!upcxx::progress;callback", 2.0)
            .spend("main;halo_swap;pack", 1.0)
    };
    let profile = write(&scratch, (0..2).map(rank));
    assert_near(&scratch.report(&profile)["time"]["other_communication"], 6.0);
    std::fs::write(scratch.path().join("ours"), "communication function halo_*\r\n").unwrap();
    let run = scratch.hpcprof().arg(&profile).args(["--json", "--patterns", "ours"]);
    let report = run.succeed().json();
    assert_near(&report["time"]["other_communication"], 8.0);
    assert_eq!(report["communication"][1]["function"], "halo_swap");
}

#[test]
fn a_threshold_that_leaves_no_row_is_named() {
    let scratch = Scratch::default();
    let profile = write(&scratch, [Program::new(None).spend("main;a", 1.0).spend("main;b", 1.0)]);
    for flags in [&["--threshold", "200"][..], &["--threshold", "200", "--view", "flat"]] {
        let report = text(&scratch, &profile, flags);
        assert!(report.contains("No row reaches --threshold"), "{report}");
    }
}
