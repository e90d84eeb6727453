//! Programs with a global address space: their ranks, their waiting, and the counts of their calls.

use scenarios::{Mpi, Scratch, Stacks};
use serde_json::Value;
use std::path::{Path, PathBuf};

/// With that component, Debian's `shmem_finalize` crashes, profiled or not.
const OSHRUN: &str = "oshrun --oversubscribe --mca osc ^rdma -np 2";

/// Rank 1 computes, and every other rank waits for it in `function`.
#[track_caller]
fn assert_waiting_for_rank_1(report: &Value, ranks: usize, function: &str) {
    let found = report["ranks"].as_array().unwrap();
    assert_eq!(found.len(), ranks, "{report}");
    for (number, rank) in found.iter().enumerate() {
        assert_eq!(rank["rank"], number);
        let seconds = |part: &str| rank["time"][part].as_f64().unwrap();
        assert_eq!(seconds("compute") > seconds("other_communication"), number == 1, "{rank}");
    }
    let sites = report["communication"].as_array().unwrap();
    let site = sites.iter().find(|site| site["function"].as_str().unwrap().ends_with(function));
    assert_eq!(site.unwrap()["caller"], "main");
}

#[test]
fn gasnets_own_spawner_gives_ranks() {
    let scratch = Scratch::default();
    for position in ["-pie", "-no-pie"] {
        let program = scratch.compile("gcc", "mpi/like_gasnet.c", &[position]);
        let profile = scratch.profile(["env", "GASNET_PSHM_NODES=3", program.to_str().unwrap()]);
        assert_waiting_for_rank_1(&scratch.report(&profile), 3, "gasnetc_AMPoll");
    }
}

#[test]
fn openshmem_runs_under_its_launcher() {
    let scratch = Scratch::default();
    let program = scratch.compile("oshcc", "mpi/late_element.c", &[]);
    let profile = scratch.profile(OSHRUN.split(' ').chain(program.to_str()));
    assert_waiting_for_rank_1(&scratch.report(&profile), 2, "shmem_barrier_all");
}

#[test]
fn a_users_pattern_makes_a_function_communication() {
    let scratch = Scratch::default();
    let program = scratch.compile("gcc", "mpi/like_gasnet.c", &[]);
    let profile = scratch.profile(["env", "GASNET_PSHM_NODES=2", program.to_str().unwrap()]);
    let patterns = scratch.new_path("patterns");
    std::fs::write(&patterns, "communication function comp*\nprogram function *_AMPoll").unwrap();
    let report = scratch.hpcprof().arg("report").arg(profile).arg("--patterns").arg(patterns);
    let report = report.arg("--json").succeed().json();
    let sites = report["communication"].as_array().unwrap();
    assert_eq!(Vec::from_iter(sites.iter().map(|site| &site["function"])), ["compute"]);
    assert_eq!(sites[0]["ranks"], serde_json::json!([1]));
}

/// Each cell's sender, receiver, messages and bytes.
fn matrix(scratch: &Scratch, profile: &Path) -> Vec<[u64; 4]> {
    let json = scratch.hpcprof().arg(profile).args(["--view=matrix", "--json"]).succeed().json();
    let numbers =
        |cell: &Value| ["from", "to", "messages", "bytes"].map(|it| cell[it].as_u64().unwrap());
    json["matrix"].as_array().unwrap().iter().map(numbers).collect()
}

fn counts(scratch: &Scratch, profile: &Path) -> [Stacks; 2] {
    ["pgas-calls", "pgas-bytes"].map(|it| scratch.folded(profile, &["--metric", it]))
}

#[track_caller]
fn assert_caveat(report: &Value, words: &str) {
    let caveats = report["caveats"].to_string();
    assert!(caveats.contains(words), "{caveats}");
}

#[test]
fn openshmem_has_exact_counts_with_paths_and_peers() {
    let scratch = Scratch::default();
    let program = scratch.compile("oshcc", "pgas/elements.c", &[]);
    let profile = scratch.profile(OSHRUN.split(' ').chain(program.to_str()));
    let [calls, bytes] = counts(&scratch, &profile);
    assert_eq!(calls.through("main;fetch;shmem_long_g"), 4000);
    assert_eq!(bytes.through("main;publish;shmem_double_put"), 20 * 4096);
    assert_eq!(bytes.through("main;publish;shmem_double_p"), 20 * 8);
    assert_eq!(calls.through("main;shmem_barrier_all"), 2);
    let published = 10 * (4096 + 8 + 8);
    assert_eq!(
        matrix(&scratch, &profile),
        [[0, 1, 4030, published + 32_000], [1, 0, 30, published]]
    );
}

fn like_chapel(scratch: &Scratch, version: u32) -> PathBuf {
    let built = scratch.compile("gcc", "pgas/like_chapel.c", &[&format!("-DVERSION={version}")]);
    let program = scratch.path().join(format!("{version}_real"));
    std::fs::rename(built, &program).unwrap();
    scratch.profile(["env", "AMUDP_SLAVE_ARGS=1", program.to_str().unwrap()])
}

