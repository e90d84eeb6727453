//! Opens the perf events of `-e` for one thread. The mapping of its ring keeps an event alive, so
//! no descriptor stays open, and neither `fork` nor `exec` passes it on.

use super::handler::rings::Rings;
use crate::agent::record::store;
use crate::agent::system::text::Text;
use crate::agent::system::{self, Descriptor, process, syscall};
use crate::event::{PerfEvent, Rate, SAMPLING_SIGNAL};
use crate::settings;
use crate::shared::{Limit, ThreadRecord};
use core::sync::atomic::Ordering::Relaxed;

const RING_PAGES: usize = 2;

const SAMPLE_ADDRESS: u64 = 1 << 3;
const SAMPLE_PERIOD: u64 = 1 << 8;
/// A signal raised inside the kernel would interrupt a system call.
const EXCLUDE_KERNEL_AND_HYPERVISOR: u64 = 1 << 5 | 1 << 6;
const FREQUENCY: u64 = 1 << 10;
const FD_CLOEXEC: usize = 1 << 3;

const F_SETSIG: i32 = 10;
const F_SETOWN_EX: i32 = 15;
const F_OWNER_TID: u32 = 0;

/// The first version of `perf_event_attr`, which every kernel takes.
#[derive(Default)]
#[repr(C)]
struct Attributes {
    class: u32,
    size: u32,
    config: u64,
    rate: u64,
    sample_fields: u64,
    read_format: u64,
    flags: u64,
    unused: [u64; 2],
}

pub fn requested() -> impl Iterator<Item = PerfEvent> {
    let parse = |value| PerfEvent::parse(str::from_utf8(Text::<64>::of(value).as_bytes()).ok()?);
    process::settings().all(settings::EVENT).filter_map(parse)
}

/// Starts the calling thread's events, which `rings` must belong to.
pub fn open(rings: &Rings, record: &ThreadRecord) {
    for (event, ring) in requested().zip(rings.iter()) {
        match open_one(event, record) {
            // SAFETY: only `close` unmaps it.
            Ok(start) => unsafe { ring.attach(start, system::page_size(), event) },
            Err(_) => store::reached(Limit::Events),
        }
    }
}

/// The rings must be the calling thread's, or those of a thread that no longer exists.
pub fn close(rings: &Rings) {
    for start in rings.iter().filter_map(|ring| ring.detach()) {
        // SAFETY: a detached ring is out of the handler's reach.
        unsafe { system::unmap(start, RING_PAGES * system::page_size()) };
    }
}

/// Ends the events of any thread, whose handler may be running.
pub fn silence(rings: &Rings) {
    for start in rings.iter().filter_map(|ring| ring.detach()) {
        // SAFETY: whoever detaches a ring owns it.
        unsafe { system::replace_with_zeros(start, RING_PAGES * system::page_size()) };
    }
}

/// In a forked child, where the rings are not mapped.
pub fn forget(rings: &Rings) {
    rings.iter().for_each(|ring| _ = ring.detach());
}

fn open_one(event: PerfEvent, record: &ThreadRecord) -> system::Result<usize> {
    // A software event that is asked for its period ignores a fixed one, and samples everything.
    let (rate, period_field, frequency_flag) = match event.rate {
        Rate::Period(period) => (period, 0, 0),
        Rate::Frequency(hertz) => (hertz, SAMPLE_PERIOD, FREQUENCY),
    };
    let attributes = Attributes {
        class: event.class,
        size: size_of::<Attributes>() as u32,
        config: event.config,
        rate,
        sample_fields: SAMPLE_ADDRESS | period_field,
        flags: EXCLUDE_KERNEL_AND_HYPERVISOR | frequency_flag,
        ..Attributes::default()
    };
    let (owner, len) = ([F_OWNER_TID, system::tid()], RING_PAGES * system::page_size());
    // SAFETY: the kernel reads the attributes and the owner, and the ring is a new mapping.
    unsafe {
        let file =
            syscall!(SYS_perf_event_open, &raw const attributes, 0, -1_isize, -1_isize, FD_CLOEXEC);
        let file = Descriptor(file?);
        record.least_clock_descriptor.fetch_max(file.0 as u32 + 1, Relaxed);
        syscall!(SYS_fcntl, file.0, F_SETOWN_EX, &raw const owner)?;
        syscall!(SYS_fcntl, file.0, F_SETSIG, SAMPLING_SIGNAL)?;
        syscall!(SYS_fcntl, file.0, libc::F_SETFL, libc::O_ASYNC)?;
        let start = system::map(len, Some(&file))?;
        // Older kernels map these pages on first use. Only the first may be written.
        core::ptr::write_volatile((start + system::page_size() - 1) as *mut u8, 0);
        core::ptr::read_volatile((start + len - 1) as *const u8);
        Ok(start)
    }
}
