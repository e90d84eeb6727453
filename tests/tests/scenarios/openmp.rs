//! OpenMP programs, on GCC's runtime and on LLVM's.

use scenarios::{Outcome, Run, Scratch, Stacks};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

const COMPILERS: [&str; 2] = ["gcc", "clang"];
/// Each marker, and under it the function that the compiler made of the construct's body.
const REGION: &str = "[OpenMP region;parallel";
const TASK: &str = "[OpenMP task;task";
const IDLE: &str = "[OpenMP idle";
const LOCK_WAIT: &str = "[OpenMP lock wait";
/// How long `culprit` runs.
const CULPRIT_US: f64 = 400e3;

/// Threads that sleep when idle behave alike on a loaded machine and an empty one.
const ASLEEP: &[(&str, &str)] = &[("OMP_WAIT_POLICY", "passive"), ("OMP_CANCELLATION", "true")];
/// libgomp stops spinning when it has more threads than there are processors.
const SPINNING: &[(&str, &str)] =
    &[("OMP_WAIT_POLICY", "active"), ("KMP_USE_YIELD", "0"), ("OMP_THREAD_LIMIT", "2")];

struct Profiled<'a> {
    scratch: &'a Scratch,
    profile: PathBuf,
    outcome: Outcome,
}

fn build(scratch: &Scratch, compiler: &str, name: &str, flags: &[&str]) -> PathBuf {
    scratch.compile(compiler, &format!("openmp/{name}"), &[&["-fopenmp"], flags].concat())
}

fn with(run: Run, variables: &[(&str, &str)]) -> Run {
    variables.iter().fold(run, |run, (name, value)| run.env(name, value))
}

impl<'a> Profiled<'a> {
    fn run(scratch: &'a Scratch, command: &[&OsStr], variables: &[(&str, &str)]) -> Self {
        let profile = scratch.new_path("profile");
        let run = scratch.hpcrun().arg("-o").arg(&profile).args(command);
        Self { scratch, outcome: with(run, variables).finish(), profile }
    }

    fn mode(scratch: &'a Scratch, program: &Path, mode: &str, variables: &[(&str, &str)]) -> Self {
        let this = Self::run(scratch, &[program.as_ref(), mode.as_ref()], variables);
        assert_eq!(this.outcome.status, 0, "{mode}: {}", this.outcome.stderr);
        this
    }

    /// It must print and return what it does without the profiler.
    fn as_native(scratch: &'a Scratch, command: &[&OsStr], variables: &[(&str, &str)]) -> Self {
        let native = with(scratch.command(command[0]).args(&command[1..]), variables).finish();
        let this = Self::run(scratch, command, variables);
        assert_eq!((this.outcome.status, &this.outcome.stdout), (native.status, &native.stdout));
        this
    }

    fn cpu(&self) -> Stacks {
        self.scratch.folded(&self.profile, &[])
    }

    fn blame(&self) -> Stacks {
        self.scratch.folded(&self.profile, &["--metric", "idle-blame"])
    }

    fn report(&self) -> serde_json::Value {
        self.scratch.report(&self.profile)
    }

    /// Every sample in the path's last function came by that path.
    #[track_caller]
    fn assert_always_under(&self, path: &str) {
        assert_always_under(&self.cpu(), path);
    }

    #[track_caller]
    fn assert_blamed(&self, path: &str, waiting_threads: f64) {
        let blame = self.blame();
        let threads = blame.through(path) as f64 / CULPRIT_US;
        assert!((threads / waiting_threads - 1.0).abs() < 0.25, "{threads} for {path} in\n{blame}");
    }

    #[track_caller]
    fn assert_reports(&self, words: &str) {
        let report = self.report().to_string();
        assert!(report.contains(words), "no \"{words}\" in {report}");
    }
}

#[track_caller]
fn assert_always_under(stacks: &Stacks, path: &str) {
    let all = stacks.through(path.rsplit(';').next().unwrap());
    assert!(all > 0 && stacks.through(path) == all, "not always under {path} in\n{stacks}");
}

