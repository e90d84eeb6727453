//! All that a run measures. It is settled before the job starts, and travels in the settings.

use super::Flags;
use super::measurement::{Measurement, Sampler};
use super::off_tick::OffTickClock;
use super::request::Request;
use super::table::EventKind;
use anyhow::{Result, ensure};
use libsampler::event::MOST_EVENTS;
use libsampler::kernel;
use libsampler::settings::{self, Field, Settings};
use libsampler::shared::{FEWEST_TRACE_ENTRIES, MOST_TRACE_ENTRIES};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The key of the plan itself. The agent gets what it needs of it in simpler fields.
const PLAN: &str = "plan";
/// Between a thread's first samples, unless the user names a rate.
const USUAL_PERIOD_US: u64 = 8000;
/// A signal on the tick costs a fraction as much, since it needs no interrupt of its own.
const LONE_TIMER_PERIOD_US: u64 = 4000;
/// Between two visits to the rings of events inside the kernel.
const EVENT_DRAIN_US: u64 = 4000;
/// A thread's ring of samples should hold those of this time.
const RING_US: u64 = 1_000_000;
/// A thread's ring holds eight samples.
const PERIODS_PER_DRAIN: u64 = 4;
/// A job's size comes from its environment, which may say anything.
const LARGEST_JOB: u32 = 1 << 24;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub measurements: Vec<Measurement>,
    /// Interfaces to devices, by name.
    pub gpus: Vec<String>,
    pub trace: bool,
    pub delay: bool,
    /// Inclusive ranges. Empty means all.
    ranks: Vec<(u32, u32)>,
    /// Of the ranks, as [`settings::fraction_includes`] takes it.
    fraction: Option<u32>,
    /// Whether this node's timer counts user time only.
    #[serde(skip)]
    pub timer_skips_kernel: bool,
    /// Whether the node where the job starts allows no clock off the tick.
    #[serde(skip)]
    lacks_clock: bool,
}

impl Plan {
    /// Also returns what the user should be told of it.
    pub fn new(flags: &Flags) -> Result<(Self, Vec<String>)> {
        let (mut measurements, mut notices) = (Vec::<Measurement>::new(), Vec::new());
        if flags.count.is_some() && !flags.events().any(Request::takes_count) {
            notices.push("-c has no effect: it is the rate of perf events that name none".into());
        }
        for request in flags.events() {
            let request = &request.counted(flags.count.as_deref())?;
            let typed = &request.typed;
            if request.definition.kind == EventKind::Timer && !request.names_rate {
                continue;
            }
            let (new, fallback) = match Measurement::new(request) {
                Ok(found) => found,
                Err(obstacle) => {
                    notices.push(format!(
                        "{typed} is left out: {obstacle}. `hpcrun-rs -L` lists what works here"
                    ));
                    continue;
                }
            };
            let is_namesake =
                |old: &&Measurement| old.metric.name.eq_ignore_ascii_case(&new.metric.name);
            if let Some(old) = measurements.iter().find(is_namesake) {
                ensure!(old.sampler == new.sampler, "{typed} is given at two rates; choose one");
                continue;
            }
            notices.extend(
                fallback.map(|why| format!("a clock stands in for {typed}, because {why}")),
            );
            measurements.push(new);
        }
        ensure!(measurements.len() <= MOST_EVENTS, "a run can sample at most {MOST_EVENTS} events");
        let plan = Self {
            measurements,
            gpus: flags.gpus(),
            trace: flags.trace,
            delay: flags.delay_sampling,
            ranks: flags.ranks.clone(),
            fraction: flags.process_fraction,
            timer_skips_kernel: false,
            lacks_clock: !OffTickClock::is_allowed(),
        };
        let tick = Duration::from(nix::time::ClockId::CLOCK_MONOTONIC_COARSE.res()?);
        let is_too_short = |period_us| u128::from(period_us) < tick.as_micros();
        if plan.lacks_clock && plan.named_period_us().is_some_and(is_too_short) {
            notices.push(format!(
                "without perf events of Linux 5.13 or later, CPUTIME gets at most {:.0} samples a second here",
                tick.as_secs_f64().recip()
            ));
        }
        Ok((plan, notices))
    }

    pub fn from_settings(settings: Settings) -> Result<Self> {
        let text = settings.get(PLAN).map(Vec::from_iter);
        Ok(text.map(|text| serde_json::from_slice(&text)).transpose()?.unwrap_or_default())
    }

    /// Adds what depends on the node's own kernel.
    pub fn on_this_node(mut self) -> Self {
        let system = nix::sys::utsname::uname();
        self.timer_skips_kernel =
            system.is_ok_and(|it| kernel::timer_interrupts_calls(it.release().as_encoded_bytes()));
        if self.timer_skips_kernel {
            self.measurements.extend(Measurement::of_kernel_time(self.period_us() * 1000));
        }
        self
    }

