//! A profile says what it was, and all that it cost.

use scenarios::{Mpi, Scratch};

#[test]
fn the_run_is_described_and_only_listed_variables_are_kept() {
    let scratch = Scratch::default();
    for (mpi, library) in [(Mpi::Open, "Open MPI v"), (Mpi::Mpich, "MPICH Version: ")] {
        let (mut command, profile) = (mpi.launcher(2), scratch.new_path("profile"));
        let program = scratch.compile(&mpi.tool("mpicc"), "bench/mpi_wrapper_cost.c", &["-ldl"]);
        command.extend([program.to_str().unwrap(), "", "a b,=%é"].map(String::from));
        let hpcrun = scratch.hpcrun().env("LSB_JOBID", "4711").env("OMP_NUM_THREADS", "3");
        hpcrun.env("OMP_TOKEN", "hush").arg("-o").arg(&profile).args(&command).succeed();
        let report = scratch.report(&profile);
        let run = &report["run"];
        assert_eq!((&run["command"], &run["job"]), (&command.into(), &"4711".into()));
        assert_eq!(run["variables"]["OMP_NUM_THREADS"], "3");
        assert!(run["mpi_libraries"][0].as_str().unwrap().starts_with(library), "{run}");
        assert!(
            run["started"].as_str().unwrap().ends_with('Z') && run["cpu_models"][0].is_string()
        );
        assert_eq!(run["hosts"][0], report["processes"][0]["host"]);
        assert!(!format!("{:?}", scenarios::records(&profile)).contains("hush"));
        let text = scratch.hpcprof().arg(&profile).args(["--view", "ranks"]).succeed().stdout;
        assert!(text.contains("Job     4711") && text.contains(library), "{text}");
    }
}

#[test]
fn a_very_long_command_is_cut_and_still_runs() {
    let scratch = Scratch::default();
    let word = "x".repeat(100_000);
    let command = scratch.report(&scratch.profile(["true", &word]))["run"]["command"].take();
    assert!(command[0] == "true" && command[1].as_str().unwrap().ends_with("x…"), "{command}");
}

#[test]
fn the_cost_has_every_part_and_is_never_more_than_all() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "events/phases.c", &[]);
    for (event, seconds) in [("CPUTIME", "1"), ("cpu-clock@f10000", "0.3"), ("CPUTIME", "0")] {
        let words = ["-e", event, program.to_str().unwrap(), seconds, "0", "0"];
        let cost = scratch.report(&scratch.profile(words))["cost"].take();
        let [all, signals, handler, wrappers, collector] =
            ["share_of_cpu", "signals", "handler", "wrappers", "collector"]
                .map(|it| cost[it].as_f64().unwrap());
        assert!(
            all <= 1.0 + 1e-9 && (signals + handler + wrappers + collector - all).abs() < 1e-9,
            "{cost}"
        );
        assert!(collector > 0.0 && (seconds == "0" || signals > 0.0 && handler > 0.0), "{cost}");
    }
}

#[test]
fn very_frequent_calls_are_estimated_and_others_stay_exact() {
    let scratch = Scratch::default();
    for mpi in [Mpi::Open, Mpi::Mpich] {
        let program = scratch.compile(&mpi.tool("mpicc"), "mpi/polling.c", &[]);
        let profile =
            scratch.profile([mpi.launcher(1), vec![program.display().to_string()]].concat());
        let report = scratch.report(&profile);
        let counts = |caller: &str| {
            let mut sites = report["communication"].as_array().unwrap().iter();
            let site =
                sites.find(|it| it["function"] == "MPI_Test" && it["caller"] == caller).unwrap();
            (site["counts"]["calls"].as_u64().unwrap(), site["counts"]["estimated"] == true)
        };
        assert_eq!(counts("poll_rarely"), (1000, false));
        let (calls, is_estimate) = counts("main");
        assert!(is_estimate && calls == 40_000_000, "{calls}");
        let text =
            scratch.hpcprof().arg(&profile).args(["--view", "communication"]).succeed().stdout;
        assert!(text.contains("~40,000,000"), "{text}");
    }
}