#[test]
fn every_construct_runs_under_the_path_that_opened_its_region() {
    let scratch = Scratch::default();
    // The last is GCC's calls on LLVM's runtime, as in Conda.
    let on_libomp = ["-Wl,--as-needed", "-l:libomp.so.5"];
    for (compiler, flags) in [("gcc", &[][..]), ("clang", &[]), ("gcc", &on_libomp)] {
        let run =
            Profiled::mode(&scratch, &build(&scratch, compiler, "constructs.c", flags), "", ASLEEP);
        let cpu = run.cpu();
        let plain = ["dynamic_loop", "sections", "captures", "in_order", "cancelled", "league"];
        // A task goes under its region and the one function that created it.
        let others = [
            ("nested", format!("{REGION};inner;{REGION}")),
            ("recursive", format!("{REGION};recursive;{REGION};*;parallel")),
            ("tasks", format!("[OpenMP region;spawn;{TASK}")),
            ("task_tree", format!("[OpenMP region;leaves;{TASK};*;leaves")),
            ("task_loop", format!("{REGION};{TASK}")),
            ("task_reduction", format!("{REGION};{TASK}")),
            ("region_in_task", format!("{REGION};{TASK};{REGION}")),
        ];
        for (name, between) in plain.map(|it| (it, REGION.to_owned())).into_iter().chain(others) {
            assert_always_under(&cpu, &format!("main;{name};{between};{name}_work"));
        }
        for name in ["parallel region in inner", "parallel region in sections", "task in spawn"] {
            assert!(cpu.0.iter().any(|row| row.0.contains(&name.into())), "no {name} in\n{cpu}");
        }
        cpu.assert_never(&format!("burn;{IDLE}"));
        assert_always_under(
            &scratch.folded(&run.profile, &["--thread", "1"]),
            &format!("main;captures;{REGION};captures_work"),
        );
        assert_eq!(run.report()["partial_samples"], 0);
    }
}

#[test]
fn a_function_that_jumps_to_the_runtime_still_opens_its_region() {
    let scratch = Scratch::default();
    for compiler in COMPILERS {
        let program = build(&scratch, compiler, "jumps.c", &["-foptimize-sibling-calls"]);
        let run = Profiled::mode(&scratch, &program, "", ASLEEP);
        run.assert_always_under(&format!("main;smooth;{REGION};burn"));
        let text = scratch.hpcprof().arg(&run.profile).succeed().stdout;
        assert!(text.contains("parallel region in smooth  jumps.c:6"), "{text}");
    }
}

#[test]
fn neighbouring_regions_keep_their_own_rows() {
    let scratch = Scratch::default();
    for compiler in COMPILERS {
        let program = build(&scratch, compiler, "neighbours.c", &[]);
        let run = Profiled::mode(&scratch, &program, "", ASLEEP);
        let text = scratch.hpcprof().arg(&run.profile).succeed().stdout;
        for line in [10, 12] {
            let row = format!("parallel region in main  neighbours.c:{line}");
            assert!(text.contains(&row) && !text.contains("prepare"), "{text}");
        }
    }
}

#[test]
fn sleeping_threads_are_blamed_on_whoever_keeps_them_waiting() {
    let scratch = Scratch::default();
    for compiler in COMPILERS {
        let program = build(&scratch, compiler, "waiting.c", &[]);
        let serial = Profiled::mode(&scratch, &program, "serial", ASLEEP);
        serial.assert_blamed("main;serial;culprit", 3.0);
        serial.assert_reports("serial-section");

        // Clang merges the calls that open these regions, and then records no inlined caller.
        let late = Profiled::mode(&scratch, &program, "late_thread", ASLEEP);
        late.assert_blamed(&format!("main;*;{REGION};culprit"), 1.0);
        late.assert_reports("thread 1 alone runs");

        Profiled::mode(&scratch, &program, "late_third", ASLEEP).assert_blamed("culprit", 2.0);

        let task = Profiled::mode(&scratch, &program, "long_task", ASLEEP);
        task.assert_blamed(&format!("main;*;{REGION};{TASK};culprit"), 1.0);

        let pools = Profiled::mode(&scratch, &program, "two_pools", ASLEEP);
        pools.assert_blamed("culprit", 1.0);
        pools.blame().assert_never("bystander");
    }
}

#[test]
fn spinning_is_shown_as_waiting() {
    let scratch = Scratch::default();
    for compiler in COMPILERS {
        let program = build(&scratch, compiler, "waiting.c", &[]);
        for (mode, marker) in [("late_thread", IDLE), ("critical", LOCK_WAIT), ("lock", LOCK_WAIT)]
        {
            let cpu = Profiled::mode(&scratch, &program, mode, SPINNING).cpu();
            assert!(cpu.through(&format!("main;*;{marker}")) > 0, "{mode}:\n{cpu}");
            let known: f64 = [IDLE, LOCK_WAIT, "burn"].iter().map(|it| cpu.share(it)).sum();
            assert!(known > 0.8, "{mode}:\n{cpu}");
        }
    }
}

