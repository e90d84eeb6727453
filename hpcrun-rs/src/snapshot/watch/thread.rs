//! Where one thread is blocked, and for how long.

use super::backoff::{Backoff, Care, Verdict};
use super::code::Code;
use super::elapsed::{Elapsed, Found, SCHEDULER_LAG_NS};
use super::events::Events;
use super::faults::Faults;
use super::pacing::{self, Pacer};
use super::{Probing, Round, Target};
use crate::procfs::Schedule;
use crate::snapshot::timeline::Point;
use crate::snapshot::{Context, Tally, monotonic_ns};
use libsampler::shared::{RUNNING, ThreadRecord};
use std::io::ErrorKind;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// The one metric of a tally of waits.
pub const WAITS: u16 = 0;
/// A thread whose state changes wants a round after this part of its age, within these bounds.
const ROUNDS_PER_AGE: u64 = 200;
const ROUND_PAUSE_NS: [u64; 2] = [15_000_000, 100_000_000];

#[derive(Default)]
pub struct Watched {
    pub index: u32,
    pub pacer: Pacer,
    pub events: Events,
    pub faults: Faults,
    pub waits: Tally,
    pub elapsed: Elapsed,
    /// Whether its end has been accounted for.
    pub is_over: bool,
    /// The scheduler's account at the last probe. The agent cannot note it when the thread ends.
    pub schedule: Option<Schedule>,
    /// Where a probe last found it newly blocked, and when.
    pub still: Option<(u32, u64)>,
    /// Whether it was reading or writing there.
    pub moves_data: bool,
    start_ns: u64,
    /// Its time is accounted for up to here.
    counted_ns: u64,
    /// What the last probe found.
    found: Option<Found>,
    /// Where it was blocked then.
    blocked: Option<Context>,
    backoff: Backoff,
    /// The rounds since then that did not probe it, and the time that they cover.
    skipped: u64,
    skipped_ns: u64,
}

impl Watched {
    pub fn new(record: &ThreadRecord) -> Self {
        let start_ns = record.start_ns.load(Relaxed);
        Self {
            index: record.index.load(Relaxed),
            start_ns,
            counted_ns: start_ns,
            pacer: Pacer::new(start_ns),
            elapsed: Elapsed::new(record.usage_at_start.cpu_ns.load(Relaxed)),
            ..Self::default()
        }
    }

    pub fn is_awake(&self) -> bool {
        self.found == Some(Found::Awake)
    }

    /// How long it can wait for the next round. A clock that has just been opened waits least.
    pub fn patience_ns(&self, now_ns: u64, opened_clock: bool) -> u64 {
        let [least, most] = ROUND_PAUSE_NS;
        let pause_ns = (now_ns.saturating_sub(self.start_ns) / ROUNDS_PER_AGE).clamp(least, most);
        if opened_clock { least } else { pause_ns.max(self.backoff.due_ns.saturating_sub(now_ns)) }
    }

