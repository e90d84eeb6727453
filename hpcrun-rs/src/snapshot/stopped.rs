//! Takes out of a profile what the program did while it had sampling stopped. The kernel's counts
//! of each thread stay whole, since they go with the whole of its life.

use super::metrics::CPU;
use libsampler::profile::{Marker, Process};
use libsampler::shared::Header;
use std::sync::atomic::Ordering::Relaxed;

/// The shells and small tools around a program never start sampling, and that is no news.
const NOTABLE_CPU_NS: u64 = 100_000_000;

/// `end_ns` is when the record ends. With `delayed`, start-up was not to be measured either.
pub fn leave_out(process: &mut Process, header: &Header, end_ns: u64, delayed: bool) {
    let since = Some(header.stopped_since_ns.load(Relaxed)).filter(|&since| since != 0);
    let ongoing = since.map_or(0, |since| end_ns.saturating_sub(since));
    process.stopped_ns =
        header.stopped_ns.load(Relaxed).saturating_add(ongoing).min(process.wall_ns);
    if process.stopped_ns == 0 {
        return;
    }
    let (has_run, cpu_ns) = (process.stopped_ns < process.wall_ns, process.cpu_ns);
    for thread in &mut process.tracks {
        let is_left_out = |node: u32| {
            let is = |marker| thread.nodes[node as usize].frame.is(marker);
            is(Marker::Stopped)
                || delayed && is(Marker::StartUp)
                || !has_run && is(Marker::Unsampled)
        };
        let left_out = thread.values.extract_if(.., |value| is_left_out(value.node));
        for value in left_out.filter(|value| value.metric == CPU) {
            process.cpu_ns = process.cpu_ns.saturating_sub(value.amount);
        }
    }
    if has_run {
        process.notes.push("Sampling was stopped for a part of the run, which is left out".into());
    } else if cpu_ns >= NOTABLE_CPU_NS {
        let name = process.executable.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        let name = String::from_utf8_lossy(name);
        process.notes.push(format!("{name} has no samples, since it never called hpcrun_rs_start"));
    }
}