#[test]
fn chapels_hidden_gets_are_named_with_their_count_and_line_and_local_ones_are_computation() {
    let scratch = Scratch::default();
    for (version, line_of_task) in [(116, Value::Null), (204, "kernel.chpl:50".into())] {
        let profile = like_chapel(&scratch, version);
        let report = scratch.report(&profile);
        let mut findings = report["findings"].as_array().unwrap().iter();
        let finding = findings.find(|it| it["kind"] == "hidden-accesses");
        let sentence = finding.and_then(|it| it["sentence"].as_str()).unwrap_or_default();
        let wanted =
            "On rank 1 only, scale (kernel.chpl:12) makes 4,000 hidden GETs of 8 bytes from rank 0";
        assert!(sentence.starts_with(wanted), "{}", report["findings"]);
        let idle = &report["ranks"][0]["time"];
        assert!(idle["other_communication"].as_f64().unwrap() < 0.05, "{idle}");
        assert!(scratch.folded(&profile, &[]).through("main;join;[spinning") > 0);

        let sites = report["communication"].as_array().unwrap();
        let site = |key: &str, value: &str| sites.iter().find(|it| it[key] == value).unwrap();
        let [often, seldom] = ["kernel.chpl:12", "kernel.chpl:13"].map(|it| site("place", it));
        assert_eq!(seldom["counts"]["calls"], 1000);
        let ratio = often["seconds"].as_f64().unwrap() / seldom["seconds"].as_f64().unwrap();
        assert!((3.9..4.1).contains(&ratio), "{often} {seldom}");
        assert_eq!(site("function", "chpl_comm_get_strd")["place"], "kernel.chpl:40");
        assert_eq!(site("function", "chpl_comm_execute_on")["place"], line_of_task);

        let [calls, bytes] = counts(&scratch, &profile);
        assert_eq!(calls.through("main;scale;*;chpl_comm_get"), 5000);
        assert_eq!(bytes.through("main;chpl_comm_get_strd"), 2 * 3 * 5 * 8);
        assert_eq!(matrix(&scratch, &profile), [[0, 1, 5003, 40_000 + 240 + 64 + 48]]);
    }
}

#[test]
fn a_chapel_of_an_unknown_version_is_left_alone_and_the_report_says_so() {
    let scratch = Scratch::default();
    assert_caveat(&scratch.report(&like_chapel(&scratch, 300)), "of Chapel was counted");
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_gasnet_that_is_linked_in_has_each_transfer_counted_once() {
    let scratch = Scratch::default();
    for flags in [["-pie", "-fcf-protection"], ["-no-pie", "-O0"]] {
        let program = scratch.compile("gcc", "pgas/like_gasnet_ex.c", &flags);
        let profile = scratch.profile(["env", "GASNET_PSHM_NODES=2", program.to_str().unwrap()]);
        let [calls, bytes] = counts(&scratch, &profile);
        assert_eq!(calls.through("main;exchange;gasnetc_AMRequestMediumM"), 2002);
        assert_eq!(bytes.through("main;exchange;gasnete_get_nb"), 8192);
        assert_eq!(calls.total(), 2002 + 2 + 1, "{calls}");
        assert_eq!(matrix(&scratch, &profile), [[0, 1, 1002, 24_100 + 8192], [1, 0, 1001, 24_100]]);
        let report = scratch.report(&profile);
        assert_caveat(&report, "calls of gasnete_put_nb are not counted");
        assert_caveat(&report, "collectives and atomics are not counted");
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn stacks_are_whole_in_a_switch_of_tasks_and_in_a_schedulers_own_loop() {
    let scratch = Scratch::default();
    let profile = scratch
        .profile(["-eCPUTIME@f1000".into(), scratch.compile("gcc", "pgas/own_switch.c", &[])]);
    assert_eq!(scratch.report(&profile)["partial_samples"], 0);
    let stacks = scratch.folded(&profile, &[]);
    assert!(stacks.through("swap;resume") > 0, "{stacks}");
    assert!(stacks.0.iter().any(|(frames, _)| frames == &["scheduler"]), "{stacks}");
}

#[test]
fn an_mpi_that_is_linked_in_is_said_not_to_be_counted() {
    let scratch = Scratch::default();
    let libraries = "-I/usr/include/MACHINE/mpich -l:libmpich.a -lhwloc -lucp -lucs -lm";
    let libraries = libraries.replace("MACHINE", &format!("{}-linux-gnu", std::env::consts::ARCH));
    let program =
        scratch.compile("gcc", "pgas/one_barrier.c", &Vec::from_iter(libraries.split(' ')));
    let profile =
        scratch.profile([Mpi::Mpich.launcher(2), vec![program.display().to_string()]].concat());
    assert_caveat(
        &scratch.report(&profile),
        "MPI is linked into the executable, so its calls are not",
    );
}
