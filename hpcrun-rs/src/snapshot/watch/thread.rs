//! One watched thread: where it is blocked, and its events inside the kernel.

use super::backoff::{Backoff, Verdict};
use super::code::Code;
use super::elapsed::{Elapsed, Found, SCHEDULER_LAG_NS};
use super::{Probing, Round, Target};
use crate::events::{Plan, Sampler, probe};
use crate::outside::{Content, Ring};
use crate::procfs::Schedule;
use crate::snapshot::{Context, Tally, monotonic_ns};
use libsampler::event::{PerfEvent, Rate};
use libsampler::profile::Marker;
use libsampler::shared::ThreadRecord;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

const RING_BYTES: usize = 512 << 10;

#[derive(Default)]
pub struct Watched {
    pub index: u32,
    pub tally: Tally,
    pub elapsed: Elapsed,
    /// Elapsed time in which we could not probe it.
    pub unknown_ns: u64,
    pub rings: Option<Vec<(u16, PerfEvent, Ring)>>,
    /// Its time is accounted for up to here.
    counted_ns: u64,
    /// What the last probe found.
    found: Option<Found>,
    /// Where it was blocked then, and the scheduler's account, which lasts until it next runs.
    blocked: Option<(Context, Option<Schedule>)>,
    backoff: Backoff,
    /// The rounds since then that did not probe it, and the time that they cover.
    skipped: u64,
    skipped_ns: u64,
}

impl Watched {
    pub fn new(record: &ThreadRecord) -> Self {
        Self {
            index: record.index.load(Relaxed),
            counted_ns: record.start_ns.load(Relaxed),
            elapsed: Elapsed::new(record.usage_at_start.cpu_ns.load(Relaxed)),
            ..Self::default()
        }
    }

    /// Probes the thread if that is due, and accounts for the time since the last probe.
    pub fn sample_elapsed(
        &mut self,
        target: &mut Target,
        code: &mut Code,
        round: Round,
        wall: u16,
    ) -> std::io::Result<()> {
        let samples = target.record.sampling.samples.load(Relaxed);
        let earlier = self.blocked.map(|(context, _)| context);
        let verdict = self.backoff.check(round.now_ns, samples, earlier.is_some(), round.period_ns);
        if verdict == Verdict::Skip {
            self.skipped += 1;
            self.skipped_ns = round.now_ns.saturating_sub(self.counted_ns);
            return Ok(());
        }
        let (now_ns, schedule) = (monotonic_ns(), Schedule::of(target.task.pid, target.task.tid));
        let found = self.probe(target, code, schedule)?;
        let was_awake = self.found.replace(found) == Some(Found::Awake);
        let context = self.blocked.map(|(context, _)| context);
        let (mut interval_ns, skipped, skipped_ns) = self.advance(now_ns);
        let blocked_ns = self.elapsed.add(interval_ns, schedule.map(Schedule::awake_ns), found);
        let is_steady = match earlier.zip(context) {
            Some((earlier, now)) => earlier.node == now.node && blocked_ns > interval_ns / 10 * 9,
            None => was_awake && found == Found::Awake && blocked_ns < SCHEDULER_LAG_NS,
        };
        if let Some(earlier) = earlier.filter(|_| !is_steady && skipped != 0) {
            // Going from one wait to another leaves no sign of when it happened.
            let is_silent = found == Found::Blocked && verdict == Verdict::Due;
            let stayed_ns = if is_silent { skipped_ns / 2 } else { skipped_ns };
            self.tally.sample(earlier, &[wall], self.elapsed.place(stayed_ns));
            interval_ns = interval_ns.saturating_sub(stayed_ns);
        }
        // The scheduler's account has confirmed what the skipped rounds would have found.
        let samples = if is_steady { skipped + 1 } else { 1 };
        if let Some(context) = context {
            self.tally.sample(context, &[wall], self.elapsed.place_found(interval_ns, found));
            (1..samples).for_each(|_| self.tally.sample(context, &[wall], 0));
            target.traces.iter_mut().for_each(|it| it.add(self.index, now_ns, context.node));
        } else if found == Found::Awake {
            self.elapsed.awake_samples += samples;
        }
        // A trace needs a blocked thread's every sample at its own time.
        let may_pause = is_steady && (context.is_none() || target.traces.is_none());
        self.backoff.probed(now_ns, may_pause, round.probing == Probing::Hurried);
        Ok(())
    }

