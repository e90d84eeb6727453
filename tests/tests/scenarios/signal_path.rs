//! What the signal handler must never do, and what its samples must add up to.

use object::{Object, ObjectSymbol};
use scenarios::{Scratch, lammps};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;

/// The calls between each timer signal and its `rt_sigreturn`, that included.
fn calls_of_samples(
    scratch: &Scratch,
    command: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> Vec<Vec<String>> {
    let logs = scratch.new_path("logs");
    fs::create_dir(&logs).unwrap();
    let strace = scratch.command("strace").args(["-ff", "-o"]).arg(logs.join("thread"));
    strace
        .arg(scenarios::hpcrun_path())
        .arg("-o")
        .arg(scratch.new_path("profile"))
        .args(command)
        .succeed();
    let mut samples = Vec::new();
    for log in fs::read_dir(logs).unwrap() {
        let mut in_handler = false;
        for line in String::from_utf8_lossy(&fs::read(log.unwrap().path()).unwrap()).lines() {
            if line.starts_with("--- SIG") {
                in_handler = line.contains("SI_TIMER");
                samples.extend(in_handler.then(Vec::new));
            } else if in_handler && let Some((name, _)) = line.split_once('(') {
                samples.last_mut().unwrap().push(name.to_owned());
                in_handler = name != "rt_sigreturn";
            }
        }
    }
    samples
}

/// `rt_sigreturn` counts the samples.
fn totals(samples: &[Vec<String>]) -> BTreeMap<&str, usize> {
    let mut calls = BTreeMap::new();
    samples.iter().flatten().for_each(|name| *calls.entry(name.as_str()).or_default() += 1);
    calls
}

#[test]
fn the_usual_sample_makes_no_system_call_from_the_first_on() {
    let each = calls_of_samples(&Scratch::default(), lammps());
    let mut calls = totals(&each);
    let samples = calls.remove("rt_sigreturn").unwrap();
    let fault_counts = calls.remove("getrusage").unwrap_or(0);
    assert!(samples > 100 && fault_counts < samples / 4, "{fault_counts} in {samples} samples");
    // The first rules in each of MPI's plug-ins come from copies, of which one sample may take a hundred.
    let copies = calls.remove("process_vm_readv").unwrap_or(0);
    let copying = each.iter().filter(|it| it.iter().any(|it| it == "process_vm_readv")).count();
    assert!(
        copying < samples / 8 && copies < 2 * samples,
        "{copies} copies in {copying} of {samples} samples"
    );
    assert_eq!(calls, BTreeMap::new());
}

#[test]
fn new_rules_cost_no_page_fault_after_a_fork() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "faults_after_fork.c", &[]);
    let faults: u32 = scratch.hpcrun().arg(program).succeed().stdout.trim().parse().unwrap();
    assert!(faults < 32, "{faults} faults");
}

#[test]
fn on_a_fiber_it_only_copies_the_stack() {
    let scratch = Scratch::default();
    let program = scratch.compile("c++", "cases/boost_fibers.cc", &["-lboost_context"]);
    let each = calls_of_samples(&scratch, [program]);
    let mut calls = totals(&each);
    calls.remove("getrusage");
    assert_eq!(calls.keys().copied().collect::<Vec<_>>(), ["process_vm_readv", "rt_sigreturn"]);
    assert!(calls["process_vm_readv"] < 3 * calls["rt_sigreturn"], "{calls:?}");
}

#[test]
fn it_never_enters_the_allocator_or_a_lock() {
    let scratch = Scratch::default();
    let trap = scratch.compile("cc", "trap_libc.c", &["-shared", "-fPIC"]);
    let run = |profile: &Path| scratch.hpcrun().env("LD_PRELOAD", &trap).arg("-o").arg(profile);
    let profile = scratch.new_path("profile");
    run(&profile).args(lammps()).succeed();
    assert!(scratch.report(&profile)["samples"].as_u64().unwrap() > 100);

    let sprung =
        run(&scratch.new_path("profile")).args(["env", "TRAP_SELF_TEST=1", "true"]).finish();
    assert_eq!(sprung.signal, Some(libc::SIGABRT));
}