    /// Probes the thread if that is due, and accounts for the time since the last probe.
    pub fn sample_elapsed(
        &mut self,
        target: &mut Target,
        code: &mut Code,
        round: Round,
    ) -> std::io::Result<()> {
        let period_ns = round.rates.period_ns(target.record.timer.counted_ns.load(Relaxed));
        let (earlier, ran_ns) = (self.blocked, pacing::ran_ns(target.record));
        let verdict = self.backoff.check(round.now_ns, ran_ns, earlier.is_some(), period_ns);
        if verdict == Verdict::Skip {
            self.skipped += 1;
            self.skipped_ns = round.now_ns.saturating_sub(self.counted_ns);
            return Ok(());
        }
        let (now_ns, schedule) = (monotonic_ns(), Schedule::of(target.task.pid, target.task.tid));
        schedule.inspect(|&schedule| self.pacer.observe(now_ns, schedule));
        let probed = self.probe(target, code, schedule);
        if let Err(error) = &probed
            && error.kind() != ErrorKind::PermissionDenied
        {
            self.blocked = earlier;
            // It was killed, or left by a bare system call.
            if error.kind() == ErrorKind::NotFound || error.raw_os_error() == Some(libc::ESRCH) {
                self.extrapolate(now_ns, None, target, round);
                self.is_over = true;
            }
            return Ok(());
        }
        self.schedule = schedule.or(self.schedule);
        // Without the right to look, the scheduler still tells how long it was blocked.
        let found = probed.as_ref().copied().unwrap_or(Found::Waking);
        let was_awake = self.found.replace(found) == Some(Found::Awake);
        let began_ns = self.counted_ns;
        let (mut interval_ns, skipped, skipped_ns) = self.advance(now_ns);
        let blocked_ns = self.elapsed.add(interval_ns, schedule, found);
        let is_steady = match earlier.zip(self.blocked) {
            Some((earlier, now)) => earlier.node == now.node && blocked_ns > interval_ns / 10 * 9,
            None => {
                probed.is_err()
                    || was_awake && found == Found::Awake && blocked_ns < SCHEDULER_LAG_NS
            }
        };
        if let Some(earlier) = earlier.filter(|_| !is_steady) {
            // Going from one wait to another leaves no sign of when it happened.
            let is_silent = found == Found::Blocked && verdict == Verdict::Due;
            let stayed_ns = if is_silent { skipped_ns / 2 } else { skipped_ns };
            // A long pause may hide most of a wait's end, which only the scheduler has counted.
            let is_long = found == Found::Awake
                && self.backoff.due_ns > began_ns.saturating_add(ROUND_PAUSE_NS[0]);
            let stayed_ns = if is_long { stayed_ns.max(blocked_ns) } else { stayed_ns };
            if stayed_ns != 0 {
                let amount = self.elapsed.place(stayed_ns);
                self.charge(earlier, amount, began_ns + amount, target, round);
                interval_ns = interval_ns.saturating_sub(stayed_ns);
            }
        }
        // The scheduler's account has confirmed what the skipped rounds would have found.
        let samples = if is_steady { skipped + 1 } else { 1 };
        let traces_probes = target.traces.is_some() && round.plan.names_elapsed_time();
        if let Some(context) = self.blocked {
            let amount = self.elapsed.place_found(interval_ns, found);
            self.charge(context, amount, now_ns, target, round);
            (1..samples).for_each(|_| self.waits.sample(context, &[WAITS], 0));
            if let Some(traces) = target.traces.as_mut().filter(|_| traces_probes) {
                traces.add(self.index, now_ns, context.node, 0);
            }
        } else if found == Found::Awake {
            self.elapsed.awake_samples += samples;
        }
        // Such a trace needs a blocked thread's every sample at its own time.
        let may_pause = is_steady && (self.blocked.is_none() || !traces_probes);
        let care = match round.probing {
            Probing::Hurried => Care::Hurried,
            _ if round.plan.names_elapsed_time() => Care::Close,
            _ => Care::Usual,
        };
        self.backoff.probed(now_ns, may_pause, care);
        probed.map(drop)
    }

    /// Counts a wait that ended at `end_ns`.
    fn charge(&mut self, at: Context, ns: u64, end_ns: u64, target: &mut Target, round: Round) {
        self.waits.sample(at, &[WAITS], ns);
        let is_sample = self.blocked.is_some() && end_ns == self.counted_ns;
        target.timeline.add(Point { end_ns, node: at.node, weight_ns: ns, is_sample });
        if let Some(traces) = &mut target.traces
            && !round.plan.names_elapsed_time()
            && ns != 0
        {
            traces.add(self.index, end_ns.saturating_sub(ns), at.node, ns);
        }
    }

