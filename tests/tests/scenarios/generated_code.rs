//! Names and callers for code that a program makes as it runs.

use scenarios::{Run, Scratch, installed, is_root, source};
use std::path::{Path, PathBuf};

/// Profiles a command that prints its process's ID first, and removes the perf map that it leaves.
fn profile(scratch: &Scratch, command: impl FnOnce(Run) -> Run) -> PathBuf {
    let profile = scratch.new_path("profile");
    let run = scratch.hpcrun().env("JITDUMPDIR", scratch.path()).arg("-o").arg(&profile);
    let printed = command(run).succeed().stdout;
    if let Some(pid) = printed.split_whitespace().next() {
        _ = std::fs::remove_file(format!("/tmp/perf-{pid}.map"));
    }
    profile
}

/// `script` may write the file `$MAP`.
fn endless(scratch: &Scratch, form: &str, script: &str) -> PathBuf {
    let program = scratch.compile("cc", "generated/endless.c", &["-fno-omit-frame-pointer"]);
    let script = format!("echo $PPID; MAP=/tmp/perf-$PPID.map; rm -f $MAP; {script}");
    profile(scratch, |run| run.arg(program).args([form, &script]))
}

fn first_screen(scratch: &Scratch, profile: &Path) -> String {
    let printed = scratch.hpcprof().arg(profile).succeed().stdout;
    Vec::from_iter(printed.split_whitespace()).join(" ")
}

#[test]
fn node_is_named_from_either_kind_of_file() {
    let script = "function crunch(n) { let x = 1; while (n--) x = x * 3 % 65537; return x }\n\
                  console.log(`${process.pid}`); for (let i = 0; i < 200; i++) crunch(1e6)";
    for flag in ["--perf-basic-prof", "--perf-prof"] {
        let scratch = Scratch::default();
        let profile = profile(&scratch, |run| run.args(["node", flag, "-e", script]));
        let stacks = scratch.folded(&profile, &["--thread", "0"]);
        assert!(stacks.share("crunch") > 0.5, "{flag}\n{stacks}");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_frame_pointer_is_followed_only_if_the_prologue_agrees() {
    let scratch = Scratch::default();
    let stacks = |form| scratch.folded(&endless(&scratch, form, "true"), &[]);
    stacks("framed").assert_share("main;enter;[generated code", 0.9);
    let bare = stacks("bare");
    bare.assert_share("[partial;[generated code", 0.9);
    bare.assert_never("main;[generated code");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_damaged_map_gives_the_names_that_it_has() {
    let scratch = Scratch::default();
    let script = r#"{ printf 'zz\n\377\0\nffffffffffffffff ffffffffffffffff far\n';
        head -c 3000000 /dev/zero | tr '\0' 7; printf '\n0x%s 40 kernel;\033[2J\n%s 40 cut' $CODE $CODE;
        } >$MAP; printf 'DTiJ\1\0\0\0\50\0\0\0%040d' 0 >jit-$PPID.dump"#;
    let profile = endless(&scratch, "framed", script);
    scratch.folded(&profile, &[]).assert_share("main;enter;kernel", 0.7);
    assert!(!first_screen(&scratch, &profile).contains('\x1b'));

    let dump = r#"python3 -c 'import struct, sys; sys.stdout.buffer.write(b"DTiJ" + struct.pack("=II28xII8xII24xQQ8x",
        1, 40, 0, 16, 0, 56 + 15, int(sys.argv[1], 16), 64) + b"julia_step!_71\0")' $CODE >jit-$PPID.dump"#;
    let stacks = scratch.folded(&endless(&scratch, "framed", dump), &[]);
    assert!(stacks.0.iter().any(|(frames, _)| frames.contains(&"julia_step!".into())), "{stacks}");

    let reused =
        endless(&scratch, "framed", r"printf '%s 40 %s\n' $CODE old $CODE new $CODE old >$MAP");
    assert!(first_screen(&scratch, &reused).contains("old or new (same address)"));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn only_the_users_own_fresh_file_is_read() {
    let scratch = Scratch::default();
    let write = "echo $CODE 40 planted >";
    let mut refused = vec!["mkfifo $MAP".to_owned(), format!("{write}real; ln -s $PWD/real $MAP")];
    refused.extend(is_root().then(|| format!("{write}$MAP; chown nobody $MAP")));
    for script in refused {
        let printed = first_screen(&scratch, &endless(&scratch, "framed", &script));
        assert!(printed.contains("is not a plain file of your own"), "{printed}");
        assert!(printed.contains("[generated code]") && !printed.contains(" planted "));
    }
    let stale = endless(&scratch, "framed", &format!("{write}$MAP; touch -d yesterday $MAP"));
    scratch.folded(&stale, &[]).assert_never("planted");
}

#[test]
#[ignore = "needs Julia; tests/interpreters runs it"]
fn julia_has_names_and_whole_stacks() {
    let scratch = Scratch::default();
    let profile = profile(&scratch, |run| {
        let julia = run.env("ENABLE_JITPROFILING", "1").arg(installed("julia", "julia"));
        julia.arg("-t2").arg(source("generated/simulate.jl")).arg("300")
    });
    let stacks = scratch.folded(&profile, &[]);
    println!("{:.2}% partial", 100.0 * stacks.share("[partial"));
    assert!(stacks.share("[partial") < 0.01, "{stacks}");
    let relaxing = stacks.only(|frames| frames.iter().any(|it| it.contains("relax")));
    assert!(relaxing.total() > stacks.total() / 20, "{stacks}");
}

#[test]
#[ignore = "needs Java; tests/interpreters runs it"]
fn java_is_named_from_the_map_that_it_writes_at_its_exit() {
    let scratch = Scratch::default();
    let java = ["java", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"];
    let profile = profile(&scratch, |run| run.args(java).arg(source("generated/Crunch.java")));
    let stacks = scratch.folded(&profile, &[]);
    assert!(stacks.through("Crunch") > 1_000_000, "{stacks}");
}

#[test]
#[ignore = "needs Numba; tests/interpreters runs it"]
fn numba_is_named_under_its_python_caller() {
    let scratch = Scratch::default();
    for ending in ["exit", "signal"] {
        let profile = scratch.new_path("profile");
        let python = scratch.hpcrun().arg("-o").arg(&profile).arg(installed("torch", "python"));
        python.arg(source("generated/compiled.py")).arg(ending).finish();
        let stacks = scratch.folded(&profile, &[]);
        assert!(stacks.through("simulate;*;crunch") > 2_800_000, "{stacks}");
        assert!(stacks.share("[partial") < 0.01, "{stacks}");
    }
}
