//! When each of a node's devices had work, from any process, in bounded memory.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

/// Beyond so many stretches, all but the newest half are joined into about `CELLS`.
const MOST_STRETCHES: usize = 1 << 16;
const CELLS: u64 = 1 << 13;

/// By their labels.
pub type NodeDevices = HashMap<String, Device>;

#[derive(Default)]
pub struct Device {
    pub busy: Busy,
    pub users: Vec<User>,
}

/// A process that uses the device.
pub struct User {
    /// It ends at `u64::MAX` while the process runs.
    pub life: Range<u64>,
    /// What is known of the device has changed from this time on, since the process last asked.
    pub changed_ns: Option<u64>,
}

impl Device {
    pub fn changed_from(&mut self, time_ns: u64) {
        for user in &mut self.users {
            user.changed_ns = Some(user.changed_ns.map_or(time_ns, |old| old.min(time_ns)));
        }
    }

    /// One user's part of the idle time in its life. Users that live together share it equally,
    /// and so they do the `stopped_ns` that only seem idle.
    pub fn idle_ns(&self, life: Range<u64>, stopped_ns: u64) -> u64 {
        let mut cuts =
            Vec::from_iter(self.users.iter().flat_map(|it| [it.life.start, it.life.end]));
        cuts.retain(|cut| life.contains(cut));
        cuts.extend([life.start, life.end]);
        cuts.sort_unstable();
        let (mut idle_ns, mut held_ns) = (0, 0);
        for pair in cuts.windows(2) {
            let users = self.users.iter().filter(|user| user.life.contains(&pair[0])).count();
            let (users, length_ns) = (users.max(1) as u64, pair[1] - pair[0]);
            idle_ns += length_ns.saturating_sub(self.busy.within(pair[0]..pair[1])) / users;
            held_ns += length_ns / users;
        }
        let share = held_ns as f64 / (life.end - life.start).max(1) as f64;
        idle_ns.saturating_sub((stopped_ns as f64 * share) as u64)
    }
}

/// Stretches that do not overlap, by their starts.
#[derive(Default)]
pub struct Busy(BTreeMap<u64, Stretch>);

#[derive(Clone, Copy)]
struct Stretch {
    end_ns: u64,
    /// Less than its length if it is known only on the whole, and then taken to be spread evenly.
    busy_ns: u64,
}

impl Stretch {
    fn within(self, start_ns: u64, times: &Range<u64>) -> u64 {
        let overlap = self.end_ns.min(times.end).saturating_sub(start_ns.max(times.start));
        (u128::from(overlap) * u128::from(self.busy_ns) / u128::from(self.end_ns - start_ns)) as u64
    }
}

impl Busy {
    /// The latest first.
    fn overlapping(&self, times: &Range<u64>) -> impl Iterator<Item = (u64, Stretch)> {
        let earlier = self.0.range(..times.end).rev().map(|(&start, &it)| (start, it));
        earlier.take_while(|(_, it)| it.end_ns > times.start)
    }

    pub fn within(&self, times: Range<u64>) -> u64 {
        self.overlapping(&times).map(|(start_ns, it)| it.within(start_ns, &times)).sum()
    }

    /// Spans may overlap, and come in any order.
    pub fn add(&mut self, times: Range<u64>) {
        self.add_partly(times, u64::MAX);
    }

    /// For work of which only the sum is known.
    pub fn add_partly(&mut self, times: Range<u64>, mut busy_ns: u64) {
        if times.is_empty() {
            return;
        }
        for (start_ns, old) in Vec::from_iter(self.overlapping(&times)) {
            self.0.remove(&start_ns);
            busy_ns = busy_ns.saturating_add(old.within(start_ns, &times));
            for rest in [start_ns..times.start, times.end..old.end_ns] {
                if !rest.is_empty() {
                    let busy_ns = old.within(start_ns, &rest);
                    self.0.insert(rest.start, Stretch { end_ns: rest.end, busy_ns });
                }
            }
        }
        let busy_ns = busy_ns.min(times.end - times.start);
        self.0.insert(times.start, Stretch { end_ns: times.end, busy_ns });
    }

    /// Forgets detail, and keeps every sum.
    pub fn thin(&mut self) {
        if self.0.len() <= MOST_STRETCHES {
            return;
        }
        let mut all = Vec::from_iter(std::mem::take(&mut self.0));
        let recent = all.split_off(all.len() - MOST_STRETCHES / 2);
        let width_ns = (recent[0].0 - all[0].0) / CELLS + 1;
        all.dedup_by(|(_, later), (start_ns, earlier)| {
            let fits = later.end_ns - *start_ns <= width_ns;
            if fits {
                *earlier = Stretch { busy_ns: earlier.busy_ns + later.busy_ns, ..*later };
            }
            fits
        });
        self.0 = all.into_iter().chain(recent).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_that_overlap_count_once_in_any_order() {
        let mut random = fastrand::Rng::with_seed(19);
        for _ in 0..200 {
            let (mut busy, mut truth) = (Busy::default(), [false; 300]);
            for _ in 0..random.usize(..20) {
                let (start, len) = (random.usize(..250), random.usize(..50));
                busy.add(start as u64..(start + len) as u64);
                truth[start..start + len].fill(true);
            }
            let (from, to) = (random.usize(..150), random.usize(150..300));
            let wanted = truth[from..to].iter().filter(|&&it| it).count() as u64;
            assert_eq!(busy.within(from as u64..to as u64), wanted);
        }
    }

    #[test]
    fn a_million_spans_fit_and_a_late_long_one_fills_their_gaps() {
        let mut busy = Busy::default();
        for nth in 0..1_000_000 {
            busy.add(nth * 10..nth * 10 + 3);
            busy.thin();
        }
        assert!(busy.0.len() <= MOST_STRETCHES);
        assert_eq!(busy.within(0..u64::MAX), 3_000_000);
        busy.add(1_000_000..6_000_000);
        assert!(busy.within(0..u64::MAX).abs_diff(6_500_000) < 100);
    }

    #[test]
    fn users_share_the_idle_time_only_while_both_live() {
        let users = [0..100, 60..200].map(|life| User { life, changed_ns: None });
        let mut device = Device { busy: Busy::default(), users: users.into() };
        device.busy.add(50..80);
        assert_eq!([device.idle_ns(0..100, 0), device.idle_ns(60..200, 0)], [50 + 10, 10 + 100]);
    }

    #[test]
    fn users_share_the_time_in_which_sampling_was_stopped() {
        let users = [0..120, 0..120].map(|life| User { life, changed_ns: None });
        let device = Device { busy: Busy::default(), users: users.into() };
        assert_eq!(device.idle_ns(0..120, 100), 10);
    }
}
