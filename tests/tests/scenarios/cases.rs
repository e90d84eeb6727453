//! Each program in `programs/cases` is a way in which a profiler can hang, crash or mislead.
//!
//! Its header says how to `build:` it and its `exit:` status. Each `path:` line gives the least
//! share of CPU time on a path, as `Stacks` spells it, and `whole:` the least share of whole stacks.
//! No sample may pass through the functions of a `never:` line, however far apart.

use scenarios::{Scratch, source};
use std::fs;

pub fn behaves_natively(folder: &str, name: &str) {
    behaves_natively_with(&[], folder, name);
}

pub fn behaves_natively_with(flags: &[&str], folder: &str, name: &str) {
    let sources = fs::read_dir(source(folder)).unwrap().map(|entry| entry.unwrap().path());
    let file = sources.into_iter().find(|path| path.file_stem().unwrap() == name).unwrap();
    let text = fs::read_to_string(&file).unwrap();
    let header = |key: &'static str| {
        let comments =
            text.lines().filter_map(|line| line.strip_prefix("// ").or(line.strip_prefix("! ")));
        comments.filter_map(move |line| line.strip_prefix(key)?.strip_prefix(": "))
    };

    let scratch = Scratch::default();
    let (program, profile) = (scratch.path().join(name), scratch.new_path("profile"));
    let build = header("build").next().unwrap().replace("{src}", "\"$1\"").replace("{exe}", name);
    let build = build.replace("{dir}", scratch.path().to_str().unwrap());
    scratch.command("sh").args(["-c", &build, "sh"]).arg(&file).succeed();

    let native = scratch.unprofiled(&program).finish();
    assert_eq!(native.status.to_string(), header("exit").next().unwrap(), "natively: {native:?}");
    let profiled = scratch.hpcrun().arg("-o").arg(&profile).args(flags).arg(&program).finish();
    assert_eq!((profiled.status, profiled.signal), (native.status, native.signal), "{profiled:?}");
    assert_eq!(profiled.stdout, native.stdout);

    if ["path", "never", "whole"].into_iter().flat_map(header).next().is_some() {
        let stacks = scratch.folded(&profile, &[]);
        for (path, least) in header("path").map(|line| line.rsplit_once(' ').unwrap()) {
            stacks.assert_share(path, least.parse().unwrap());
        }
        header("never").for_each(|path| stacks.assert_never(path));
        for least in header("whole") {
            assert!(1.0 - stacks.share("[partial") >= least.parse().unwrap(), "{stacks}");
        }
    }
}

macro_rules! cases {
    ($($name:ident)+) => {
        $(#[test]
        fn $name() {
            behaves_natively("cases", stringify!($name));
        })+

        #[test]
        fn none_is_left_out() {
            assert_eq!(fs::read_dir(source("cases")).unwrap().count(), [$(stringify!($name)),+].len());
        }
    };
}

cases! {
    go_runtime handler_without_altstack hidden_masks hidden_threads loader_locks without_tables
    asm_stale_cfi asm_without_cfi asm_wrong_cfi blas_kernel block_all_signals blocking_calls
    boost_fibers cancelled_threads changed_surroundings claim_all_signals close_all_fds
    deep_recursion deleted_plugin dlopen_churn dlopen_runpath exec_chain exit_without_cleanup
    fatal_endings fibers fork_workers forks_in_a_storm jit_code kernel_time killed_by_sigkill
    linker_layouts malloc_reentry openmp_regions openssl_assembly own_altstack own_namespace
    own_sigprof queued_signals realigned_frames replaced_plugin sanitized signal_frames
    slow_constructor slow_unwinding spawn_children static_executable thread_churn
    seccomp_allow_list seccomp_before_exec seccomp_without_signals
    threads_outside_main throw_storm tiny_stacks vdso_and_plt
    freed_generated_code hidden_tables large_plugin vanished_plugin paced_loop bare_exec
    go_without_c wrapped_file_calls
}
