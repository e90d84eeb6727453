//! Adds up the work on devices, whatever interface it came through. Any thread may call it.
//!
//! The totals are kept here, so they stay exact when the collector falls behind with the spans.

use crate::agent::record::handler::memory::allocate_bytes;
use crate::agent::record::handler::table::{Key, Table, mix};
use crate::agent::record::{self, Metric, store};
use crate::agent::sources::capture;
use crate::frame::FrameKind;
use crate::metric;
use crate::shared::{DEVICE_SPANS, DeviceLog, DeviceRecord, DeviceSlot, DeviceSpan, DeviceTally};
use crate::shared::{Plain, plain};
use crate::unwind::Registers;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

pub const TO_DEVICE: &str = "[copy to device]";
pub const FROM_DEVICE: &str = "[copy from device]";
pub const WITHIN_DEVICE: &str = "[copy within device]";
pub const BETWEEN_DEVICES: &str = "[copy between devices]";
pub const OTHER_COPY: &str = "[copy]";
pub const FILL: &str = "[fill]";
pub const UNNAMED_KERNEL: &str = "[kernel]";

/// A program that makes a stream for each step would otherwise get a track for each.
const MOST_STREAMS: u32 = 64;

/// A number or an offset, which is 0 until it has been made.
#[repr(C)]
struct Made(AtomicU32);
plain!(Made);

static DEVICES: Table<Made, 16> = Table::new();
static STREAMS: Table<Made, 128> = Table::new();
static NAMES: Table<Made, 512> = Table::new();
static TALLIES: Table<Made, 2048> = Table::new();
/// Its cells stay empty. They only mark the ends of paths.
static LAUNCHES: Metric = Metric::new();

pub fn start() {
    DEVICES.clear();
    STREAMS.clear();
    NAMES.clear();
    TALLIES.clear();
    record::declare(&LAUNCHES, &metric::GPU_CALLS);
}

/// Of threads that race, all get what the first one made.
fn once(place: &AtomicU32, make: impl FnOnce() -> Option<u32>) -> Option<u32> {
    match place.load(Acquire) {
        0 => {
            let new = make()?;
            Some(place.compare_exchange(0, new, AcqRel, Acquire).err().unwrap_or(new))
        }
        known => Some(known),
    }
}

fn made<const BUCKETS: usize>(
    table: &Table<Made, BUCKETS>,
    key: Key,
    make: impl FnOnce() -> Option<u32>,
) -> Option<u32> {
    once(&table.find_or_add(key)?.0, make)
}

pub fn at<T: Plain>(offset: u32) -> Option<&'static T> {
    store::region().get(offset)
}

pub fn log() -> Option<&'static DeviceLog> {
    at(once(&store::header().devices, || {
        let (offset, log) = store::allocate::<DeviceLog>()?;
        log.ring
            .store(allocate_bytes(DEVICE_SPANS * size_of::<DeviceSlot>()).unwrap_or(0), Relaxed);
        Some(offset)
    })?)
}

pub fn count_dropped(records: u64) {
    log().inspect(|log| _ = log.dropped.fetch_add(records, Relaxed));
}

/// The calling thread's path, as a number for [`tally`]. It is 0 if that cannot be had.
pub fn site(caller: &Registers) -> u32 {
    let cell = record::with_recorder(|recorder| {
        let site = capture(recorder, caller);
        recorder.counter(site, &LAUNCHES)
    });
    cell.map_or(0, |cell| cell.offset())
}

#[derive(Clone, Copy)]
pub struct Device(u32);

impl Device {
    /// `id` is the interface's handle or number for it.
    pub fn known(id: u64) -> Option<Self> {
        Some(Self(DEVICES.find([id, 0])?.0.load(Acquire))).filter(|device| device.0 != 0)
    }

    pub fn add(id: u64, label: &[u8]) -> Option<Self> {
        let make = || {
            let (offset, record) = store::allocate::<DeviceRecord>()?;
            store::save(&record.label, label.iter().copied());
            Some(offset)
        };
        made(&DEVICES, [id, 0], make).map(Self)
    }

    fn stream_number(self, id: u64) -> Option<u32> {
        let streams = &at::<DeviceRecord>(self.0)?.streams;
        let key = [id, self.0.into()];
        if streams.load(Relaxed) >= MOST_STREAMS {
            return Some(STREAMS.find(key).map_or(0, |number| number.0.load(Acquire)));
        }
        made(&STREAMS, key, || Some(streams.fetch_add(1, Relaxed).wrapping_add(1)))
    }
}

fn name(text: &[u8]) -> Option<u32> {
    let hash = text.chunks(size_of::<u64>()).fold(0, |hash, chunk| {
        let word = chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
        mix([hash, word])
    });
    made(&NAMES, [hash, text.len() as u64], || {
        record::name(FrameKind::Kernel, text.iter().copied())
    })
}

/// The offset of the totals of a kernel or copy. `None` if the memory is full.
pub fn tally(site: u32, device: Device, stream: u64, work: &[u8]) -> Option<u32> {
    let (log, stream, name) = (log()?, device.stream_number(stream)?, name(work)?);
    let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    made(&TALLIES, [pair(site, name), pair(device.0, stream)], || {
        let (offset, tally) = store::allocate::<DeviceTally>()?;
        tally.device.store(device.0, Relaxed);
        tally.stream.store(stream, Relaxed);
        tally.site.store(site, Relaxed);
        tally.name.store(name, Relaxed);
        store::publish(&log.tallies, (offset, tally));
        Some(offset)
    })
}

pub fn add_bytes(tally: u32, bytes: u64) {
    at::<DeviceTally>(tally).inspect(|tally| _ = tally.bytes.fetch_add(bytes, Relaxed));
}

pub fn device_of(tally: u32) -> Option<&'static DeviceRecord> {
    at(at::<DeviceTally>(tally)?.device.load(Relaxed))
}

/// Counts work that has ended.
pub fn add_span(span: DeviceSpan) -> Option<()> {
    let (log, tally) = (log()?, at::<DeviceTally>(span.tally)?);
    let ns = span.end_ns.checked_sub(span.start_ns)?;
    tally.ns.fetch_add(ns, Relaxed);
    tally.calls.fetch_add(1, Relaxed);
    device_of(span.tally)?.total_ns.fetch_add(ns, Relaxed);
    let number = log.written.fetch_add(1, Release);
    let ring = store::region().slice::<DeviceSlot>(log.ring.load(Relaxed), DEVICE_SPANS);
    let slot = ring.and_then(|ring| ring.get(number as usize % DEVICE_SPANS));
    slot.inspect(|slot| slot.write(number, span));
    Some(())
}

/// As `nvidia-smi -L` and `clinfo` begin it.
pub fn short_uuid(uuid: [u8; 16]) -> impl Iterator<Item = u8> + Clone {
    let digit = |half: u8| if half < 10 { b'0' + half } else { b'a' + half - 10 };
    uuid.into_iter().take(4).flat_map(move |byte| [digit(byte >> 4), digit(byte & 15)])
}

pub fn decimal(number: u32) -> impl Iterator<Item = u8> + Clone {
    let places = (0..=number.checked_ilog10().unwrap_or(0)).rev();
    places.map(move |place| b'0' + (number / 10_u32.pow(place) % 10) as u8)
}
