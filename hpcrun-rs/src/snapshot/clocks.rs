//! Converts the agent's two clocks to the format's.

use libsampler::cycles;
use nix::time::ClockId;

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

pub struct Clocks {
    start_ns: u64,
    start_cycles: u64,
    /// Fixed once, so that a step of the wall clock cannot reorder a node's processes.
    unix_offset_ns: u64,
}

impl Clocks {
    pub fn start() -> Self {
        let unix_offset_ns = now_ns(ClockId::CLOCK_REALTIME).wrapping_sub(monotonic_ns());
        Self { start_ns: monotonic_ns(), start_cycles: cycles::now(), unix_offset_ns }
    }

    pub fn unix_ns(&self, monotonic_ns: u64) -> u64 {
        monotonic_ns.wrapping_add(self.unix_offset_ns)
    }

    /// The counter's rate is measured over the collector's life, so nobody waits for it.
    pub fn cycles_to_ns(&self, count: u64) -> u64 {
        let (elapsed_ns, elapsed) =
            (monotonic_ns() - self.start_ns, cycles::now().wrapping_sub(self.start_cycles));
        (count as f64 * elapsed_ns as f64 / elapsed as f64) as u64
    }
}