    fn probe(
        &mut self,
        target: &mut Target,
        code: &mut Code,
        schedule: Option<Schedule>,
    ) -> std::io::Result<Found> {
        if schedule.is_some() && self.blocked.is_some() && self.schedule == schedule {
            return Ok(Found::StillBlocked);
        }
        self.blocked = None;
        let Some(registers) = target.task.blocked_at()? else { return Ok(Found::Awake) };
        self.moves_data = registers.moves_data;
        let path = code.blocked_path(target, registers);
        // If it ran while we read its stack, the path may be one that never was.
        let is_still = match schedule {
            Some(_) => Schedule::of(target.task.pid, target.task.tid) == schedule,
            None => target.task.blocked_at()? == Some(registers),
        };
        self.blocked = is_still.then(|| code.enter(path, target));
        self.still = self.blocked.map(|it| (it.node, monotonic_ns()));
        Ok(if is_still { Found::Blocked } else { Found::Waking })
    }

    /// Returns the time that is newly accounted for, and the skipped rounds with their part of it.
    fn advance(&mut self, until_ns: u64) -> (u64, u64, u64) {
        let interval_ns = until_ns.saturating_sub(self.counted_ns);
        self.counted_ns += interval_ns;
        (interval_ns, std::mem::take(&mut self.skipped), std::mem::take(&mut self.skipped_ns))
    }

    /// Supposes that the thread went on as it was last found, as far as the scheduler agrees.
    fn extrapolate(
        &mut self,
        until_ns: u64,
        schedule: Option<Schedule>,
        target: &mut Target,
        round: Round,
    ) {
        let began_ns = self.counted_ns;
        let (interval_ns @ 1.., skipped, _) = self.advance(until_ns) else { return };
        let Some(context) = self.blocked.take() else {
            self.elapsed.add(interval_ns, schedule, Found::Awake);
            return;
        };
        self.elapsed.add(interval_ns, schedule, Found::StillBlocked);
        if skipped != 0 || interval_ns > SCHEDULER_LAG_NS {
            let amount = self.elapsed.place(interval_ns);
            self.charge(context, amount, began_ns + amount, target, round);
        }
    }

    pub fn end(&mut self, end_ns: u64, target: &mut Target, round: Round) {
        if end_ns > self.counted_ns {
            // After a gap, only the scheduler knows anything.
            self.blocked.take_if(|_| round.follows_gap);
            let schedule = self.last_schedule(end_ns, target);
            self.extrapolate(end_ns, schedule, target, round);
        }
    }

    /// The scheduler's account at the thread's end, as well as it can be known.
    fn last_schedule(&mut self, end_ns: u64, target: &Target) -> Option<Schedule> {
        let ThreadRecord { usage_at_start: first, usage_at_end: last, state, .. } = target.record;
        let awaits_us = target.region.header().state.load(Acquire) != 0;
        if awaits_us
            && state.load(Acquire) == RUNNING
            && let Some(schedule) = Schedule::of(target.task.pid, target.task.tid)
        {
            return Some(*self.schedule.insert(schedule));
        }
        let cpu_ns = last.cpu_ns.load(Relaxed);
        let seen = self.schedule.unwrap_or_default();
        let descheduled_ns = match last.voluntary_switches.load(Relaxed) {
            // A thread that never blocked had no other reason not to run.
            0 => (end_ns - self.start_ns)
                .saturating_sub(cpu_ns.saturating_sub(first.cpu_ns.load(Relaxed))),
            _ => seen.descheduled_at(cpu_ns),
        };
        (cpu_ns != 0 && cpu_ns >= seen.cpu_ns).then_some(Schedule {
            cpu_ns,
            descheduled_ns,
            ..seen
        })
    }

    /// Counts none of the time since the last round.
    pub fn leave_out_until(&mut self, until_ns: u64, target: &mut Target, round: Round) {
        self.extrapolate(self.counted_ns + self.skipped_ns, None, target, round);
        self.elapsed.skip();
        (self.blocked, self.backoff) = Default::default();
        self.advance(until_ns);
    }
}
