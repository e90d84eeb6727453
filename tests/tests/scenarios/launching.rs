//! hpcrun-rs stands in for a command without changing it, and refuses only what is mistyped.

use libsampler::profile::Ending;
use scenarios::{Outcome, Run, Running, Scratch, hpcrun_path};
use scenarios::{eventually, processes, total};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

pub fn busy(scratch: &Scratch) -> PathBuf {
    scratch.compile("cc", "run/busy.c", &[])
}

/// Waits until `busy` has created its file, and returns its pid.
pub fn waiting(file: &Path) -> i32 {
    eventually(|| fs::read_to_string(file).ok()?.strip_suffix('\n')?.parse().ok())
}

/// Profiles `busy` into `p`, and returns when it waits for the file `flag` to go.
pub fn idle_after_work(scratch: &Scratch) -> Running {
    let run = scratch.hpcrun().args(["-o", "p"]).arg(busy(scratch));
    let running = run.args(["0.2", "wait", "flag"]).start();
    waiting(&scratch.path().join("flag"));
    running
}

pub fn send(signal: i32, target: i32) {
    // SAFETY: `kill` touches no memory.
    assert_eq!(unsafe { libc::kill(target, signal) }, 0);
}

/// A shell command in which `$0` is hpcrun-rs.
pub fn script(scratch: &Scratch, text: &str) -> Run {
    scratch.command("sh").args(["-c", text]).arg(hpcrun_path())
}

/// The same as root of a mount namespace of its own.
pub fn script_with_mounts(scratch: &Scratch, text: &str) -> Run {
    scratch
        .command("unshare")
        .args(["--map-root-user", "--mount", "sh", "-ec", text])
        .arg(hpcrun_path())
}

