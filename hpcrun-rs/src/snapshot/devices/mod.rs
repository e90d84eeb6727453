//! Follows a process's work on devices: a track for each stream, and the blame for idle devices.

mod blame;
mod busy;
mod record;

pub use busy::NodeDevices;
pub use record::Life;

use super::generated::GeneratedCode;
use super::memory::{list, text};
use super::thread::ThreadState;
use super::timeline::{Point, Timeline};
use super::trace::Traces;
use super::tree::Tree;
use blame::Blame;
use busy::{Busy, User};
use libsampler::frame::{Frame, Marker};
use libsampler::shared::{DEVICE_SPANS, DeviceLog, DeviceRecord, DeviceSlot, DeviceTally, Region};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// The longest pause between rounds, so that the ring of spans does not overflow.
const PATIENCE_NS: u64 = 50_000_000;
/// A stream's number among the tracks. It is above any thread's.
const FIRST_TRACK: u32 = 1_000_000_001;
/// Samples of a thread that are held for a kernel to end: those of over ten minutes. A thread that is
/// not known to launch any keeps those of a few seconds.
const MOST_HELD: usize = 1 << 14;
const FEW_HELD: usize = 1 << 9;

/// Threads, tallies and devices go by the offsets of their records.
#[derive(Default)]
pub struct Devices {
    devices: BTreeMap<u32, Used>,
    streams: Vec<Stream>,
    /// The stream of each tally, and its node there.
    places: HashMap<u32, (usize, u32)>,
    newest_tally: u32,
    /// How many spans have been read or lost, and the latter.
    passed: u64,
    lost: u64,
    /// What a device starts with, since it was idle until its first work.
    before_use: BTreeMap<u32, Blame>,
    has_launched: bool,
}

struct Used {
    label: String,
    /// The process's place among the device's users.
    user: usize,
    /// The threads that give it work. Only they can keep it idle.
    launchers: BTreeSet<u32>,
    blame: BTreeMap<u32, Blame>,
    /// The lengths of the spans that are accounted for, and the end of the latest.
    seen_ns: u64,
    reached_ns: Option<u64>,
}

struct Stream {
    device: u32,
    number: u32,
    tree: Tree,
    timeline: Timeline,
    first_ns: u64,
    last_ns: u64,
}

/// The process, as far as the collector has read it.
pub struct Seen<'a> {
    pub region: Region<'a>,
    pub threads: &'a BTreeMap<u32, ThreadState>,
    pub generated: &'a GeneratedCode,
    pub start_ns: u64,
    pub host: &'a str,
    pub node: &'a mut NodeDevices,
    pub traces: Option<&'a mut Traces>,
}

fn log(region: Region<'_>) -> Option<&DeviceLog> {
    region.get(region.header().devices.load(Acquire))
}

impl Devices {
    pub fn has_news(&self, region: Region) -> bool {
        region.header().devices.load(Relaxed) != 0
            && log(region)
                .is_none_or(|log| !self.has_launched || log.written.load(Relaxed) != self.passed)
    }

    pub fn patience_ns(region: Region) -> u64 {
        if region.header().devices.load(Relaxed) == 0 { u64::MAX } else { PATIENCE_NS }
    }

    /// Takes a thread's new samples and waits.
    pub fn observe(&mut self, thread: u32, is_main: bool, points: &[Point], node: &NodeDevices) {
        if points.is_empty() {
            return;
        }
        let most_held = |launches| if launches || is_main { MOST_HELD } else { FEW_HELD };
        // A device and its launchers may become known only when its first kernel has ended.
        let may_launch = self.has_launched && self.devices.is_empty()
            || self.devices.values().any(|used| used.launchers.contains(&thread));
        let unused = self.before_use.entry(thread).or_default();
        unused.add(points, &Busy::default(), most_held(may_launch));
        for used in self.devices.values_mut() {
            let most_held = most_held(used.launchers.contains(&thread));
            used.blame.entry(thread).or_default().add(points, &node[&used.label].busy, most_held);
        }
    }

    /// Reads the new spans. One whose path is newer than our copy of the trees waits, with those after it.
    pub fn follow(&mut self, seen: &mut Seen, is_last: bool) {
        if let Some(log) = log(seen.region) {
            self.has_launched = true;
            let written = log.written.load(Acquire);
            if self.place_tallies(log, seen, is_last) && written != self.passed {
                super::clocks::unavoidable(|| self.read_spans(log, written, seen));
            }
        }
        for used in self.devices.values_mut() {
            let Some(device) = seen.node.get_mut(&used.label) else { continue };
            if let Some(from_ns) = device.users[used.user].changed_ns.take() {
                used.blame.values_mut().for_each(|blame| blame.revise(from_ns, &device.busy));
            }
            device.busy.thin();
        }
    }

    /// Returns whether all have a place.
    fn place_tallies(&mut self, log: &DeviceLog, seen: &mut Seen, is_last: bool) -> bool {
        let newest = log.tallies.load(Acquire);
        if newest == self.newest_tally {
            return true;
        }
        let mut is_whole = seen.region.get::<DeviceTally>(newest).is_some();
        for (offset, tally) in list::<DeviceTally>(seen.region, &log.tallies) {
            if !self.places.contains_key(&offset) {
                let place = self.place(tally, seen, is_last);
                is_whole &= place.inspect(|&place| _ = self.places.insert(offset, place)).is_some();
            }
        }
        self.newest_tally = if is_whole { newest } else { self.newest_tally };
        is_whole || is_last
    }

