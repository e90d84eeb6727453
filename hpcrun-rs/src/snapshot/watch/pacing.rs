//! Sets the rates of one thread's two clocks, and holds the one that runs off the kernel's tick.

use crate::descriptors;
use crate::events::OffTickClock;
use crate::outside::Task;
use crate::procfs::Schedule;
use crate::snapshot::monotonic_ns;
use crate::snapshot::weights::ClockAccount;
use libsampler::shared::ThreadRecord;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const MILLISECOND: u64 = 1_000_000;
/// A falling rate keeps the period at a part of the thread's time, so each doubling of that time
/// adds the same number of samples. It falls twice: by so many periods in a life, to this period.
const FALLS: [(u64, u64); 2] = [(400, 50 * MILLISECOND), (1200, 200 * MILLISECOND)];
/// A clock costs about as much as ten samples, which a briefer thread would not repay.
const LEAST_TIME_NS: u64 = 16 * MILLISECOND;
/// The period is drawn anew after so many, within so large a part of its mean. No loop can then
/// stay in step with it.
const PERIODS_PER_DRAW: u64 = 64;
const JITTER: f64 = 0.15;
/// Loops that the clock paces have round periods, which steps of the golden ratio cover most evenly.
const GOLDEN_PARTS_NS: [u64; 2] = [381_966, 618_034];
/// With a clock, each switch of context sets a hardware timer twice: about 4 µs in a virtual
/// machine, which is 1% at this rate.
const MOST_SWITCHES_PER_SECOND: u64 = 2500;
/// The same for each second that a thread runs, where that is 10% of its little work.
const MOST_SWITCHES_PER_CPU_SECOND: u64 = 25_000;
const SWITCH_WINDOW_NS: u64 = 20 * MILLISECOND;
/// Such a thread goes without a clock for at least this long.
const SWITCHING_MEMORY_NS: u64 = 250 * MILLISECOND;
/// The timer keeps its first period for this much of a thread's time, where loading and the first
/// touch of memory make much kernel time.
const STEADY_TIMER_NS: u64 = 8000 * MILLISECOND;
/// Afterwards it is this many times slower than the clock: in a thread that has this share of
/// kernel time, and in one that has less.
const NOTABLE_KERNEL_SHARE: f64 = 0.04;
const TIMER_SLOWNESS: [u64; 2] = [2, 8];
/// A thread goes back to the timer for good if this share of its time gets no sample, in two draws
/// in a row. The signals may not reach it, and on AArch64 the timer cannot tell a page fault from
/// user code.
const MOST_UNHEARD_SHARE: f64 = if cfg!(target_arch = "aarch64") { 0.25 } else { 0.98 };

#[derive(Clone, Copy)]
pub struct Rates {
    pub first_period_ns: u64,
    pub first_timer_period_ns: u64,
    pub falls: bool,
}

impl Rates {
    pub fn period_ns(self, thread_time_ns: u64) -> u64 {
        let fallen_ns = FALLS.map(|(periods, longest_ns)| longest_ns.min(thread_time_ns / periods));
        fallen_ns.into_iter().filter(|_| self.falls).fold(self.first_period_ns, u64::max)
    }
}

#[derive(Default)]
enum Stage {
    #[default]
    Unopened,
    /// When the timer had sent so many signals. The thread's next one shows that the clock is on
    /// the right thread, and from before any `exec`. Only then may it start.
    Opened(OffTickClock, u64),
    Running(Running),
    Refused,
}

struct Running {
    clock: OffTickClock,
    period_ns: u64,
    /// At the last draw: the clock's reading, and the user and kernel time that samples stood for.
    reading_ns: u64,
    heard_ns: [u64; 2],
    was_unheard: bool,
}

#[derive(Default)]
pub struct Pacer {
    stage: Stage,
    /// The [`ran_ns`] at which the period is next drawn.
    next_draw_ns: u64,
    /// Draws come in opposite pairs, so that the mean rate is the one meant.
    next_jitter: Option<f64>,
    timer_period_ns: Option<u64>,
    /// A time, and the thread's turns on a CPU until then.
    window: (u64, u64),
    window_cpu_ns: u64,
    switches_often_until_ns: u64,
    /// Up to the last draw.
    account: ClockAccount,
}

fn heard_ns(record: &ThreadRecord) -> [u64; 2] {
    [&record.pacing.user_ns, &record.timer.kernel_ns].map(|it| it.load(Relaxed))
}

