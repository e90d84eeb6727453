//! Python's frames among native ones, in Debian's interpreter and in conda-forge's.

use libsampler::unwind::python::{LAYOUTS, line_at};
use scenarios::{Mpi, Scratch, Stacks, installed, pythons, source};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};

const DEBIAN: &str = "/usr/bin/python3";
const OFTEN: [&str; 2] = ["-e", "CPUTIME@f1000"];

/// The profile of a script in `programs/python`, and what the script printed.
fn run(scratch: &Scratch, flags: &[&str], python: &Path, words: &str) -> (PathBuf, String) {
    println!("{} {words}", python.display());
    let (profile, mut words) = (scratch.new_path("profile"), words.split(' '));
    let script = source("python").join(words.next().unwrap());
    let command = scratch.hpcrun().arg("-o").arg(&profile).args(flags).arg(python).arg(script);
    (profile, command.args(words).succeed().stdout)
}

#[track_caller]
fn assert_whole(report: &Value, least: f64) {
    let [samples, partial, dropped] =
        ["samples", "partial_samples", "dropped_samples"].map(|key| report[key].as_f64().unwrap());
    println!("{samples} samples, {partial} partial, {dropped} dropped");
    assert!(samples > 200.0 && 1.0 - (partial + dropped) / samples >= least);
}

#[track_caller]
fn finding(report: &Value, kind: &str) -> String {
    let mut all = report["findings"].as_array().unwrap().iter();
    let found = all.find(|it| it["kind"] == kind);
    found.unwrap_or_else(|| panic!("{}", report["findings"])).to_string()
}

fn has_frame(stacks: &Stacks, name: &str) -> bool {
    stacks.0.iter().any(|(frames, _)| frames.iter().any(|frame| frame == name))
}

#[test]
fn each_shape_of_stack_has_the_time_that_the_script_measured() {
    for python in pythons() {
        let scratch = Scratch::default();
        let (profile, printed) = run(&scratch, &OFTEN, &python, "shapes.py");
        assert_whole(&scratch.report(&profile), 0.99);
        let stacks = scratch.folded(&profile, &[]);
        for (name, seconds) in printed.lines().map(|line| line.split_once(' ').unwrap()) {
            let found = stacks.through(&format!("timed;*;{name}")) as f64 / 1e6;
            let ratio = found / seconds.parse::<f64>().unwrap();
            println!("{name}: {ratio:.3} of its own timer's {seconds} s");
            assert!((0.8..1.2).contains(&ratio), "{stacks}");
        }
        for path in [
            "method;*;__init__;*;spin",
            "method;*;step;*;größe;*;spin",
            "callback;*;ffi_call;*;compare;*;spin",
            "generator;*;relay;*;produce;*;spin",
            "coroutine;*;run;*;task;*;awaited;*;spin",
            "released;*;deflate",
            "recompiled;*;first;*;spin",
            "recompiled;*;other;*;spin",
        ] {
            assert!(stacks.through(path) > 200_000, "{path} in\n{stacks}");
        }
        for path in ["compare;ffi_call", "deflate;released", "produce;relay", "spin;descend"] {
            stacks.assert_never(path);
        }
        let at_bottom = stacks.only(|frames| frames.iter().any(|it| it == "deep"));
        let depth = |frames: &[String]| frames.iter().filter(|it| *it == "descend").count();
        assert!(at_bottom.only(|frames| depth(frames) == 601).total() > 200_000, "{at_bottom}");
        for name in ["Solver.__init__", "Solver.step", "Solver.step.<locals>.größe"] {
            assert!(has_frame(&stacks, name), "{name} in\n{stacks}");
        }
        let blocked = scratch.folded(&profile, &["--metric", "blocked", "--idle-threads"]);
        assert!(blocked.through("run;*;nap") > 150_000, "{blocked}");
    }
}

