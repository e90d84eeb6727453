//! What real runs' frames are called.

use scenarios::{Mpi, Scratch, hpcprof_path};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;

#[test]
fn counted_calls_end_in_their_true_caller() {
    let scratch = Scratch::default();
    let flags = ["-foptimize-sibling-calls"];
    let program = scratch.compile(&Mpi::Mpich.tool("mpicc"), "source/callers.c", &flags);
    let profile =
        scratch.profile([Mpi::Mpich.launcher(2), vec![program.display().to_string()]].concat());
    let calls = scratch.folded(&profile, &["--metric", "mpi-calls"]);
    for path in ["main;MPI_Barrier", "main;inlined;MPI_Allreduce", "main;jumps;MPI_Bcast"] {
        let row =
            calls.0.iter().find(|(frames, _)| frames.join(";").ends_with(&format!(";{path}")));
        assert_eq!(row.map(|(_, calls)| *calls), Some(2 * 3), "{path} in\n{calls}");
    }
}

#[test]
fn outlined_functions_name_their_construct() {
    let scratch = Scratch::default();
    for (compiler, level) in [("gcc", "-O2"), ("clang", "-O2"), ("clang", "-O0")] {
        let program = scratch.compile(compiler, "source/outlined.c", &["-fopenmp", level]);
        let stacks = scratch.folded(&scratch.profile([program]), &[]);
        let callers = |callee: &str| {
            let calls = stacks.0.iter().flat_map(|(frames, _)| frames.windows(2));
            Vec::from_iter(BTreeSet::from_iter(
                calls.filter(|it| it[1] == callee).map(|it| &*it[0]),
            ))
        };
        assert_eq!(callers("row"), ["parallel region in smooth"], "{compiler} {level}\n{stacks}");
        assert_eq!(callers("leaf"), ["task in spawn"], "{compiler} {level}\n{stacks}");
    }
}

/// The paths that have a twentieth of the time, which every reading of one profile must share.
fn main_paths(scratch: &Scratch, profile: &Path) -> Vec<String> {
    let stacks = scratch.folded(profile, &[]);
    let large = stacks.0.iter().filter(|(_, time)| time * 20 > stacks.total());
    large.map(|(frames, _)| frames.join(";")).collect()
}

#[test]
fn names_outlast_the_binary() {
    let scratch = Scratch::default();
    for flags in [&["-fopenmp"][..], &["-fopenmp", "-s"], &["-Wl,--build-id=none"]] {
        let program = scratch.compile("gcc", "source/outlined.c", flags);
        let profile = scratch.profile([&program]);
        let before = main_paths(&scratch, &profile);
        assert!(!before.is_empty());
        let warning = || scratch.hpcprof().arg(&profile).succeed().stderr;

        fs::copy(scratch.compile("gcc", "source/lookalikes.c", flags), &program).unwrap();
        assert_eq!(main_paths(&scratch, &profile), before, "{flags:?}");
        assert!(warning().contains("after the run"), "{}", warning());
        fs::remove_file(&program).unwrap();
        assert_eq!(main_paths(&scratch, &profile), before, "{flags:?}");
        assert_eq!(warning().contains("was not found"), !flags.contains(&"-s"), "{}", warning());
    }
}

#[test]
fn names_from_a_separate_debug_file_outlast_it() {
    let scratch = Scratch::default();
    let program = scratch.compile("gcc", "source/outlined.c", &[]);
    let split = r#"objcopy --only-keep-debug "$0" "$0.debug"; strip "$0"
        objcopy --add-gnu-debuglink="$0.debug" "$0""#;
    scratch.command("sh").args(["-ec", split]).arg(&program).succeed();
    let profile = scratch.profile([&program]);
    fs::remove_file(program.with_added_extension("debug")).unwrap();
    scratch.folded(&profile, &[]).assert_share("main;smooth;row", 0.1);
}

#[test]
fn names_outlast_a_library_that_is_overwritten_during_the_run() {
    let scratch = Scratch::default();
    let build = |flags: &[&str]| scratch.compile("gcc", "source/overwrites_plugin.c", flags);
    let profile = scratch.profile([build(&["-ldl"]), build(&["-DPLUGIN", "-shared", "-fPIC"])]);
    scratch.folded(&profile, &[]).assert_share("main;entry;private_work", 0.8);
}

