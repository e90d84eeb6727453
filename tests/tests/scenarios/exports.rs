//! Other projects' readers find in each export what is in the profile.

use scenarios::{Scratch, repository};
use serde_json::Value;
use std::path::{Path, PathBuf};

pub const MARKUP: &str = r#"</script><img>"one" &amp; 'two'"#;
const FORMULA: &str = r#"=SUM(1,"2")"#;

/// Each format, and the seconds by which its rounding may change a function's or a rank's time.
const FORMATS: [(&str, f64); 5] =
    [("folded", 1e-3), ("csv", 1e-3), ("pprof", 1e-3), ("hpctoolkit", 1e-3), ("firefox", 0.05)];

/// A traced profile of two threads, whose names and source are full of other formats' syntax.
pub fn awkward_profile(scratch: &Scratch) -> PathBuf {
    let source = "viewer/awkward_names.cc";
    let bare = scratch.compile("g++", source, &["-DBARE", "-g0", "-c", "-fno-ipa-icf"]);
    let names =
        [("markup", MARKUP), ("formula", FORMULA), ("semicolon", "a;b"), ("accented", "größe")];
    let program = scratch.compile("g++", source, &[bare.to_str().unwrap()]);
    let renames = names.map(|(old, new)| format!("--redefine-sym={old}={new}"));
    scratch.command("objcopy").args(renames).arg(&program).succeed();
    scratch.profile(["-t".as_ref(), program.as_os_str()])
}

pub fn read(scratch: &Scratch, profile: &Path, format: &str, flags: &[&str]) -> Value {
    let export = scratch.new_path(format);
    let command = scratch.hpcprof().arg("export").arg(profile).args(["--format", format, "-o"]);
    command.arg(&export).args(flags).succeed();
    let python = repository().join("target/readers/bin/python");
    assert!(python.exists(), "the readers are not installed: run tests/install-readers.sh");
    let reader = repository().join(format!("tests/readers/read_{format}.py"));
    scratch.command(python).arg("-B").arg(reader).arg(export).succeed().json()
}

fn seconds(scratch: &Scratch, profile: &Path, flags: &[&str]) -> f64 {
    scratch.folded(profile, flags).total() as f64 / 1e6
}

#[track_caller]
fn assert_near(found: &Value, wanted: f64, slack: f64, what: &str) {
    let near = (found.as_f64().unwrap_or(f64::NAN) - wanted).abs() <= slack;
    assert!(near, "{what}: {found} s, not {wanted}");
}

/// Hatchet cuts names short, and so adds `f@plt`, `f.cold` and `f<int>` to `f`.
fn as_read<'a>(name: &'a str, format: &str) -> &'a str {
    let cuts: &[&str] = if format == "hpctoolkit" { &[" [", ".", "@", "(", "<"] } else { &[] };
    &name[..cuts.iter().filter_map(|cut| name.find(cut)).min().unwrap_or(name.len())]
}

/// Compares the total, each rank and the costliest function. Returns what each reader found.
pub fn assert_readers_agree(scratch: &Scratch, profile: &Path) -> [Value; FORMATS.len()] {
    let report = scratch.report(profile);
    let processes = report["processes"].as_array().unwrap().iter();
    let ranks = processes.map(|it| it.get("rank").expect("the key is there even when it is null"));
    let ranks = Vec::from_iter(ranks.filter(|it| !it.is_null()).map(Value::to_string));
    let stacks = scratch.folded(profile, &[]).0;
    let own = |name: &str, format: &str| -> u64 {
        let rows = stacks.iter().filter(|(path, _)| as_read(path.last().unwrap(), format) == name);
        rows.map(|row| row.1).sum()
    };
    let is_plain =
        |name: &&String| name.chars().all(|c| c.is_ascii_alphanumeric() || "_:".contains(c));
    let leaves = stacks.iter().filter_map(|(path, _)| path.last()).filter(is_plain);
    let hottest = leaves.max_by_key(|name| own(name, "folded")).unwrap();

    FORMATS.map(|(format, slack)| {
        let by_rank = (format == "csv" && !ranks.is_empty()).then_some("--by-rank");
        let found = read(scratch, profile, format, by_rank.as_slice());
        assert_near(&found["total"], report["cpu_seconds"].as_f64().unwrap(), 1e-3, format);
        if format != "folded" {
            let what = format!("{hottest} in {format}");
            let wanted = own(hottest, format) as f64 / 1e6;
            assert_near(&found["functions"][hottest], wanted, slack, &what);
            for rank in &ranks {
                let wanted = seconds(scratch, profile, &["--rank", rank]);
                assert_near(
                    &found["ranks"][rank],
                    wanted,
                    1e-3,
                    &format!("rank {rank} in {format}"),
                );
            }
        }
        found
    })
}