/// Python 3.9 itself has no link to the outer frames then.
#[test]
fn code_that_catches_a_thrown_exception_has_its_callers_or_is_partial() {
    for python in pythons() {
        let scratch = Scratch::default();
        let stacks = scratch.folded(&run(&scratch, &OFTEN, &python, "thrown.py").0, &[]);
        let working = stacks.only(|frames| frames.iter().any(|it| it == "work"));
        let version = scratch.command(&python).arg("-V").succeed().stdout;
        let is_linked = !version.starts_with("Python 3.9.");
        let outer = if is_linked { "throw" } else { "[partial" };
        assert!(working.share(&format!("{outer};*;pass_on;*;catch;*;work")) > 0.95, "{stacks}");
    }
}

#[test]
fn samples_between_two_frames_are_whole_and_under_their_true_callers() {
    for python in pythons() {
        let scratch = Scratch::default();
        let (profile, _) = run(&scratch, &["-e", "CPUTIME@f3000"], &python, "yields.py");
        assert_whole(&scratch.report(&profile), 0.997);
        let stacks = scratch.folded(&profile, &[]);
        let callers = ["by_loop", "by_native_code", "by_generator;*;relay"];
        let known: u64 = callers.map(|it| stacks.through(&format!("{it};*;produce"))).iter().sum();
        assert!(known > 200_000 && known == stacks.through("produce"), "{stacks}");
        stacks.assert_never("returned;*;produce");
    }
}

#[test]
fn a_stack_that_is_too_deep_keeps_its_order() {
    let script = "import sys\nsys.setrecursionlimit(9000)\ndef down(n):\n    \
                  down(n - 1) if n else sum(range(20000000))\ndown(2000)";
    for python in pythons() {
        let scratch = Scratch::default();
        let stacks =
            scratch.folded(&scratch.profile([python.to_str().unwrap(), "-c", script]), &[]);
        assert!(stacks.share("down;*;down") > 0.3, "{python:?}");
        stacks.assert_never("down;*;__libc_start_main");
    }
}

#[test]
fn the_interpreter_is_folded_away_and_lines_are_known() {
    let scratch = Scratch::default();
    let (profile, _) = run(&scratch, &[], Path::new(DEBIAN), "shapes.py");
    let read = |flags: &[&str]| scratch.hpcprof().arg(&profile).args(flags).succeed();
    let [folded, unfolded] = [&[][..], &["--unfold"]]
        .map(|flags| read(&[flags, &["--view", "top-down", "--threshold", "0"]].concat()).stdout);
    assert!(folded.contains("Solver.step") && !folded.contains("_PyEval_"), "{folded}");
    assert!(unfolded.contains("_PyEval_EvalFrameDefault"), "{unfolded}");

    let listing = read(&["--source", "spin"]).stdout;
    let has_cost = |code| listing.lines().any(|line| line.contains(code) && line.contains('%'));
    assert!(has_cost("for _ in range(20000):") && !has_cost("class Solver"), "{listing}");

    let export = |format| {
        let words = ["--format", format, "-o", format];
        scratch.hpcprof().arg("export").arg(&profile).args(words).succeed();
        scratch.command("zgrep").args(["-aq", "Solver.step"])
    };
    export("pprof").arg("pprof").succeed();
    export("firefox").arg("firefox").succeed();
    export("perfetto").arg("perfetto").succeed();
    export("csv").arg("csv").succeed();
    export("hpctoolkit").arg("hpctoolkit/meta.db").succeed();
}

#[test]
fn lines_agree_with_the_interpreters_own() {
    for python in pythons() {
        let scratch = Scratch::default();
        let printed = scratch.command(&python).arg(source("python/line_tables.py")).succeed();
        assert!(printed.stdout.lines().count() > 200);
        for row in printed.stdout.lines() {
            let lists = row.split(';').map(|it| serde_json::from_str::<Vec<u32>>(it).unwrap());
            let [head, table, lines] = Vec::from_iter(lists).try_into().unwrap();
            let table = Vec::from_iter(table.into_iter().map(|byte| byte as u8));
            let found =
                (0..lines.len() as u32).map(|at| line_at(head[0] as u8, &table, head[1], at));
            assert_eq!(Vec::from_iter(found.map(|it| it.unwrap_or(0))), lines, "{python:?} {row}");
        }
    }
}

