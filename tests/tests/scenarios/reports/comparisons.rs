//! `diff` on synthetic runs, each at a speed of its own and with noise in every context.

use super::synthetic::{Program, write};
use super::{assert_near, changes, diff};
use insta::assert_snapshot;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use scenarios::Scratch;
use serde_json::{Value, json};
use std::path::PathBuf;

const HEALTHY: [(&str, f64); 4] = [
    ("main;step;force;pair", 4.0),
    ("main;step;force", 1.0),
    ("main;step;move", 2.0),
    ("main;output", 1.0),
];

struct RunMaker {
    scratch: Scratch,
    random: TestRng,
}

impl RunMaker {
    fn new() -> Self {
        Self {
            scratch: Scratch::default(),
            random: TestRng::deterministic_rng(RngAlgorithm::ChaCha),
        }
    }

    fn about(&mut self, value: f64, share: f64) -> f64 {
        value
            * (1.0 + share * (f64::from(self.random.next_u32()) / f64::from(u32::MAX) * 2.0 - 1.0))
    }

    /// Runs of ranks that do the given work and then wait for the slowest.
    fn runs(&mut self, count: usize, speed: f64, ranks: &[Vec<(&str, f64)>]) -> Vec<PathBuf> {
        let run = |_| {
            let drift = self.about(speed, 0.2);
            let mut programs = Vec::new();
            for (rank, work) in (0..).zip(ranks) {
                let spend = |program: Program, &(path, seconds)| {
                    program.spend(path, self.about(seconds * drift, 0.05))
                };
                programs.push(work.iter().fold(Program::new(Some(rank)), spend));
            }
            let busy = |program: &Program| program.0.tracks[0].usage.cpu_ns as f64 / 1e9;
            let end = programs.iter().map(busy).fold(0.0, f64::max) + 0.1;
            let wait = |program: Program| {
                let seconds = end - busy(&program);
                program.call("main;step", "MPI_Barrier", 1000, 0, seconds)
            };
            write(&self.scratch, programs.into_iter().map(wait))
        };
        (0..count).map(run).collect()
    }

    fn against_healthy(&mut self, count: usize, speed: f64, ranks: &[Vec<(&str, f64)>]) -> Value {
        let base = self.runs(count, 1.0, &vec![HEALTHY.to_vec(); ranks.len()]);
        let new = self.runs(count, speed, ranks);
        diff(&self.scratch, &base, &new).arg("--json").succeed().json()
    }
}

