//! Containers, limits and files that change around a running program.

use scenarios::{Scratch, hpcrun_path, processes};
use std::path::PathBuf;

fn plugin(scratch: &Scratch, level: &str) -> PathBuf {
    scratch.compile("cc", "surroundings/plugin.c", &["-shared", "-fPIC", level])
}

#[test]
fn a_plugin_has_whole_paths_where_memory_cannot_be_copied() {
    let scratch = Scratch::default();
    let container = scratch.compile("cc", "surroundings/without_copying.c", &[]);
    let program = scratch.compile("cc", "surroundings/uses_plugin.c", &[]);
    let profile = scratch.new_path("profile");
    let run = scratch.command(container).arg(hpcrun_path()).arg("-o").arg(&profile);
    run.arg(program).arg(plugin(&scratch, "-O2")).succeed();
    scratch.folded(&profile, &[]).assert_share("main;in_plugin;hot_leaf", 0.8);
}

#[test]
fn under_a_fatal_filter_the_command_runs_unprofiled() {
    let scratch = Scratch::default();
    let container = scratch.compile("cc", "surroundings/without_copying.c", &["-DKILL"]);
    let program = scratch.compile("cc", "surroundings/uses_plugin.c", &[]);
    let run = scratch.command(container).arg(hpcrun_path()).arg(program);
    let said = run.arg(plugin(&scratch, "-O2")).succeed().stderr;
    assert!(said.contains("runs unprofiled: a seccomp filter"), "{said}");
}

#[test]
fn a_timer_that_cannot_be_stopped_does_no_harm() {
    let scratch = Scratch::default();
    scratch.hpcrun().arg(scratch.compile("cc", "surroundings/two_filters.c", &[])).succeed();
}

#[test]
fn a_library_keeps_its_names_when_it_is_rebuilt_before_its_first_sample() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "surroundings/uses_plugin.c", &[]);
    let profile = scratch.profile([program, plugin(&scratch, "-O2"), plugin(&scratch, "-O0")]);
    scratch.folded(&profile, &[]).assert_share("main;in_plugin;hot_leaf", 0.8);
}

#[test]
fn a_child_without_fork_handlers_leaves_its_parents_profile_alone() {
    let scratch = Scratch::default();
    let profile = scratch.profile([scratch.compile("cc", "surroundings/bare_fork.c", &[])]);
    scratch.folded(&profile, &[]).assert_share("main;hot_leaf", 0.8);
}

#[test]
fn the_first_process_of_a_container_does_not_wait_for_a_collector() {
    let scratch = Scratch::default();
    let reaper = scratch.compile("cc", "surroundings/reaper.c", &[]);
    let run = scratch.hpcrun().args(["unshare", "--map-root-user", "--pid", "--fork", "--net"]);
    let said = run.arg(reaper).succeed().stderr;
    assert!(said.contains("runs unprofiled: it is the first process"), "{said}");
}

#[test]
fn a_program_runs_under_limits_that_its_script_sets_too_low_for_the_agent() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "surroundings/reaper.c", &[]);
    for limit in ["-v 5000", "-d 1000", "-s 64"] {
        let script = ["sh", "-c", &format!("ulimit {limit}; \"$0\"; exit $?")];
        let profile = scratch.new_path("profile");
        scratch.hpcrun().arg("-o").arg(&profile).args(script).arg(&program).succeed();
        assert!(processes(&profile).iter().all(|it| it.arguments[0] == "sh"), "{limit}");
    }
}

#[test]
fn a_successor_is_noticed_though_its_path_starts_with_its_predecessors() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "surroundings/becomes.c", &[]);
    let successor = program.with_added_extension("static");
    let built = scratch.compile("cc", "surroundings/becomes.c", &["-static"]);
    std::fs::rename(built, &successor).unwrap();
    let report = scratch.report(&scratch.profile([program, successor]));
    assert_eq!(report["processes"][0]["ending"], "replaced");
}