#[test]
fn the_offsets_are_those_of_each_versions_headers() {
    let script = scenarios::repository().join("scripts/python-layouts");
    let kept = scenarios::repository().join("libsampler/src/unwind/python/layouts.rs");
    let kept = fs::read_to_string(kept).unwrap();
    assert_eq!(kept.matches("minor:").count(), LAYOUTS.len());
    for python in pythons() {
        let printed = Scratch::default().command(&script).arg(python).succeed().stdout;
        let row = printed.split_once("= [\n").unwrap().1.strip_suffix("];\n").unwrap();
        assert!(row.contains("minor:") && kept.contains(row), "{row}");
    }
}

#[test]
fn waiting_for_the_gil_is_named_and_blamed_on_its_holder() {
    for python in pythons() {
        let scratch = Scratch::default();
        let (profile, printed) = run(&scratch, &[], &python, "contended.py");
        let report = scratch.report(&profile);
        let blocked = scratch.folded(&profile, &["--metric", "blocked", "--idle-threads"]);
        if printed.trim() == "free" {
            blocked.assert_never("[waiting for the GIL");
            assert!(!report["findings"].to_string().contains("GIL"), "{report}");
            continue;
        }
        assert!(blocked.through("poll;*;[waiting for the GIL") > 700_000, "{blocked}");
        let blame = scratch.folded(&profile, &["--metric", "gil-blame"]);
        assert!(blame.share("hog") > 0.9 && blame.total() > 300_000, "{blame}");
        let found = finding(&report, "gil-contention");
        assert!(found.contains("while hog (contended.py:"), "{found}");
        assert!(!report["findings"].to_string().contains("have no work"), "{report}");
    }
}

#[test]
fn slow_imports_get_a_finding_with_their_line() {
    let scratch = Scratch::default();
    fs::write(scratch.path().join("heavy.py"), "import time\ntime.sleep(1.5)\n").unwrap();
    fs::write(scratch.path().join("main.py"), "import json\nimport heavy\n").unwrap();
    fs::write(scratch.path().join("light.py"), "import json, time\ntime.sleep(1)\n").unwrap();
    let found = finding(&scratch.report(&scratch.profile([DEBIAN, "main.py"])), "imports");
    assert!(found.contains("main.py:2") && found.contains("local disk"), "{found}");
    let light = scratch.report(&scratch.profile([DEBIAN, "light.py"]));
    assert!(!light["findings"].to_string().contains("imports"), "{light}");
}

#[test]
fn imports_add_up_only_where_they_follow_one_another_and_mpi_is_no_import() {
    let scratch = Scratch::default();
    let write = |name, text| fs::write(scratch.path().join(name), text).unwrap();
    write("brief.py", "import time\ntime.sleep(0.15)\n");
    let findings = |script: &str| {
        let script =
            format!("for _ in 1 2 3 4 5; do {DEBIAN} -Sc 'import brief' {script} done; wait");
        scratch.report(&scratch.profile(["sh", "-c", &script]))["findings"].to_string()
    };
    let [in_turn, together] = [";", "&"].map(findings);
    assert!(in_turn.contains("imports") && !together.contains("imports"), "{in_turn} {together}");

    write("meet.py", "from mpi4py import MPI\nMPI.COMM_WORLD.Barrier()\n");
    let script = "import os, time\ntime.sleep(2 * int(os.environ['PMIX_RANK']))\nimport meet";
    let command = Mpi::Open.launcher(2).into_iter().chain([DEBIAN, "-c", script].map(String::from));
    let report = scratch.report(&scratch.profile(command));
    assert!(!report["findings"].to_string().contains("imports"), "{report}");
}

