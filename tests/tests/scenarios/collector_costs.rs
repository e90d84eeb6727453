//! The collector takes little, and keeps the whole job under the limits that it inherits.

use crate::collecting::collector_of;
use crate::launching::{busy, script, waiting};
use libsampler::profile::{Ending, Process, Record};
use scenarios::{Scratch, eventually, processes, records, total};
use std::fs;

/// What the agent takes for a node of a tree.
const NODE_BYTES: usize = size_of::<libsampler::shared::Node>();

fn nodes(process: &Process) -> usize {
    process.tracks.iter().map(|thread| thread.nodes.len()).sum()
}

fn number_in(pid: i32, file: &str, name: &str) -> usize {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    let rest = text.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn every_rank_of_a_full_node_is_kept_under_tight_limits() {
    let scratch = Scratch::default();
    let line = r#"mkfifo gate; exec 3<>gate; ulimit -v 200000; ulimit -n 24
        exec "$0" -o p sh -c "$1""#;
    // No rank ends before all have started.
    let ranks = r#"for rank in $(seq 0 299); do
            PMI_SIZE=300 PMI_RANK=$rank sh -c 'echo >>started; read line <&3' &
        done
        until [ "$(cat started | wc -l)" = 300 ]; do sleep 0.1; done
        seq 300 | tr -cd '\n' >&3; wait"#;
    script(&scratch, line).arg(ranks).succeed();
    let found = processes(&scratch.path().join("p"));
    let ranks = found.iter().filter(|it| !it.helper && it.ending == Ending::Exited);
    let mut ranks: Vec<_> = ranks.filter_map(|process| process.rank).collect();
    ranks.sort();
    assert_eq!(ranks, Vec::from_iter(0..300));
}

#[test]
fn a_collector_with_no_second_thread_writes_the_profile_itself() {
    let scratch = Scratch::default();
    let library = scratch.compile("cc", "run/no_threads.c", &["-shared", "-fPIC", "-w"]);
    let hpcrun = scratch.hpcrun().env("LD_PRELOAD", library).args(["-o", "p"]);
    let running = hpcrun.arg(busy(&scratch)).args(["0.2", "wait", "flag"]).start();
    waiting(&scratch.path().join("flag"));
    eventually(|| processes(&scratch.path().join("p")).pop());
    assert_eq!(number_in(collector_of(running.pid()), "status", "Threads:"), 1);
    fs::remove_file(scratch.path().join("flag")).unwrap();
    running.finish();
    assert_eq!(processes(&scratch.path().join("p"))[0].ending, Ending::Exited);
}

#[test]
fn a_collector_near_its_cpu_limit_says_so_and_still_saves_the_job() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "run/sleepers.c", &[]);
    let line = r#"ulimit -t 1; exec "$0" -o p -t -e REALTIME "$1" 200 flag"#;
    let running = script(&scratch, line).arg(program).start();
    let profile = scratch.path().join("p");
    let is_warning =
        |it: &Record| matches!(it, Record::Warning(text) if text.contains("ulimit -t"));
    waiting(&scratch.path().join("flag"));
    eventually(|| records(&profile).into_iter().find(is_warning));
    fs::remove_file(scratch.path().join("flag")).unwrap();
    assert_eq!(running.finish().status, 0);
    let process = &processes(&profile)[0];
    assert_eq!((process.ending, process.tracks.len()), (Ending::Exited, 201));
}

#[test]
fn memory_stays_near_the_size_of_the_trees() {
    const PROGRAM_BYTES: usize = 16 << 20;
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "bench/many_paths.c", &[]);
    let line =
        format!("{} 300 9; exec {} 0 wait flag", program.display(), busy(&scratch).display());
    let running =
        scratch.hpcrun().args(["-o", "p", "-e", "cpu-clock@f10000", "sh", "-c", &line]).start();
    waiting(&scratch.path().join("flag"));
    let profile = scratch.path().join("p");
    let has_ended = |process: &Process| process.ending == Ending::Exited && nodes(process) > 1000;
    let tree_bytes =
        NODE_BYTES * nodes(&eventually(|| processes(&profile).into_iter().find(has_ended)));
    let peak_bytes = 1024 * number_in(collector_of(running.pid()), "status", "VmHWM:");
    assert!(tree_bytes > PROGRAM_BYTES, "the tree has only {tree_bytes} bytes");
    assert!(peak_bytes < PROGRAM_BYTES + tree_bytes * 5 / 2, "{peak_bytes} for {tree_bytes}");
    fs::remove_file(scratch.path().join("flag")).unwrap();
    running.finish();
}

#[test]
fn a_tree_that_outgrows_the_collectors_memory_is_cut_short_and_says_so() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "bench/many_paths.c", &[]);
    let line =
        format!("{} 0 wait flag; exec {} 300 4", busy(&scratch).display(), program.display());
    let flags = ["-o", "p", "-e", "cpu-clock@f10000", "sh", "-c", &line];
    let running = scratch.hpcrun().args(flags).start();
    waiting(&scratch.path().join("flag"));
    let collector = collector_of(running.pid());
    // Whenever it reads a process, it maps all of that one's memory for a moment.
    let sizes = (0..20).map(|_| {
        std::thread::sleep(std::time::Duration::from_millis(5));
        number_in(collector, "status", "VmSize:")
    });
    let limit = 1024 * sizes.min().unwrap() + (32 << 20);
    scratch
        .command("prlimit")
        .args([format!("--pid={collector}"), format!("--as={limit}")])
        .succeed();
    fs::remove_file(scratch.path().join("flag")).unwrap();
    running.finish();
    let found = processes(&scratch.path().join("p"));
    let process = found.iter().max_by_key(|process| process.cpu_ns).unwrap();
    assert!(process.notes.iter().any(|note| note.contains("ulimit -v")), "{:?}", process.notes);
    assert!(process.ending == Ending::Exited && total(process, "cpu") > 3_900_000_000);
}

#[test]
fn blocked_time_is_right_although_long_waits_are_seldom_probed() {
    const THREADS: usize = 100;
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "run/sleepers.c", &[]);
    let hpcrun = scratch.hpcrun().args(["-o", "p", "-e", "REALTIME"]).arg(program);
    let running = hpcrun.args([&THREADS.to_string(), "flag"]).start();
    waiting(&scratch.path().join("flag"));
    fs::remove_file(scratch.path().join("flag")).unwrap();
    let said = running.finish().stdout;
    let profile = scratch.path().join("p");
    let stacks = scratch.folded(&profile, &["--metric", "wall"]);
    let process = &processes(&profile)[0];
    assert_eq!(said.split_whitespace().count(), 2);
    for (wait, own_us) in ["first_wait", "second_wait"].into_iter().zip(said.split_whitespace()) {
        let ratio = stacks.through(wait) as f64 / own_us.parse::<f64>().unwrap();
        assert!((0.8..1.2).contains(&ratio), "{wait} took {own_us}:\n{stacks}");
    }
    let lives_ns: u64 = process.tracks[1..].iter().map(|it| it.end_ns - it.start_ns).sum();
    let covered = stacks.through("sleep_for_ever") as f64 * 1000.0 / lives_ns as f64;
    assert!((0.95..1.001).contains(&covered), "{covered}\n{stacks}");
}
