//! A long job of 8 ranks × 16 threads ends, with every thread's profile and flat memory.

use crate::collecting::collector_of;
use crate::launching::waiting;
use libsampler::profile::Ending;
use scenarios::{Mpi, Scratch, processes};
use std::fs;
use std::time::Duration;

const RANKS: u32 = 8;
const THREADS: usize = 16;
/// What a rank and the collector may gain in the last two thirds of the run, from rare paths.
const RANK_GROWTH_KIB: i64 = 512;
const COLLECTOR_GROWTH_KIB: i64 = 8 << 10;

/// Private and shared memory. The median of several looks leaves out what is held for a moment.
fn resident_kib(pid: i32) -> i64 {
    let mut looks = [(); 5].map(|()| {
        std::thread::sleep(Duration::from_millis(20));
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let sizes = status
            .lines()
            .filter_map(|line| line.strip_prefix("RssAnon:").or(line.strip_prefix("RssShmem:")));
        sizes.map(|size| size.trim_end_matches("kB").trim().parse::<i64>().unwrap()).sum()
    });
    looks.sort();
    looks[2]
}

#[test]
#[ignore = "takes long; tests/soak runs it"]
fn every_thread_is_profiled_in_flat_memory() {
    let duration = Duration::from_secs(std::env::var("SOAK_SECONDS").unwrap().parse().unwrap());
    let scratch = Scratch::default();
    let program = scratch.compile(&Mpi::Open.tool("mpicc"), "run/soak.c", &["-ldl"]);
    let job = scratch.hpcrun().args(["-o", "p"]).args(Mpi::Open.launcher(RANKS));
    let running = job.args(["--bind-to", "none"]).arg(program).start();
    let ranks = (0..RANKS).map(|rank| waiting(&scratch.path().join(format!("pid-{rank}"))));
    let mut watched: Vec<_> = ranks.map(|pid| ("rank", pid, RANK_GROWTH_KIB)).collect();
    watched.push(("collector", collector_of(running.pid()), COLLECTOR_GROWTH_KIB));

    let [early, late] = [duration / 3, duration * 2 / 3].map(|pause| {
        std::thread::sleep(pause);
        watched.iter().map(|(_, pid, _)| resident_kib(*pid)).collect::<Vec<_>>()
    });
    fs::write(scratch.path().join("stop"), "").unwrap();
    let outcome = running.finish();
    assert_eq!(outcome.status, 0, "{outcome:?}");
    for (((name, pid, allowed), early), late) in watched.into_iter().zip(early).zip(late) {
        println!("{name} {pid}: {early} KiB after a third of the run, {late} KiB at its end");
        assert!(late - early <= allowed, "it grew by more than {allowed} KiB");
    }

    let profile = scratch.path().join("p");
    let found = processes(&profile);
    assert!(found.iter().all(|process| process.ending == Ending::Exited));
    assert_eq!(outcome.stdout.lines().count(), RANKS as usize * THREADS);
    for line in outcome.stdout.lines() {
        let numbers: Vec<u64> = line.split(' ').map(|word| word.parse().unwrap()).collect();
        let [rank, tid, cpu_ns] = numbers[..] else { panic!("{line}") };
        let process = found.iter().find(|process| process.rank == Some(rank as u32)).unwrap();
        let thread = process.tracks.iter().find(|thread| u64::from(thread.tid) == tid).unwrap();
        let [rank, index] = [rank as u32, thread.index].map(|number| number.to_string());
        let stacks = scratch.folded(&profile, &["--rank", &rank, "--thread", &index]);
        assert!(stacks.through("work;descend+;hot_leaf") > 0, "{line}\n{stacks}");
        let error_ns = (stacks.total() * 1000).abs_diff(cpu_ns);
        assert!(error_ns < cpu_ns / 20 + 50_000_000, "{line}\n{stacks}");
    }
    let report = scratch.report(&profile);
    let [samples, partial, dropped] =
        ["samples", "partial_samples", "dropped_samples"].map(|key| report[key].as_u64().unwrap());
    println!("all threads have their profiles: {samples} samples, {partial} partial");
    assert!(dropped == 0 && partial * 200 <= samples);
}