/// The time that all the thread's samples stand for.
pub fn ran_ns(record: &ThreadRecord) -> u64 {
    heard_ns(record).into_iter().fold(record.timer.alone_ns.load(Relaxed), u64::wrapping_add)
}

impl Running {
    /// Adds the time since the last draw. Returns the clock's reading.
    fn add_to(&mut self, account: &mut ClockAccount) -> u64 {
        let reading_ns = self.clock.read_ns().unwrap_or(0).max(self.reading_ns);
        let ran_ns = reading_ns - self.reading_ns;
        account.due_ns += ran_ns - ran_ns % self.period_ns;
        account.left_over_ns += ran_ns % self.period_ns;
        account.periods += ran_ns / self.period_ns;
        account.period_ns = self.period_ns;
        reading_ns
    }
}

impl Pacer {
    pub fn new(start_ns: u64) -> Self {
        Self { window: (start_ns, 0), ..Self::default() }
    }

    /// Takes note of the scheduler's account, whenever that is read.
    pub fn observe(&mut self, now_ns: u64, schedule: Schedule) {
        let (length_ns, turns) =
            (now_ns.saturating_sub(self.window.0), schedule.turns.saturating_sub(self.window.1));
        if length_ns >= SWITCH_WINDOW_NS {
            self.window = (now_ns, schedule.turns);
            let cpu_ns = schedule
                .cpu_ns
                .saturating_sub(std::mem::replace(&mut self.window_cpu_ns, schedule.cpu_ns));
            let rate = |ns: u64| turns.saturating_mul(1000 * MILLISECOND) / ns.max(MILLISECOND);
            if rate(length_ns) > MOST_SWITCHES_PER_SECOND
                || rate(cpu_ns) > MOST_SWITCHES_PER_CPU_SECOND
            {
                self.switches_often_until_ns = now_ns + SWITCHING_MEMORY_NS;
            }
            if matches!(self.stage, Stage::Running(_)) {
                self.account.switches += turns;
            }
        }
    }

    /// Does what is due. Returns whether a clock waits to be started.
    pub fn review(&mut self, record: &ThreadRecord, task: &Task, rates: Rates) -> bool {
        let (time_ns, signals) =
            (record.timer.counted_ns.load(Relaxed), record.timer.signals.load(Acquire));
        // Unlike that time, this goes on while sampling is stopped, as a clock's cost does.
        let ran_ns = ran_ns(record);
        let is_due = ran_ns >= self.next_draw_ns.max(LEAST_TIME_NS);
        if is_due && let Some(schedule) = Schedule::of(task.pid, task.tid) {
            self.observe(monotonic_ns(), schedule);
        }
        let is_unwanted =
            self.window.0 < self.switches_often_until_ns || record.is_silenced.load(Relaxed) != 0;
        if is_unwanted {
            self.close(record);
        }
        let mean_ns = rates.period_ns(time_ns).max(1);
        match std::mem::take(&mut self.stage) {
            Stage::Unopened if is_due && !is_unwanted => {
                let clock = OffTickClock::open(task.tid).ok().filter(descriptors::can_spare);
                let signals = record.timer.signals.load(Acquire);
                self.stage = clock.map_or(Stage::Refused, |it| Stage::Opened(it, signals));
                return matches!(self.stage, Stage::Opened(..));
            }
            Stage::Opened(clock, earlier) if signals != earlier => {
                let period_ns = self.jittered(mean_ns, rates);
                self.start(clock, record, period_ns);
            }
            stage => {
                self.stage = stage;
                if !is_due || matches!(self.stage, Stage::Opened(..)) {
                    return false;
                }
                let period_ns = self.jittered(mean_ns, rates);
                let kernel_share = self.change_period(record, period_ns);
                self.set_timer(record, rates, time_ns, kernel_share);
            }
        }
        self.next_draw_ns = ran_ns.saturating_add(mean_ns.saturating_mul(PERIODS_PER_DRAW));
        false
    }

    fn jittered(&mut self, mean_ns: u64, rates: Rates) -> u64 {
        let jitter = self
            .next_jitter
            .take()
            .unwrap_or_else(|| -*self.next_jitter.insert(JITTER * (2.0 * fastrand::f64() - 1.0)));
        let period_ns = ((mean_ns as f64 * (1.0 + jitter)) as u64).max(1);
        let golden_ns = GOLDEN_PARTS_NS[usize::from(jitter < 0.0)];
        if rates.falls { period_ns / MILLISECOND * MILLISECOND + golden_ns } else { period_ns }
    }

