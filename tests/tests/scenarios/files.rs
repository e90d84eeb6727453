//! Every run counts each file's bytes and calls exactly, and puts them on the right paths.

use scenarios::{Mpi, Scratch, source};
use serde_json::Value;
use std::path::Path;

fn view(scratch: &Scratch, profile: &Path) -> Value {
    scratch.hpcprof().arg(profile).args(["--view", "files", "--json"]).succeed().json()
}

fn find<'a>(report: &'a Value, name: &str) -> Option<&'a Value> {
    let is_it = |row: &&Value| row["path"].as_str().unwrap().ends_with(&format!("/{name}"));
    report["files"].as_array().unwrap().iter().find(is_it)
}

#[track_caller]
fn numbers<const N: usize>(report: &Value, name: &str, keys: [&str; N]) -> [u64; N] {
    let row = find(report, name).unwrap_or_else(|| panic!("no {name} in {}", report["files"]));
    keys.map(|key| row[key].as_u64().unwrap())
}

#[track_caller]
fn moved(report: &Value, name: &str) -> [u64; 2] {
    numbers(report, name, ["read_bytes", "written_bytes"])
}

/// The sentence of the first finding of this kind.
pub fn finding<'a>(report: &'a Value, kind: &str) -> Option<&'a str> {
    report["findings"].as_array().unwrap().iter().find(|it| it["kind"] == kind)?["sentence"]
        .as_str()
}

#[track_caller]
pub fn assert_finding(report: &Value, kind: &str, parts: &[&str]) {
    let has_all = |sentence: &str| parts.iter().all(|part| sentence.contains(part));
    assert!(finding(report, kind).is_some_and(has_all), "{kind}: {:#}", report["findings"]);
}

/// The report of two ranks.
pub fn on_two_ranks(scratch: &Scratch, mpi: Mpi, flags: &[&str], command: &[&str]) -> Value {
    let launcher = mpi.launcher(2);
    let words = flags.iter().copied().chain(launcher.iter().map(String::as_str));
    view(scratch, &scratch.profile(words.chain(command.iter().copied())))
}

#[test]
fn every_interface_counts_each_byte_once() {
    let scratch = Scratch::default();
    let program = scratch.compile("c++", "files/interfaces.cc", &["-lrt"]);
    let profile = scratch.profile([&program]);
    let report = view(&scratch, &profile);
    for (name, bytes) in [
        ("plain", [1000, 3 << 20]),
        ("shared", [0, 1_000_000]),
        ("vectors", [1100, 700]),
        ("copy", [0, 600]),
        ("stdio", [1_000_000, 1_000_000]),
        ("unflushed", [0, 18]),
        ("stream", [0, 600_000]),
        ("aio", [0, 5000]),
        ("threads", [0, 140_000]),
        ("plain2", [0, 0]),
    ] {
        assert_eq!(moved(&report, name), bytes, "{name}");
    }
    let kinds = ["calls", "reads", "writes", "opens", "stats", "syncs"];
    assert_eq!(numbers(&report, "plain", kinds), [11, 1, 3, 1, 2, 3]);
    assert_eq!(numbers(&report, "[not found]", ["stats"]), [1]);
    assert!(["fifo", "null"].iter().all(|name| find(&report, name).is_none()));
    let written = &report["files_kernel"]["written"];
    assert_eq!([&written["not_files"], &written["unattributed"]], [1230, 77_777], "{written}");

    let written = scratch.folded(&profile, &["--metric", "written-bytes"]);
    assert_eq!(written.total(), report["file_totals"]["written_bytes"]);
    assert_eq!(written.through("main;formatted;*;[write"), 1_000_000, "{written}");
    assert_eq!(written.through("main;streams;*;[write"), 600_000, "{written}");
    let [often, seldom] = ["often", "seldom"].map(|it| written.through(&format!("{it};[write")));
    assert!(often + seldom == 1_000_000 && (50_000..500_000).contains(&seldom), "{written}");
    let is_passed_through = |frames: &[String]| {
        let wrapper = frames.iter().position(|it| it.contains("wrappers::"));
        wrapper.is_some_and(|at| {
            frames[at..].iter().any(|it| it.ends_with("write"))
                && !frames[frames.len() - 1].contains("::")
        })
    };
    assert!(scratch.folded(&profile, &[]).only(is_passed_through).0.is_empty());

    let text = scratch.hpcprof().arg(&profile).args(["--view", "files"]).succeed().stdout;
    assert!(text.contains("/stdio\n") && text.contains("76.0 KiB not attributed"), "{text}");
}

