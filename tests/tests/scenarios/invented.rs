//! Measurements that no part of hpcprof-rs has heard of: metrics, frames and a device's track.

use crate::exports::read;
use crate::reading::assert_every_command_takes;
use crate::viewer::{assert_shows, page, tour};
use libsampler::metric::{self, Descriptor};
use libsampler::profile::*;
use scenarios::{Scratch, file_of, made_up_rank};
use serde_json::json;
use std::path::{Path, PathBuf};

const ENERGY: Descriptor = Descriptor {
    name: "energy",
    unit: Unit::Count,
    counted: Some("joules"),
    role: Role::Other,
    accuracy: Accuracy::Exact,
    combine: Combine::Sum,
    keys: Some("part"),
    source: "meter",
    caveat: None,
    description: "What the node drew",
};
const QUEUE: Descriptor = Descriptor {
    name: "queue",
    counted: None,
    combine: Combine::Max,
    keys: Some("peer"),
    description: "The longest queue",
    ..ENERGY
};
const DEVICE: Descriptor = Descriptor {
    name: "device",
    role: Role::Other,
    source: "driver",
    description: "Time on a device",
    ..metric::CPU
};

const SCRIPT: &str = "import solver\ndef step():\n    relax()\n    exchange()\n";
const MILLISECOND: u64 = 1_000_000;

/// Rank 1 measures twice what rank 0 does.
fn rank(number: u32, script: &Path) -> Vec<u8> {
    let scale = u64::from(number) + 1;
    let mut process = made_up_rank(number, 2, &[("main", 100)]);
    let [energy, queue, device] = [ENERGY, QUEUE, DEVICE].map(|it| process.metric_index(it.into()));
    let step = |line| {
        let (name, file) = ("Solver.step".into(), script.to_str().map(Into::into));
        Frame::Named(
            NamedFrame { kind: FrameKind::Function, name, file, line, first_line: 2 }.into(),
        )
    };
    let value =
        |node, metric, key, amount| Value { node, metric, key, amount: amount * scale, samples: 0 };
    let text = |key: &str| Some(Key::Text(key.to_owned().into()));

    let thread = &mut process.tracks[0];
    let [relax, exchange] = [3, 4].map(|line| thread.add_node(Some(0), step(line)));
    let marker = thread.add_node(Some(exchange), Frame::named(FrameKind::Marker, "cooling"));
    let partial = thread.add_node(None, Frame::named(FrameKind::Partial, "torn frame"));
    thread.values.extend([
        value(relax, energy, text("cores"), 300),
        value(relax, energy, text("memory"), 100),
        value(marker, energy, text("cores"), 50),
        value(partial, energy, None, 10),
        value(relax, queue, Some(Key::Number(7)), 30),
        value(exchange, queue, Some(Key::Number(7)), 20),
        value(marker, queue, Some(Key::Number(9)), 25),
    ]);

    let name = "GPU 0 stream 7".into();
    let mut stream = Track {
        kind: TrackKind::Stream,
        index: 5,
        name,
        end_ns: process.wall_ns,
        ..Track::default()
    };
    let launcher = stream.add_node(None, step(3));
    let kernel = stream.add_node(Some(launcher), Frame::named(FrameKind::Operation, "stencil"));
    stream.values.push(value(kernel, device, None, 20 * MILLISECOND));
    process.tracks.push(stream);
    let spans = TraceChunk {
        process: process.id.clone(),
        track: 5,
        gaps_us: vec![1000, 50_000],
        nodes: vec![kernel; 2],
        durations_ns: vec![10 * MILLISECOND * scale; 2],
        ..TraceChunk::default()
    };
    [file_of([process]), Record::Trace(spans).encode()].concat()
}

/// A profile directory, and the database that is merged from it.
fn inputs(scratch: &Scratch) -> [PathBuf; 2] {
    let script = scratch.path().join("solver.py");
    std::fs::write(&script, SCRIPT).unwrap();
    let profile =
        scratch.directory_of(&[("a.hpcrs", rank(0, &script)), ("b.hpcrs", rank(1, &script))]);
    let database = scratch.new_path("database");
    scratch.hpcprof().args(["merge", "--strict"]).arg(&profile).arg("-o").arg(&database).succeed();
    [profile, database]
}

fn run(scratch: &Scratch, line: &str, input: &Path) -> scenarios::Outcome {
    scratch.hpcprof().args(line.split(' ')).arg(input).succeed()
}

#[test]
fn values_keep_their_paths_and_combine_as_their_metric_says() {
    let scratch = Scratch::default();
    for input in inputs(&scratch) {
        assert_every_command_takes(&input);
        let folded =
            |flags| run(&scratch, &format!("export --format folded {flags}"), &input).stdout;
        assert_eq!(
            folded("--metric energy"),
            "[partial: torn frame] 30\nmain;Solver.step 1200\nmain;Solver.step;[cooling] 150\n"
        );
        assert_eq!(
            folded("--metric queue"),
            "main;Solver.step 60\nmain;Solver.step;[cooling] 50\n"
        );
        assert_eq!(
            folded("--metric queue --rank 0"),
            "main;Solver.step 30\nmain;Solver.step;[cooling] 25\n"
        );
        assert_eq!(folded("--metric device --thread 5"), "Solver.step;stencil 60000\n");
    }
}

