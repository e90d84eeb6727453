//! Waiting in MPI is told from transfer, and charged to the code that made a rank late.

use libsampler::profile::{PROFILE_EXTENSION, Record};
use scenarios::{MPICH_ON_NODES, Mpi, OPEN_MPI_ON_NODES, Scratch, hpcrun_path, processes, source};
use std::path::{Path, PathBuf};

const BOTH: [Mpi; 2] = [Mpi::Open, Mpi::Mpich];

/// The profile, and what the ranks printed.
fn run(
    scratch: &Scratch,
    mpi: Mpi,
    (flags, ranks): (&[&str], u32),
    mode: &str,
) -> (PathBuf, String) {
    let program = scratch.compile(&mpi.tool("mpicc"), "mpi/late_ranks.c", &[]);
    let profile = scratch.new_path("profile");
    let hpcrun = scratch.hpcrun().arg("-o").arg(&profile).args(flags);
    (profile, hpcrun.args(mpi.launcher(ranks)).arg(program).arg(mode).succeed().stdout)
}

/// The blame is about what the ranks timed themselves, and the first finding names its cause.
#[track_caller]
fn assert_blamed(scratch: &Scratch, (profile, printed): (&Path, &str), culprit: &str) {
    let blame = scratch.folded(profile, &["--metric", "wait-blame"]);
    let timed: f64 = printed.lines().map(|line| line.parse::<f64>().unwrap()).sum();
    let share = blame.total() as f64 / 1e6 / timed;
    assert!((0.7..1.2).contains(&share), "{timed} s were timed:\n{blame}");
    assert!(blame.share(culprit) > 0.7, "{blame}");
    let findings = &scratch.report(profile)["findings"];
    assert!(findings[0]["sentence"].as_str().unwrap().contains(culprit), "{findings}");
    assert!(!findings.to_string().contains("small-messages"), "{findings}");
}

#[test]
fn the_late_code_is_found_however_the_others_wait() {
    for (mpi, mode) in BOTH.into_iter().flat_map(|it| {
        ["moving", "message", "polling", "overlap", "brief", "asleep", "file", "end"]
            .map(|mode| (it, mode))
    }) {
        let scratch = Scratch::default();
        let (profile, printed) = run(&scratch, mpi, (&[], 2), mode);
        println!("{mpi:?} {mode}");
        assert_blamed(
            &scratch,
            (&profile, &printed),
            if ["asleep", "end"].contains(&mode) { "nap" } else { "extra_work" },
        );
    }
}

#[test]
fn polls_are_waiting_however_brief_and_work_between_them_is_not() {
    let scratch = Scratch::default();
    for (mode, wanted) in
        [("brief-polls", 0.8..1.1), ("dozing-polls", 0.6..1.1), ("working-polls", 0.0..0.25)]
    {
        let (profile, printed) = run(&scratch, Mpi::Open, (&[], 2), mode);
        let timed: f64 = printed.lines().map(|line| line.parse::<f64>().unwrap()).sum();
        let waiting = scratch.folded(&profile, &["--metric", "mpi-wait"]);
        let share = waiting.total() as f64 / 1e6 / timed;
        assert!(wanted.contains(&share), "{mode}: {timed} s were timed:\n{waiting}");
    }
}

#[test]
fn an_old_wait_or_an_odd_message_does_not_move_the_waiting_of_short_steps() {
    for mpi in BOTH {
        let scratch = Scratch::default();
        let (profile, printed) = run(&scratch, mpi, (&[], 2), "uneven");
        assert_blamed(&scratch, (&profile, &printed), "extra_work");
        let waiting = scratch.folded(&profile, &["--metric", "mpi-wait"]);
        assert!((0.38..0.62).contains(&waiting.share("swap_edges")), "{waiting}");
    }
}

#[test]
fn a_wait_is_placed_only_in_the_call_that_has_it() {
    let scratch = Scratch::default();
    let (profile, printed) = run(&scratch, Mpi::Open, (&[], 2), "probe");
    assert_blamed(&scratch, (&profile, &printed), "extra_work");
    scratch.folded(&profile, &["--metric", "mpi-wait"]).assert_share("probe_token;MPI_Probe", 0.9);

    let report = scratch.report(&run(&scratch, Mpi::Open, (&[], 2), "two-causes").0);
    let sentences = report["findings"].as_array().unwrap().iter();
    let sentences = Vec::from_iter(sentences.map(|it| it["sentence"].as_str().unwrap()));
    let of_work = sentences.iter().find(|it| it.contains("extra_work"));
    assert!(of_work.is_some_and(|it| !it.contains("MPI_Barrier")), "{sentences:#?}");
}

