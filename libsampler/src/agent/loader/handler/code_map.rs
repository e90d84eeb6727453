//! Which module holds an address. The handler reads this when it builds a rule; `modules` writes it.
//!
//! The loader never unloads what it loaded at start-up, so those modules are read in place. Any
//! other can go at any moment, even without `dlclose`, and is read through a copy. Only where
//! copying is forbidden is it read in place, and then `dlclose` waits for its readers.

use crate::agent::system::handler::copying_is_denied;
use crate::agent::system::handler::seqlock::{SeqLock, Words};
use crate::cycles;
use crate::frame::Frame;
use crate::unwind::{Mapped, Tables};
use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

/// Executable segments loaded at one time. Most modules have one.
pub const SLOTS: usize = 8192;
/// Modules that are loaded in turn lie side by side, so a search can pass over most groups.
const GROUP_SLOTS: usize = 64;

/// An executable segment, as the loader describes it.
pub struct Segment<'a> {
    pub start: u64,
    pub end: u64,
    pub bias: u64,
    pub module: u16,
    pub unloadable: bool,
    /// `None` if it can be executed but not read.
    pub code: Option<Mapped<'a>>,
    pub tables: Option<Tables<'a>>,
}

/// What the map keeps of a [`Segment`]: addresses, which may lead nowhere by the time they are used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    /// The module's number, and the flags below.
    module: u32,
    bias: u64,
    /// Each is a start and a length. A module without tables has zeros.
    code: [u64; 2],
    eh_frame_hdr: [u64; 2],
    eh_frame: [u64; 2],
}

impl Entry {
    const UNLOADABLE: u32 = 1 << 16;
    const EXECUTE_ONLY: u32 = 1 << 17;

    pub fn frame(&self, address: u64) -> Frame {
        Frame::Code { module: self.module as u16, address: address.wrapping_sub(self.bias) }
    }

    pub fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.code[0]) < self.code[1]
    }

    pub fn is_lasting(&self) -> bool {
        self.module & Self::UNLOADABLE == 0
    }

    pub fn has_readable_code(&self) -> bool {
        self.module & Self::EXECUTE_ONLY == 0
    }

    pub fn eh_frame_hdr(&self) -> Option<u64> {
        Some(self.eh_frame_hdr[0]).filter(|&address| address != 0)
    }

    /// `None` unless its memory is sure to stay.
    #[inline(always)]
    pub fn in_place(&self, slot: usize) -> Option<InPlace<'_>> {
        let is_unloadable = !self.is_lasting();
        if is_unloadable && !copying_is_denied() {
            return None;
        }
        let reader = Reader::enter()?;
        if is_unloadable && (UNLOADS.load(SeqCst) != 0 || !note_cached(slot, self, 1)) {
            return None;
        }
        let mapped = |[address, len]: [u64; 2]| Mapped {
            address,
            // SAFETY: the loader keeps the module, and the reader holds back whoever would hide it.
            bytes: unsafe { core::slice::from_raw_parts(address as *const u8, len as usize) },
        };
        let code = self.has_readable_code().then(|| mapped(self.code));
        let tables = self.eh_frame_hdr().map(|_| Tables {
            eh_frame_hdr: mapped(self.eh_frame_hdr),
            eh_frame: mapped(self.eh_frame),
        });
        Some(InPlace { code, tables, _reader: reader })
    }
}

impl Words<7> for Entry {
    fn to_words(self) -> (u32, [u64; 7]) {
        let ([a, b], [c, d], [e, f]) = (self.code, self.eh_frame_hdr, self.eh_frame);
        (self.module, [self.bias, a, b, c, d, e, f])
    }

    unsafe fn from_words(module: u32, [bias, a, b, c, d, e, f]: [u64; 7]) -> Self {
        Self { module, bias, code: [a, b], eh_frame_hdr: [c, d], eh_frame: [e, f] }
    }
}

pub struct InPlace<'a> {
    pub code: Option<Mapped<'a>>,
    pub tables: Option<Tables<'a>>,
    _reader: Reader,
}

/// Code that has left the map, and the parts of the rule cache that may have its rules.
pub struct Removed {
    pub addresses: Range<u64>,
    pub cache_parts: u64,
}

/// Each slot's first address and end, close together for a quick search. A free slot ends at 0.
static RANGES: [[AtomicU64; 2]; SLOTS] = [const { [const { AtomicU64::new(0) }; 2] }; _];
/// For each group of slots, a range that includes all of theirs.
#[unsafe(link_section = ".bss.sample")]
static HULLS: [[AtomicU64; 2]; SLOTS / GROUP_SLOTS] =
    [const { [const { AtomicU64::new(0) }; 2] }; _];
static SEGMENTS: [SeqLock<Entry, 7>; SLOTS] = [const { SeqLock::new() }; _];
static CACHE_PARTS: [AtomicU64; SLOTS] = [const { AtomicU64::new(0) }; _];
#[unsafe(link_section = ".bss.sample")]
static LEN: AtomicUsize = AtomicUsize::new(0);

/// Set once even the modules from start-up may go, and the handlers that still read one in place.
#[unsafe(link_section = ".bss.sample")]
static COPY_ALL: AtomicBool = AtomicBool::new(false);
#[unsafe(link_section = ".bss.sample")]
static READERS: AtomicU32 = AtomicU32::new(0);
/// The calls of `dlclose` that are under way.
static UNLOADS: AtomicU32 = AtomicU32::new(0);