#[test]
fn streams_and_status_are_the_commands() {
    let scratch = Scratch::default();
    let outcome = script(&scratch, r#"echo in | "$0" -o "it's here" sh -c 'cat; exit 7'"#).finish();
    assert_eq!((outcome.status, &*outcome.stdout), (7, "in\n"));
    assert_eq!(
        outcome.stderr,
        "hpcrun-rs: profile written; to read it, run: hpcprof-rs 'it'\\''s here'\n"
    );
    assert_eq!(processes(&scratch.path().join("it's here")).len(), 2);
}

#[test]
fn dispositions_mask_and_closed_streams_are_inherited() {
    let scratch = Scratch::default();
    // A static program shows them without the agent's own signal. Those above 32 are glibc's.
    let source = r#"#include <stdio.h>
        #include <fcntl.h>
        int main(void) { printf("%d\n", fcntl(0, F_GETFD)); char line[999];
            for (FILE *f = fopen("/proc/self/status", "r"); fgets(line, 999, f);)
                if (line[0] == 'S' && (line[3] == 'B' || line[3] == 'I')) fputs(line + 16, stdout); }"#;
    fs::write(scratch.path().join("show.c"), source).unwrap();
    scratch.command("cc").args(["-static", "show.c", "-o", "show"]).succeed();
    for state in ["--ignore-signal=PIPE,CHLD,HUP --block-signal=USR1", "--default-signal"] {
        let [native, profiled] = ["", "\"$0\""]
            .map(|us| script(&scratch, &format!("env {state} {us} ./show <&-")).succeed());
        assert_eq!(native.stdout, profiled.stdout);
        assert!(profiled.stderr.contains("statically linked"), "{}", profiled.stderr);
    }
}

#[test]
fn a_crash_is_passed_on_and_keeps_its_samples() {
    let scratch = Scratch::default();
    let outcome =
        scratch.hpcrun().args(["-o", "p"]).arg(busy(&scratch)).args(["0.3", "crash"]).finish();
    assert_eq!(outcome.signal, Some(libc::SIGSEGV));
    let [process] = &processes(&scratch.path().join("p"))[..] else { panic!() };
    assert_eq!(process.ending, Ending::Killed);
    assert!(total(process, "cpu") > 250_000_000);
}

#[test]
fn a_signal_arrives_once_whether_sent_to_us_or_to_the_group() {
    let scratch = Scratch::default();
    let (program, file) = (busy(&scratch), scratch.path().join("flag"));
    let line = r#"exec "$0" -o p "$1" 0.2 linger flag >log"#;
    let running = script(&scratch, line).arg(program).start();
    waiting(&file);
    let signals = [
        (libc::SIGINT, -running.pid()),
        (libc::SIGTERM, running.pid()),
        (libc::SIGINT, running.pid()),
    ];
    for (earlier, (signal, target)) in signals.into_iter().enumerate() {
        send(signal, target);
        eventually(|| {
            (fs::read_to_string(scratch.path().join("log")).unwrap().lines().count() > earlier)
                .then_some(())
        });
    }
    fs::remove_file(file).unwrap();
    assert_eq!(running.finish().status, 3);
    assert_eq!(processes(&scratch.path().join("p"))[0].ending, Ending::Exited);
}

#[test]
fn stopping_and_termination_reach_the_program() {
    let scratch = Scratch::default();
    let running = idle_after_work(&scratch);
    let both = [running.pid(), waiting(&scratch.path().join("flag"))];
    let stopped = |pid| fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(") T ");
    for (signal, expected) in [(libc::SIGTSTP, true), (libc::SIGCONT, false)] {
        send(signal, -running.pid());
        eventually(|| (both.map(stopped) == [expected; 2]).then_some(()));
    }
    send(libc::SIGTERM, running.pid());
    assert_eq!(running.finish().signal, Some(libc::SIGTERM));
    assert!(total(&processes(&scratch.path().join("p"))[0], "cpu") > 150_000_000);
}

#[test]
fn what_is_mistyped_is_refused_before_the_command_starts() {
    let scratch = Scratch::default();
    fs::write(scratch.path().join("file"), "").unwrap();
    fs::copy("/bin/true", scratch.path().join("local")).unwrap();
    for (line, status, advice) in [
        ("-o p no-such-program", 127, "PATH"),
        ("-o p local", 127, "./"),
        ("-o p ./file", 126, "chmod"),
        ("--outptu p touch ran", 2, "--output"),
        ("-o p -e CPUTIME@1000,CPUTIME@2000 touch ran", 1, "choose one"),
    ] {
        let outcome = scratch.hpcrun().args(line.split(' ')).finish();
        assert!(outcome.status == status && outcome.stderr.contains(advice), "{line}: {outcome:?}");
    }
    assert!(!scratch.path().join("ran").exists() && !scratch.path().join("p").exists());
}

/// The command prints `ran` and exits with 7.
#[track_caller]
fn assert_runs_unprofiled(outcome: &Outcome, cause: &str) {
    assert_eq!((outcome.status, &*outcome.stdout), (7, "ran\n"), "{cause}: {outcome:?}");
    let [line] = Vec::from_iter(outcome.stderr.lines())[..] else { panic!("{cause}: {outcome:?}") };
    assert!(line.contains("runs unprofiled") && line.contains(cause), "{cause}: {outcome:?}");
}

#[test]
fn a_command_that_cannot_be_profiled_still_runs_and_is_told_why() {
    for (before, flags, cause) in [
        ("touch file", "-o file/p", "Not a directory"),
        ("mount -t tmpfs -o ro none here; cd here", "", "Read-only"),
        ("mount -t tmpfs -o size=4k none here; echo > here/all", "-o here/p", "No space"),
        ("cd here; rmdir ../here", "", "working directory"),
        ("mount -t tmpfs none /proc", "", "/proc"),
        ("touch file; export HPCRUN_RS_AGENT_DIR=file", "", "unpack"),
        ("ulimit -f 1", "", "ulimit -f"),
        ("export PMIX_RANK=0", "", "-o"),
        ("ulimit -n 4", "", "ulimit -n"),
        ("ulimit -v 20000", "", "ulimit -v"),
        ("ulimit -d 2000", "", "ulimit -d"),
        ("ulimit -s 64", "", "ulimit -s"),
    ] {
        let scratch = Scratch::default();
        let source = "int puts(const char *); int main(void) { puts(\"ran\"); return 7; }";
        let program = compile_text(&scratch, "cc", source, "program");
        let line = format!("mkdir here; {before}; exec \"$0\" {flags} {}", program.display());
        assert_runs_unprofiled(&script_with_mounts(&scratch, &line).finish(), cause);
    }
}

fn compile_text(scratch: &Scratch, compiler: &str, source: &str, name: &str) -> PathBuf {
    fs::write(scratch.path().join("source.c"), source).unwrap();
    scratch.command(compiler).args(["source.c", "-o", name]).succeed();
    scratch.path().join(name)
}

#[test]
fn the_command_keeps_the_few_processes_that_it_is_allowed() {
    let scratch = Scratch::default();
    let limit = libc::rlimit { rlim_cur: 2, rlim_max: 2 };
    // SAFETY: the kernel only reads the limit.
    let set_limit = move || match unsafe { libc::setrlimit(libc::RLIMIT_NPROC, &limit) } {
        0 => Ok(()),
        _ => Err(std::io::Error::last_os_error()),
    };
    let run = scratch.unprivileged_hpcrun().args(["sh", "-c", "echo ran; exit 7"]);
    // SAFETY: it makes one system call.
    let outcome = run.with(|command| unsafe { command.pre_exec(set_limit) }).finish();
    assert_runs_unprofiled(&outcome, "ulimit -u");
}

#[test]
fn a_musl_program_is_named_as_such() {
    let scratch = Scratch::default();
    let program = compile_text(&scratch, "musl-gcc", "int main(void) { return 0; }", "program");
    let said = scratch.hpcrun().arg(program).finish().stderr;
    assert!(said.lines().next().unwrap().contains("linked against musl"), "{said}");
}

#[test]
fn an_earlier_profile_is_left_alone_and_the_new_one_goes_beside_it() {
    let scratch = Scratch::default();
    scratch.hpcrun().args(["-o", "used", "true"]).succeed();
    let files = || fs::read_dir(scratch.path().join("used")).unwrap().count();
    let earlier = (processes(&scratch.path().join("used")), files());
    let said = scratch.hpcrun().args(["-o", "used/", "printenv"]).succeed().stderr;
    assert!(said.contains("another job") && said.lines().count() == 1, "{said}");
    let [process] = &processes(&named_profile(&scratch, &said))[..] else { panic!("{said}") };
    assert!(process.executable.ends_with(b"printenv"));
    assert_eq!((processes(&scratch.path().join("used")), files()), earlier);
}

/// The directory that hpcrun-rs's last line tells the user to read.
pub fn named_profile(scratch: &Scratch, said: &str) -> PathBuf {
    scratch.path().join(said.split_whitespace().last().unwrap())
}

#[test]
fn the_directorys_name_can_hold_the_job_and_the_host() {
    let scratch = Scratch::default();
    let line = r#"hostname n7.example; SLURM_JOB_ID=42 "$0" -o %j/%h-%%j-5%x% true"#;
    let unshare = scratch.command("unshare").args(["--map-root-user", "--uts", "sh", "-ec", line]);
    unshare.arg(hpcrun_path()).succeed();
    assert_eq!(processes(&scratch.path().join("42/n7-%j-5%x%")).len(), 1);
}

#[test]
fn a_program_with_the_name_of_a_launcher_or_loader_is_profiled_with_its_own_arguments() {
    let scratch = Scratch::default();
    let source = "int puts(const char *); int main(int n, char **words) { puts(words[2]); }";
    for name in ["flux", "prun", "ssh.x", "srun", "mpirun", "nice"] {
        let program = compile_text(&scratch, "cc", source, name);
        let run = scratch.hpcrun().arg(&program).args(["-x", "LD_PRELOAD=mine.so", "true"]);
        let outcome = run.succeed();
        assert_eq!(outcome.stdout, "LD_PRELOAD=mine.so\n");
        assert!(outcome.stderr.contains(&format!("hpcrun-{name}-")), "{outcome:?}");
        assert_eq!(processes(&named_profile(&scratch, &outcome.stderr)).len(), 1, "{name}");
    }
    scratch.command("cc").args(["-static", "source.c", "-o", "ld-sim"]).succeed();
    let said = scratch.hpcrun().args(["./ld-sim", "a", "b"]).succeed().stderr;
    assert!(said.contains("statically linked"), "{said}");
}

#[test]
fn the_agent_goes_first_from_a_path_with_spaces_and_a_damaged_copy_is_replaced() {
    let scratch = Scratch::default();
    let home = scratch.path().join("my home");
    for profile in ["p", "q"] {
        let run = scratch.hpcrun().env("HOME", &home).env("LD_PRELOAD", "libm.so.6");
        let preload = run.args(["-o", profile, "printenv", "LD_PRELOAD"]).succeed().stdout;
        let agent =
            home.join(".cache/hpcrun-rs").join(preload.strip_suffix(":libm.so.6\n").unwrap());
        assert_eq!(processes(&scratch.path().join(profile)).len(), 1);
        fs::remove_file(&agent).unwrap();
        fs::write(agent, "damaged").unwrap();
    }
}

#[test]
fn the_agent_is_never_put_where_it_is_unsafe_or_useless() {
    let scratch = Scratch::default();
    let open = scratch.path().join("open");
    fs::create_dir(&open).unwrap();
    fs::set_permissions(&open, fs::Permissions::from_mode(0o777)).unwrap();
    for (folder, reason) in
        [("open", "another user"), ("open/mine", "another user"), ("a:b", "`:`")]
    {
        let run = scratch.hpcrun().env("HPCRUN_RS_AGENT_DIR", folder);
        assert_runs_unprofiled(&run.args(["sh", "-c", "echo ran; exit 7"]).finish(), reason);
    }
    let line = r#"mkdir home; mount -t tmpfs -o noexec,mode=700 none home
        HOME=$PWD/home TMPDIR=$PWD "$0" -o p printenv LD_PRELOAD"#;
    assert!(script_with_mounts(&scratch, line).succeed().stdout.contains("/hpcrun-rs-0/"));
    assert_eq!(processes(&scratch.path().join("p")).len(), 1);
}