    fn start(&mut self, mut clock: OffTickClock, record: &ThreadRecord, period_ns: u64) {
        let heard_ns = heard_ns(record);
        let started = clock.aim(record.least_clock_descriptor.load(Relaxed)).and_then(|named| {
            clock.set_period(period_ns)?;
            record.pacing.clock_descriptor.store(named, Relaxed);
            record.pacing.clock_period_ns.store(period_ns, Release);
            clock.start()
        });
        self.stage = Stage::Running(Running {
            clock,
            period_ns,
            reading_ns: 0,
            heard_ns,
            was_unheard: false,
        });
        if started.is_err() {
            self.refuse(record);
        }
    }

    /// Gives a running clock a new period. Returns the share of kernel time since the last.
    fn change_period(&mut self, record: &ThreadRecord, period_ns: u64) -> Option<f64> {
        let Stage::Running(running) = &mut self.stage else { return None };
        let (due_before_ns, heard) = (self.account.due_ns, heard_ns(record));
        running.reading_ns = running.add_to(&mut self.account);
        let is_set = running.clock.set_period(period_ns).is_ok();
        record.pacing.clock_period_ns.store(period_ns, Release);
        let due_ns = self.account.due_ns - due_before_ns;
        let share =
            |nth: usize| heard[nth].saturating_sub(running.heard_ns[nth]) as f64 / due_ns as f64;
        let (user, kernel) = (share(0), share(1));
        (running.period_ns, running.heard_ns) = (period_ns, heard);
        let is_unheard = 1.0 - user - kernel > MOST_UNHEARD_SHARE;
        if !is_set || std::mem::replace(&mut running.was_unheard, is_unheard) && is_unheard {
            self.refuse(record);
            return None;
        }
        Some(1.0 - user)
    }

    /// `kernel_share` is `None` if the timer serves alone.
    fn set_timer(
        &mut self,
        record: &ThreadRecord,
        rates: Rates,
        time_ns: u64,
        kernel_share: Option<f64>,
    ) {
        let present_ns = self.timer_period_ns.unwrap_or(rates.first_timer_period_ns);
        let slowness = kernel_share
            .map_or(1, |share| TIMER_SLOWNESS[usize::from(share < NOTABLE_KERNEL_SHARE)]);
        let wanted_ns = rates.period_ns(time_ns).saturating_mul(slowness);
        let is_due = match rates.falls {
            true => time_ns >= STEADY_TIMER_NS && wanted_ns.abs_diff(present_ns) > present_ns / 4,
            false => kernel_share.is_none() && wanted_ns < present_ns,
        };
        if is_due {
            self.timer_period_ns = Some(wanted_ns);
            record.pacing.timer_period_ns.store(wanted_ns, Relaxed);
        }
    }

    fn refuse(&mut self, record: &ThreadRecord) {
        self.close(record);
        self.stage = Stage::Refused;
    }

    /// When this returns, no further signal comes from a clock.
    pub fn close(&mut self, record: &ThreadRecord) {
        match std::mem::take(&mut self.stage) {
            Stage::Running(mut running) => {
                running.add_to(&mut self.account);
                drop(running);
                record.pacing.clock_period_ns.store(0, Release);
                self.next_draw_ns = 0;
            }
            Stage::Refused => self.stage = Stage::Refused,
            Stage::Unopened | Stage::Opened(..) => {}
        }
    }

    /// Up to now.
    pub fn account(&mut self, record: &ThreadRecord) -> ClockAccount {
        let [user_ns, kernel_ns] = heard_ns(record);
        let mut account = ClockAccount { user_ns, kernel_ns, ..self.account };
        if let Stage::Running(running) = &mut self.stage {
            running.add_to(&mut account);
        }
        account
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_rate_that_was_not_named_falls_and_it_has_a_floor() {
        let usual =
            Rates { first_period_ns: 5 * MILLISECOND, first_timer_period_ns: 0, falls: true };
        let periods = |rates: Rates| {
            [1, 10, 60, 3600]
                .map(|seconds| rates.period_ns(seconds * 1000 * MILLISECOND) / MILLISECOND)
        };
        assert_eq!(periods(usual), [5, 25, 50, 200]);
        assert_eq!(periods(Rates { falls: false, ..usual }), [5; 4]);
    }
}