#[test]
fn mpi_calls_and_their_waiting_are_under_python_functions() {
    let scratch = Scratch::default();
    let script = source("python/late_rank.py").display().to_string();
    let profile = scratch.profile(Mpi::Open.launcher(2).into_iter().chain([DEBIAN.into(), script]));
    let calls = scratch.folded(&profile, &["--metric", "mpi-calls"]);
    let [agree, settle] =
        ["agree", "settle"].map(|it| calls.through(&format!("{it};*;MPI_Barrier")));
    assert!(agree.abs_diff(600) < 120 && settle.abs_diff(200) < 120, "{calls}");
    let blame = scratch.folded(&profile, &["--metric", "wait-blame"]);
    assert!(blame.share("assemble") > 0.6, "{blame}");
}

#[test]
fn diff_follows_functions_across_an_edit() {
    let scratch = Scratch::default();
    let version = |blank_lines: usize, seconds: f64| {
        let script = format!(
            "{}import time\ndef spin(seconds):\n    end = time.thread_time() + seconds\n    \
             while time.thread_time() < end: sum(range(20000))\ndef same(): spin(0.5)\n\
             def slowed(): spin({seconds})\nsame()\nslowed()\n",
            "\n".repeat(blank_lines)
        );
        fs::write(scratch.path().join("edited.py"), script).unwrap();
        [(); 2].map(|()| scratch.profile([DEBIAN, "edited.py"]))
    };
    let (base, new) = (version(0, 0.2), version(7, 0.8));
    let diff = scratch.hpcprof().args(["diff", "--base"]).args(base).arg("--new").args(new);
    let printed = diff.succeed().stdout;
    let cause = printed.lines().find(|line| line.starts_with("Cause")).unwrap_or("");
    // Its definition or its loop, both where they are after the edit.
    let places = [9, 11].map(|line| format!("slowed > spin (edited.py:{line})"));
    assert!(places.iter().any(|it| cause.contains(it)), "{printed}");
}

#[test]
fn diff_tells_functions_of_one_name_apart_by_their_modules() {
    let scratch = Scratch::default();
    let version = |script: &str, seconds: [f64; 2]| {
        for (name, seconds) in ["first.py", "last.py"].into_iter().zip(seconds) {
            let text = format!(
                "import time\ndef run():\n    end = time.thread_time() + {seconds}\n    \
                 while time.thread_time() < end: sum(range(20000))\n"
            );
            fs::write(scratch.path().join(name), text).unwrap();
        }
        fs::write(scratch.path().join(script), "import first, last\nfirst.run()\nlast.run()\n")
            .unwrap();
        [(); 2].map(|()| scratch.profile([DEBIAN, "-B", script]))
    };
    let base = version("old.py", [0.2, 0.2]);
    for (seconds, file) in [([0.7, 0.2], "run (first.py:"), ([0.2, 0.7], "run (last.py:")] {
        let diff = scratch.hpcprof().args(["diff", "--base"]).args(&base).arg("--new");
        let printed = diff.args(version("new.py", seconds)).succeed().stdout;
        assert!(
            printed.lines().any(|it| it.starts_with("Cause") && it.contains(file)),
            "{printed}"
        );
    }
}

fn embedding(scratch: &Scratch, name: &str) -> PathBuf {
    let config = ["--includes", "--ldflags", "--embed"];
    let flags = scratch.command("/usr/bin/python3-config").args(config).succeed().stdout;
    scratch.compile("c++", name, &Vec::from_iter(flags.split_whitespace()))
}

#[test]
fn threads_with_no_python_frame_hold_the_gil_and_wait_for_it() {
    let scratch = Scratch::default();
    let profile = scratch.profile([embedding(&scratch, "python/frameless.cc")]);
    let blocked = scratch.folded(&profile, &["--metric", "blocked", "--idle-threads"]);
    assert!(blocked.through("call_back;*;[waiting for the GIL") > 500_000, "{blocked}");
    let blame = scratch.folded(&profile, &["--metric", "gil-blame"]);
    assert!(blame.through("main;crunch") > 500_000, "{blame}");
}

