//! Puts a process's work on devices into its record.

use super::blame::{Blame, Claim, Evidence, share_out};
use super::{Devices, FIRST_TRACK, Seen, log};
use crate::snapshot::metrics::Metrics;
use libsampler::frame::Marker;
use libsampler::metric::{BLOCKED, GPU, GPU_BYTES, GPU_CALLS, GPU_IDLE_BLAME};
use libsampler::profile::{Key, Track, TrackKind, Value};
use libsampler::shared::{DeviceTally, Region, ThreadRecord};
use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;

const DROPPED: &str = "kernels and copies are missing, because the driver dropped their records, they \
                       had not ended when the process did, or the profiler's memory was full";
const UNDELIVERED: &str = "of the last launches may be missing, because the process ended before the \
                           driver delivered their records";
const UNTIMED: &str = "kernels and copies are counted but are not in the timeline, because they came \
                       faster than the collector took them";

#[derive(Clone, Copy)]
pub struct Life {
    pub end_ns: u64,
    pub is_over: bool,
}

impl Devices {
    /// `tracks` are the threads. They get the blame, and the streams follow them.
    pub fn add_to(
        &mut self,
        tracks: &mut Vec<Track>,
        metrics: &mut Metrics,
        seen: Seen,
        life: Life,
    ) {
        if self.devices.is_empty() {
            return;
        }
        let [time, bytes, calls, blame, blocked] =
            [GPU, GPU_BYTES, GPU_CALLS, GPU_IDLE_BLAME, BLOCKED]
                .map(|it| metrics.place(&it.into()));
        let key = |label: &str| Some(Key::Text(format!("{label} on {}", seen.host).into()));
        let since_start = |time_ns: u64| time_ns.min(life.end_ns).saturating_sub(seen.start_ns);
        let stream = |(index, it): (u32, &super::Stream)| Track {
            kind: TrackKind::Stream,
            index,
            name: match (it.number, &self.devices[&it.device].label) {
                (0, label) => format!("later streams of {label}"),
                (number, label) => format!("stream {number} of {label}"),
            },
            start_ns: since_start(it.first_ns.min(it.last_ns)),
            end_ns: since_start(it.last_ns),
            nodes: seen.generated.nodes(&it.tree),
            timeline: it.timeline.moments(seen.start_ns, life.end_ns),
            ..Track::default()
        };
        let mut streams = Vec::from_iter((FIRST_TRACK..).zip(&self.streams).map(stream));
        for (&offset, &(stream, node)) in &self.places {
            let Some(tally) = seen.region.get::<DeviceTally>(offset) else { continue };
            let key = key(&self.devices[&self.streams[stream].device].label);
            for (metric, amount) in
                [(time, &tally.ns), (bytes, &tally.bytes), (calls, &tally.calls)]
            {
                let (key, amount) = (key.clone(), amount.load(Relaxed));
                streams[stream].values.push(Value { node, metric, key, amount, samples: 0 });
            }
        }
        streams.iter_mut().for_each(|stream| combine(&mut stream.values));

        for (&offset, used) in &self.devices {
            let Some(device) = seen.node.get_mut(&used.label) else { continue };
            if life.is_over {
                device.users[used.user].life.end = life.end_ns;
            }
            let lived = seen.start_ns..life.end_ns.max(seen.start_ns);
            let idle_ns = device.idle_ns(lived, stopped_ns(seen.region, life.end_ns));
            let launchers = used.launchers.iter().filter_map(|thread| {
                let index = seen.region.get::<ThreadRecord>(*thread)?.index.load(Relaxed);
                let track = tracks.iter().position(|track| track.index == index)?;
                Some(claims(track, &tracks[track], used.blame.get(thread)?, blocked))
            });
            let mut claims = Vec::from_iter(launchers.flatten());
            share_out(idle_ns, &mut claims);
            claims.retain(|claim| claim.ns > 0);
            let key = key(&used.label);
            let value = |node, amount, samples| Value {
                node,
                metric: blame,
                key: key.clone(),
                amount,
                samples,
            };
            for it in &claims {
                tracks[it.track].values.push(value(it.node, it.ns, it.samples));
            }
            let own = self.streams.iter().position(|stream| stream.device == offset);
            if let Some(track) = own.map(|own| &mut streams[own]).filter(|_| claims.is_empty()) {
                let node = track.add_node(None, Marker::Unsampled.into());
                track.values.push(value(node, idle_ns, 0));
            }
        }
        tracks.retain(|track| track.index < FIRST_TRACK);
        tracks.append(&mut streams);
    }

    /// As [`libsampler::profile::Process::limits`].
    pub fn limits(&self, region: Region, is_over: bool) -> [(String, u64); 3] {
        let dropped = log(region).map_or(0, |log| {
            let awaited = log.promised.load(Relaxed).saturating_sub(log.delivered.load(Relaxed));
            log.dropped.load(Relaxed).saturating_add(if is_over { awaited } else { 0 })
        });
        let late = log(region).filter(|_| is_over).map_or(0, |it| it.since_delivery.load(Relaxed));
        [(DROPPED.into(), dropped), (UNDELIVERED.into(), late), (UNTIMED.into(), self.lost)]
    }
}

/// `blocked` is the place of that metric.
fn claims(track: usize, thread: &Track, blame: &Blame, blocked: u16) -> Vec<Claim> {
    let waits = || thread.values.iter().filter(|value| value.metric == blocked);
    let asleep = HashSet::<u32>::from_iter(waits().map(|value| value.node));
    let seen = blame.sums().into_iter().map(|(node, (ns, samples))| {
        let evidence = if asleep.contains(&node) { Evidence::Asleep } else { Evidence::Running };
        Claim { track, node, ns, samples, evidence }
    });
    let unseen = waits().filter(|it| thread.nodes[it.node as usize].frame.is(Marker::Unsampled));
    let unseen = unseen.map(|it| Claim {
        track,
        node: it.node,
        ns: it.amount,
        samples: 0,
        evidence: Evidence::Unseen,
    });
    seen.chain(unseen).collect()
}

/// Two threads may launch from the same path.
fn combine(values: &mut Vec<Value>) {
    values.retain(|value| value.amount > 0);
    values.sort_by_key(|value| (value.metric, value.node));
    values.dedup_by(|later, earlier| {
        let is_same = (later.metric, later.node) == (earlier.metric, earlier.node);
        earlier.amount = earlier.amount.saturating_add(if is_same { later.amount } else { 0 });
        is_same
    });
}

/// No work is recorded in that time, which does not make the device idle.
fn stopped_ns(region: Region, end_ns: u64) -> u64 {
    let since = Some(region.header().stopped_since_ns.load(Relaxed)).filter(|&since| since != 0);
    let ongoing_ns = since.map_or(0, |since| end_ns.saturating_sub(since));
    region.header().stopped_ns.load(Relaxed).saturating_add(ongoing_ns)
}