#[test]
fn every_view_gives_units_keys_and_maxima() {
    let scratch = Scratch::default();
    for input in inputs(&scratch) {
        for order in ["top-down", "bottom-up", "flat"] {
            let line = |metric| format!("report --view {order} --metric {metric}");
            let view =
                |metric| run(&scratch, &(line(metric) + " --json"), &input).json()["view"].take();
            let step = |view: &serde_json::Value| {
                let mut rows = view["rows"].as_array().unwrap().iter();
                let row = rows.find(|row| row["name"] == "Solver.step").unwrap();
                json!([
                    row["place"],
                    row["inclusive"],
                    row["exclusive"],
                    row["inclusive_spread"]["min"]
                ])
            };
            let (energy, queue) = (view("energy"), view("queue"));
            assert_eq!(step(&energy), json!(["solver.py:2", 1350.0, 1200.0, 450.0]));
            assert_eq!(step(&queue), json!(["solver.py:2", 60.0, 60.0, 30.0]));
            assert_eq!(
                json!([energy["unit"], energy["total"], queue["total"]]),
                json!(["joules", 1380.0, 60.0])
            );
            let rows =
                json!([{"key": "cores", "amount": 1050.0}, {"key": "memory", "amount": 300.0}]);
            assert_eq!(energy["by_key"], json!({"keys": "part", "rows": rows}));
            assert_eq!(queue["by_key"]["rows"][0], json!({"key": "7", "amount": 60.0}));

            let text = run(&scratch, &line("energy"), &input).stdout;
            assert!(text.contains("energy: 1,380 joules in all · What the node drew"), "{text}");
            assert!(text.ends_with("76.1%   1,050  cores\n21.7%     300  memory\n"), "{text}");
            assert!(run(&scratch, &line("queue"), &input).stdout.contains("queue: 60 at most"));
        }
        let listing =
            run(&scratch, "report --json --source Solver.step --metric queue", &input).json();
        let line = &listing["source"][0]["lines"][3];
        assert_eq!(
            json!([line["text"], line["exclusive"], line["inclusive"]]),
            json!(["    exchange()", 40.0, 50.0])
        );
    }
}

#[test]
fn a_stream_is_no_thread_and_changes_no_conclusion() {
    let scratch = Scratch::default();
    let plain = [0, 1].map(|number| made_up_rank(number, 2, &[("main", 100)]));
    let plain = scratch.directory_of(&[("a.hpcrs", file_of(plain))]);
    let [profile, database] = inputs(&scratch);
    let mut report = scratch.report(&database);
    for process in report["processes"].as_array_mut().unwrap() {
        let tracks = process.as_object_mut().unwrap().remove("other_tracks");
        assert_eq!(
            tracks,
            Some(json!([{"number": 5, "kind": "stream", "name": "GPU 0 stream 7"}]))
        );
    }
    assert_eq!(report, scratch.report(&plain));
    let alone = run(&scratch, "report --json --rank 1 --metric device", &profile).json();
    assert_eq!(alone["view"].get("spread_over"), Some(&json!(null)));
    assert_eq!(alone["view"]["rows"][1]["exclusive"], 0.04);

    let diff = |new| {
        scratch
            .hpcprof()
            .args(["diff", "--base"])
            .arg(&plain)
            .arg("--new")
            .arg(new)
            .succeed()
            .stdout
    };
    let answer = |new| diff(new).split("\nBase ").next().unwrap().to_owned();
    assert_eq!(answer(&profile), answer(&plain));
}

#[test]
fn other_projects_read_them_from_the_exports() {
    let scratch = Scratch::default();
    let [_, database] = inputs(&scratch);
    let csv = run(&scratch, "export --format csv", &database).stdout;
    let mut rows = csv.lines();
    let columns = r#""energy_self_joules","energy_total_joules","queue_self","queue_total""#;
    assert!(rows.next().unwrap().ends_with(columns), "{csv}");
    assert!(rows.next().unwrap().ends_with(",0,0.06,0,1380,0,60"), "{csv}");
    for format in ["pprof", "firefox"] {
        let found = read(&scratch, &database, format, &["--metric", "device"]);
        let seconds = found["functions"]["stencil"].as_f64();
        assert!(seconds.is_some_and(|it| (it - 0.06).abs() < 1e-6), "{format}: {found}");
    }
    let found = read(&scratch, &database, "hpctoolkit", &[]);
    assert!((found["total"].as_f64().unwrap() - 0.2).abs() < 1e-6, "{found}");
    // The threads have no timeline here, and only the streams after them have.
    assert_eq!(found["traced"], json!([0.0, 0.02, 0.0, 0.04]));
}

#[test]
fn exports_keep_their_keys() {
    let scratch = Scratch::default();
    let [_, database] = inputs(&scratch);
    let csv = run(&scratch, "export --format csv --by-key --by-rank", &database).stdout;
    let is_row =
        |row: &str| row.starts_with("1,") && row.ends_with(r#""part","memory",200,"joules""#);
    assert!(csv.lines().any(is_row), "{csv}");
    let found = read(&scratch, &database, "perfetto", &[]);
    assert_eq!(found["totals"]["energy by part: cores"], 1050.0);
    assert!(found["tracks"].as_array().unwrap().contains(&json!("GPU 0 stream 7")), "{found}");
    assert!((found["functions"]["stencil"].as_f64().unwrap() - 0.06).abs() < 1e-6, "{found}");
    let found = read(&scratch, &database, "pprof", &["--metric", "energy"]);
    assert!(found["labels"].as_str().unwrap().contains("1050.0ns (77.78%): cores"), "{found}");
}

#[test]
fn the_viewer_shows_them() {
    let scratch = Scratch::default();
    let [_, database] = inputs(&scratch);
    let views = tour(&scratch, &page(&scratch, &database));
    assert_shows(&views, "Top-down", &["main app", "energy 1,380 joules queue 60"]);
    assert_shows(&views, "Timeline", &["rank 1, GPU 0 stream 7", "stencil"]);
    assert_shows(&views, "By part", &["cores 1,050 joules"]);
}
