//! Which of a thread's page faults are on shared mappings, from the addresses that its samples noted.

use crate::snapshot::metrics::{FAULTS, Metrics};
use crate::snapshot::tree::Tree;
use crate::snapshot::weights::Weights;
use libsampler::metric::SHARED_FAULTS;
use libsampler::shared::LatestFaults;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// Reading the mappings takes up to a millisecond, so it waits for so many samples in faults.
const SAMPLES_PER_READING: u64 = 4;
const MOST_CELLS: usize = 4096;

#[derive(Default)]
pub struct Faults {
    seen: u64,
    /// By cell: the addresses that were private, and those that were shared.
    kinds: BTreeMap<u32, [u64; 2]>,
}

/// The addresses of a line of `/proc/PID/maps`, and whether they are shared.
fn mapping(line: &str) -> Option<(Range<u64>, bool)> {
    let mut fields = line.split([' ', '-']).map(|it| u64::from_str_radix(it, 16).ok());
    Some((fields.next()??..fields.next()??, line.split(' ').nth(1)?.ends_with('s')))
}

impl Faults {
    pub fn look_up(&mut self, latest: &LatestFaults, pid: u32) {
        let written = latest.written.load(Acquire);
        let new = written.wrapping_sub(self.seen).min(latest.entries.len() as u64);
        if new < SAMPLES_PER_READING || self.kinds.len() >= MOST_CELLS {
            return;
        }
        self.seen = written;
        let entry =
            |back| &latest.entries[written.wrapping_sub(back) as usize % latest.entries.len()];
        let noted =
            Vec::from_iter((1..=new).map(|back| entry(back).each_ref().map(|it| it.load(Relaxed))));
        let maps = std::fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
        let mappings = Vec::from_iter(String::from_utf8_lossy(&maps).lines().filter_map(mapping));
        for [cell, address] in noted {
            if let Some(&(_, is_shared)) = mappings.iter().find(|it| it.0.contains(&address)) {
                self.kinds.entry(cell as u32).or_default()[usize::from(is_shared)] += 1;
            }
        }
    }

    pub fn weigh(&self, weights: &mut Weights, tree: &Tree, metrics: &mut Metrics) {
        let faults = BTreeMap::from_iter(weights.of(FAULTS));
        for (&cell, &[private, shared]) in self.kinds.iter().filter(|it| it.1[1] > 0) {
            if let Some((&node, &(all, _))) =
                tree.node_at(cell).and_then(|it| faults.get_key_value(&it))
            {
                let amount = u128::from(all) * u128::from(shared) / u128::from(private + shared);
                weights.add(metrics.place(&SHARED_FAULTS.into()), node, amount as u64, shared);
            }
        }
    }
}