#[test]
fn a_binary_too_large_to_map_keeps_its_names_and_memory_is_blamed() {
    let scratch = Scratch::default();
    let program = scratch.compile("gcc", "source/outlined.c", &[]);
    File::options().write(true).open(&program).unwrap().set_len(8 << 30).unwrap();
    let profile = scratch.profile([program]);
    let limited = scratch.command("sh").args(["-c", r#"ulimit -v 4000000; exec "$@""#, "sh"]);
    let report = limited.arg(hpcprof_path()).arg(profile).env("RAYON_NUM_THREADS", "2").succeed();
    assert!(report.stdout.contains("smooth"), "{}", report.stdout);
    assert!(report.stderr.contains("does not fit in the memory"), "{}", report.stderr);
}

#[test]
fn a_programs_own_functions_are_not_taken_for_a_runtimes() {
    let scratch = Scratch::default();
    let profile = scratch.profile([scratch.compile("gcc", "source/lookalikes.c", &[])]);
    let report = scratch.report(&profile);
    let seconds = |part: &str| report["time"][part].as_f64().unwrap();
    assert_eq!(["mpi", "other_communication"].map(seconds), [0.0; 2], "{}", report["time"]);
    let tree = scratch.hpcprof().arg(&profile).args(["--view", "top-down"]).succeed().stdout;
    assert_eq!(tree.lines().filter(|line| line.contains(" work ")).count(), 6, "{tree}");
}

#[test]
fn a_runtime_that_is_linked_in_is_known_without_the_binary() {
    let scratch = Scratch::default();
    let flags = ["-fopenmp", "-Wl,-Bstatic", "-lgomp", "-Wl,-Bdynamic", "-Wl,--as-needed"];
    let program = scratch.compile("gcc", "source/outlined.c", &flags);
    let profile = scratch.profile([&program]);
    fs::remove_file(program).unwrap();
    let tree = |flags: &[&str]| {
        scratch.hpcprof().arg(&profile).args(["--view", "top-down"]).args(flags).succeed().stdout
    };
    assert!(tree(&["--unfold"]).contains("gomp_thread_start"));
    assert!(!tree(&[]).contains("gomp_thread_start"), "{}", tree(&[]));
}

#[test]
fn the_first_step_of_a_script_names_the_main_one() {
    let scratch = Scratch::default();
    let program = scratch.compile("gcc", "source/lookalikes.c", &[]);
    let [one, three] = [1, 3].map(|ranks| Mpi::Mpich.launcher(ranks).join(" "));
    let script = format!("{one} true; {three} {}", program.display());
    let profile = scratch.profile(["sh", "-c", &script]);
    let screen = scratch.hpcprof().arg(&profile).arg("--strict").succeed().stdout;
    let screen = Vec::from_iter(screen.split_whitespace()).join(" ");
    let (_, main) = screen.split_once("The main step is lookalikes0 (3 ranks, ").expect(&screen);
    let directory = main.split('`').nth(1).unwrap().strip_prefix("hpcprof-rs ").unwrap();
    scratch.folded(Path::new(directory), &[]).assert_share("main;*;work", 0.5);
    let export = scratch.hpcprof().arg("export").arg(&profile).args(["--format", "folded"]);
    assert!(export.succeed().stderr.contains(directory));
}

#[test]
fn a_comparison_names_both_sides_alike_when_one_has_lost_its_binary() {
    let scratch = Scratch::default();
    let build = |id| scratch.compile("gfortran", "source/contained.f90", &["-fno-inline", id]);
    let program = build("-Wl,--build-id=sha1");
    let base = scratch.profile([&program]);
    fs::copy(build("-Wl,--build-id=md5"), &program).unwrap();
    let new = scratch.profile([program.as_os_str(), "longer".as_ref()]);
    scratch.folded(&new, &[]).assert_share("heat;relax", 0.5);
    let diff = scratch.hpcprof().args(["diff", "--json", "--base"]).arg(base).arg("--new").arg(new);
    let cause = &diff.succeed().json()["changes"][0];
    assert_eq!(cause["path"], serde_json::json!(["main", "MAIN__", "relax"]), "{cause}");
    assert!(cause["place"].as_str().unwrap().starts_with("contained.f90:"), "{cause}");
}
