//! Tries an event on this machine as this user, and says what stands in its way.

use libsampler::event::{PerfEvent, Rate, SOFTWARE};
use nix::errno::Errno;
use perf_event::Builder;
use std::{fmt, io};

const PARANOID: &str = "/proc/sys/kernel/perf_event_paranoid";
/// The highest values of that setting at which an ordinary user may sample the kernel, and at all.
const PARANOID_FOR_KERNEL: i32 = 1;
const PARANOID_FOR_USER: i32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    NoCounters,
    NotOnThisProcessor,
    Paranoid(i32),
    KernelHidden(i32),
    Forbidden,
    TooFast,
    Other(Errno),
}

/// A disabled event on the calling thread, for user code only.
pub fn builder(event: PerfEvent) -> Builder<'static> {
    let mut builder = Builder::new();
    (builder.attrs_mut().type_, builder.attrs_mut().config) = (event.class, event.config);
    match event.rate {
        Rate::Period(period) => builder.sample_period(period),
        Rate::Frequency(hertz) => builder.sample_frequency(hertz),
    };
    builder
}

pub fn probe(event: PerfEvent, in_kernel: bool) -> Result<(), Obstacle> {
    let mut builder = builder(event);
    builder.exclude_kernel(!in_kernel);
    builder.build().map(drop).map_err(|error| Obstacle::new(&error, event, in_kernel))
}

fn setting(path: &str) -> Option<i32> {
    std::fs::read_to_string(path).ok()?.trim().parse().ok()
}

impl Obstacle {
    fn new(error: &io::Error, event: PerfEvent, in_kernel: bool) -> Self {
        let paranoid = setting(PARANOID).unwrap_or_default();
        let highest_rate =
            setting("/proc/sys/kernel/perf_event_max_sample_rate").unwrap_or(i32::MAX);
        match Errno::from_raw(error.raw_os_error().unwrap_or_default()) {
            Errno::EACCES if paranoid > PARANOID_FOR_USER => Self::Paranoid(paranoid),
            Errno::EACCES if in_kernel && paranoid > PARANOID_FOR_KERNEL => {
                Self::KernelHidden(paranoid)
            }
            Errno::EACCES | Errno::EPERM | Errno::ENOSYS => Self::Forbidden,
            Errno::EINVAL if matches!(event.rate, Rate::Frequency(f) if f > highest_rate as u64) => {
                Self::TooFast
            }
            Errno::ENOENT | Errno::ENODEV | Errno::EOPNOTSUPP | Errno::EINVAL
                if event.class != SOFTWARE =>
            {
                match Builder::new().build() {
                    Ok(_instructions) => Self::NotOnThisProcessor,
                    Err(_) => Self::NoCounters,
                }
            }
            other => Self::Other(other),
        }
    }
}

impl std::error::Error for Obstacle {}

impl fmt::Display for Obstacle {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoCounters => write!(out, "this machine has no hardware counters (no PMU)"),
            Self::NotOnThisProcessor => write!(out, "this processor cannot sample it"),
            Self::Paranoid(level) => write!(
                out,
                "perf_event_paranoid is {level}; an administrator can allow perf events with \
                 `sysctl kernel.perf_event_paranoid={PARANOID_FOR_USER}`"
            ),
            Self::KernelHidden(level) => write!(
                out,
                "it happens only in the kernel, and would count nothing for this user while \
                 perf_event_paranoid is {level}; `--metric blocked` shows where threads wait"
            ),
            Self::Forbidden => {
                write!(out, "perf events are not allowed here, as in a container that filters them")
            }
            Self::TooFast => write!(out, "its rate is above kernel.perf_event_max_sample_rate"),
            Self::Other(errno) => write!(out, "the kernel refused it: {}", errno.desc()),
        }
    }
}
