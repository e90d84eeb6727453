//! Completes a record's elapsed time, of which it stores only what no other value says.

use libsampler::metric;
use libsampler::profile::{Awake, Frame, Marker, Process, Role, Track, Value};
use std::collections::BTreeMap;

/// The process must have been validated.
pub fn complete(process: &mut Process) {
    if process.tracks.iter().all(|track| track.awake.is_none()) {
        return;
    }
    let place = |role| process.metrics.iter().position(|it| it.role == role).map(|it| it as u16);
    let (cpu, blocked) = (place(Role::CpuTime), place(Role::BlockedTime));
    let [wall, cpu_wait] =
        [metric::WALL, metric::CPU_WAIT].map(|it| process.metric_index(it.into()));
    for track in &mut process.tracks {
        let Some(Awake { ns, cpu_wait_ns, samples }) = track.awake.take() else { continue };
        let mut elapsed = BTreeMap::<u32, [u64; 2]>::new();
        let mut add = |node, more: [u64; 2]| {
            let sums = elapsed.entry(node).or_default();
            *sums = [0, 1].map(|nth| sums[nth].saturating_add(more[nth]));
        };
        track.values.iter().filter(|it| Some(it.metric) == blocked).for_each(|it| {
            add(it.node, [it.amount, it.samples]);
        });
        let running = where_it_ran(track, cpu);
        let total: u128 = running.iter().map(|&(_, amount)| u128::from(amount)).sum();
        let mut seen = 0;
        for (node, amount) in running {
            // Rounding the running sum leaves no remainder.
            let bounds = [seen, seen + u128::from(amount)];
            let share = |of: u64| {
                let [before, after] = bounds.map(|it| it.saturating_mul(of.into()) / total);
                (after - before) as u64
            };
            add(node, [share(ns), share(samples)]);
            track.values.push(value(node, cpu_wait, [share(cpu_wait_ns), 0]));
            seen = bounds[1];
        }
        track.values.extend(elapsed.into_iter().map(|(node, sums)| value(node, wall, sums)));
    }
}

fn value(node: u32, metric: u16, [amount, samples]: [u64; 2]) -> Value {
    Value { node, metric, key: None, amount, samples }
}

/// The nodes of the CPU time in the thread's life, with their amounts. There is at least one.
fn where_it_ran(track: &mut Track, cpu: Option<u16>) -> Vec<(u32, u64)> {
    let is_start_up = |value: &Value| track.nodes[value.node as usize].frame.is(Marker::StartUp);
    let values = track.values.iter().filter(|it| Some(it.metric) == cpu && it.amount > 0);
    let running =
        Vec::from_iter(values.filter(|it| !is_start_up(it)).map(|it| (it.node, it.amount)));
    if !running.is_empty() {
        return running;
    }
    vec![(track.add_node(None, Frame::from(Marker::Unsampled)), 1)]
}
