//! The kernel's exact counts for a thread.

use crate::agent::system;
use crate::shared::Usage;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

fn fields(usage: &Usage) -> [&AtomicU64; 6] {
    let Usage {
        cpu_ns,
        kernel_ns,
        minor_faults,
        major_faults,
        voluntary_switches,
        involuntary_switches,
    } = usage;
    [cpu_ns, kernel_ns, minor_faults, major_faults, voluntary_switches, involuntary_switches]
}

/// Stores the calling thread's counts.
pub fn record(usage: &Usage) {
    let cpu_ns = system::clock_ns(libc::CLOCK_THREAD_CPUTIME_ID) as i64;
    let Ok(now) = system::usage(libc::RUSAGE_THREAD) else { return };
    let kernel_ns = (now.ru_stime.tv_sec * 1_000_000 + now.ru_stime.tv_usec) * 1000;
    let values = [cpu_ns, kernel_ns, now.ru_minflt, now.ru_majflt, now.ru_nvcsw, now.ru_nivcsw];
    fields(usage)
        .into_iter()
        .zip(values)
        .for_each(|(field, value)| field.store(value as u64, Relaxed));
}

pub fn add(total: &Usage, more: &Usage) {
    for (total, more) in fields(total).into_iter().zip(fields(more)) {
        total.fetch_add(more.load(Relaxed), Relaxed);
    }
}
