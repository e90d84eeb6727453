//! Decides whether a thread has to be probed, since a probe takes several system calls.
//!
//! The longer a thread has kept running, or kept waiting in one place, the less often it is probed.
//! The time that its samples stand for costs nothing to read, and ends the pause as soon as it
//! shows that a running thread has stopped, or that a blocked one runs.

const LONGEST_PAUSE_NS: u64 = 4_000_000_000;
/// The timer's samples come only on the kernel's tick, whatever their period.
const SHORTEST_SILENCE_NS: u64 = 10_000_000;

/// How many pauses make the time for which nothing has changed. When a thread passes from one wait
/// to another without a sample, the error is at most half a pause.
#[derive(Clone, Copy)]
pub enum Care {
    /// The user has named a rate.
    Close = 32,
    Usual = 12,
    /// The collector is short of time, which should go to the threads that do change.
    Hurried = 4,
}

#[derive(Default)]
pub struct Backoff {
    steady_since_ns: u64,
    /// The pause ends with any round between these times, so that threads come to share rounds.
    earliest_ns: u64,
    pub due_ns: u64,
    ran_ns: u64,
    /// When `ran_ns` last changed, or the thread was last probed.
    heard_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Skip,
    /// The pause is over.
    Due,
    /// The samples say that the thread has changed its state.
    Changed,
}

impl Backoff {
    /// `ran_ns` is the time that all the thread's samples stand for.
    pub fn check(&mut self, now_ns: u64, ran_ns: u64, blocked: bool, period_ns: u64) -> Verdict {
        let new_ns = ran_ns.wrapping_sub(std::mem::replace(&mut self.ran_ns, ran_ns));
        let silence_ns = now_ns.saturating_sub(self.heard_ns).saturating_sub(new_ns);
        let has_run = new_ns != 0;
        if has_run {
            self.heard_ns = now_ns;
        }
        let has_stopped = silence_ns > SHORTEST_SILENCE_NS.max(period_ns.saturating_mul(3) / 2);
        match if blocked { has_run } else { has_stopped } {
            true => Verdict::Changed,
            false if now_ns >= self.earliest_ns => Verdict::Due,
            false => Verdict::Skip,
        }
    }

    /// `is_steady` says that a probe has found the same as the one before.
    pub fn probed(&mut self, now_ns: u64, is_steady: bool, care: Care) {
        if !is_steady {
            self.steady_since_ns = now_ns;
        }
        let pause_ns = now_ns.saturating_sub(self.steady_since_ns) / care as u64;
        let quarter_ns = pause_ns.min(LONGEST_PAUSE_NS) / 4;
        (self.earliest_ns, self.due_ns) = (now_ns + 3 * quarter_ns, now_ns + 6 * quarter_ns);
        self.heard_ns = now_ns;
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
            let now_ns = round * PERIOD_NS;
            let ran_ns = if blocked { 0 } else { now_ns };
            let is_due = backoff.check(now_ns, ran_ns, blocked, PERIOD_NS) != Verdict::Skip;
            is_due.then(|| backoff.probed(now_ns, true, Care::Close)).is_some()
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
        assert_eq!(runner.check(after(3), after(0), false, PERIOD_NS), Verdict::Changed);
    }
}
