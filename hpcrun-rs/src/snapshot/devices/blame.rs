//! What one thread did while one device was idle.
//!
//! A kernel is reported only after it has ended, and CUPTI reports in batches. So a thread's latest
//! samples are held, and judged again whenever more is known of their time.

use super::busy::Busy;
use crate::snapshot::timeline::Point;
use std::collections::{BTreeMap, VecDeque};

/// No sample stands for this much. Such a point is a wait that was seen to last all that time.
const UNBROKEN_NS: u64 = 100_000_000;

#[derive(Clone, Default)]
pub struct Blame {
    /// In order of time, each with the part of its weight in which the device was idle.
    held: VecDeque<(Point, u64)>,
    /// Such parts of the earlier ones, and how many they were, by node.
    settled: BTreeMap<u32, (u64, u64)>,
}

fn idle_part(Point { end_ns, weight_ns, is_sample, .. }: Point, busy: &Busy) -> u64 {
    match is_sample && weight_ns < UNBROKEN_NS {
        true if busy.within(end_ns.saturating_sub(1)..end_ns) > 0 => 0,
        true => weight_ns,
        false => weight_ns.saturating_sub(busy.within(end_ns.saturating_sub(weight_ns)..end_ns)),
    }
}

fn count(sums: &mut BTreeMap<u32, (u64, u64)>, (point, idle_ns): (Point, u64)) {
    if idle_ns > 0 {
        let (sum, samples) = sums.entry(point.node).or_default();
        (*sum, *samples) = (sum.saturating_add(idle_ns), *samples + 1);
    }
}

impl Blame {
    pub fn add(&mut self, points: &[Point], busy: &Busy, most_held: usize) {
        for &point in points {
            let place = self.held.partition_point(|(held, _)| held.end_ns <= point.end_ns);
            self.held.insert(place, (point, idle_part(point, busy)));
        }
        let surplus = self.held.len().saturating_sub(most_held);
        self.held.drain(..surplus).for_each(|oldest| count(&mut self.settled, oldest));
    }

    pub fn revise(&mut self, from_ns: u64, busy: &Busy) {
        let later = self.held.iter_mut().rev().take_while(|(point, _)| point.end_ns >= from_ns);
        later.for_each(|(point, idle_ns)| *idle_ns = idle_part(*point, busy));
    }

    /// Nanoseconds and samples, by node.
    pub fn sums(&self) -> BTreeMap<u32, (u64, u64)> {
        let mut sums = self.settled.clone();
        self.held.iter().for_each(|&held| count(&mut sums, held));
        sums
    }
}

/// A context's time while the device was idle, and then its part of the blame.
pub struct Claim {
    pub track: usize,
    pub node: u32,
    pub ns: u64,
    pub samples: u64,
    pub evidence: Evidence,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Evidence {
    /// Samples of CPU time, which leave out the waiting for a CPU.
    Running,
    Asleep,
    /// Sleep that no probe saw, at any time.
    Unseen,
}

/// The spans say how long a device was idle, and the claims only where that goes. What samples and
/// probes do not explain goes to unseen sleep first, since running code must not be blamed for that.
pub fn share_out(idle_ns: u64, claims: &mut [Claim]) {
    use Evidence::*;
    let sum = |kind| claims.iter().filter(|it| it.evidence == kind).map(|it| it.ns as f64).sum();
    let [running, asleep, unseen]: [f64; 3] = [Running, Asleep, Unseen].map(sum);
    let for_unseen = (idle_ns as f64 - running - asleep).clamp(0.0, unseen);
    let for_seen = idle_ns as f64 - for_unseen;
    let of_asleep = match running > 0.0 {
        true => (for_seen / (running + asleep)).min(1.0),
        false => for_seen / asleep.max(1.0),
    };
    for claim in claims {
        let factor = match claim.evidence {
            Running => (for_seen - asleep * of_asleep) / running.max(1.0),
            Asleep => of_asleep,
            Unseen => for_unseen / unseen.max(1.0),
        };
        claim.ns = (claim.ns as f64 * factor).round() as u64;
    }
}

#[test]
fn unexplained_idleness_goes_to_unseen_sleep_and_then_to_running_code() {
    let shared = |idle_ns| {
        let mut claims = [(100, Evidence::Running), (60, Evidence::Asleep), (30, Evidence::Unseen)]
            .map(|(ns, evidence)| Claim { track: 0, node: 0, ns, samples: 0, evidence });
        share_out(idle_ns, &mut claims);
        claims.map(|claim| claim.ns)
    };
    assert_eq!([shared(80), shared(170), shared(250)], [[50, 30, 0], [100, 60, 10], [160, 60, 30]]);
}
