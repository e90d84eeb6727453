//! How often `diff` misses a known change or invents one, over many generated programs.
//!
//! The random numbers are fixed. `CALIBRATION_TRIALS=2000` and `--nocapture` give closer rates.

use super::synthetic::{Program, write};
use super::{changes, diff};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use scenarios::Scratch;
use serde_json::Value;

/// The standard deviation of a whole run's speed, and again of each function's within the run.
const NOISE: f64 = 0.02;
const PERIOD: f64 = 0.004;

/// Call paths with their seconds on each rank.
type Work = Vec<(String, f64)>;

struct Dice(TestRng);

impl Dice {
    fn uniform(&mut self) -> f64 {
        (f64::from(self.0.next_u32()) + 0.5) / (f64::from(u32::MAX) + 1.0)
    }

    fn below(&mut self, count: usize) -> usize {
        (self.uniform() * count as f64) as usize
    }

    fn normal(&mut self) -> f64 {
        (-2.0 * self.uniform().ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
    }

    /// A random tree of 2 to 60 functions, whose times fall off as in real profiles: 3 to 100 s in all.
    fn program(&mut self) -> Work {
        let mut paths = vec!["main".to_owned()];
        for function in 0..2 + self.below(59) {
            let caller = self.below(paths.len());
            paths.push(format!("{};f{function}", paths[caller]));
        }
        let weights = Vec::from_iter(paths.iter().map(|_| (1.5 * self.normal()).exp()));
        let scale = 3.0 * 33_f64.powf(self.uniform()) / weights.iter().sum::<f64>();
        paths.into_iter().zip(weights.iter().map(|weight| weight * scale)).collect()
    }

    /// The total is exact, and is divided among the paths as random samples would divide it.
    fn sampled(&mut self, work: &Work, speed: f64) -> Work {
        let times = work.iter().map(|it| it.1 * speed * (1.0 + NOISE * self.normal()));
        let times = Vec::from_iter(times);
        let samples = times.iter().map(|time| {
            let expected = time / PERIOD;
            (expected + expected.sqrt() * self.normal()).round().max(0.0)
        });
        let samples = Vec::from_iter(samples);
        let each = times.iter().sum::<f64>() / samples.iter().sum::<f64>();
        let paths = work.iter().zip(samples).filter(|it| it.1 > 0.0);
        paths.map(|((path, _), samples)| (path.clone(), samples * each)).collect()
    }

    /// Ranks that work and then wait for the slowest.
    fn run(&mut self, scratch: &Scratch, ranks: &[Work], slowness: f64) -> std::path::PathBuf {
        let speed = slowness * (1.0 + NOISE * self.normal());
        let ranks = Vec::from_iter(ranks.iter().map(|work| self.sampled(work, speed)));
        let end = 1.001 * ranks.iter().map(total).fold(0.0, f64::max);
        let program = |(rank, work): (u32, &Work)| {
            let spend = |program: Program, (path, time): &(String, f64)| program.spend(path, *time);
            let program = work.iter().fold(Program::new(Some(rank)), spend);
            program.call("main", "MPI_Barrier", 100, 0, end - total(work))
        };
        write(scratch, (0..).zip(&ranks).map(program))
    }
}

fn total(work: &Work) -> f64 {
    work.iter().map(|it| it.1).sum()
}

#[derive(Clone, Copy, PartialEq)]
enum Planted {
    Nothing,
    /// Each of these adds a tenth to the wall time.
    InOneFunction,
    OnOneRank,
    Everywhere,
}

/// Each a share of the trials.
#[derive(Debug, Default)]
struct Rates {
    gate_fails: f64,
    gate_cannot_tell: f64,
    first_cause_is_right: f64,
    false_cause: f64,
}

/// Three runs a side, of which one takes `odd_run` times as long as it would have.
fn rates(name: &str, planted: Planted, odd_run: f64) -> Rates {
    let trials = std::env::var("CALIBRATION_TRIALS").map_or(150, |it| it.parse().unwrap());
    let seed: Vec<_> = name.bytes().cycle().take(32).collect();
    let (mut dice, mut rates) =
        (Dice(TestRng::from_seed(RngAlgorithm::ChaCha, &seed)), Rates::default());
    for _ in 0..trials {
        let (scratch, work) = (Scratch::default(), dice.program());
        let ranks = if planted == Planted::OnOneRank { 4 } else { [1, 2, 4][dice.below(3)] };
        let (victim, late, odd) = (dice.below(work.len()), dice.below(ranks), dice.below(6));
        let changed = |rank| {
            let mut changed = work.clone();
            match planted {
                Planted::Everywhere => changed.iter_mut().for_each(|it| it.1 *= 1.1),
                Planted::OnOneRank if rank != late => {}
                Planted::InOneFunction | Planted::OnOneRank => {
                    changed[victim].1 += 0.1 * total(&work)
                }
                Planted::Nothing => {}
            }
            changed
        };
        let sides = [vec![work.clone(); ranks], (0..ranks).map(changed).collect()];
        let slowness = |run| if run == odd { odd_run } else { 1.0 };
        let runs =
            Vec::from_iter((0..6).map(|it| dice.run(&scratch, &sides[it / 3], slowness(it))));
        let outcome = diff(&scratch, &runs[..3], &runs[3..]).args(["--json", "--fail-above", "5"]);
        let outcome = outcome.finish();
        let is_right = |(path, cause): &(String, &Value)| {
            cause["delta_seconds"].as_f64().unwrap() > 0.0
                && (planted == Planted::Everywhere
                    || planted != Planted::Nothing && *path == work[victim].0)
        };
        let found = outcome.json();
        let causes = changes(&found, "cause");
        let count =
            |rate: &mut f64, happened: bool| *rate += f64::from(happened) / f64::from(trials);
        count(&mut rates.gate_fails, outcome.status == 1);
        count(&mut rates.gate_cannot_tell, outcome.status == 3);
        count(&mut rates.first_cause_is_right, causes.first().is_some_and(is_right));
        count(&mut rates.false_cause, !causes.iter().all(is_right));
    }
    println!("{name}, {trials} trials: {rates:.3?}");
    rates
}

#[test]
fn equal_runs_seldom_show_a_cause_or_fail_the_gate() {
    for (name, odd_run) in [("no change", 1.0), ("no change and an outlier", 2.0)] {
        let rates = rates(name, Planted::Nothing, odd_run);
        assert!(rates.false_cause <= 0.0201 && rates.gate_fails <= 0.0201, "{rates:?}");
    }
}

#[test]
fn a_slowdown_of_a_tenth_is_found_and_nothing_else() {
    for (name, planted, odd_run) in [
        ("one function", Planted::InOneFunction, 1.0),
        ("one rank", Planted::OnOneRank, 1.0),
        ("everywhere", Planted::Everywhere, 1.0),
    ] {
        let rates = rates(name, planted, odd_run);
        assert!(rates.gate_fails >= 0.9 && rates.first_cause_is_right >= 0.9, "{rates:?}");
        assert!(rates.false_cause <= 0.0201, "{rates:?}");
    }
}

#[test]
fn an_outlier_does_not_let_a_slowdown_pass() {
    let rates = rates("one function and an outlier", Planted::InOneFunction, 2.0);
    assert!(rates.gate_fails + rates.gate_cannot_tell >= 0.9, "{rates:?}");
    assert!(rates.gate_fails >= 0.75 && rates.false_cause <= 0.0201, "{rates:?}");
}