#[test]
fn another_tool_can_wrap_it() {
    let scratch = Scratch::default();
    let meter = scratch.compile("cc", "bench/handler_meter.c", &["-shared", "-fPIC"]);
    let program = scratch.compile("cc", "bench/many_paths.c", &[]);
    let profile = scratch.new_path("profile");
    let run = scratch.hpcrun().env("LD_PRELOAD", meter).arg("-o").arg(&profile);
    let outcome = run.arg(program).args(["1", "1"]).succeed();
    assert!(outcome.stderr.contains("handler samples="), "{outcome:?}");
    scratch.folded(&profile, &[]).assert_share("main;wander", 0.9);
}

/// Whatever path a sample takes, it cannot call what the agent does not import.
#[test]
fn the_agent_imports_nothing_that_allocates_or_does_io() {
    const HARMLESS: &[&str] = &[
        "_ITM_deregisterTMCloneTable",
        "_ITM_registerTMCloneTable",
        "__cxa_at_quick_exit",
        "__cxa_atexit",
        "__cxa_finalize",
        "__environ",
        "__errno_location",
        "__gmon_start__",
        "__libc_stack_end",
        "__register_atfork",
        "_r_debug",
        "abort",
        "dl_iterate_phdr",
        "environ",
        "getauxval",
        "on_exit",
        "pthread_self",
        // Only in Open MPI's launcher, which is not sampled.
        "getenv",
        "setenv",
        "unsetenv",
        "",
    ];
    let bytes = fs::read(Scratch::default().agent()).unwrap();
    let agent = object::File::parse(&*bytes).unwrap();
    let imports = agent.dynamic_symbols().filter(|symbol| symbol.is_undefined());
    let others: Vec<_> = imports
        .map(|symbol| symbol.name().unwrap())
        .filter(|name| !HARMLESS.contains(name))
        .collect();
    assert_eq!(others, [""; 0]);
}

#[test]
fn weights_add_up_to_each_threads_cpu_time() {
    let scratch = Scratch::default();
    let profile = scratch.profile([scratch.compile("cc", "uneven_threads.c", &[])]);
    for thread in 1..=3 {
        let sampled_us =
            scratch.folded(&profile, &["--thread", &thread.to_string()]).through("compute");
        assert!(sampled_us.abs_diff(thread * 300_000) < 25_000, "thread {thread}: {sampled_us} µs");
    }
    // Each of these lives for less than a tenth of a period.
    let brief_us = scratch.folded(&profile, &[]).through("brief");
    assert!((300_000..1_100_000).contains(&brief_us), "{brief_us} µs of about 600,000");
}

#[test]
fn size_follows_the_paths_and_not_the_length_of_the_run() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "bench/many_paths.c", &[]);
    let nodes = |depth: &str, seconds: &str| {
        let profile = scratch.profile([program.as_os_str(), depth.as_ref(), seconds.as_ref()]);
        scenarios::processes(&profile)[0].tracks[0].nodes.len()
    };
    let (short, long, varied) = (nodes("1", "1"), nodes("1", "4"), nodes("30", "1"));
    assert!(long < 2 * short + 40 && varied > 10 * long, "{short}, {long} and {varied} nodes");
}

#[test]
fn a_full_tree_loses_no_time_and_is_reported() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "bench/many_paths.c", &[]);
    // This limit leaves the agent 1 MiB, and every sample needs hundreds of new contexts.
    let profile = scratch.profile([
        "sh".as_ref(),
        "-c".as_ref(),
        "ulimit -v 100000; exec \"$0\" 600 1.5".as_ref(),
        program.as_os_str(),
    ]);
    assert!(scratch.report(&profile)["dropped_samples"].as_u64().unwrap() > 50);
    let stacks = scratch.folded(&profile, &[]);
    assert!(stacks.through("main;wander").abs_diff(1_500_000) < 100_000, "{stacks}");
    stacks.assert_share("wander;*;[contexts beyond the limit", 0.3);
    assert!(
        scratch.hpcprof().arg(&profile).succeed().stdout.contains("memory for contexts was full")
    );
}

#[test]
fn a_program_runs_on_when_the_agent_cannot_start() {
    let scratch = Scratch::default();
    let outcome =
        scratch.hpcrun().args(["sh", "-c", "ulimit -f 100; exec /bin/echo hello"]).succeed();
    assert_eq!(outcome.stdout, "hello\n");
    assert_eq!(
        outcome.stderr.matches("echo runs unprofiled: the file size limit").count(),
        1,
        "{outcome:?}"
    );
}
