//! Converts the agent's two clocks to the format's.

use libsampler::cycles;
use nix::time::ClockId;
use std::cell::OnceCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

fn now_ns(clock: ClockId) -> u64 {
    clock.now().map_or(0, |time| std::time::Duration::from(time).as_nanos() as u64)
}

pub fn monotonic_ns() -> u64 {
    now_ns(ClockId::CLOCK_MONOTONIC)
}

/// Of all our threads.
pub fn own_cpu_ns() -> u64 {
    now_ns(ClockId::CLOCK_PROCESS_CPUTIME_ID)
}

static UNAVOIDABLE_NS: AtomicU64 = AtomicU64::new(0);

/// Does work that fewer rounds would only put off, and which therefore must not make them fewer.
pub fn unavoidable<T>(work: impl FnOnce() -> T) -> T {
    let (before_ns, result) = (own_cpu_ns(), work());
    UNAVOIDABLE_NS.fetch_add(own_cpu_ns().saturating_sub(before_ns), Relaxed);
    result
}

/// The CPU time of all such work so far.
pub fn unavoidable_ns() -> u64 {
    UNAVOIDABLE_NS.load(Relaxed)
}

pub struct Clocks {
    start_ns: u64,
    start_cycles: u64,
    /// Fixed once, so that a step of the wall clock cannot reorder a node's processes.
    unix_offset_ns: u64,
    /// Tells this node's clock from the others'.
    pub id: u64,
    steady_rate: OnceCell<f64>,
}

/// The monotonic clock and the counter at one moment, from the least disturbed of a few readings.
fn both_clocks() -> (u64, u64) {
    let readings = [(); 3].map(|()| (cycles::now(), monotonic_ns(), cycles::now()));
    let best = readings.into_iter().min_by_key(|(before, _, after)| after.wrapping_sub(*before));
    best.map_or((0, 0), |(before, ns, after)| (ns, before.midpoint(after)))
}

impl Clocks {
    pub fn start() -> Self {
        let unix_offset_ns = now_ns(ClockId::CLOCK_REALTIME).wrapping_sub(monotonic_ns());
        let ((start_ns, start_cycles), id) = (both_clocks(), fastrand::u64(..));
        Self { start_ns, start_cycles, unix_offset_ns, id, steady_rate: OnceCell::new() }
    }

    /// Nanoseconds for each cycle, fixed at first use.
    pub fn steady_rate(&self) -> f64 {
        *self.steady_rate.get_or_init(|| {
            let (now_ns, now) = both_clocks();
            (now_ns - self.start_ns) as f64 / now.wrapping_sub(self.start_cycles) as f64
        })
    }

    /// Close to the monotonic clock, and exactly alike for all processes, whenever they are read.
    pub fn steady_ns(&self, count: u64) -> u64 {
        let elapsed = count.wrapping_sub(self.start_cycles) as i64;
        self.start_ns.saturating_add_signed((elapsed as f64 * self.steady_rate()) as i64)
    }

    /// What the counter was at a moment that is not long past.
    pub fn cycles_at(&self, then_ns: u64) -> u64 {
        let since = monotonic_ns().saturating_sub(then_ns) as f64 / self.rate();
        cycles::now().saturating_sub(since as u64)
    }

    pub fn unix_ns(&self, monotonic_ns: u64) -> u64 {
        monotonic_ns.wrapping_add(self.unix_offset_ns)
    }

    /// Nanoseconds for each cycle. It is measured over the collector's life, so nobody waits for it.
    pub fn rate(&self) -> f64 {
        (monotonic_ns() - self.start_ns) as f64
            / cycles::now().wrapping_sub(self.start_cycles) as f64
    }

    pub fn cycles_to_ns(&self, count: u64) -> u64 {
        (count as f64 * self.rate()) as u64
    }
}
