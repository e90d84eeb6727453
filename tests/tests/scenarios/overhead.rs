//! `hpcrun-rs --overhead`.

use scenarios::Scratch;

fn compare(scratch: &Scratch, flags: &[&str], script: &str) -> (String, serde_json::Value) {
    let json = scratch.new_path("json");
    let hpcrun = scratch.hpcrun().args(["--overhead", "--runs=4"]).args(flags).arg("--json");
    let text = hpcrun.arg(&json).args(["sh", "-c", script]).succeed().stdout;
    (text, serde_json::from_slice(&std::fs::read(json).unwrap()).unwrap())
}

#[test]
fn a_planted_cost_is_found_and_no_profile_is_left() {
    let scratch = Scratch::default();
    let (text, json) = compare(&scratch, &["-t"], r#"[ -z "$LD_PRELOAD" ] || sleep 0.7"#);
    assert!(text.contains("% slower"), "{text}");
    assert!(json["low_percent"].as_f64().unwrap() > 20.0, "{json}");
    assert_eq!(scratch.path().read_dir().unwrap().count(), 1);
}

#[test]
fn cpu_time_includes_processes_that_left_their_parents() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "events/blocks_signals_directly.c", &[]);
    let (text, json) = compare(&scratch, &[], &format!("({} &) | cat", program.display()));
    assert!(json["cpu_seconds"]["native"].as_f64().unwrap() >= 0.5, "{json}");
    assert!(json["agent"]["samples_per_run"].as_u64().unwrap() > 10, "{json}");
    assert!(text.contains("agent's own account") && text.contains("from its parts"), "{text}");
    let part = |name: &str| json["accounted"][name].as_f64().unwrap();
    assert!(
        part("least_percent") > 0.0 && part("percent_of_cpu") <= part("most_percent"),
        "{json}"
    );
    assert!(part("percent_of_cpu") > part("handler_percent") + part("collector_percent"), "{json}");
}

#[test]
fn every_run_reads_the_whole_input_file() {
    let scratch = Scratch::default();
    std::fs::write(scratch.path().join("input"), "line\n").unwrap();
    let input = std::fs::File::open(scratch.path().join("input")).unwrap();
    let hpcrun = scratch.hpcrun().args(["--overhead", "--runs", "2", "grep", "line"]);
    hpcrun.with(|command| command.stdin(input)).succeed();
}

#[test]
fn a_failed_run_is_an_error() {
    let scratch = Scratch::default();
    let script = "echo >> count; [ $(wc -l < count) -lt 4 ] || { echo out of luck >&2; exit 3; }";
    let outcome = scratch.hpcrun().args(["--overhead", "sh", "-c", script]).finish();
    assert_eq!((outcome.status, &*outcome.stdout), (1, ""));
    for words in ["run 1 of 7 failed", "exit status: 3", "out of luck"] {
        assert!(outcome.stderr.contains(words), "{}", outcome.stderr);
    }
}

#[test]
fn mistakes_are_refused_before_any_run_and_leave_nothing() {
    let scratch = Scratch::default();
    let overhead = || scratch.hpcrun().arg("--overhead");
    for (run, words) in [
        (overhead().args(["--json", "no/such"]), "give --json another path"),
        (overhead().args(["--json", "new", "-e", "cpu-clock,cpu-clock@f9"]), "two rates"),
        (overhead().env("PMI_RANK", "1").env("PMI_SIZE", "2"), "before the launcher"),
    ] {
        let outcome = run.args(["touch", "ran"]).finish();
        assert!(outcome.status == 1 && outcome.stderr.contains(words), "{}", outcome.stderr);
    }
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
}

#[test]
fn an_interrupted_run_is_no_data_point_even_if_it_succeeds() {
    let scratch = Scratch::default();
    let hpcrun = scratch.hpcrun().args(["--overhead", "--json", "result"]);
    let outcome = hpcrun.args(["sh", "-c", "kill -INT $PPID"]).finish();
    assert!(outcome.status == 1 && outcome.stderr.contains("interrupted"), "{}", outcome.stderr);
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
}