#[test]
fn time_in_calls_that_are_no_meetings_is_not_called_transfer() {
    let scratch = Scratch::default();
    let report = scratch.report(&run(&scratch, Mpi::Open, (&[], 2), "window").0);
    assert!(report["efficiency"]["transfer"].is_null(), "{}", report["efficiency"]);
    assert!(!report["findings"].to_string().contains("of it waiting"), "{}", report["findings"]);
}

#[test]
fn a_chain_of_waits_is_followed_to_its_start() {
    let scratch = Scratch::default();
    let (profile, printed) = run(&scratch, Mpi::Open, (&[], 3), "chain");
    assert_blamed(&scratch, (&profile, &printed), "nap");
}

#[test]
fn a_stretch_of_the_run_keeps_the_ranks_that_were_waited_for() {
    let scratch = Scratch::default();
    let (profile, _) = run(&scratch, Mpi::Open, (&[], 2), "asleep");
    let flags = "--format csv --by-key --metric mpi-wait --from 0.5 -o -".split(' ');
    let table = scratch.hpcprof().arg("export").arg(profile).args(flags).succeed().stdout;
    assert!(table.contains("MPI_Allreduce"), "{table}");
}

#[test]
fn one_long_wait_does_not_hide_the_chains_of_shorter_ones() {
    let scratch = Scratch::default();
    let (profile, _) = run(&scratch, Mpi::Open, (&[], 3), "long-link");
    let blame = scratch.folded(&profile, &["--metric", "wait-blame"]);
    // Two ranks wait for each of 23 naps.
    assert!(blame.through("nap") > 23 * 40_000 * 3 / 2, "{blame}");
}

#[test]
fn ranks_that_come_together_and_move_much_are_not_waiting() {
    for mpi in BOTH {
        let scratch = Scratch::default();
        let report = scratch.report(&run(&scratch, mpi, (&[], 2), "volume").0);
        let factor = |name: &str| report["efficiency"][name].as_f64().unwrap();
        assert!(factor("transfer") < factor("serialisation"), "{}", report["efficiency"]);
        assert!(
            (factor("transfer") * factor("serialisation") - factor("communication")).abs() < 1e-9
        );
        assert_eq!(report["findings"][0]["kind"], "large-transfers");
    }
}

#[test]
fn a_wait_for_a_rank_that_was_not_profiled_is_not_called_transfer() {
    let scratch = Scratch::default();
    let report = scratch.report(&run(&scratch, Mpi::Open, (&["--ranks", "1-2"], 3), "chain").0);
    assert!(report["efficiency"]["transfer"].is_null(), "{}", report["efficiency"]);
    assert!(!report["findings"].to_string().contains("large-transfers"));
}

#[test]
fn nodes_whose_clocks_differ_give_the_same_answer() {
    for (mpi, launcher) in [(Mpi::Open, OPEN_MPI_ON_NODES), (Mpi::Mpich, MPICH_ON_NODES)] {
        let scratch = Scratch::default();
        let program = scratch.compile(&mpi.tool("mpicc"), "mpi/late_ranks.c", &[]);
        let line = format!("$0 -o p {launcher} -np 2 {} message", program.display());
        let namespaces = scratch.command("unshare").args(["--map-root-user", "--net", "--uts"]);
        let cluster =
            namespaces.arg(source("run/cluster.sh")).args(["sh", "-c", &line]).arg(hpcrun_path());
        let printed =
            cluster.with(|it| it.env_remove("OMPI_MCA_oob_tcp_if_include")).succeed().stdout;

        // Namespaces share the time of day, so one node's records are moved instead.
        let profile = scratch.new_path("skewed");
        std::fs::create_dir(&profile).unwrap();
        let records = processes(&scratch.path().join("p")).into_iter().flat_map(|mut it| {
            it.id.start_unix_ns += if it.id.host == "node3" { 10_000_000_000 } else { 0 };
            Record::Process(Box::new(it)).encode()
        });
        let file = profile.join("nodes").with_extension(PROFILE_EXTENSION);
        std::fs::write(file, Vec::from_iter(records)).unwrap();
        assert_blamed(&scratch, (&profile, &printed), "extra_work");
        let json =
            scratch.hpcprof().arg(&profile).args(["--view=matrix", "--json"]).succeed().json();
        assert_eq!(json["matrix_totals"]["off_node"]["messages"], 24);
    }
}
