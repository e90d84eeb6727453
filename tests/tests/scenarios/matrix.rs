//! Who sends what to whom, and under which paths.

use scenarios::{Mpi, Scratch, lammps};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::Path;

/// Messages and bytes, by sender and receiver.
type Cells = BTreeMap<[u64; 2], [u64; 2]>;

fn matrix(scratch: &Scratch, profile: &Path) -> (Cells, Value) {
    let json = scratch.hpcprof().arg(profile).args(["--view=matrix", "--json"]).succeed().json();
    let numbers = |cell: &Value, keys: [&str; 2]| keys.map(|key| cell[key].as_u64().unwrap());
    let cells = json["matrix"].as_array().unwrap().iter();
    let cells = cells.map(|it| (numbers(it, ["from", "to"]), numbers(it, ["messages", "bytes"])));
    (cells.collect(), json)
}

#[test]
fn a_wrapper_has_exact_totals_shared_among_its_callers_and_peers_in_world_ranks() {
    let scratch = Scratch::default();
    let program = scratch.compile(&Mpi::Open.tool("mpicc"), "mpi/two_callers.c", &[]);
    let profile =
        scratch.profile([Mpi::Open.launcher(3), vec![program.display().to_string()]].concat());

    let [calls, bytes] =
        ["mpi-calls", "mpi-bytes"].map(|it| scratch.folded(&profile, &["--metric", it]));
    assert_eq!(calls.through("transfer;MPI_Send"), 12_000);
    assert_eq!(bytes.through("transfer;MPI_Irecv"), 9000 * 16 + 3000 * 2048);
    let seldom = calls.through("main;seldom;transfer;MPI_Send");
    assert!((2000..4000).contains(&seldom), "{calls}");
    assert_eq!(calls.through("main;often;transfer;MPI_Send"), 12_000 - seldom);

    let mut expected = Cells::new();
    for rank in 0..3 {
        expected.insert([rank, (rank + 2) % 3], [3000, 3000 * 16]);
        expected.insert([rank, (rank + 1) % 3], [1000, 1000 * 2048]);
    }
    expected.insert([2, 0], [1001, 1000 * 2048 + 4]);
    let (cells, json) = matrix(&scratch, &profile);
    assert_eq!(cells, expected);
    assert_eq!(json["matrix_totals"]["on_node"]["messages"], 12_001);

    let view = scratch.hpcprof().arg(&profile).arg("--view=communication").succeed().stdout;
    let [caller, site] = ["seldom", "two_callers.c:13"].map(|it| view.rfind(it).expect(&view));
    assert!(caller < site, "the program's functions come first:\n{view}");
}

#[test]
fn a_handle_that_is_used_again_has_its_new_ranks() {
    let scratch = Scratch::default();
    let program = scratch.compile(&Mpi::Open.tool("mpicc"), "mpi/reused_handle.c", &[]);
    let profile =
        scratch.profile([Mpi::Open.launcher(2), vec![program.display().to_string()]].concat());
    assert_eq!(matrix(&scratch, &profile).0[&[0, 1]], [2, 4]);
}

#[test]
fn lammps_has_the_matrix_that_open_mpi_counts_itself() {
    let scratch = Scratch::default();
    let monitoring = "--mca pml_monitoring_enable 2 --mca pml_monitoring_enable_output 3 \
                      --mca pml_monitoring_filename seen";
    let flags = monitoring.split_whitespace().map(String::from).collect();
    let profile = scratch.profile([Mpi::Open.launcher(2), flags, lammps()].concat());

    let mut expected = Cells::new();
    for rank in 0..2 {
        let text =
            std::fs::read_to_string(scratch.path().join(format!("seen.{rank}.prof"))).unwrap();
        for line in text.lines().filter(|line| line.starts_with("E\t")) {
            let numbers = line.split_whitespace().filter_map(|word| word.parse().ok());
            let [from, to, bytes, messages] = Vec::from_iter(numbers.take(4))[..] else {
                panic!("{line}")
            };
            expected.insert([from, to], [messages, bytes]);
        }
    }
    assert_eq!(expected.len(), 2);
    assert_eq!(matrix(&scratch, &profile).0, expected);
}
