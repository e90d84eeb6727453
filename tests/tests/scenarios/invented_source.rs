//! A new kind of measurement is one folder: the agent is built with a source that nothing else has
//! heard of, and the released programs carry its metric to every output.

use libsampler::profile::{Key, Record};
use scenarios::{Scratch, every_command, processes, records, repository, source};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// Builds the agent from a copy of its source, with one more folder and its name in the list.
fn agent_with_naps(scratch: &Scratch) -> PathBuf {
    let copy = scratch.new_path("copy");
    fs::create_dir(&copy).unwrap();
    let parts = ["libsampler", "Cargo.toml", "Cargo.lock"].map(|part| repository().join(part));
    scratch.command("cp").arg("-r").args(parts).arg(&copy).succeed();
    let edit = |file: PathBuf, start: &str, change: &dyn Fn(&str) -> String| {
        let text = fs::read_to_string(&file).unwrap();
        let line = text.lines().find(|line| line.starts_with(start)).expect(start);
        fs::write(file, text.replace(line, &change(line))).unwrap();
    };
    edit(copy.join("Cargo.toml"), "members", &|_| r#"members = ["libsampler"]"#.into());

    let sources = copy.join("libsampler/src/agent/sources");
    fs::create_dir(sources.join("naps")).unwrap();
    fs::copy(source("invented/source.rs"), sources.join("naps/mod.rs")).unwrap();
    edit(sources.join("mod.rs"), "pub type All", &|line| {
        line.replace("pub type All", "mod naps;\npub type All = (Listed, naps::Naps);\ntype Listed")
    });

    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("invented");
    let build = "rustc --quiet --offline --release --lib --crate-type cdylib --features agent \
                 --no-default-features --config profile.release.panic='abort' \
                 --config profile.release.lto=true --config profile.release.codegen-units=1";
    let cargo = scratch.command(env!("CARGO")).args(build.split_whitespace());
    let cargo = cargo.arg("--manifest-path").arg(copy.join("libsampler/Cargo.toml"));
    cargo.arg("--target-dir").arg(&target).args(["--", "-Clink-arg=-Wl,-z,now"]).succeed();
    target.join("release/liblibsampler.so")
}

#[test]
fn its_metric_reaches_every_output_and_its_panics_harm_nothing() {
    let scratch = Scratch::default();
    let preload = format!("LD_PRELOAD={}", agent_with_naps(&scratch).display());
    let program = scratch.compile("cc", "invented/naps.c", &[]);
    let profile = scratch.path().join("DIR");
    let run = scratch.hpcrun().args(["-t", "-o", "DIR", "env", &preload]).arg(program).succeed();
    assert_eq!(run.stdout, "done\n");

    let process = processes(&profile).into_iter().find(|it| it.id.exec == 1).unwrap();
    let metric = process.metrics.iter().position(|it| it.name == "naps").unwrap();
    let values = process.tracks.iter().flat_map(|track| &track.values);
    let values = values.filter(|value| usize::from(value.metric) == metric);
    let mut keyed = BTreeMap::new();
    values.for_each(|it| *keyed.entry(it.key.clone().unwrap()).or_default() += it.amount);
    let long = Key::Text(String::from("long").into());
    assert_eq!(keyed, BTreeMap::from([(long, 3000), (Key::Number(100), 700)]));
    let spans = records(&profile).into_iter().flat_map(|record| match record {
        Record::Trace(chunk) => chunk.durations_ns,
        _ => Vec::new(),
    });
    // The others are the waits that the collector found.
    let asked = spans.filter(|ns| [100_000, 3_000_000].contains(ns));
    assert_eq!(asked.sum::<u64>(), 3_700_000);

    let hpcprof = |line: &str| scratch.hpcprof().args(line.split(' ')).succeed().stdout;
    for line in every_command() {
        hpcprof(&line);
    }
    for input in ["DIR", "db"] {
        let stacks = scratch.folded(input.as_ref(), &["--metric", "naps"]);
        let paths = ["main;tired;nap;doze", "restless;nap;doze"].map(|it| stacks.through(it));
        assert_eq!((paths, stacks.total()), ([3000, 700], 3700), "{stacks}");
        let report = hpcprof(&format!("{input} --metric naps"));
        for words in ["winks", "as asked for", "tired", "an error of its own"] {
            assert!(report.contains(words), "no {words} in {report}");
        }
    }
    assert!(fs::read_to_string(scratch.path().join("csv")).unwrap().contains("naps"));
    scratch.folded(&profile, &[]).assert_share("main;hot_leaf", 0.5);
    assert_eq!(scratch.report(&profile)["dropped_samples"], 1);
}
