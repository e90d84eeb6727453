//! Keeps the blame for OpenMP's idle threads within the time that they can have waited.
//!
//! The tick reaches CPUs some microseconds apart. In short regions, a thread that is still free then
//! runs into its barrier, and the interrupted one finds it waiting. That wait is the sample's own work.

use super::metrics::CPU;
use libsampler::profile::{Marker, Track, Value};

/// An excess counts from so many errors of the samples of spinning on.
const ERRORS: f64 = 2.0;

/// `pool` has all of a process's OpenMP threads, and `blame` is the place of that metric.
pub fn limit(pool: &mut [&mut Track], blame: u16, period_ns: u64) {
    let values = || pool.iter().flat_map(|track| track.values.iter().map(move |it| (&**track, it)));
    let total = |is_wanted: &dyn Fn(&Track, &Value) -> bool| {
        values().filter(|it| is_wanted(it.0, it.1)).map(|it| it.1.amount as f64).sum::<f64>()
    };
    let spun = total(&|track, it| {
        let waits = [Marker::OpenMpIdle, Marker::OpenMpLockWait, Marker::Unsampled];
        it.metric == CPU && is_under(track, it.node, &waits)
    });
    let outside_user_code = |it: &&mut Track| {
        let user_ns = it.usage.cpu_ns.saturating_sub(it.usage.kernel_ns);
        it.end_ns.saturating_sub(it.start_ns).saturating_sub(user_ns) as f64
    };
    let error = (period_ns as f64 * spun.max(period_ns as f64)).sqrt();
    let most = spun + pool.iter().map(outside_user_code).sum::<f64>();
    let in_region = |track: &Track, it: &Value| {
        it.metric == blame && is_under(track, it.node, &[Marker::OpenMpRegion, Marker::OpenMpTask])
    };
    let excess = total(&|_, it| it.metric == blame) - most;
    if excess <= ERRORS * error {
        return;
    }
    let kept = (1.0 - excess / total(&in_region)).max(0.0);
    for track in pool {
        let mut values = std::mem::take(&mut track.values);
        for value in values.iter_mut().filter(|it| in_region(track, it)) {
            value.amount = (value.amount as f64 * kept) as u64;
        }
        values.retain(|it| it.metric != blame || it.amount > 0);
        track.values = values;
    }
}

fn is_under(track: &Track, node: u32, markers: &[Marker]) -> bool {
    let at = |node: u32| track.nodes.get(node as usize);
    let mut path = std::iter::successors(at(node), |it| at(it.parent?));
    path.any(|it| markers.iter().any(|&marker| it.frame.is(marker)))
}

#[test]
fn blame_beyond_spinning_and_sleep_is_taken_from_regions_alone() {
    const BLAME: u16 = 7;
    let left = |asleep_ns: u64| {
        let mut track = Track { end_ns: 100_000 + asleep_ns, ..Track::default() };
        track.usage.cpu_ns = 100_000;
        for (marker, metric, amount) in [
            (Marker::OpenMpIdle, CPU, 10_000),
            (Marker::OpenMpRegion, BLAME, 20_000),
            (Marker::StartUp, BLAME, 5_000),
        ] {
            let node = track.add_node(None, marker.into());
            track.values.push(Value { node, metric, amount, ..Value::default() });
        }
        limit(&mut [&mut track], BLAME, 1);
        [track.values[1].amount, track.values[2].amount]
    };
    assert_eq!(
        [left(0), left(5_000), left(30_000)],
        [[5_000, 5_000], [10_000, 5_000], [20_000, 5_000]]
    );
}
