//! Measuring a part of a run: some of its time, or some of its ranks.

use scenarios::{Mpi, Scratch, processes, repository, source};
use std::path::Path;

pub fn include() -> String {
    format!("-I{}", repository().join("include").display())
}

#[track_caller]
fn assert_only_the_wanted_phase(scratch: &Scratch, program: &Path, flags: &[&str]) {
    assert_eq!(scratch.command(program).succeed().stdout.trim(), "00");
    let profile = scratch.new_path("profile");
    let outcome = scratch.hpcrun().arg("-o").arg(&profile).args(flags).arg(program).succeed();
    assert_eq!(outcome.stdout.trim(), "10");
    scratch.folded(&profile, &[]).assert_share("wanted", 0.9);
    let cpu_seconds = scratch.report(&profile)["cpu_seconds"].as_f64().unwrap();
    assert!((0.25..0.4).contains(&cpu_seconds), "{cpu_seconds}");
}

#[test]
fn c_and_cpp_start_and_stop() {
    let scratch = Scratch::default();
    let strict = [&include(), "-Wall", "-Wpedantic", "-Werror", "-no-pie", "-ldl"];
    for compiler in ["cc", "c++"] {
        let program = scratch.compile(compiler, "events/start_stop.c", &strict);
        assert_only_the_wanted_phase(&scratch, &program, &["--delay-sampling"]);
    }
}

#[test]
fn fortran_starts_and_stops() {
    let scratch = Scratch::default();
    let files = [repository().join("include/hpcrun_rs.f90"), source("events/start_stop.f90")];
    scratch.command("gfortran").args(["-g", "-o", "app"]).args(files).arg("-ldl").succeed();
    assert_only_the_wanted_phase(&scratch, &scratch.path().join("app"), &["--delay-sampling"]);
}

#[test]
fn a_program_linked_for_hpctoolkit_needs_no_change() {
    let scratch = Scratch::default();
    let library = scratch.compile("cc", "events/idle_hpctoolkit.c", &["-shared", "-fPIC"]);
    let flags = ["-DLINKED_WITH_HPCTOOLKIT", library.to_str().unwrap()];
    let program = scratch.compile("cc", "events/start_stop.c", &flags);
    assert_only_the_wanted_phase(&scratch, &program, &["-ds", "-e", "REALTIME"]);
}

#[test]
fn only_chosen_ranks_are_profiled_and_none_is_missed() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "events/start_stop.c", &[&include()]);
    for (flags, wanted) in [(["--ranks", "0,2-3"], &[0, 2, 3][..]), (["-fp", "2/5"], &[0, 2])] {
        let (flags, program) = (flags.map(String::from), program.display().to_string());
        let profile = scratch.profile([&flags[..], &Mpi::Mpich.launcher(5), &[program]].concat());
        let mut ranks: Vec<_> = processes(&profile).iter().filter_map(|it| it.rank).collect();
        ranks.sort_unstable();
        assert_eq!(ranks, wanted);
        scratch.hpcprof().arg("report").arg(&profile).arg("--strict").succeed();
    }
}

#[test]
fn stopped_time_is_not_taken_for_waiting_and_a_script_draws_no_remark() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "events/start_stop.c", &[&include()]);
    let script = format!("{}; true", program.display());
    let report = scratch.report(&scratch.profile(["-ds", "-tt", "-r", "sh", "-c", &script]));
    assert!(report["resources"]["blocked_share"].as_f64().unwrap() < 0.2, "{report}");
    let caveats = report["caveats"].as_array().unwrap();
    assert!(caveats.iter().all(|it| !it.as_str().unwrap().contains("never")), "{report}");

    let program = scratch.compile("cc", "events/blocks_signals_directly.c", &[]);
    let report = scratch.report(&scratch.profile([Path::new("-ds"), &program]));
    assert!(report["caveats"].to_string().contains("never called hpcrun_rs_start"), "{report}");
}

#[test]
fn messages_are_not_counted_while_sampling_is_stopped() {
    let scratch = Scratch::default();
    let program =
        scratch.compile(&Mpi::Mpich.tool("mpicc"), "events/stopped_messages.c", &[&include()]);
    let profile =
        scratch.profile([Mpi::Mpich.launcher(1), vec![program.display().to_string()]].concat());
    assert_eq!(scratch.folded(&profile, &["--metric", "mpi-calls"]).through("MPI_Isend"), 200);
}
