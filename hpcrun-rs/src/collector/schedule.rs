//! When the collector does its periodic work, and how much CPU time that may take.

use super::processes::Processes;
use crate::events::Plan;
use libsampler::profile::LIVE_PERIOD_NS;
use libsampler::shared::FEWEST_TRACE_ENTRIES;
use std::time::{Duration, Instant};

/// Well within what a ring holds: at the usual rate, and at the highest.
const DRAIN_PERIODS: [Duration; 2] = [Duration::from_millis(600), Duration::from_millis(100)];
/// Where threads choose when rounds come, the first is due after this, and any after the second.
const FIRST_ROUND: Duration = Duration::from_millis(12);
const LONGEST_ROUND_PAUSE: Duration = Duration::from_millis(400);
const TRACE_WRITE_PERIOD: Duration = Duration::from_secs(3);
const LIVE_PERIOD: Duration = Duration::from_nanos(LIVE_PERIOD_NS);
/// How often new contexts are read, so that their libraries can be opened while they still exist.
const SURVEY_PERIOD: Duration = Duration::from_secs(1);
/// With many threads surveys come less often, so that they take at most this part of a core.
const SURVEY_SHARE_DIVISOR: u32 = 1000;
/// At most 5 s or 5% of a run may be lost. These leave time for the writing itself.
const FIRST_CHECKPOINT: Duration = Duration::from_secs(2);
const SHORTEST_CHECKPOINT_PERIOD: Duration = Duration::from_secs(4);
const CHECKPOINTS_PER_AGE: u32 = 25;

/// For rounds that threads choose. With checkpoints, the promise is a hundredth of a core.
const USUAL_SHARE: Share = Share { divisor: 250, burst: Duration::from_millis(15) };
/// What a checkpoint or a survey takes beyond this, as with many processes, comes out of that share.
const FREE_SAVING: Duration = Duration::from_millis(3);
/// However much one of them took, as for reading a large program's unwind tables, the next comes by then.
const LONGEST_ROUND_DELAY: Duration = Duration::from_secs(2);
/// For all work beside rounds that the user asked for. The promise is a tenth of a core.
const ASKED_SHARE: Share = Share { divisor: 12, burst: Duration::from_millis(150) };
/// Processes that start and end must be served whatever that costs. It delays the rest this long.
const LONGEST_DELAY: Duration = Duration::from_secs(1);

const CPU_LIMIT_WARNING: &str = "used half of the CPU time that `ulimit -t` allows, and kept the \
    rest for saving processes as they end; later timelines, blocked time and checkpoints are missing";

pub struct Schedule {
    /// Between rounds, if threads do not choose.
    watch_period: Option<Duration>,
    last_watch: Instant,
    next_watch: Instant,
    /// Every round empties the rings too.
    drain_period: Duration,
    next_drain: Instant,
    next_trace_write: Instant,
    next_publication: Instant,
    next_survey: Instant,
    next_checkpoint: Instant,
    /// When the job last began afresh, which is what checkpoints are paced by.
    young_since: Instant,
    budget: Budget,
    /// All periodic work stops at this CPU time.
    last_cpu_time: Option<Duration>,
    has_stopped: bool,
}

impl Schedule {
    pub fn new(plan: &Plan) -> Self {
        let now = Instant::now();
        let watch_period = plan.watch_period();
        let fills_fast = watch_period.is_some() || plan.ring_entries() > FEWEST_TRACE_ENTRIES;
        let share = if watch_period.is_some() { ASKED_SHARE } else { USUAL_SHARE };
        let drain_period = DRAIN_PERIODS[usize::from(fills_fast)];
        Self {
            watch_period,
            last_watch: now,
            next_watch: now + FIRST_ROUND,
            drain_period,
            next_drain: now + drain_period,
            next_trace_write: now + TRACE_WRITE_PERIOD,
            next_publication: now + LIVE_PERIOD,
            next_survey: now + SURVEY_PERIOD,
            next_checkpoint: now + FIRST_CHECKPOINT,
            young_since: now,
            budget: Budget { share, charged: cpu_time(), paid_at: now },
            last_cpu_time: crate::limits::cpu_time().map(|limit| limit / 2),
            has_stopped: false,
        }
    }

    pub fn deadline(&self) -> Instant {
        if self.has_stopped {
            return Instant::now() + SURVEY_PERIOD;
        }
        // Surveys and checkpoints go with a round or a drain, and need no waking of their own.
        self.next_watch.max(self.budget.opens()).min(self.next_drain)
    }

    pub fn begin_process(&mut self) {
        self.next_watch = self.next_watch.min(Instant::now() + FIRST_ROUND);
    }

    /// A new parallel job gets checkpoints as often as the first one did.
    pub fn begin_job(&mut self) {
        self.young_since = Instant::now();
        self.next_checkpoint =
            self.next_checkpoint.min(self.young_since + SHORTEST_CHECKPOINT_PERIOD);
    }

