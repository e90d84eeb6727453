//! Empties a process's rings of samples into its timelines, and under `-t` into chunks.

use super::clocks::{Clocks, monotonic_ns};
use super::memory::list;
use super::thread::ThreadState;
use super::timeline::Point;
use libsampler::profile::{ProcessId, TraceChunk};
use libsampler::shared::{Extent, Region, ThreadRecord, TraceEntry, TraceRing, TraceSlot};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// Any number of cycles that is large enough to give the counter's rate precisely.
const YARDSTICK: u64 = 1 << 40;

#[derive(Default)]
pub struct Traces {
    /// How many entries of each ring have been read, by its offset, and the newest that is known.
    read: BTreeMap<u32, u64>,
    newest: u32,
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
    end_ns: u64,
    extent: Extent,
    cell: u32,
    /// The record of the ring's latest thread.
    owner: u32,
    lost_before: u64,
}

impl Traces {
    /// Each ring has so many `entries`.
    pub fn drain(&mut self, region: Region, entries: usize, clocks: &Clocks) -> Vec<Unplaced> {
        let newest = region.header().traces.load(Acquire);
        if newest != self.newest && region.get::<TraceRing>(newest).is_some() {
            self.newest = newest;
            for (offset, _) in list::<TraceRing>(region, &region.header().traces) {
                self.read.entry(offset).or_default();
            }
        }
        let (now, now_ns) = (libsampler::cycles::now(), monotonic_ns());
        let ns_per_cycle = clocks.cycles_to_ns(YARDSTICK) as f64 / YARDSTICK as f64;
        let mut samples = Vec::new();
        for (&offset, read) in &mut self.read {
            let slots = region.slice::<TraceSlot>(offset + size_of::<TraceRing>() as u32, entries);
            let Some((ring, slots)) = region.get::<TraceRing>(offset).zip(slots) else { continue };
            let written = ring.written.load(Acquire);
            let wanted = std::mem::replace(read, written);
            let first = wanted.max(written.saturating_sub(entries as u64));
            let words: Vec<_> = (first..written)
                .map(|at| slots[at as usize % entries].each_ref().map(|it| it.load(Acquire)))
                .collect();
            // The entry that is being written has taken the place of the oldest.
            let intact = first.max(ring.written.load(Acquire).saturating_sub(entries as u64 - 1));
            let (mut lost, owner) = (intact - wanted, ring.owner.load(Relaxed));
            for &word in words.iter().skip((intact - first) as usize) {
                let TraceEntry { cycles, cell, extent } = TraceEntry::unpack(word);
                let ahead_ns = cycles.wrapping_sub(now) as i64 as f64 * ns_per_cycle;
                let end_ns = now_ns.saturating_add_signed(ahead_ns as i64);
                let lost_before = std::mem::take(&mut lost);
                samples.push(Unplaced { end_ns, extent, cell, owner, lost_before });
            }
        }
        samples
    }

    /// With `keeps_all`, the samples go into chunks too.
    pub fn place(
        &mut self,
        samples: Vec<Unplaced>,
        region: Region,
        threads: &mut BTreeMap<u32, ThreadState>,
        keeps_all: bool,
    ) {
        for Unplaced { end_ns, extent, cell, owner, lost_before } in samples {
            // Otherwise it is of an earlier thread of the same ring, which has just ended.
            let mut candidates =
                threads.get_key_value(&owner).into_iter().chain(threads.iter().rev());
            let found =
                candidates.find_map(|(&offset, thread)| Some((offset, thread.tree.node_at(cell)?)));
            let Some((offset, node)) = found else { continue };
            let length_ns = match extent {
                Extent::Span(length_ns) => length_ns,
                Extent::CpuTime(weight_ns) => {
                    let point = Point { end_ns, node, weight_ns, is_sample: true };
                    threads.entry(offset).and_modify(|thread| thread.timeline.add(point));
                    0
                }
            };
            if let Some(record) = region.get::<ThreadRecord>(offset).filter(|_| keeps_all) {
                let stretch = self.stretches.entry(record.index.load(Relaxed)).or_default();
                stretch.samples.push((end_ns.saturating_sub(length_ns), node, length_ns));
                stretch.lost = stretch.lost.saturating_add(lost_before);
            }
        }
    }

    /// A sample has no length.
    pub fn add(&mut self, thread: u32, start_ns: u64, node: u32, length_ns: u64) {
        self.stretches.entry(thread).or_default().samples.push((start_ns, node, length_ns));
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