#[test]
fn names_lines_threads_and_traces_survive() {
    let scratch = Scratch::default();
    let profile = awkward_profile(&scratch);
    let [folded, csv, pprof, hpctoolkit, firefox] = assert_readers_agree(&scratch, &profile);

    let spent = |reading: &Value, name: &str| reading[name].as_f64().is_some_and(|it| it > 0.05);
    for name in [MARKUP, "a;b", "größe"] {
        for reading in [&csv, &pprof, &firefox] {
            assert!(spent(&reading["functions"], name), "{name} in {reading}");
        }
    }
    assert!(spent(&csv["functions"], &format!("'{FORMULA}")), "{csv}");
    assert!(spent(&hpctoolkit["functions"], r"gr\u{f6}\u{df}e"), "{hpctoolkit}");
    assert!(spent(&folded["inclusive"], "a,b") && !spent(&folded["inclusive"], "b"), "{folded}");

    let is_hot_line = |line: &str| line.starts_with("spin ") && line.ends_with(".cc:13 (inline)");
    assert!(
        pprof["lines"].as_array().unwrap().iter().filter_map(Value::as_str).any(is_hot_line),
        "{pprof}"
    );

    let worker = seconds(&scratch, &profile, &["--thread", "1"]);
    assert_near(&pprof["threads"]["1"], worker, 1e-3, "the worker in pprof");
    assert_near(&hpctoolkit["threads"]["1"], worker, 1e-3, "the worker in hpctoolkit");
    assert_eq!(firefox["tracks"], 2);
    assert!(hpctoolkit["traced"][0].as_f64().unwrap() > 0.75, "{hpctoolkit}");
    let perfetto = read(&scratch, &profile, "perfetto", &[]);
    assert_near(&perfetto["total"], seconds(&scratch, &profile, &[]), 1e-3, "perfetto");
    assert!(spent(&perfetto["functions"], "spin"), "{perfetto}");
    for format in FORMATS.map(|it| it.0).into_iter().chain(["perfetto"]) {
        let found = read(&scratch, &profile, format, &["--thread", "1"]);
        assert_near(&found["total"], worker, 1e-3, &format!("--thread 1 in {format}"));
    }
}

#[test]
fn outputs_get_a_name_and_replace_no_data() {
    let scratch = Scratch::default();
    let profile = scratch.profile(["true"]);
    let export = |format| scratch.hpcprof().arg("export").arg(&profile).args(["--format", format]);
    for (format, ending) in [
        ("pprof", "pb.gz"),
        ("firefox", "firefox.json"),
        ("perfetto", "pftrace"),
        ("hpctoolkit", "hpctoolkit"),
    ] {
        assert!(export(format).succeed().stderr.contains(ending));
        assert!(profile.with_extension(ending).exists());
    }
    assert!(export("hpctoolkit").finish().stderr.contains("not empty"));
    assert!(export("csv").arg("--by-rank").finish().stderr.contains("has no ranks"));
    let without_keys = export("csv").args(["--by-key", "--metric", "cpu"]).finish();
    assert!(without_keys.stderr.contains("no exported metric has keys"));
    assert!(export("pprof").arg("--by-rank").finish().stderr.contains("needs --format csv"));

    let database = scratch.new_path("database");
    scratch.hpcprof().arg("merge").arg(&profile).arg("-o").arg(&database).succeed();
    let files = profile.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let records = files.into_iter().find(|it| it.extension() == Some("hpcrs".as_ref())).unwrap();
    for command in ["html DIR -o", "export DIR --format csv -o", "diff --base DIR --new DIR --html"]
    {
        for victim in [&database, &records] {
            let words = command.split(' ');
            let words = words.map(|it| if it == "DIR" { profile.as_os_str() } else { it.as_ref() });
            let refused = scratch.hpcprof().args(words).arg(victim).finish();
            assert!(refused.stderr.contains("holds a profile"), "{refused:?}");
        }
    }
    assert_eq!(export("csv").args(["-o", "-"]).succeed().stdout, export("csv").succeed().stdout);
    scratch.report(&profile);
    scratch.report(&database);
}
