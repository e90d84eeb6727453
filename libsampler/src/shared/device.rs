//! What the agent tells the collector about work on devices: exact totals, and the latest spans.

use super::{Span, plain};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64, fence};

/// A third of a second, at the highest rate at which a thread can launch kernels.
pub const DEVICE_SPANS: usize = 1 << 16;

/// A process has one from its first launch on.
#[repr(C)]
pub struct DeviceLog {
    /// The newest [`DeviceTally`].
    pub tallies: AtomicU32,
    /// [`DEVICE_SPANS`] of [`DeviceSlot`], or 0 if there was no room. Any thread overwrites the oldest.
    pub ring: AtomicU32,
    /// How many spans there have ever been.
    pub written: AtomicU64,
    /// Launches whose record is certain to come, and those whose record has come.
    pub promised: AtomicU64,
    pub delivered: AtomicU64,
    /// Where records come in batches: the launches that those have not yet covered.
    pub since_delivery: AtomicU64,
    /// Records that the driver dropped, that had no times, or for which there was no room.
    pub dropped: AtomicU64,
}
plain!(DeviceLog);

#[repr(C)]
pub struct DeviceRecord {
    /// The same in all of a node's processes that use this device.
    pub label: Span,
    /// The lengths of all its spans.
    pub total_ns: AtomicU64,
    pub streams: AtomicU32,
    /// For a source whose device has its own clock: what to add to that, and when this was found.
    pub clock_offset_ns: AtomicU64,
    pub clock_set_ns: AtomicU64,
}
plain!(DeviceRecord);

/// The totals of one kernel or kind of copy, from one path, on one stream.
#[repr(C)]
pub struct DeviceTally {
    pub older: AtomicU32,
    /// A [`DeviceRecord`].
    pub device: AtomicU32,
    /// It counts from 1 on each device. 0 stands for all that are beyond the limit.
    pub stream: AtomicU32,
    /// A cell in the tree of the thread that launched it, or 0 if that is not known.
    pub site: AtomicU32,
    /// A [`super::NameRecord`].
    pub name: AtomicU32,
    pub ns: AtomicU64,
    pub bytes: AtomicU64,
    pub calls: AtomicU64,
}
plain!(DeviceTally, older);

/// On `CLOCK_MONOTONIC`.
#[derive(Clone, Copy)]
pub struct DeviceSpan {
    pub tally: u32,
    pub start_ns: u64,
    pub end_ns: u64,
}

#[repr(C)]
pub struct DeviceSlot {
    /// The low half of the span's number plus one, above its tally. It is 0 during a write.
    stamp: AtomicU64,
    start_ns: AtomicU64,
    end_ns: AtomicU64,
}
plain!(DeviceSlot);

impl DeviceSlot {
    pub fn write(&self, number: u64, span: DeviceSpan) {
        self.stamp.store(0, Relaxed);
        fence(Release);
        self.start_ns.store(span.start_ns, Relaxed);
        self.end_ns.store(span.end_ns, Relaxed);
        self.stamp.store(number.wrapping_add(1) << 32 | u64::from(span.tally), Release);
    }

    /// `None` if the span of this number is not here yet, or no longer.
    pub fn read(&self, number: u64) -> Option<DeviceSpan> {
        let stamp = self.stamp.load(Acquire);
        let (start_ns, end_ns) = (self.start_ns.load(Relaxed), self.end_ns.load(Relaxed));
        fence(Acquire);
        let is_wanted = (stamp >> 32) as u32 == number.wrapping_add(1) as u32;
        (is_wanted && self.stamp.load(Relaxed) == stamp).then_some(DeviceSpan {
            tally: stamp as u32,
            start_ns,
            end_ns,
        })
    }
}