#[test]
fn odd_streams_and_mixed_sizes_are_counted_as_they_were() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "files/odd_streams.c", &[]);
    let timed = scratch.hpcrun().args(["-o", "p"]).arg(program).succeed().stdout;
    let report = view(&scratch, &scratch.path().join("p"));
    assert_eq!([moved(&report, "mapped"), moved(&report, "wide")], [[0, 10], [0, 300]]);
    let seconds = find(&report, "mixed").unwrap()["seconds"].as_f64().unwrap();
    assert!(seconds < 1.5 * timed.trim().parse::<f64>().unwrap(), "{seconds} s of {timed}");
}

#[test]
fn fortran_hdf5_and_netcdf_agree_with_strace() {
    let scratch = Scratch::default();
    let (fortran, python) =
        (scratch.compile("gfortran", "files/units.f90", &[]), source("files/arrays.py"));
    let shape = "netcdf grid { dimensions: n = 100000; variables: double t(n); data: t = 1, 2; }";
    std::fs::write(scratch.path().join("grid.cdl"), shape).unwrap();
    let script = format!(
        "rm -f table field field.h5 *.nc; {} && /usr/bin/python3 {} && ncgen -o old.nc grid.cdl && nccopy -4 old.nc new.nc",
        fortran.display(),
        python.display()
    );
    let report = view(&scratch, &scratch.profile(["sh", "-c", &script]));
    let calls = "trace=read,pread64,readv,write,pwrite64,writev";
    scratch
        .command("strace")
        .args(["-f", "-y", "-s0", "-o", "trace", "-e", calls, "sh", "-c", &script])
        .succeed();
    let trace = std::fs::read_to_string(scratch.path().join("trace")).unwrap();
    for name in ["table", "field", "field.h5", "notes", "old.nc", "new.nc"] {
        let traced = ["read", "write"].map(|verb| {
            let is_one = |line: &&str| {
                line.contains(&format!("/{name}>"))
                    && line.split('(').next().unwrap().contains(verb)
            };
            trace
                .lines()
                .filter(is_one)
                .map(|it| it.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
                .sum::<u64>()
        });
        assert!(
            traced[1] >= 10_000 && moved(&report, name) == traced,
            "{name}: {:?}, not {traced:?}",
            moved(&report, name)
        );
    }
}

#[test]
fn a_family_is_one_row_and_leaves_room_for_other_files() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "files/many.c", &[]);
    for (files, told_apart) in [(500, 500), (20_000, 1024)] {
        let profile = scratch.profile([program.to_str().unwrap(), &files.to_string()]);
        let report = view(&scratch, &profile);
        let keys = ["written_bytes", "opens", "files"];
        assert_eq!(numbers(&report, "run7.out.#", keys), [3 * files, files, told_apart]);
        assert_eq!(find(&report, "run7.out.#").unwrap()["more_files"], files > told_apart);
        assert_eq!(moved(&report, "result"), [0, 4]);
    }
}

#[test]
fn a_shell_is_not_charged_with_its_childrens_bytes() {
    let scratch = Scratch::default();
    let script = "dd if=/dev/zero of=rows bs=16 count=300000 2>&-; i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done; echo end >log";
    let report = view(&scratch, &scratch.profile(["-e", "IO", "sh", "-c", script]));
    assert_eq!([moved(&report, "rows"), moved(&report, "log")], [[0, 4_800_000], [0, 4]]);
    let kernel = &report["files_kernel"];
    assert_eq!([&kernel["processes"], &kernel["written"]["unattributed"]], [2, 0], "{kernel}");
    assert_finding(&report, "small-io", &["writes rows in 300,000 calls of 16 bytes"]);
}

#[test]
fn mpi_io_counts_once_and_is_no_finding() {
    for mpi in [Mpi::Open, Mpi::Mpich] {
        let scratch = Scratch::default();
        let program = scratch.compile(&mpi.tool("mpicc"), "files/ranks.c", &[]);
        let report = on_two_ranks(&scratch, mpi, &[], &[program.to_str().unwrap(), "mpi-io"]);
        assert_eq!(moved(&report, "together"), [8 << 20; 2], "{mpi:?}");
        assert_eq!(find(&report, "together").unwrap()["ranks"], serde_json::json!([0, 1]));
        assert_eq!(numbers(&report, "table.#.#", ["files"]), [600]);
        assert_eq!(["lone-io", "shared-opens"].map(|kind| finding(&report, kind)), [None; 2]);
    }
}

#[test]
fn a_lone_writer_and_shared_opens_are_found() {
    let scratch = Scratch::default();
    let program = scratch.compile("mpicc.openmpi", "files/ranks.c", &[]);
    let run = |mode| on_two_ranks(&scratch, Mpi::Open, &[], &[program.to_str().unwrap(), mode]);
    assert_finding(
        &run("lone"),
        "lone-io",
        &["Rank 0 does", "checkpoint (ranks.c:", "writes checkpoint"],
    );
    assert_finding(
        &run("same"),
        "shared-opens",
        &["2 ranks open the same 300 files", "load_tables"],
    );
}