    fn place(&mut self, tally: &DeviceTally, seen: &mut Seen, now: bool) -> Option<(usize, u32)> {
        let [device, number, site, name] =
            [&tally.device, &tally.stream, &tally.site, &tally.name].map(|it| it.load(Relaxed));
        let record = seen.region.get::<DeviceRecord>(device)?;
        let mut threads = seen.threads.iter();
        let launch = threads.find_map(|(&at, it)| Some((at, &it.tree, it.tree.node_at(site)?)));
        if launch.is_none() && site != 0 && !now {
            return None;
        }
        let used = self.devices.entry(device).or_insert_with(|| {
            let label = text(seen.region, &record.label);
            let users = &mut seen.node.entry(label.clone()).or_default().users;
            users.push(User { life: seen.start_ns..u64::MAX, changed_ns: Some(0) });
            let (blame, launchers) = (self.before_use.clone(), BTreeSet::new());
            Used { label, user: users.len() - 1, launchers, blame, seen_ns: 0, reached_ns: None }
        });
        used.launchers.extend(launch.map(|(thread, ..)| thread));
        let known = self.streams.iter().position(|it| (it.device, it.number) == (device, number));
        let stream = known.unwrap_or_else(|| {
            let (tree, timeline) = (Tree::default(), Timeline::of_spans());
            let (first_ns, last_ns) = (u64::MAX, 0);
            self.streams.push(Stream { device, number, tree, timeline, first_ns, last_ns });
            self.streams.len() - 1
        });
        let tree = &mut self.streams[stream].tree;
        let caller = match launch {
            Some((_, from, node)) => tree.copy_path(from, node),
            None => tree.child(None, Frame::Marker(Marker::UnknownLaunch)),
        };
        Some((stream, tree.named_child(caller, seen.region, name)?))
    }

    fn read_spans(&mut self, log: &DeviceLog, written: u64, seen: &mut Seen) {
        let ring = seen.region.slice::<DeviceSlot>(log.ring.load(Relaxed), DEVICE_SPANS);
        let held = ring.map_or(0, <[_]>::len) as u64;
        let first = self.passed.max(written.saturating_sub(held));
        let (lost, mut changed) = (first - self.passed, BTreeMap::<u32, u64>::new());
        (self.passed, self.lost) = (first, self.lost.saturating_add(lost));
        for number in first..written {
            // It is still being written. If it was overwritten, the next round counts it as lost.
            let Some(span) = ring.and_then(|it| it[number as usize % DEVICE_SPANS].read(number))
            else {
                break;
            };
            self.passed += 1;
            let Some(&(index, node)) = self.places.get(&span.tally) else { continue };
            let (stream, weight_ns) =
                (&mut self.streams[index], span.end_ns.saturating_sub(span.start_ns));
            stream.timeline.add(Point { end_ns: span.end_ns, node, weight_ns, is_sample: false });
            stream.first_ns = stream.first_ns.min(span.start_ns);
            stream.last_ns = stream.last_ns.max(span.end_ns);
            if let Some(traces) = &mut seen.traces {
                traces.add(FIRST_TRACK + index as u32, span.start_ns, node, weight_ns.max(1));
            }
            let Some(used) = self.devices.get_mut(&stream.device) else { continue };
            used.seen_ns = used.seen_ns.saturating_add(weight_ns);
            let earliest_ns = changed.entry(stream.device).or_insert(span.start_ns);
            *earliest_ns = span.start_ns.min(*earliest_ns);
            if let Some(device) = seen.node.get_mut(&used.label) {
                device.busy.add(span.start_ns..span.end_ns);
            }
        }
        for (&offset, used) in &mut self.devices {
            let Some(device) = seen.node.get_mut(&used.label) else { continue };
            let earliest_ns = changed.get(&offset).copied();
            earliest_ns.inspect(|&time_ns| device.changed_from(time_ns));
            // The device was busy during the lost spans too, and the total says for how long.
            if let Some(record) = seen.region.get::<DeviceRecord>(offset).filter(|_| lost > 0) {
                let total_ns = record.total_ns.load(Relaxed);
                let from_ns = used.reached_ns.unwrap_or(seen.start_ns);
                let gap = from_ns..earliest_ns.unwrap_or_else(super::monotonic_ns);
                used.reached_ns = Some(gap.end);
                device.busy.add_partly(gap, total_ns.saturating_sub(used.seen_ns));
                device.changed_from(from_ns);
                used.seen_ns = total_ns;
            }
            let ends = self.streams.iter().filter(|it| it.device == offset).map(|it| it.last_ns);
            used.reached_ns = ends.filter(|&end_ns| end_ns > 0).max().max(used.reached_ns);
        }
        let streams = self.streams.len();
        self.streams.iter_mut().for_each(|stream| stream.timeline.settle(streams));
    }
}
