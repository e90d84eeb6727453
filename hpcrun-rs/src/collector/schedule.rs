//! When the collector does its periodic work, and how much CPU time that may take.

use super::processes::Processes;
use crate::events::{Plan, Sampler};
use std::time::{Duration, Instant};

/// Well within what a ring holds at the highest rate.
const DRAIN_PERIOD: Duration = Duration::from_millis(100);
const TRACE_WRITE_PERIOD: Duration = Duration::from_secs(3);
/// How often new contexts are read, so that their libraries can be opened while they still exist.
const SURVEY_PERIOD: Duration = Duration::from_secs(1);
/// With many threads surveys come less often, so that they take at most this part of a core.
const SURVEY_SHARE_DIVISOR: u32 = 100;
/// At most 5 s or 5% of a run may be lost. These leave time for the writing itself.
const FIRST_CHECKPOINT: Duration = Duration::from_secs(2);
const SHORTEST_CHECKPOINT_PERIOD: Duration = Duration::from_secs(4);
const CHECKPOINTS_PER_AGE: u32 = 25;

/// The promise is a tenth of a core. The margin pays for `BURST`.
const SHARE_DIVISOR: u32 = 12;
/// What may be used at once after a quiet time, as for loading unwind tables.
const BURST: Duration = Duration::from_millis(150);
/// Processes that start and end must be served whatever that costs. It delays the rest this long.
const LONGEST_DELAY: Duration = Duration::from_secs(1);

const CPU_LIMIT_WARNING: &str = "used half of the CPU time that `ulimit -t` allows, and kept the \
    rest for saving processes as they end; later traces, blocked time and checkpoints are missing";

pub struct Schedule {
    /// For blocked threads and for events inside the kernel.
    watch_period: Option<Duration>,
    next_watch: Instant,
    /// `None` if there are no rings.
    next_drain: Option<Instant>,
    next_trace_write: Instant,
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
        let has_rings = plan.trace
            || plan
                .samplers()
                .any(|sampler| matches!(sampler, Sampler::Collector(_) | Sampler::KernelTime(_)));
        Self {
            watch_period: plan.watch_period(),
            next_watch: now,
            next_drain: has_rings.then_some(now),
            next_trace_write: now + TRACE_WRITE_PERIOD,
            next_survey: now + SURVEY_PERIOD,
            next_checkpoint: now + FIRST_CHECKPOINT,
            young_since: now,
            budget: Budget { charged: cpu_time(), paid_at: now },
            last_cpu_time: crate::limits::cpu_time().map(|limit| limit / 2),
            has_stopped: false,
        }
    }

    pub fn deadline(&self) -> Instant {
        if self.has_stopped {
            return Instant::now() + SURVEY_PERIOD;
        }
        let next = self.next_survey.min(self.next_checkpoint);
        let next = self.watch_period.map_or(next, |_| next.min(self.next_watch));
        let next = next.max(self.budget.opens());
        self.next_drain.map_or(next, |drain| drain.min(next))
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
        if self.next_drain.is_some_and(|drain| now >= drain) {
            self.next_drain = Some(now + DRAIN_PERIOD);
            processes.drain_rings();
            if now >= self.next_trace_write {
                self.next_trace_write = now + TRACE_WRITE_PERIOD;
                processes.write_traces();
            }
        }
        if now < self.budget.opens() {
            return;
        }
        let cpu_before = cpu_time();
        if let Some(period) = self.watch_period.filter(|_| now >= self.next_watch) {
            processes.watch(self.budget.opens() > self.next_watch);
            self.next_watch = (self.next_watch + period).max(now + period / 2);
        }
        self.save(processes, now);
        if self.watch_period.is_some() {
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

/// Keeps a collector that watches threads within its share of a core.
struct Budget {
    /// The CPU time that has been charged, and the time by which the share will have paid for it.
    charged: Duration,
    paid_at: Instant,
}

impl Budget {
    fn opens(&self) -> Instant {
        self.paid_at - BURST * SHARE_DIVISOR
    }

    /// Charges all CPU time since the last call. A round of work began at `start` and `cpu_before`.
    fn charge(&mut self, start: Instant, cpu_before: Duration, cpu_now: Duration) {
        let used = cpu_now.saturating_sub(std::mem::replace(&mut self.charged, cpu_now));
        let most = cpu_now.saturating_sub(cpu_before) + BURST;
        self.paid_at = (self.paid_at.max(start) + used * SHARE_DIVISOR)
            .min(start + most * SHARE_DIVISOR + LONGEST_DELAY);
    }
}

/// Of both our threads.
fn cpu_time() -> Duration {
    nix::time::ClockId::CLOCK_PROCESS_CPUTIME_ID.now().map(Duration::from).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_of_any_cost_and_the_work_between_them_take_under_a_tenth_of_a_core() {
        for cost in [1, 60, 900].map(Duration::from_millis) {
            let start = Instant::now();
            let mut budget = Budget { charged: Duration::ZERO, paid_at: start };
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
