//! Empties a process's trace rings, and packs their samples into chunks.

use super::clocks::{Clocks, monotonic_ns};
use super::memory::list;
use super::thread::ThreadState;
use libsampler::profile::{ProcessId, TraceChunk};
use libsampler::shared::{Region, TRACE_ENTRIES, ThreadRecord, TraceEntry, TraceRing};
use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// Any number of cycles that is large enough to give the counter's rate precisely.
const YARDSTICK: u64 = 1 << 40;

#[derive(Default)]
pub struct Traces {
    /// How many entries of each ring have been read, by its offset.
    read: HashMap<u32, u64>,
    /// By the threads' numbers.
    stretches: BTreeMap<u32, Stretch>,
}

/// A thread's samples that are in no chunk yet.
#[derive(Default)]
struct Stretch {
    /// Each is a start on `CLOCK_MONOTONIC`, a node and a length.
    samples: Vec<(u64, u32, u64)>,
    lost: u64,
    /// Where the chunk before ended.
    reached_ns: u64,
}

/// A sample whose cell may be newer than our copy of the trees.
pub struct Unplaced {
    time_ns: u64,
    length_ns: u64,
    cell: u32,
    lost_before: u64,
}

impl Traces {
    pub fn drain(&mut self, region: Region, clocks: &Clocks) -> Vec<Unplaced> {
        let (now, now_ns) = (libsampler::cycles::now(), monotonic_ns());
        let ns_per_cycle = clocks.cycles_to_ns(YARDSTICK) as f64 / YARDSTICK as f64;
        let mut samples = Vec::new();
        for (offset, ring) in list::<TraceRing>(region, &region.header().traces) {
            // The entry that is being written has taken the place of the oldest.
            let oldest_intact =
                || ring.written.load(Acquire).saturating_sub(TRACE_ENTRIES as u64 - 1);
            let written = ring.written.load(Acquire);
            let wanted = self.read.insert(offset, written).unwrap_or_default();
            let first = wanted.max(written.saturating_sub(TRACE_ENTRIES as u64));
            let words: Vec<_> = (first..written)
                .map(|at| {
                    ring.entries[at as usize % TRACE_ENTRIES].each_ref().map(|it| it.load(Acquire))
                })
                .collect();
            let intact = first.max(oldest_intact());
            let mut lost = intact - wanted;
            for &word in words.iter().skip((intact - first) as usize) {
                let TraceEntry { cycles, cell, length_ns } = TraceEntry::unpack(word);
                let ahead_ns = cycles.wrapping_sub(now) as i64 as f64 * ns_per_cycle;
                let time_ns =
                    now_ns.saturating_add_signed(ahead_ns as i64).saturating_sub(length_ns);
                samples.push(Unplaced {
                    time_ns,
                    length_ns,
                    cell,
                    lost_before: std::mem::take(&mut lost),
                });
            }
        }
        samples
    }

    pub fn place(
        &mut self,
        samples: Vec<Unplaced>,
        region: Region,
        threads: &BTreeMap<u32, ThreadState>,
    ) {
        let mut latest = 0;
        for Unplaced { time_ns, length_ns, cell, lost_before } in samples {
            // Samples come ring by ring, so this one is nearly always of the same thread as the last.
            let mut candidates = threads.get_key_value(&latest).into_iter().chain(threads);
            let found =
                candidates.find_map(|(&offset, thread)| Some((offset, thread.tree.node_at(cell)?)));
            if let Some((offset, node)) = found
                && let Some(record) = region.get::<ThreadRecord>(offset)
            {
                latest = offset;
                let stretch = self.stretches.entry(record.index.load(Relaxed)).or_default();
                stretch.samples.push((time_ns, node, length_ns));
                stretch.lost = stretch.lost.saturating_add(lost_before);
            }
        }
    }

    pub fn add(&mut self, thread: u32, time_ns: u64, node: u32) {
        self.stretches.entry(thread).or_default().samples.push((time_ns, node, 0));
    }

    pub fn take_chunks(&mut self, process: &ProcessId, clocks: &Clocks) -> Vec<TraceChunk> {
        self.stretches.retain(|_, stretch| !stretch.samples.is_empty());
        let chunk = |(&track, stretch): (&u32, &mut Stretch)| {
            stretch.samples.sort_unstable();
            // A span is noted when it ends, so it may have begun during the chunk before.
            let (first_ns, _, length_ns) = stretch.samples[0];
            stretch.reached_ns =
                if length_ns == 0 { first_ns.max(stretch.reached_ns) } else { first_ns };
            let mut durations_ns = Vec::new();
            if stretch.samples.iter().any(|sample| sample.2 != 0) {
                durations_ns.extend(stretch.samples.iter().map(|sample| sample.2));
            }
            let (start_unix_ns, lost) =
                (clocks.unix_ns(stretch.reached_ns), std::mem::take(&mut stretch.lost));
            let steps = stretch.samples.drain(..).map(|(time_ns, node, _)| {
                let gap_us =
                    (time_ns.saturating_sub(stretch.reached_ns) / 1000).min(u32::MAX.into());
                stretch.reached_ns += gap_us * 1000;
                (gap_us as u32, node)
            });
            let (gaps_us, nodes) = steps.unzip();
            TraceChunk {
                process: process.clone(),
                track,
                start_unix_ns,
                gaps_us,
                nodes,
                durations_ns,
                lost,
            }
        };
        self.stretches.iter_mut().map(chunk).collect()
    }
}