    pub fn fields(&self) -> Vec<String> {
        let numbers = [
            (settings::PERIOD, self.period_us()),
            (settings::TIMER, self.timer_period_us()),
            (settings::RING, self.ring_entries() as u64),
        ];
        let mut fields = Vec::from(numbers.map(|(key, number)| (key, number.to_string())));
        for Measurement { sampler, metric } in &self.measurements {
            if let Sampler::Heap { period } = sampler {
                fields.push((settings::HEAP, period.unwrap_or(0).to_string()));
            } else if let Sampler::Agent(event) = sampler {
                fields.push((settings::EVENT, event.to_string()));
                let caveat = metric.caveat.clone().unwrap_or_default();
                let texts = [metric.name.clone(), metric.source.clone(), caveat];
                fields.extend(settings::EVENT_TEXTS.into_iter().zip(texts));
            }
        }
        fields.extend(
            self.ranks.iter().map(|(first, last)| (settings::RANKS, format!("{first}-{last}"))),
        );
        fields.extend(self.fraction.map(|fraction| (settings::FRACTION, fraction.to_string())));
        fields.extend(self.gpus.iter().map(|name| (settings::GPU, name.clone())));
        let switches = [(settings::TRACE, self.trace), (settings::DELAY, self.delay)];
        fields.extend(switches.into_iter().filter(|(_, on)| *on).map(|(key, _)| (key, "1".into())));
        if *self != (Self { lacks_clock: self.lacks_clock, ..Self::default() }) {
            fields.push((PLAN, serde_json::to_string(self).expect("a plan is plain data")));
        }
        fields.iter().map(|(key, value)| Field(key, value.as_bytes()).to_string()).collect()
    }

    pub fn samplers(&self) -> impl Iterator<Item = Sampler> {
        self.measurements.iter().map(|measurement| measurement.sampler)
    }

    fn named_period_us(&self) -> Option<u64> {
        self.samplers().find_map(|sampler| match sampler {
            Sampler::Timer { period_us } => Some(period_us),
            _ => None,
        })
    }

    /// Between a thread's first samples of CPU time.
    pub fn period_us(&self) -> u64 {
        self.named_period_us().unwrap_or(USUAL_PERIOD_US)
    }

    pub fn rate_falls(&self) -> bool {
        self.named_period_us().is_none() && !self.trace
    }

    /// Beside a perf clock, the timer samples only the kernel and a thread's first moments.
    fn timer_period_us(&self) -> u64 {
        match self.lacks_clock {
            true if self.rate_falls() => LONE_TIMER_PERIOD_US,
            true => self.period_us(),
            // Usually 2.618 ticks. With a whole number, more loops would be in step with it.
            false => self.period_us().saturating_mul(1309) / 1000,
        }
    }

    pub fn ring_entries(&self) -> usize {
        let wanted = if self.trace { u64::MAX } else { RING_US / self.period_us().max(1) };
        (wanted as usize).clamp(FEWEST_TRACE_ENTRIES, MOST_TRACE_ENTRIES).next_power_of_two()
    }

    /// Whether the user asked for samples of blocked threads, at a rate that stays.
    pub fn names_elapsed_time(&self) -> bool {
        self.samplers().any(|sampler| matches!(sampler, Sampler::Blocked { .. }))
    }

    /// How often the collector must visit threads, if it may not choose.
    pub fn watch_period(&self) -> Option<Duration> {
        let periods = self.samplers().filter_map(|sampler| match sampler {
            Sampler::Blocked { period_us } => Some(period_us),
            Sampler::Collector(_) => Some(EVENT_DRAIN_US),
            Sampler::KernelTime(_) => Some(self.period_us() * PERIODS_PER_DRAIN),
            _ => None,
        });
        periods.min().map(Duration::from_micros)
    }

    pub fn includes(&self, rank: u32) -> bool {
        let is_listed = self.ranks.is_empty()
            || self.ranks.iter().any(|&(first, last)| (first..=last).contains(&rank));
        is_listed && self.fraction.is_none_or(|it| settings::fraction_includes(it, rank))
    }

    /// The ranges of ranks that are profiled in a job of this size. Empty means all.
    pub fn chosen_ranks(&self, size: u32) -> Vec<(u32, u32)> {
        if self.fraction.is_none() {
            return self.ranks.clone();
        }
        let chosen: Vec<_> = (0..size.min(LARGEST_JOB)).filter(|&it| self.includes(it)).collect();
        let runs = chosen.chunk_by(|rank, next| rank + 1 == *next);
        runs.map(|run| (run[0], run[run.len() - 1])).collect()
    }
}
