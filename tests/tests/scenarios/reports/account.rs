//! The header, the findings, the tree and the JSON tell of one account of time.

use super::{finding_kinds, text};
use scenarios::{Mpi, Scratch};
use serde_json::Value;
use std::path::{Path, PathBuf};

fn planted(scratch: &Scratch, name: &str) -> PathBuf {
    scratch.profile([scratch.compile("cc", &format!("planted/{name}.c"), &[])])
}

fn sum(parts: &Value) -> f64 {
    parts.as_object().unwrap().values().map(|it| it.as_f64().unwrap()).sum()
}

/// The seconds of a metric's tree under a path.
fn seconds(scratch: &Scratch, profile: &Path, metric: &str, path: &str) -> f64 {
    let stacks = scratch.folded(profile, &["--metric", metric]);
    (if path.is_empty() { stacks.total() } else { stacks.through(path) }) as f64 / 1e6
}

/// The first finding is of this kind, and its sentence gives the tree's figure.
#[track_caller]
fn assert_agree(scratch: &Scratch, profile: &Path, kind: &str, [metric, path]: [&str; 2]) -> Value {
    let (report, screen) = (scratch.report(profile), text(scratch, profile, &[]));
    for (line, key, metric) in [("Time ", "cpu_time", "cpu"), ("Elapsed ", "account", "wall")] {
        let whole = sum(&report[key]);
        assert!((whole - seconds(scratch, profile, metric, "")).abs() < 0.002, "{}", report[key]);
        let parts =
            screen.lines().filter_map(|it| it.strip_prefix(line)).flat_map(|it| it.split('·'));
        for part in parts {
            let (name, percent) = part.split('%').next().unwrap().trim().rsplit_once(' ').unwrap();
            let name = name.to_lowercase().replace(" a ", " ").replace([' ', '-'], "_");
            let share = 100.0 * report[key][&name].as_f64().expect(&name) / whole;
            assert!((share - percent.parse::<f64>().unwrap()).abs() <= 0.51, "{part}: {share}");
        }
    }
    assert_eq!(finding_kinds(&report).first(), Some(&kind), "{screen}");
    let words =
        Vec::from_iter(report["findings"][0]["sentence"].as_str().unwrap().split([' ', ',']));
    let stated: f64 = words.windows(2).find(|it| it[1] == "s").unwrap()[0].parse().unwrap();
    let in_tree = seconds(scratch, profile, metric, path);
    assert!((stated - in_tree).abs() < 0.006, "the tree has {in_tree} s:\n{screen}");
    report
}

#[test]
fn a_program_that_mostly_sleeps_is_told_where() {
    let scratch = Scratch::default();
    assert_agree(&scratch, &planted(&scratch, "stalls"), "blocked", ["blocked", "checkpoint"]);
}

#[test]
fn a_late_rank_has_the_blame_that_the_tree_gives_it() {
    let scratch = Scratch::default();
    let program = scratch.compile(&Mpi::Open.tool("mpicc"), "mpi/late_ranks.c", &[]);
    let words = [program.display().to_string(), "moving".into()];
    let profile = scratch.profile(Mpi::Open.launcher(2).into_iter().chain(words));
    assert_agree(&scratch, &profile, "late-rank", ["wait-blame", "extra_work"]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn spinning_is_known_by_its_instructions_and_work_is_not_taken_for_it() {
    let scratch = Scratch::default();
    let profile = planted(&scratch, "loops");
    let stacks = scratch.folded(&profile, &[]);
    for name in ["politely", "watching", "grabbing"] {
        let spinning = stacks.through(&format!("{name};*;[spinning]"));
        assert!(spinning > 0 && spinning == stacks.through(name), "{name}:\n{stacks}");
    }
    for name in ["chase", "scan", "add_up"] {
        assert!(stacks.through(name) > 0);
        stacks.assert_never(&format!("{name};[spinning]"));
    }
    let report = assert_agree(&scratch, &profile, "spinning", ["cpu", "[spinning]"]);
    assert!(report["efficiency"]["parallel"].as_f64().unwrap() < 0.65, "{}", report["efficiency"]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn of_two_calls_of_one_loop_the_one_that_faults_is_named_with_its_kind_of_memory() {
    let scratch = Scratch::default();
    let report = scratch.report(&planted(&scratch, "two_sweeps"));
    let findings = report["findings"].as_array().unwrap();
    let sentence =
        findings.iter().find(|it| it["kind"] == "page-faults").unwrap()["sentence"].to_string();
    let call = "when called from two_sweeps.c:18 and not from two_sweeps.c:19";
    assert!(sentence.contains(call) && sentence.contains("on a shared mapping"), "{sentence}");
}

#[test]
fn time_in_files_is_a_part_of_its_own_and_has_a_finding() {
    let scratch = Scratch::default();
    let profile = planted(&scratch, "dumps");
    let report = scratch.report(&profile);
    let [files, blocked] = ["files", "blocked"].map(|it| report["account"][it].as_f64().unwrap());
    let in_dump = seconds(&scratch, &profile, "wall", "dump");
    assert!(
        files > in_dump / 2.0 && files <= in_dump + 0.01 && blocked > 0.4,
        "{in_dump}: {}",
        report["account"]
    );
    assert!(report["findings"].to_string().contains("dump"), "{}", report["findings"]);
}
