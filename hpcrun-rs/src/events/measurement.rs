//! One request, tried on this machine and given to the sampler that suits it.

use super::probe::{Obstacle, probe};
use super::request::Request;
use super::table::{CPU_CLOCK, EventKind, MINOR_FAULTS, PAGE_FAULTS};
use libsampler::event::{PerfEvent, Rate};
use libsampler::metric::{self, Descriptor};
use libsampler::profile::{Metric, Unit};
use serde::{Deserialize, Serialize};

/// For turning a period in cycles into one in time. The metric then is time, so no value depends on it.
const CYCLES_PER_NANOSECOND: u64 = 2;
const SHORTEST_CLOCK_PERIOD_NS: u64 = 100_000;
const EVERY_FAULT: PerfEvent =
    PerfEvent { class: PAGE_FAULTS.class, config: PAGE_FAULTS.config, rate: Rate::Period(1) };
const WITHOUT_MAJOR_FAULTS: &str = "minor faults in user code; -e major-faults@1 adds the others";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sampler {
    /// CPU time, which is always sampled, at this period.
    Timer { period_us: u64 },
    /// A copy of those samples.
    SameAsTimer,
    /// A perf event that signals the thread.
    Agent(PerfEvent),
    /// A perf event inside the kernel. A signal from there would interrupt the thread's wait.
    Collector(PerfEvent),
    /// A clock that samples only inside the kernel, for the collector, where the timer does not.
    KernelTime(PerfEvent),
    /// Blocked threads, which the collector always looks at, at this period.
    Blocked { period_us: u64 },
    /// The agent's wrappers of the allocator, with the bytes between samples if the user named them.
    Heap { period: Option<u64> },
    /// Its wrappers of calls on files, which are always there.
    Files,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Measurement {
    pub sampler: Sampler,
    pub metric: Metric,
}

impl Measurement {
    /// Also gives what made a clock stand in for the event, if anything did.
    pub fn new(request: &Request) -> Result<(Self, Option<Obstacle>), Obstacle> {
        match Self::exact(request) {
            Err(obstacle) if request.definition.kind == EventKind::Cycles => {
                Ok((Self::clock_for_cycles(request, obstacle), Some(obstacle)))
            }
            result => result.map(|measurement| (measurement, None)),
        }
    }

    /// `None` if this user may not sample the kernel.
    pub fn of_kernel_time(period_ns: u64) -> Option<Self> {
        let rate = Rate::Period(period_ns.max(SHORTEST_CLOCK_PERIOD_NS));
        let event = PerfEvent { class: CPU_CLOCK.class, config: CPU_CLOCK.config, rate };
        probe(event, true).ok()?;
        Some(Self { sampler: Sampler::KernelTime(event), metric: metric::KERNEL.into() })
    }

    fn exact(request: &Request) -> Result<Self, Obstacle> {
        let Request { definition, rate, .. } = *request;
        let event = PerfEvent { class: definition.class, config: definition.config, rate };
        let period = if let Rate::Period(period) = rate { period } else { 0 };
        let timed = |usual: Descriptor| Metric { period: period * 1000, ..usual.into() };
        let metric = |unit, caveat: Option<&str>| Metric {
            name: request.typed.clone(),
            unit,
            source: request.source(),
            period,
            caveat: caveat.map(String::from),
            ..metric::EVENT.into()
        };
        let (sampler, metric) = match definition.kind {
            EventKind::Timer => (Sampler::Timer { period_us: period }, timed(metric::CPU)),
            EventKind::Elapsed => (Sampler::Blocked { period_us: period }, timed(metric::WALL)),
            EventKind::Heap => {
                let period = request.names_rate.then_some(period);
                (Sampler::Heap { period }, metric::HEAP_PEAK.into())
            }
            EventKind::Files => (Sampler::Files, metric::IO_CALLS.into()),
            EventKind::KernelOnly => {
                probe(event, true)?;
                (Sampler::Collector(event), metric(Unit::Count, None))
            }
            // A fault that must wait for I/O gives way to a signal and starts again, so a signal at
            // the start of every fault would stop the program for good. Minor faults count at the end.
            _ if event == EVERY_FAULT => {
                let minor = Request { definition: MINOR_FAULTS, ..request.clone() };
                let mut measurement = Self::exact(&minor)?;
                measurement.metric.caveat = Some(WITHOUT_MAJOR_FAULTS.into());
                return Ok(measurement);
            }
            kind => {
                probe(event, false)?;
                let (unit, caveat) = match kind {
                    EventKind::Clock => (Unit::Nanoseconds, "user time only"),
                    _ => (Unit::Count, "in user code only"),
                };
                (Sampler::Agent(event), metric(unit, Some(caveat)))
            }
        };
        Ok(Self { sampler, metric })
    }

    fn clock_for_cycles(request: &Request, obstacle: Obstacle) -> Self {
        let period_ns = match request.rate {
            Rate::Period(cycles) => (cycles / CYCLES_PER_NANOSECOND).max(SHORTEST_CLOCK_PERIOD_NS),
            Rate::Frequency(hertz) => 1_000_000_000 / hertz,
        };
        let rate = Rate::Period(period_ns);
        let clock = Request { definition: CPU_CLOCK, rate, ..request.clone() };
        let (sampler, source, period, what) = match Self::exact(&clock) {
            Ok(Self { sampler, metric }) => (sampler, metric.source, period_ns, "user time"),
            Err(_) => (Sampler::SameAsTimer, "CPUTIME".into(), 0, "CPU time"),
        };
        let caveat = Some(format!("{what} from a clock in place of cycles, because {obstacle}"));
        let metric = Metric {
            name: clock.typed,
            unit: Unit::Nanoseconds,
            source,
            period,
            caveat,
            ..metric::EVENT.into()
        };
        Self { sampler, metric }
    }
}
