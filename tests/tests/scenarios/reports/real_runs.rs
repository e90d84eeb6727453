//! Reports on real programs. Only what holds on a loaded machine is asserted.

use super::{changes, diff, finding_kinds, text};
use scenarios::{Mpi, Scratch};
use serde_json::json;
use std::path::{Path, PathBuf};

fn mpi_run(scratch: &Scratch, program: &Path, arguments: &[&str]) -> PathBuf {
    let mut words = Mpi::Open.launcher(2);
    words.extend(
        [program.to_str().unwrap()].into_iter().chain(arguments.iter().copied()).map(String::from),
    );
    scratch.profile(words)
}

#[test]
fn hidden_gets_are_counted_and_named_as_the_cause() {
    let scratch = Scratch::default();
    let program = scratch.compile(&Mpi::Open.tool("mpicc"), "studies/hidden_gets.c", &[]);
    let [good, bad] = ["good", "bad"].map(|mode| [mpi_run(&scratch, &program, &[mode, "10000"])]);

    let report = scratch.report(&bad[0]);
    let mut sites = report["communication"].as_array().unwrap().iter();
    let site = sites.find(|site| site["function"] == "MPI_Get").unwrap();
    let found = [&site["place"], &site["ranks"], &site["counts"]["typical_bytes"]];
    assert_eq!(found, [&json!("hidden_gets.c:33"), &json!([1]), &json!(8)]);

    let found = diff(&scratch, &good, &bad).arg("--json").succeed().json();
    let causes = changes(&found, "cause");
    let (_, cause) = causes.iter().find(|(path, _)| path.contains("fetch_descriptor")).unwrap();
    assert_eq!(cause["ranks"], json!([1]), "{found:#}");
    assert!(
        cause["evidence"][0].as_str().unwrap().starts_with("10,240,000 more MPI_"),
        "{found:#}"
    );
}

#[test]
fn an_overworked_rank_is_named() {
    let scratch = Scratch::default();
    let program = scratch.compile(&Mpi::Open.tool("mpicc"), "planted/heat.c", &[]);
    let report = scratch.report(&mpi_run(&scratch, &program, &[]));
    let mut rows = report["view"]["rows"].as_array().unwrap().iter();
    let row = rows.find(|row| row["name"] == "diffuse").unwrap();
    assert_eq!(row["inclusive_spread"]["max_at"], 1, "{row}");
    assert!(report["efficiency"]["load_balance"].as_f64().unwrap() < 0.8, "{report:#}");
}

#[test]
fn plain_threads_are_weighed_without_the_main_thread_that_waits_for_them() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "planted/pool.c", &[]);
    for (plant, kind) in [("skew", "thread-imbalance"), ("serial", "serial-section")] {
        let report = scratch.report(&scratch.profile([program.as_os_str(), plant.as_ref()]));
        assert_eq!(report["ranks"][0]["working_threads"], 2, "{report:#}");
        assert!(finding_kinds(&report).contains(&kind), "{report:#}");
    }
}

#[test]
fn work_before_the_first_region_is_a_serial_section() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "planted/serial_start.c", &["-fopenmp"]);
    let report = scratch.report(&scratch.profile([program]));
    crate::files::assert_finding(&report, "serial-section", &["alone runs prepare"]);
}

#[test]
fn the_source_view_marks_the_hot_loop() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "planted/pool.c", &[]);
    let profile = scratch.profile([program.as_os_str(), "none".as_ref()]);
    let listing = text(&scratch, &profile, &["--source", "digest"]);
    let line = |code| listing.lines().find(|line| line.contains(code)).unwrap();
    assert!(line("value = 0.5 * value").contains('%'), "{listing}");
    assert!(line("for (long i = 0;").contains("loop"), "{listing}");

    let typo = scratch.hpcprof().arg(&profile).args(["--source", "dgest"]).finish();
    assert!(typo.status == 2 && typo.stderr.contains("the costliest are digest"), "{typo:?}");
}
