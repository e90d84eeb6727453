//! `-t`.

use libsampler::profile::{Marker, Process, Record, TraceChunk};
use scenarios::{Scratch, processes, records};
use std::path::Path;

fn chunks(profile: &Path, thread: u32) -> Vec<TraceChunk> {
    let chunks = records(profile).into_iter().filter_map(|record| match record {
        Record::Trace(chunk) if chunk.track == thread => Some(chunk),
        _ => None,
    });
    chunks.collect()
}

/// Every sample of every thread is in the trace once, in order, within the thread's life.
#[track_caller]
fn assert_complete(profile: &Path, process: &Process) {
    // The end of a wait is counted, but has no time of its own.
    let extrapolated =
        u64::from(process.metrics.iter().any(|it| it.name == "wall" && it.period > 0));
    const CLOCK_ERROR_NS: u64 = 50_000_000;
    assert!(process.tracks.iter().any(|thread| thread.sampling.samples > 0));
    for thread in &process.tracks {
        let (mut reached, mut traced) =
            (process.id.start_unix_ns + thread.start_ns - CLOCK_ERROR_NS, 0);
        for chunk in chunks(profile, thread.index) {
            assert!(chunk.process == process.id && chunk.start_unix_ns >= reached);
            assert!(chunk.nodes.iter().all(|&node| (node as usize) < thread.nodes.len()));
            reached = chunk.start_unix_ns
                + chunk.gaps_us.iter().map(|&gap| u64::from(gap) * 1000).sum::<u64>();
            // A signal that came while the pace forbade unwinding is traced, but is no sample.
            let is_sample = |&(nth, &node): &(usize, &u32)| {
                !thread.nodes[node as usize].frame.is(Marker::Unsampled)
                    && chunk.durations_ns.get(nth).is_none_or(|&length| length == 0)
            };
            traced += chunk.nodes.iter().enumerate().filter(is_sample).count() as u64 + chunk.lost;
        }
        assert!(reached <= process.id.start_unix_ns + thread.end_ns + CLOCK_ERROR_NS);
        // Samples go on between the last reading of the ring and that of the count.
        let late = if thread.end_ns < process.wall_ns && thread.index != 0 { 0 } else { 10 };
        assert!(
            traced.abs_diff(thread.sampling.samples) <= late + extrapolated,
            "{traced} of {:?}",
            thread.sampling
        );
    }
}

#[test]
fn running_and_blocked_samples_are_traced_in_a_few_bytes_each() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "bench/waits.c", &[]);
    let profile =
        scratch.profile(["-t", "-e", "cpu-clock@f10000,REALTIME", program.to_str().unwrap()]);
    assert_complete(&profile, &processes(&profile)[0]);
    let chunks = chunks(&profile, 0);
    let samples: usize = chunks.iter().map(|chunk| chunk.nodes.len()).sum();
    let bytes: usize = chunks.into_iter().map(|chunk| Record::Trace(chunk).encode().len()).sum();
    assert!(samples > 500 && bytes < 4 * samples, "{bytes} bytes for {samples} samples");
}

#[test]
fn threads_that_come_and_go_keep_their_own_traces() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "cases/thread_churn.c", &[]);
    let profile = scratch.profile(["-t", program.to_str().unwrap()]);
    let mut process = processes(&profile).remove(0);
    process.tracks.sort_by_key(|thread| std::cmp::Reverse(thread.sampling.samples));
    process.tracks.truncate(20);
    assert_complete(&profile, &process);
}