fn load([start, end]: &[AtomicU64; 2]) -> Range<u64> {
    let end = end.load(Acquire);
    start.load(Relaxed)..end
}

fn store([start, end]: &[AtomicU64; 2], range: Range<u64>) {
    start.store(range.start, Relaxed);
    end.store(range.end, Release);
}

/// The slots that have ever been used.
pub fn len() -> usize {
    LEN.load(Acquire).min(SLOTS)
}

/// Starts to fetch what [`find`] reads for the first few modules, which most programs spend their time in.
#[inline(always)]
pub fn prefetch() {
    cycles::prefetch(&HULLS);
    cycles::prefetch(&RANGES);
    SEGMENTS[..4].iter().for_each(|segment| cycles::prefetch(segment));
}

/// The slot and segment of an address.
#[inline(never)]
#[unsafe(link_section = "sampler_rules")]
pub fn find(address: u64) -> Option<(usize, Entry)> {
    let mut groups = RANGES[..len()].chunks(GROUP_SLOTS).zip(&HULLS).enumerate();
    let slot = groups.find_map(|(group, (ranges, hull))| {
        let holds = |range| load(range).contains(&address);
        Some(group * GROUP_SLOTS + holds(hull).then(|| ranges.iter().position(holds))??)
    })?;
    Some((slot, SEGMENTS[slot].read().filter(|it| it.holds(address))?))
}

/// Only one thread at a time may insert or remove.
///
/// # Safety
/// Unless the segment is `unloadable`, the loader must never unmap it.
pub unsafe fn insert(slot: usize, segment: Segment) {
    let extent = |mapped: Mapped| [mapped.address, mapped.bytes.len() as u64];
    let flag = |is_set: bool, flag: u32| if is_set { flag } else { 0 };
    SEGMENTS[slot].try_write(Entry {
        module: u32::from(segment.module)
            | flag(segment.unloadable, Entry::UNLOADABLE)
            | flag(segment.code.is_none(), Entry::EXECUTE_ONLY),
        bias: segment.bias,
        code: [segment.start, segment.end - segment.start],
        eh_frame_hdr: segment.tables.map_or([0; 2], |tables| extent(tables.eh_frame_hdr)),
        eh_frame: segment.tables.map_or([0; 2], |tables| extent(tables.eh_frame)),
    });
    store(&RANGES[slot], segment.start..segment.end);
    let group = slot / GROUP_SLOTS;
    let ranges = RANGES[group * GROUP_SLOTS..][..GROUP_SLOTS].iter().map(load);
    let hull = ranges
        .filter(|range| !range.is_empty())
        .reduce(|hull, range| hull.start.min(range.start)..hull.end.max(range.end));
    store(&HULLS[group], hull.unwrap_or_default());
    LEN.fetch_max(slot + 1, Release);
}

/// `None` if no rule has been built for it.
pub fn remove(slot: usize) -> Option<Removed> {
    let addresses = RANGES[slot][0].load(Relaxed)..RANGES[slot][1].swap(0, SeqCst);
    let cache_parts = CACHE_PARTS[slot].swap(0, SeqCst);
    (cache_parts != 0).then_some(Removed { addresses, cache_parts })
}

/// Notes that a part of the rule cache has a rule of the segment. False if that has been removed.
#[inline(always)]
pub fn note_cached(slot: usize, segment: &Entry, part: u64) -> bool {
    segment.is_lasting() || {
        CACHE_PARTS[slot].fetch_or(part, SeqCst);
        RANGES[slot][1].load(SeqCst) != 0 && SEGMENTS[slot].read() == Some(*segment)
    }
}

/// Whether a handler might read any of these addresses in place.
pub fn is_read_in_place(hidden: Range<u64>) -> bool {
    let overlaps = |[start, len]: [u64; 2]| start < hidden.end && hidden.start < start + len;
    // The modules from start-up come first.
    let mut lasting =
        SEGMENTS[..len()].iter().map_while(|segment| segment.read().filter(Entry::is_lasting));
    !COPY_ALL.load(Relaxed)
        && lasting.any(|it| [it.code, it.eh_frame_hdr, it.eh_frame].into_iter().any(overlaps))
}

/// Returns whether the last handler that did has finished.
pub fn stop_reading_in_place() -> bool {
    COPY_ALL.store(true, SeqCst);
    READERS.load(SeqCst) == 0
}

/// While it lasts, no handler starts to read an unloadable module in place.
pub struct Unload(());

impl Unload {
    pub fn begin() -> Self {
        UNLOADS.fetch_add(1, SeqCst);
        Self(())
    }

    pub fn is_safe(&self) -> bool {
        !copying_is_denied() || READERS.load(SeqCst) == 0
    }
}

impl Drop for Unload {
    fn drop(&mut self) {
        // A fork meanwhile has reset the count.
        let _ = UNLOADS.fetch_update(Release, Relaxed, |count| count.checked_sub(1));
    }
}

pub fn forget_other_threads() {
    UNLOADS.store(0, Relaxed);
    READERS.store(0, Relaxed);
}

struct Reader;

impl Reader {
    fn enter() -> Option<Self> {
        READERS.fetch_add(1, SeqCst);
        Some(Self).filter(|_| !COPY_ALL.load(SeqCst))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        READERS.fetch_sub(1, Release);
    }
}