#[test]
fn waiting_for_a_lock_is_blamed_on_its_holder_alone() {
    let scratch = Scratch::default();
    let fortran = build(&scratch, "gfortran", "locks.f90", &["-fno-inline"]);
    Profiled::mode(&scratch, &fortran, "", ASLEEP)
        .assert_blamed(&format!("culprit;*;{LOCK_WAIT}"), 1.0);
    for compiler in COMPILERS {
        let program = build(&scratch, compiler, "waiting.c", &[]);
        for mode in ["critical", "lock"] {
            let run = Profiled::mode(&scratch, &program, mode, ASLEEP);
            run.assert_blamed(&format!("culprit;*;{LOCK_WAIT}"), 1.0);
            run.blame().assert_never(&format!("bystander;{LOCK_WAIT}"));
            run.assert_reports("while the holder runs burn");
            assert!(run.report()["time"]["locks"].as_f64().unwrap() > 0.3);
        }
        let free = Profiled::mode(&scratch, &program, "free_locks", ASLEEP);
        free.cpu().assert_never(LOCK_WAIT);
    }
}

#[test]
fn exceptions_exits_and_forks_behave_as_they_do_natively() {
    let scratch = Scratch::default();
    for compiler in ["g++", "clang++"] {
        let program = build(&scratch, compiler, "departures.cc", &[]);
        let run =
            |mode: &str| Profiled::as_native(&scratch, &[program.as_ref(), mode.as_ref()], ASLEEP);
        run("caught").assert_always_under(&format!("main;caught;{REGION};fail"));
        assert_eq!(run("uncaught").outcome.status, 9);
        run("exiting").assert_always_under(&format!("main;exiting;team;{REGION};work"));
        run("short_lived_creators").assert_always_under(&format!("team;{REGION};work"));

        // A child has none of its parent's idle threads.
        let forking = run("forking");
        assert_eq!(forking.outcome.stdout, "0\n0\n");
        let report = forking.report();
        assert_eq!(report["processes"].as_array().unwrap().len(), 3);
        assert_eq!(report["partial_samples"], 0);
        assert!(report["time"]["openmp_idle"].as_f64().unwrap() < 0.15, "{report}");
    }
}

#[test]
fn a_serial_program_finds_no_openmp_and_may_load_two_runtimes() {
    let scratch = Scratch::default();
    let host = scratch.compile("gcc", "openmp/host.c", &["-ldl"]);
    let [gnu, llvm] = COMPILERS.map(|it| build(&scratch, it, "plugin.c", &["-shared", "-fPIC"]));
    for [first, second] in [[&gnu, &llvm], [&llvm, &gnu]] {
        let run = Profiled::as_native(
            &scratch,
            &[host.as_ref(), first.as_ref(), second.as_ref()],
            ASLEEP,
        );
        assert_eq!(run.outcome.stdout, "OpenMP found: 0\n3\n3\n");
        run.assert_always_under(&format!("main;plugin;{REGION};burn"));
    }
}

#[test]
fn an_ompt_tool_sees_what_it_sees_natively() {
    let scratch = Scratch::default();
    let host = scratch.compile("gcc", "openmp/host.c", &["-ldl"]);
    let shared = ["-shared", "-fPIC"];
    let plugin = build(&scratch, "clang", "plugin.c", &shared);
    let tool = scratch.compile("clang", "openmp/ompt_tool.c", &shared);
    let (command, tool) = ([host.as_ref(), plugin.as_ref()], tool.to_str().unwrap());
    for variable in ["OMP_TOOL_LIBRARIES", "LD_PRELOAD"] {
        let run = Profiled::as_native(&scratch, &command, &[(variable, tool)]);
        assert!(run.outcome.stdout.contains("2 threads in plugin"), "{}", run.outcome.stdout);
        run.assert_reports("runs under an OMPT tool");
    }
    Profiled::as_native(&scratch, &command, &[("LD_PRELOAD", tool), ("OMP_TOOL", "disabled")])
        .assert_always_under(&format!("main;plugin;{REGION};burn"));
}

#[test]
fn work_in_a_region_that_is_not_followed_is_not_called_idle() {
    let scratch = Scratch::default();
    let run = Profiled::mode(&scratch, &build(&scratch, "gcc", "unfollowed.c", &[]), "", ASLEEP);
    let cpu = run.cpu();
    cpu.assert_share("old_region;burn", 0.8);
    cpu.assert_never(&format!("old_region;{IDLE}"));
    run.assert_reports("OpenMP calls that are not followed");
}

#[test]
fn an_interrupted_thread_is_not_blamed_for_the_wait_that_its_sample_caused() {
    let scratch = Scratch::default();
    let program = scratch.compile("gcc", "studies/many_threads_deep.c", &["-fopenmp"]);
    let run = scratch.hpcrun().args(["-o", "p"]).arg(program).args(["good", "12000"]);
    with(run, SPINNING).env("OMP_NUM_THREADS", "2").succeed();
    let folded = |metric| scratch.folded(Path::new("p"), &["--metric", metric]);
    let (cpu, blame) = (folded("cpu"), folded("idle-blame").total());
    let waited = cpu.through(IDLE) + folded("blocked").total() + folded("cpu-wait").total();
    assert!(blame < waited + cpu.total() / 6, "{blame} for waits of {waited}:\n{cpu}");
}