    /// Does what is due.
    pub fn run(&mut self, processes: &mut Processes) {
        let now = Instant::now();
        if self.has_stopped || now < self.deadline() {
            return;
        }
        if self.last_cpu_time.is_some_and(|last| cpu_time() >= last) {
            self.has_stopped = true;
            return processes.stop_watching(CPU_LIMIT_WARNING);
        }
        let (cpu_before, is_open) = (cpu_time(), now >= self.budget.opens());
        self.next_drain = now + self.drain_period;
        if is_open && now >= self.next_watch {
            let unavoidable_before = unavoidable_time();
            let patience = processes.watch(self.budget.opens() > self.next_watch);
            self.next_watch = match self.watch_period {
                Some(period) => (self.next_watch + period).max(now + period / 2),
                // At random, so that the rounds fall in step with nothing.
                None => {
                    let pause = patience.unwrap_or(Duration::MAX).min(LONGEST_ROUND_PAUSE);
                    now + pause.mul_f64(0.75 + fastrand::f64() / 2.0)
                }
            };
            if self.watch_period.is_none() {
                let cpu_before = cpu_before + (unavoidable_time() - unavoidable_before);
                self.budget.charged = cpu_before;
                self.budget.charge(now, cpu_before, cpu_time());
                self.last_watch = now;
            }
        } else {
            processes.drain_rings();
        }
        if now >= self.next_trace_write {
            self.next_trace_write = now + TRACE_WRITE_PERIOD;
            processes.write_traces();
        }
        if now >= self.next_publication {
            self.next_publication = now + LIVE_PERIOD;
            processes.publish();
        }
        if self.watch_period.is_none() {
            let (cpu_before, unavoidable_before) = (cpu_time(), unavoidable_time());
            self.save(processes, now);
            let saving =
                (cpu_time() - cpu_before).saturating_sub(unavoidable_time() - unavoidable_before);
            self.budget.add(now, saving.saturating_sub(FREE_SAVING));
            self.budget.open_by(self.last_watch + LONGEST_ROUND_DELAY);
        } else if is_open {
            self.save(processes, now);
            self.budget.charge(now, cpu_before, cpu_time());
        }
    }

    fn save(&mut self, processes: &mut Processes, now: Instant) {
        if now >= self.next_checkpoint && !processes.writer.is_behind() {
            let age = self.young_since.elapsed();
            self.next_checkpoint = now + SHORTEST_CHECKPOINT_PERIOD.max(age / CHECKPOINTS_PER_AGE);
            processes.checkpoint();
        } else if now >= self.next_checkpoint {
            self.next_checkpoint = now + SURVEY_PERIOD;
        } else if now >= self.next_survey {
            let cpu_before = cpu_time();
            processes.survey();
            let cost = cpu_time().saturating_sub(cpu_before);
            self.next_survey = now + SURVEY_PERIOD.max(cost * SURVEY_SHARE_DIVISOR);
        }
    }
}

#[derive(Clone, Copy)]
struct Share {
    /// Of a core.
    divisor: u32,
    /// What may be used at once after a quiet time, as for reading unwind tables.
    burst: Duration,
}

/// Keeps the collector within its share.
struct Budget {
    share: Share,
    /// The CPU time that has been charged, and the time by which the share will have paid for it.
    charged: Duration,
    paid_at: Instant,
}

impl Budget {
    fn opens(&self) -> Instant {
        self.paid_at - self.share.burst * self.share.divisor
    }

    fn open_by(&mut self, time: Instant) {
        self.paid_at = self.paid_at.min(time + self.share.burst * self.share.divisor);
    }

    fn add(&mut self, now: Instant, used: Duration) {
        self.paid_at = self.paid_at.max(now) + used * self.share.divisor;
    }

    /// Charges all CPU time since the last call. A round of work began at `start` and `cpu_before`.
    fn charge(&mut self, start: Instant, cpu_before: Duration, cpu_now: Duration) {
        let used = cpu_now.saturating_sub(std::mem::replace(&mut self.charged, cpu_now));
        let Share { divisor, burst } = self.share;
        let most = cpu_now.saturating_sub(cpu_before) + burst;
        self.paid_at =
            (self.paid_at.max(start) + used * divisor).min(start + most * divisor + LONGEST_DELAY);
    }
}

fn cpu_time() -> Duration {
    Duration::from_nanos(crate::snapshot::own_cpu_ns())
}

fn unavoidable_time() -> Duration {
    Duration::from_nanos(crate::snapshot::unavoidable_ns())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_of_any_cost_and_the_work_between_them_take_under_a_tenth_of_a_core() {
        for cost in [1, 60, 900].map(Duration::from_millis) {
            let start = Instant::now();
            let mut budget = Budget { share: ASKED_SHARE, charged: Duration::ZERO, paid_at: start };
            let (mut now, mut used) = (start, Duration::ZERO);
            while now < start + Duration::from_secs(60) {
                used += Duration::from_millis(20) + cost;
                budget.charge(now, used - cost, used);
                now = budget.opens().max(now + cost);
            }
            let share = used.div_duration_f64(now - start);
            assert!((0.07..0.1).contains(&share), "{share} with rounds of {cost:?}");
        }
    }
}