    fn probe(
        &mut self,
        target: &mut Target,
        code: &mut Code,
        schedule: Option<Schedule>,
    ) -> std::io::Result<Found> {
        if schedule.is_some() && self.blocked.is_some_and(|(_, earlier)| earlier == schedule) {
            return Ok(Found::StillBlocked);
        }
        let registers = target.task.blocked_at()?;
        self.blocked = None;
        let Some(registers) = registers else { return Ok(Found::Awake) };
        code.catch_up(target);
        let path = target.task.path(registers, &code.space, target.binaries);
        // If it ran while we read its stack, the path may be one that never was.
        let is_still = match schedule {
            Some(_) => Schedule::of(target.task.pid, target.task.tid) == schedule,
            None => target.task.blocked_at()? == Some(registers),
        };
        self.blocked = is_still.then(|| (code.enter(path, target), schedule));
        Ok(if is_still { Found::Blocked } else { Found::Waking })
    }

    /// Returns the time that is newly accounted for, and the skipped rounds with their part of it.
    fn advance(&mut self, until_ns: u64) -> (u64, u64, u64) {
        let interval_ns = until_ns.saturating_sub(self.counted_ns);
        self.counted_ns += interval_ns;
        (interval_ns, std::mem::take(&mut self.skipped), std::mem::take(&mut self.skipped_ns))
    }

    /// Supposes that the thread went on as it was last found.
    fn extrapolate(&mut self, until_ns: u64, wall: u16) {
        let (interval_ns @ 1.., skipped, _) = self.advance(until_ns) else { return };
        if let Some((context, _)) = self.blocked.take() {
            self.elapsed.add(interval_ns, None, Found::StillBlocked);
            if skipped != 0 || interval_ns > SCHEDULER_LAG_NS {
                self.tally.sample(context, &[wall], self.elapsed.place(interval_ns));
            }
        } else {
            self.elapsed.add(interval_ns, None, Found::Awake);
        }
    }

    pub fn end(&mut self, end_ns: u64, record: &ThreadRecord, wall: u16) {
        let cpu_ns = record.usage_at_end.cpu_ns.load(Relaxed);
        if self.found.is_some() {
            self.extrapolate(end_ns, wall);
        } else if let (life_ns @ 1.., ..) = self.advance(end_ns) {
            // It lived between two rounds.
            self.elapsed.add(life_ns, (cpu_ns != 0).then_some(cpu_ns), Found::Waking);
        }
    }

    /// Counts none of the time since the last round. Returns how long that is.
    pub fn leave_out_until(&mut self, until_ns: u64, wall: u16) -> u64 {
        self.extrapolate(self.counted_ns + self.skipped_ns, wall);
        self.elapsed.skip();
        (self.blocked, self.backoff) = Default::default();
        self.advance(until_ns).0
    }

    /// Counts the time since the last round, without a path.
    pub fn lose_sight_until(&mut self, until_ns: u64, wall: u16) {
        self.unknown_ns += self.leave_out_until(until_ns, wall);
    }

    pub fn open_events(&mut self, tid: u32, plan: &Plan) -> std::io::Result<()> {
        let rings = self.rings.insert(Vec::new());
        for (metric, sampler) in (0..).zip(plan.samplers()) {
            if let Sampler::Collector(event) | Sampler::KernelTime(event) = sampler {
                let mut builder = probe::builder(event).observe_pid(tid as i32);
                builder.include_kernel().enabled(true);
                builder.exclude_user(matches!(sampler, Sampler::KernelTime(_)));
                match Ring::open(builder, RING_BYTES) {
                    Err(gone) if gone.raw_os_error() == Some(libc::ESRCH) => {}
                    ring => rings.push((metric, event, ring?)),
                }
            }
        }
        Ok(())
    }

    pub fn drain_events(&mut self, target: &mut Target, code: &mut Code, is_wanted: bool) {
        // Once the program has called `exit`, it only waits for us.
        let header = target.region.header();
        let end_ns = (header.state.load(Acquire) != 0).then(|| header.end_ns.load(Acquire));
        let counts = |time_ns| end_ns.is_none_or(|end_ns| time_ns <= end_ns);
        for (metric, event, ring) in self.rings.iter_mut().flatten() {
            let fixed = if let Rate::Period(period) = event.rate { period } else { 0 };
            for record in ring.drain().into_iter().filter(|record| counts(record.time_ns)) {
                match record.what {
                    Content::Sample(sample) if !is_wanted => {
                        let amount = sample.period.unwrap_or(fixed);
                        self.tally.weights.add_root(target.tree, Marker::Stopped, *metric, amount);
                    }
                    Content::Sample(sample) => {
                        code.catch_up(target);
                        let context = code.enter(sample.path(&code.space, target.binaries), target);
                        self.tally.sample(context, &[*metric], sample.period.unwrap_or(fixed));
                    }
                    Content::Lost(count) if is_wanted => {
                        self.tally.lose(count);
                        self.tally.weights.add_root(
                            target.tree,
                            Marker::Unsampled,
                            *metric,
                            count * fixed,
                        );
                    }
                    _ => {}
                }
            }
        }
    }
}
