//! Decides whether a thread has to be probed, since a probe takes several system calls.
//!
//! The longer a thread has kept running, or kept waiting in one place, the less often it is probed.
//! Its count of samples in shared memory costs nothing to read, and ends the pause as soon as it
//! shows that a running thread has stopped, or that a blocked one runs.

/// A pause is this part of the time for which nothing has changed. So when a thread passes from one
/// wait to another without a sample, the error is within 2% of the first wait.
const PAUSE_DIVISOR: u64 = 32;
/// The same when the collector is short of time, so that the threads that do change get it.
const HURRIED_PAUSE_DIVISOR: u64 = 4;
const LONGEST_PAUSE_NS: u64 = 4_000_000_000;
/// Samples come only on the kernel's tick, whatever their period.
const SHORTEST_SILENCE_NS: u64 = 10_000_000;

#[derive(Default)]
pub struct Backoff {
    steady_since_ns: u64,
    due_ns: u64,
    samples: u64,
    /// When `samples` last changed, or the thread was last probed.
    heard_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Skip,
    /// The pause is over.
    Due,
    /// The count of samples says that the thread has changed its state.
    Changed,
}

impl Backoff {
    pub fn check(&mut self, now_ns: u64, samples: u64, blocked: bool, period_ns: u64) -> Verdict {
        let has_run = std::mem::replace(&mut self.samples, samples) != samples;
        if has_run {
            self.heard_ns = now_ns;
        }
        let silence_ns = now_ns.saturating_sub(self.heard_ns);
        let has_stopped = silence_ns > SHORTEST_SILENCE_NS.max(period_ns.saturating_mul(5) / 2);
        match if blocked { has_run } else { has_stopped } {
            true => Verdict::Changed,
            false if now_ns >= self.due_ns => Verdict::Due,
            false => Verdict::Skip,
        }
    }

    /// `is_steady` says that a probe has found the same as the one before.
    pub fn probed(&mut self, now_ns: u64, is_steady: bool, is_hurried: bool) {
        if !is_steady {
            self.steady_since_ns = now_ns;
        }
        let divisor = if is_hurried { HURRIED_PAUSE_DIVISOR } else { PAUSE_DIVISOR };
        let pause_ns = now_ns.saturating_sub(self.steady_since_ns) / divisor;
        (self.due_ns, self.heard_ns) = (now_ns + pause_ns.min(LONGEST_PAUSE_NS), now_ns);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD_NS: u64 = 4_000_000;
    const MINUTE: u64 = 15_000;

    /// Follows a thread that does one thing for a minute. Returns how many probes that took.
    fn settle(backoff: &mut Backoff, blocked: bool) -> usize {
        let probe = |round: &u64| {
            let (now_ns, samples) = (round * PERIOD_NS, if blocked { 0 } else { *round });
            let is_due = backoff.check(now_ns, samples, blocked, PERIOD_NS) != Verdict::Skip;
            is_due.then(|| backoff.probed(now_ns, true, false)).is_some()
        };
        (1..=MINUTE).filter(probe).count()
    }

    #[test]
    fn a_steady_thread_is_seldom_probed_but_a_change_is_noticed_at_once() {
        let after = |rounds| (MINUTE + rounds) * PERIOD_NS;
        let [mut sleeper, mut runner] = [true, false].map(|blocked| {
            let mut backoff = Backoff::default();
            assert!((100..300).contains(&settle(&mut backoff, blocked)));
            backoff
        });
        assert_eq!(sleeper.check(after(1), 1, true, PERIOD_NS), Verdict::Changed);
        assert_eq!(runner.check(after(3), MINUTE, false, PERIOD_NS), Verdict::Changed);
    }
}
