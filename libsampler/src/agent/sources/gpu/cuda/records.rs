//! Decodes CUPTI's activity records. Each version adds fields at their ends, and those that are read
//! here have stayed in place from 11.8 to 13.

use super::super::ledger::{self, Device};
use super::{STOPPED, launches};
use crate::agent::system::text::Text;
use crate::shared::DeviceSpan;
use core::ffi::{CStr, c_char};

const COPY: u32 = 1;
const FILL: u32 = 2;
const DEVICE: u32 = 8;
/// The plain kind of kernel record would make kernels run one at a time.
const CONCURRENT_KERNEL: u32 = 10;
const PEER_COPY: u32 = 22;
pub const KINDS: [u32; 5] = [DEVICE, CONCURRENT_KERNEL, COPY, PEER_COPY, FILL];

#[repr(C)]
struct Kernel {
    _kind_and_caches: [u32; 4],
    times: [u64; 2],
    _completed: u64,
    place: Place,
    _sizes: [u32; 10],
    correlation: u32,
    _grid: u64,
    name: *const c_char,
}

/// A copy of either kind, or a fill.
#[repr(C)]
struct Transfer {
    _kind: u32,
    direction: u8,
    bytes: u64,
    times: [u64; 2],
    place: Place,
    /// The first is the correlation ID. In a copy the second is that of the runtime's call. In a
    /// peer's copy, only the last is one.
    ids: [u32; 5],
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Place {
    device: u32,
    context: u32,
    stream: u32,
}

#[repr(C)]
struct Description {
    _properties: [u32; 28],
    id: u32,
    _has_ecc: u32,
    uuid: [u8; 16],
    name: *const c_char,
    _is_visible: u8,
    is_instance: u8,
    _instance_ids: [u32; 3],
    instance_uuid: [u8; 16],
}

/// `clock_offset` turns CUPTI's times into ours. Returns whether it is the record of a counted launch.
///
/// # Safety
/// It must be a record that CUPTI has delivered.
pub unsafe fn take(record: *const u8, clock_offset: u64) -> bool {
    // SAFETY: every record starts with its kind, which says what follows.
    let (place, times, site, name, bytes) = unsafe {
        match *record.cast::<u32>() {
            DEVICE => {
                describe(&*record.cast());
                return false;
            }
            CONCURRENT_KERNEL => {
                let Kernel { times, place, correlation, name, .. } = *record.cast();
                let name = text(name).unwrap_or(ledger::UNNAMED_KERNEL.as_bytes());
                (place, times, launches::site(correlation), name, 0)
            }
            kind @ (COPY | PEER_COPY | FILL) => {
                let Transfer { direction, bytes, times, place, ids, .. } = *record.cast();
                let (site, name, bytes) = match kind {
                    COPY => {
                        let site = launches::site(ids[0]).or_else(|| launches::site(ids[1]));
                        (site, copy_name(direction), bytes)
                    }
                    PEER_COPY => (launches::site(ids[4]), ledger::BETWEEN_DEVICES, bytes),
                    _ => (launches::site(ids[0]), ledger::FILL, 0),
                };
                (place, times, site, name.as_bytes(), bytes)
            }
            _ => return false,
        }
    };
    let count = || {
        let stream = u64::from(place.context) << 32 | u64::from(place.stream);
        let tally = ledger::tally(site.unwrap_or(0), device(place.device)?, stream, name)?;
        ledger::add_bytes(tally, bytes);
        // Work that had not ended at the last flush has no times.
        let times = Some(times).filter(|it| !it.contains(&0))?;
        let [start_ns, end_ns] = times.map(|time| time.wrapping_add(clock_offset));
        ledger::add_span(DeviceSpan { tally, start_ns, end_ns })
    };
    if site != Some(STOPPED) && count().is_none() {
        ledger::count_dropped(1);
    }
    site != Some(STOPPED)
}

/// By `CUpti_ActivityMemcpyKind`. An array is on the device.
fn copy_name(direction: u8) -> &'static str {
    match direction {
        1 | 3 => ledger::TO_DEVICE,
        2 | 4 => ledger::FROM_DEVICE,
        5..=8 => ledger::WITHIN_DEVICE,
        10 => ledger::BETWEEN_DEVICES,
        _ => ledger::OTHER_COPY,
    }
}

/// # Safety
/// It must be null or a C string.
unsafe fn text<'a>(start: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) }.to_bytes())
}

/// A device's number depends on `CUDA_VISIBLE_DEVICES`, so only its UUID tells which ranks share it.
fn describe(device: &Description) {
    // SAFETY: it is CUPTI's own text.
    let name = unsafe { text(device.name) }.unwrap_or(b"CUDA device");
    let uuid = if device.is_instance != 0 { device.instance_uuid } else { device.uuid };
    let label = name.iter().chain(b" #").copied().chain(ledger::short_uuid(uuid));
    Device::add(device.id.into(), Text::<320>::of(label).as_bytes());
}

fn device(id: u32) -> Option<Device> {
    Device::known(id.into()).or_else(|| {
        let label = "CUDA device ".bytes().chain(ledger::decimal(id)).chain(" of process ".bytes());
        let label = label.chain(ledger::decimal(crate::agent::system::pid()));
        Device::add(id.into(), Text::<64>::of(label).as_bytes())
    })
}