#[test]
fn an_interpreter_that_exports_nothing_gets_one_line() {
    let scratch = Scratch::default();
    let config = |flag| scratch.command("/usr/bin/python3-config").arg(flag).succeed().stdout;
    let archive = fs::read_dir(config("--configdir").trim()).unwrap().map(|it| it.unwrap().path());
    let archive =
        archive.map(|it| it.display().to_string()).find(|it| it.ends_with("-pic.a")).unwrap();
    let flags = format!("{} {archive} -lm -lz -lexpat", config("--includes"));
    let program =
        scratch.compile("c++", "python/embeds.cc", &Vec::from_iter(flags.split_whitespace()));
    let printed = scratch.hpcprof().arg(scratch.profile([program])).succeed().stdout;
    assert_eq!(printed.matches("-rdynamic").count(), 1, "{printed}");
}

#[test]
fn a_freed_thread_state_is_not_followed() {
    let scratch = Scratch::default();
    let library = scratch.compile("cc", "python/reuses_state.c", &["-shared", "-fPIC"]);
    let script = format!("import ctypes; ctypes.PyDLL({library:?}).arm()");
    let run = scratch.hpcrun().args(OFTEN).arg(installed("3.9", "python")).args(["-c", &script]);
    assert_eq!(run.succeed().stdout, "reused\n");
}

#[test]
fn an_embedded_interpreter_can_end_and_start_again() {
    let scratch = Scratch::default();
    let stacks = scratch.folded(&scratch.profile([embedding(&scratch, "python/embeds.cc")]), &[]);
    for path in ["first", "second"].map(|it| format!("main;drive;*;{it};*;from_python;crunch")) {
        assert!(stacks.share(&path) > 0.2, "{path} in\n{stacks}");
    }
    assert!(stacks.share("main;crunch") > 0.2, "{stacks}");
}

/// `SOAK_SECONDS` makes it a soak.
#[test]
fn it_survives_imports_exceptions_threads_forks_and_subinterpreters_at_5_khz() {
    let words = format!("churn.py {}", std::env::var("SOAK_SECONDS").unwrap_or("2".into()));
    for python in pythons() {
        let scratch = Scratch::default();
        let (profile, printed) = run(&scratch, &["-e", "CPUTIME@f5000"], &python, &words);
        assert_eq!(printed, "done\n");
        assert_whole(&scratch.report(&profile), 0.98);
        let stacks = scratch.folded(&profile, &[]);
        assert!(stacks.share("raise_and_compile") > 0.1, "{stacks}");
        for path in ["fail;raise_and_compile", "descend;fail", "fail;descend"] {
            stacks.assert_never(path);
        }
    }
}

#[test]
fn an_unknown_version_gets_native_frames_and_one_line() {
    let scratch = Scratch::default();
    let profile = scratch.profile([
        installed("3.8", "python").to_str().unwrap(),
        "-c",
        "def busy(): sum(range(30000000))\nbusy()",
    ]);
    let printed = scratch.hpcprof().arg(&profile).succeed().stdout;
    assert_eq!(printed.matches("is not a release build of CPython").count(), 1, "{printed}");
    let stacks = scratch.folded(&profile, &[]);
    assert!(stacks.share("_PyEval_EvalFrameDefault") > 0.8 && !has_frame(&stacks, "busy"));
}

#[test]
#[ignore = "needs PyTorch; tests/interpreters runs it"]
fn two_ranks_of_pytorch_have_their_functions_above_the_kernels() {
    let scratch = Scratch::default();
    let (profile, _) = run(&scratch, &[], &installed("torch", "python"), "train.py 400");
    assert_whole(&scratch.report(&profile), 0.995);
    let stacks = scratch.folded(&profile, &[]);
    assert!(stacks.share("train_step;*;forward;*;convolution") > 0.02, "{stacks}");
    assert!(stacks.share("train_step;*;backward;*;convolution_backward") > 0.02, "{stacks}");
}
