//! The collector loses nothing, whatever happens to the job, the disk or itself.

use crate::launching::{busy, idle_after_work, script, script_with_mounts, send, waiting};
use libsampler::profile::{Ending, Process};
use scenarios::Scratch;
use scenarios::{eventually, processes, total};
use std::fs;
use std::path::Path;

fn has_worked(process: &Process) -> bool {
    total(process, "cpu") > 150_000_000
}

fn await_checkpoint(profile: &Path) {
    eventually(|| processes(profile).iter().any(has_worked).then_some(()));
}

/// The supervisor's first child.
pub fn collector_of(supervisor: i32) -> i32 {
    let children =
        fs::read_to_string(format!("/proc/{supervisor}/task/{supervisor}/children")).unwrap();
    children.split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn weights_and_faults_add_up_to_the_kernels_counts() {
    let scratch = Scratch::default();
    let line = format!("{0} 0.2; exec {0} 0.3", busy(&scratch).display());
    let found = processes(&scratch.profile(["sh", "-c", &line]));
    let endings: Vec<_> = found.iter().map(|process| (process.id.exec, process.ending)).collect();
    assert_eq!(
        (endings[0], endings[endings.len() - 1]),
        ((0, Ending::Replaced), (1, Ending::Exited))
    );
    for process in &found {
        assert!(total(process, "cpu").abs_diff(process.cpu_ns) < 15_000_000, "{process:?}");
        let usage = process.tracks[0].usage;
        assert_eq!(total(process, "faults"), usage.minor_faults + usage.major_faults);
    }
    let last = found.last().unwrap();
    assert!((300_000_000..400_000_000).contains(&last.cpu_ns) && last.peak_memory_bytes > 1 << 20);
    assert!(last.tracks[0].usage.descheduled_ns.is_some() && !last.tracks[0].affinity.is_empty());
}

#[test]
fn an_exit_inside_libc_is_not_taken_for_a_kill() {
    let scratch = Scratch::default();
    for way in ["quick", "daemon"] {
        let profile = scratch.profile([busy(&scratch).to_str().unwrap(), "0.05", way]);
        let endings = || Vec::from_iter(processes(&profile).iter().map(|it| it.ending));
        let expected = vec![Ending::Exited; if way == "daemon" { 2 } else { 1 }];
        eventually(|| (endings() == expected).then_some(()));
    }
}

#[test]
fn a_program_started_without_the_agent_is_named() {
    let scratch = Scratch::default();
    let run = scratch.hpcrun().args(["-o", "p", "env", "-i"]).arg(busy(&scratch));
    let running = run.args(["0", "wait", "flag"]).start();
    waiting(&scratch.path().join("flag"));
    eventually(|| processes(&scratch.path().join("p")).first()?.notes.first().map(drop));
    fs::remove_file(scratch.path().join("flag")).unwrap();
    running.finish();
    let notes = &processes(&scratch.path().join("p"))[0].notes;
    assert!(notes[0].contains("/busy") && notes[0].contains("not profiled"), "{notes:?}");
}

#[test]
fn killing_the_whole_group_loses_nothing() {
    let scratch = Scratch::default();
    let running = idle_after_work(&scratch);
    send(libc::SIGKILL, -running.pid());
    running.finish();
    let killed = || {
        processes(&scratch.path().join("p"))
            .into_iter()
            .find(|process| process.ending == Ending::Killed)
    };
    assert!(has_worked(&eventually(killed)));
}

#[test]
fn killing_the_collector_leaves_the_program_and_a_checkpoint() {
    let scratch = Scratch::default();
    let running = idle_after_work(&scratch);
    await_checkpoint(&scratch.path().join("p"));
    send(libc::SIGKILL, collector_of(running.pid()));
    fs::remove_file(scratch.path().join("flag")).unwrap();
    let outcome = running.finish();
    assert!(outcome.status == 0 && outcome.stderr.contains("last checkpoint"), "{outcome:?}");
    scratch.folded(&scratch.path().join("p"), &[]).assert_share("main;spin", 0.8);
}

#[test]
fn a_daemon_is_neither_waited_for_nor_lost() {
    let scratch = Scratch::default();
    let line = format!(
        "{} 0.2 wait flag & until [ -e flag ]; do sleep 0.05; done",
        busy(&scratch).display()
    );
    let profile = scratch.profile(["sh", "-c", &line]);
    let daemon = || processes(&profile).into_iter().find(has_worked);
    assert_eq!(daemon().unwrap().ending, Ending::Running);
    fs::remove_file(scratch.path().join("flag")).unwrap();
    eventually(|| (daemon()?.ending == Ending::Exited).then_some(()));
}

#[test]
fn hundreds_of_processes_need_few_descriptors() {
    let scratch = Scratch::default();
    // They wait for the pipe, and die unannounced, so most are noticed only through /proc.
    let crowd = "mkfifo gate; exec 3<>gate; for i in $(seq 200); do cat gate 3>&- & all=\"$all $!\"; done
        for p in $all; do until read n </proc/$p/comm && [ $n = cat ] && [ /proc/$p/fd/3 -ef gate ]; do :; done; done
        kill -9 $all; wait";
    script(&scratch, r#"ulimit -n 32; exec "$0" -o p sh -c "$1""#).arg(crowd).succeed();
    let found = processes(&scratch.path().join("p"));
    let cats = found.iter().filter(|process| process.executable.ends_with(b"/cat"));
    assert_eq!(cats.filter(|cat| cat.ending == Ending::Killed).count(), 200);
}

#[test]
fn a_full_disk_keeps_the_last_checkpoint_and_the_rest_is_rescued() {
    let scratch = Scratch::default();
    let line = r#"mkdir disk; mount -t tmpfs -o size=64k none disk
        TMPDIR=$PWD "$0" -o disk/p "$1" 0.2 wait flag &
        until [ -e flag ] && [ -e disk/p/*checkpoint ]; do sleep 0.05; done
        cat /dev/zero >disk/filler || rm flag
        wait $!; cp -r disk/p p; mv hpcrun-rescued-* rescued"#;
    let outcome = script_with_mounts(&scratch, line).arg(busy(&scratch)).succeed();
    assert!(outcome.stderr.contains("hpcrun-rescued-"), "{outcome:?}");
    assert_eq!(processes(&scratch.path().join("p"))[0].ending, Ending::Running);
    assert!(has_worked(&processes(&scratch.path().join("rescued"))[0]));
}

#[test]
fn a_directory_that_vanished_and_went_to_another_job_is_left_alone() {
    let scratch = Scratch::default();
    let first =
        scratch.hpcrun().env("TMPDIR", scratch.path()).args(["-o", "p"]).arg(busy(&scratch));
    let running = first.args(["0.2", "wait", "flag"]).start();
    waiting(&scratch.path().join("flag"));
    fs::rename(scratch.path().join("p"), scratch.path().join("gone")).unwrap();
    scratch.hpcrun().args(["-o", "p", "true"]).succeed();
    fs::remove_file(scratch.path().join("flag")).unwrap();
    let outcome = running.finish();
    assert!(outcome.status == 0 && outcome.stderr.contains("hpcrun-rescued-"), "{outcome:?}");
    assert!(!outcome.stderr.contains("profile written"), "{outcome:?}");
    assert_eq!(processes(&scratch.path().join("p")).len(), 1);
}

#[test]
fn a_program_replaced_while_it_runs_keeps_its_names() {
    let scratch = Scratch::default();
    let program = busy(&scratch);
    let line = format!("rm {0}; cp /bin/true {0}", program.display());
    let profile = scratch.profile([program.to_str().unwrap(), "0.3", "run", &line]);
    scratch.folded(&profile, &[]).assert_share("main;spin", 0.8);
}

#[test]
fn another_user_cannot_plant_the_agent() {
    let scratch = Scratch::default();
    let planted = scratch.new_path("planted");
    fs::create_dir(&planted).unwrap();
    // Only root can give a folder away. Anyone can open one to others.
    if scenarios::is_root() {
        std::os::unix::fs::chown(&planted, Some(54321), None).unwrap();
    } else {
        fs::set_permissions(&planted, std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
    }
    let hpcrun = scratch.hpcrun().env("HPCRUN_RS_AGENT_DIR", &planted);
    let outcome = hpcrun.args(["cat", "/proc/self/maps"]).succeed();
    assert!(outcome.stderr.contains("another user"), "{outcome:?}");
    assert!(!outcome.stdout.contains(planted.to_str().unwrap()), "{outcome:?}");
}