/// The healthy work, with some paths' seconds set anew.
fn with(changed: &[(&'static str, f64)]) -> Vec<(&'static str, f64)> {
    let kept =
        HEALTHY.into_iter().filter(|(path, _)| changed.iter().all(|(other, _)| other != path));
    kept.chain(changed.iter().copied()).filter(|&(_, seconds)| seconds > 0.0).collect()
}

fn printed(scratch: &Scratch, base: &[PathBuf], new: &[PathBuf]) -> String {
    diff(scratch, base, new).succeed().stdout.replace(scratch.path().to_str().unwrap(), ".")
}

fn causes(diff: &Value) -> Vec<String> {
    changes(diff, "cause").into_iter().map(|(path, _)| path).collect()
}

#[test]
fn equal_runs_show_no_cause() {
    let mut maker = RunMaker::new();
    for count in [1, 2, 3, 5].repeat(5) {
        assert_eq!(causes(&maker.against_healthy(count, 1.0, &[with(&[]), with(&[])])), [""; 0]);
    }
}

#[test]
fn one_slower_function_of_two_is_not_called_the_machines_speed() {
    let scratch = Scratch::default();
    let run = |beta: f64| {
        let program = Program::new(None).spend("main;alpha", 0.35).spend("main;beta", beta);
        [write(&scratch, [program])]
    };
    for slower in [0.3, 0.36, 0.5] {
        let found = diff(&scratch, &run(0.18), &run(slower)).arg("--json").succeed().json();
        let factor = found.get("speed_factor").expect("the key is there even when it is null");
        assert!(factor.is_null() || factor.as_f64().unwrap() < 1.05, "{found:#}");
        let mut listed = [changes(&found, "cause"), changes(&found, "same")].concat().into_iter();
        let (_, beta) = listed.find(|(path, _)| path == "main;beta").unwrap();
        assert_near(&beta["delta_seconds"], slower - 0.18);
    }
}

#[test]
fn a_run_given_twice_is_refused() {
    let mut maker = RunMaker::new();
    let [base, new] = [(); 2].map(|()| maker.runs(1, 1.0, &[with(&[])]));
    let refused = diff(&maker.scratch, &[base.clone(), base].concat(), &new).finish();
    assert!(refused.status == 2 && refused.stderr.contains("given twice"), "{refused:?}");
}

#[test]
fn a_slower_function_stands_out_on_a_slower_machine() {
    let slower = with(&[("main;step;move", 2.8)]);
    let found = RunMaker::new().against_healthy(3, 1.1, &[slower.clone(), slower]);
    assert_eq!(causes(&found)[0], "main;step;move", "{found:#}");
    assert!(found["speed_factor"].as_f64().unwrap() > 1.1, "{found:#}");
    let [low, high] = ["low", "high"].map(|key| found["changes"][0][key].as_f64().unwrap());
    assert!(0.0 < low && low < 1.6 && 1.6 < high, "{found:#}");
}

#[test]
fn new_work_on_one_rank_is_the_cause_and_the_others_wait_the_symptom() {
    let mut maker = RunMaker::new();
    let extra = with(&[("main;step;log;format", 1.5), ("main;step;log;flush", 1.0)]);
    let base = maker.runs(3, 1.0, &vec![with(&[]); 4]);
    let new = maker.runs(3, 1.0, &[with(&[]), with(&[]), extra, with(&[])]);
    assert_snapshot!(printed(&maker.scratch, &base, &new));
    let status =
        |limit| diff(&maker.scratch, &base, &new).args(["--fail-above", limit]).finish().status;
    assert_eq!([status("10%"), status("60")], [1, 0]);
    assert_eq!(diff(&maker.scratch, &new, &base).args(["--fail-above", "0"]).finish().status, 0);
}

#[test]
fn work_that_moves_between_ranks_is_found_though_its_sum_is_the_same() {
    let ranks = [0.5, 3.5].map(|seconds| with(&[("main;step;move", seconds)]));
    let found = RunMaker::new().against_healthy(3, 1.0, &ranks);
    assert_eq!(causes(&found)[0], "main;step;move", "{found:#}");
    assert_eq!(found["changes"][0]["ranks"], json!([1]));
    assert_eq!(changes(&found, "symptom")[0].1["ranks"], json!([0]));
}

#[test]
fn a_rebuild_that_renames_inlines_and_splits_changes_nothing() {
    let renamed = vec![
        ("main;advance;force;pair", 4.0),
        ("main;advance;force", 1.0),
        ("main;advance;move", 2.0),
        ("main;output", 1.0),
    ];
    let inlined = with(&[("main;step;force;pair", 0.0), ("main;step;force", 5.0)]);
    let split = with(&[("main;step;move", 0.5), ("main;step;move;wrap", 1.5)]);
    let mut maker = RunMaker::new();
    for rebuilt in [renamed, inlined, split] {
        let found = maker.against_healthy(3, 1.0, &[rebuilt]);
        assert_eq!(causes(&found), [""; 0], "{found:#}");
    }
}

#[test]
fn a_slower_replacement_is_named_with_its_net_cost() {
    let found = RunMaker::new().against_healthy(
        3,
        1.0,
        &[with(&[("main;output", 0.0), ("main;print", 1.5)])],
    );
    assert_eq!(causes(&found), ["main;print"], "{found:#}");
    assert!(
        (0.3..0.7).contains(&found["changes"][0]["delta_seconds"].as_f64().unwrap()),
        "{found:#}"
    );
}

#[test]
fn a_helper_that_slows_under_every_caller_is_one_cause() {
    let callers = ["main;a;hash", "main;b;hash", "main;c;hash", "main;d;hash", "main;e;hash"];
    let mut maker = RunMaker::new();
    let [base, new] =
        [0.06, 0.1].map(|time| maker.runs(3, 1.0, &[with(&callers.map(|it| (it, time)))]));
    let found = diff(&maker.scratch, &base, &new).arg("--json").succeed().json();
    assert!(matches!(&causes(&found)[..], [only] if only.ends_with(";hash")), "{found:#}");
    assert_eq!(found["changes"][0]["evidence"][1], "summed over 5 paths to it");
}

#[test]
fn everything_twice_as_slow_is_no_drift() {
    let found = RunMaker::new().against_healthy(3, 2.2, &[with(&[])]);
    assert_eq!(causes(&found), ["main;step", "main;output"], "{found:#}");
}

#[test]
fn exact_counts_tell_a_cause_from_single_runs() {
    let scratch = Scratch::default();
    let run = |calls, size, seconds| {
        let rank = |rank| {
            Program::new(Some(rank)).spend("main;work", 2.0).call(
                "main;post",
                "MPI_Send",
                calls,
                size,
                seconds,
            )
        };
        [write(&scratch, (0..2).map(rank))]
    };
    let (base, new) = (run(100_000, 64, 1.0), run(200_000, 32, 1.2));
    let found = diff(&scratch, &base, &new).arg("--json").succeed().json();
    assert_eq!(causes(&found), ["main;post;MPI_Send"]);
    assert_eq!(
        found["changes"][0]["evidence"],
        json!(["twice the MPI_Send calls for the same bytes"])
    );
    assert!(found["notes"][0].as_str().unwrap().contains("One run on a side"));
    let reversed = diff(&scratch, &new, &base).arg("--json").succeed().json();
    assert_eq!(causes(&reversed), ["main;post;MPI_Send"], "{reversed:#}");
}

#[test]
fn the_scaling_view_shows_what_does_not_scale() {
    let scratch = Scratch::default();
    let run = |ranks: u32, work| {
        let rank =
            |rank| Program::new(Some(rank)).spend("main;solve", work).spend("main;read_mesh", 2.0);
        [write(&scratch, (0..ranks).map(rank))]
    };
    assert_snapshot!(printed(&scratch, &run(2, 8.0), &run(8, 2.0)));
    let weak = diff(&scratch, &run(2, 8.0), &run(8, 18.0)).args(["--scaling", "weak", "--json"]);
    let weak = weak.succeed().json();
    assert_near(&weak["scaling"]["efficiency"], 0.5);
    assert_eq!(causes(&weak), ["main;solve"]);
}
