//! Under tight limits and other C libraries, a program runs as it does natively.

use scenarios::{Scratch, hpcrun_path};

#[test]
fn the_profiler_gives_way_under_each_resource_limit_and_says_so() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "limits/fills_its_limits.c", &[]);
    // The program needs about 370 MiB.
    for limit in ["--as=450000000", "--data=420000000", "--sigpending=400"] {
        scratch.command("prlimit").arg(limit).arg(&program).succeed();
        let profile = scratch.profile(["prlimit".as_ref(), limit.as_ref(), program.as_os_str()]);
        scratch.folded(&profile, &[]).assert_share("main;hot_leaf", 0.5);
        let report = scratch.hpcprof().arg(&profile).succeed().stdout;
        assert!(report.contains("threads were not sampled"), "{limit}: {report}");
    }
}

#[test]
fn mlockall_locks_and_counts_only_the_programs_memory() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "limits/locks_memory.c", &[]);
    let needed_kib = scratch.command(&program).succeed().stdout;
    let resident_kib = |printed: String| printed.trim().parse::<u32>().expect(&printed);
    let native = resident_kib(scratch.command(&program).arg(needed_kib.trim()).succeed().stdout);

    // Root is exempt from the limit, unless it gives up that capability.
    let subject_to_limit = ["setpriv", "--bounding-set", "-ipc_lock"];
    let profiled = |wrapper: &[&str], limit_kib: &str| {
        let wrapper = if scenarios::is_root() { wrapper } else { &[] };
        scratch.hpcrun().args(wrapper).arg(&program).arg(limit_kib).succeed().stdout
    };
    for wrapper in [&[][..], &subject_to_limit] {
        let added_kib = resident_kib(profiled(wrapper, needed_kib.trim())).saturating_sub(native);
        assert!(added_kib < 2048, "{added_kib} KiB more under {wrapper:?}");
    }
    assert_eq!(profiled(&subject_to_limit, "512"), "too large\n");
}

#[test]
fn a_musl_program_runs_as_the_command_and_from_a_script() {
    let scratch = Scratch::default();
    let program = scratch.compile("musl-gcc", "limits/uses_musl.c", &[]);
    for wrapper in [&[][..], &["sh", "-c", "\"$0\"; exit $?"]] {
        let outcome = scratch.hpcrun().args(wrapper).arg(&program).finish();
        assert_eq!((outcome.status, &*outcome.stdout), (3, "a child\ndone\n"), "{outcome:?}");
    }
}

#[test]
fn a_stop_that_a_seccomp_filter_forces_is_reported() {
    let scratch = Scratch::default();
    let profile = scratch.profile([scratch.compile("cc", "cases/seccomp_without_signals.c", &[])]);
    let report = scratch.hpcprof().arg(&profile).succeed().stdout;
    assert!(report.contains("seccomp") && !report.contains("killed"), "{report}");
}

#[test]
fn only_the_collector_may_inspect_the_program() {
    let scratch = Scratch::default();
    // As under Yama's scope 1, whether or not this kernel has it.
    let line = r#"mount -t tmpfs none /proc/sys/kernel && mkdir /proc/sys/kernel/yama &&
        echo 1 >/proc/sys/kernel/yama/ptrace_scope &&
        exec strace -f -e trace=prctl,setsid,process_vm_readv -e inject=process_vm_readv:error="$1" "$0" true"#;
    let log_if_reading_gives = |error| {
        let namespace = scratch.command("unshare").args(["-rm", "sh", "-c", line]);
        namespace.arg(hpcrun_path()).arg(error).succeed().stderr
    };
    assert!(!log_if_reading_gives("EFAULT").contains("PR_SET_PTRACER"));
    let log = log_if_reading_gives("EPERM");
    let after = |text: &str, mark: &str| {
        let rest = text.split_once(mark).expect(text).1.trim_start();
        rest.split(|it: char| !it.is_ascii_digit()).next().unwrap().parse::<u32>().expect(text)
    };
    let collector = after(log.lines().find(|line| line.contains("setsid(")).unwrap(), "[pid");
    assert_eq!(after(&log, "PR_SET_PTRACER,"), collector, "{log}");
}
