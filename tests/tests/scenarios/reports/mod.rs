//! What `hpcprof-rs report` and `diff` say.

mod account;
mod calibration;
mod comparisons;
mod evidence;
mod findings;
mod gate;
mod libraries;
mod real_runs;
mod synthetic;
mod views;

use scenarios::Scratch;
use serde_json::Value;
use std::path::{Path, PathBuf};

fn text(scratch: &Scratch, profile: &Path, flags: &[&str]) -> String {
    scratch.hpcprof().arg(profile).args(flags).succeed().stdout
}

fn diff(scratch: &Scratch, base: &[PathBuf], new: &[PathBuf]) -> scenarios::Run {
    scratch.hpcprof().args(["diff", "--base"]).args(base).arg("--new").args(new)
}

/// The paths of the changes with this verdict, as `a;b;c`, each with its change.
fn changes<'a>(diff: &'a Value, verdict: &str) -> Vec<(String, &'a Value)> {
    let changes = diff["changes"].as_array().unwrap().iter();
    let changes = changes.filter(|it| it["verdict"].as_str().unwrap() == verdict);
    let names = |path: &Value| {
        Vec::from_iter(path.as_array().unwrap().iter().map(|it| it.as_str().unwrap())).join(";")
    };
    changes.map(|change| (names(&change["path"]), change)).collect()
}

fn finding_kinds(report: &Value) -> Vec<&str> {
    report["findings"].as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_near(value: &Value, wanted: f64) {
    assert!((value.as_f64().unwrap() - wanted).abs() < 0.011, "{value} is not {wanted}");
}
