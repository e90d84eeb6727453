//! Divides a thread's elapsed time into running and blocked.
//!
//! Probes alone would misjudge that. On a busy node the collector gets a CPU just when a thread
//! gives it up, and a short wait is over before its stack has been read. So the length of the blocked
//! time comes from the scheduler's account, and probes decide which paths it is charged to.

use crate::procfs::Schedule;
use libsampler::profile::Awake;

/// A thread that is running has up to a kernel tick of CPU time not yet counted.
pub const SCHEDULER_LAG_NS: u64 = 10_000_000;

/// What a probe found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Found {
    Awake,
    /// It was blocked, but woke before its path was known.
    Waking,
    Blocked,
    /// It has not run since the probe before.
    StillBlocked,
}

#[derive(Default)]
pub struct Elapsed {
    total_ns: u64,
    placed_ns: u64,
    /// Blocked time that has no path yet. The scheduler's lag can take it below 0.
    owed_ns: i64,
    /// The scheduler's account at the probe before.
    before: Option<Schedule>,
    cpu_wait_ns: u64,
    pub awake_samples: u64,
}

impl Elapsed {
    /// For a thread that had used `cpu_ns` when its time began to count.
    pub fn new(cpu_ns: u64) -> Self {
        Self { before: Some(Schedule { cpu_ns, ..Schedule::default() }), ..Self::default() }
    }

    /// Accounts for the time since the probe before. Returns how much of it was blocked time.
    pub fn add(&mut self, interval_ns: u64, schedule: Option<Schedule>, found: Found) -> u64 {
        let blocked_ns = match schedule.zip(std::mem::replace(&mut self.before, schedule)) {
            Some((now, before)) => {
                let waited_ns = now.descheduled_ns.saturating_sub(before.descheduled_ns);
                self.cpu_wait_ns = self.cpu_wait_ns.saturating_add(waited_ns);
                let awake_ns = now.awake_ns().saturating_sub(before.awake_ns());
                (interval_ns as i64).saturating_sub_unsigned(awake_ns)
            }
            None if found == Found::Awake => 0,
            None => interval_ns as i64,
        };
        // The first reading includes waits for a CPU from before the thread's time began to count.
        let least_ns = if self.total_ns == 0 { 0 } else { i64::MIN };
        self.owed_ns = self.owed_ns.saturating_add(blocked_ns.max(least_ns));
        self.total_ns = self.total_ns.saturating_add(interval_ns);
        blocked_ns.max(0) as u64
    }

    /// Takes blocked time for a path that the thread was probably in for `most_ns`.
    pub fn place(&mut self, most_ns: u64) -> u64 {
        let owed_ns = self.owed_ns.max(0) as u64;
        let amount = owed_ns.min(most_ns);
        self.owed_ns = (owed_ns - amount) as i64;
        self.placed_ns = self.placed_ns.saturating_add(amount);
        amount
    }

    /// The same for the path that a probe has found after `interval_ns`.
    pub fn place_found(&mut self, interval_ns: u64, found: Found) -> u64 {
        match found {
            Found::Awake | Found::Waking => 0,
            // Makes up for waits that chance hid, but lets no path take many of another's.
            Found::Blocked => self.place(interval_ns.saturating_mul(2)),
            Found::StillBlocked => self.place(interval_ns),
        }
    }

    /// For time that is not to be counted at all.
    pub fn skip(&mut self) {
        self.before = None;
    }

    /// Time in which the thread was blocked, at places that no probe saw.
    pub fn unplaced_ns(&self) -> u64 {
        u64::try_from(self.owed_ns).ok().filter(|&owed| owed > SCHEDULER_LAG_NS).unwrap_or(0)
    }

    pub fn awake(&self) -> Awake {
        let ns = self.total_ns.saturating_sub(self.placed_ns.saturating_add(self.unplaced_ns()));
        Awake { ns, cpu_wait_ns: self.cpu_wait_ns.min(ns), samples: self.awake_samples }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: u64 = 1_000_000;

    /// A thread that is blocked for 1 ms in every 4. Returns placed, unplaced and awake ms.
    fn divide(found: impl Fn(u64) -> Found) -> [u64; 3] {
        let mut elapsed = Elapsed::new(0);
        let probe = |nth| {
            let schedule = Schedule { cpu_ns: 3 * MILLISECOND * nth, ..Schedule::default() };
            elapsed.add(4 * MILLISECOND, Some(schedule), found(nth));
            elapsed.place_found(4 * MILLISECOND, found(nth))
        };
        let placed_ns = (1..=100).map(probe).sum();
        [placed_ns, elapsed.unplaced_ns(), elapsed.awake().ns].map(|ns| ns / MILLISECOND)
    }

    #[test]
    fn when_the_probes_come_does_not_change_the_blocked_time() {
        assert_eq!(divide(|_| Found::Blocked), [100, 0, 300]);
        let fair = |nth: u64| if nth.is_multiple_of(4) { Found::Blocked } else { Found::Awake };
        assert_eq!(divide(fair), [100, 0, 300]);
        assert_eq!(divide(|_| Found::Waking), [0, 100, 300]);
    }

    #[test]
    fn waits_that_were_missed_do_not_go_to_a_later_one() {
        let last = |nth| if nth == 100 { Found::Blocked } else { Found::Awake };
        assert_eq!(divide(last), [8, 92, 300]);
    }
}
