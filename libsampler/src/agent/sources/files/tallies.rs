//! The exact counts. Each thread has its own, so that adding to them needs no locked instruction.

use super::{descriptors, draws, names};
use crate::agent::loader::redirect::Call;
use crate::agent::record::handler::table::{Pointer, Table, mix};
use crate::agent::record::{PerThread, Strata, Thread, start_stop, store};
use crate::agent::system::machine::cycles_per_microsecond;
use crate::agent::system::process;
use crate::agent::system::recovery::guarded;
use crate::shared::{self, FileOperation, FileTally, NOT_A_FILE, plain};
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

/// Reading the clock twice would add over 1% to a call that is quicker than this.
const QUICK_US: u64 = 2;
/// A call that takes longer has waited, which says nothing of the calls around it.
const SLOW_US: u64 = 20;
/// Until a file has had so many calls, all are timed. Larger ones always are.
const ALWAYS_TIMED_CALLS: u64 = 1024;
const LARGEST_UNTIMED_BYTES: usize = 1024;
const MOST_UNTIMED_IN_A_ROW: u64 = 256;
const TALLIES_FOR_EACH_FILE: usize = 16;
const RECENT_DESCRIPTORS: usize = 16;

#[repr(C)]
pub struct Tally {
    pub counts: FileTally,
    /// How many more calls may go untimed.
    untimed: AtomicU32,
    pub strata: Strata,
}
plain!(Tally);

#[derive(Clone, Copy)]
pub struct Timing {
    pub end: u64,
    pub cycles: u64,
}

/// By file, operation and the thread's slot, so that threads which come and go share theirs.
static TALLIES: Table<Tally, 512> = Table::new();
static COUNT: AtomicUsize = AtomicUsize::new(0);
/// For reading and for writing, what a thread last used with each descriptor.
// SAFETY: zeros lead nowhere, and only the thread itself uses them.
static RECENT: PerThread<[[Pointer<Tally>; RECENT_DESCRIPTORS]; 2]> = unsafe { PerThread::new() };

pub fn start() {
    RECENT.reserve();
    if COUNT.swap(0, Relaxed) != 0 {
        TALLIES.clear();
    }
}

pub fn begin_thread(thread: &'static Thread) {
    RECENT.of(thread).iter().flat_map(|it| it.as_flattened()).for_each(|recent| recent.set(None));
}

#[inline(always)]
fn recent(descriptor: u32, operation: FileOperation) -> Option<&'static Pointer<Tally>> {
    Some(&RECENT.current()?.get(operation as usize)?[descriptor as usize % RECENT_DESCRIPTORS])
}

/// The kernel's totals go on while sampling is stopped, and must still add up.
#[inline(always)]
fn unless_stopped(file: u32) -> u32 {
    if start_stop::is_stopped() { NOT_A_FILE } else { file }
}

#[inline(always)]
fn recent_tally(descriptor: u32, file: u32, operation: FileOperation) -> Option<&'static Tally> {
    recent(descriptor, operation)?.get().filter(|it| it.counts.file.load(Relaxed) == file)
}

/// The descriptor's, if it is at hand.
#[inline(always)]
fn ready_tally(descriptor: u32, operation: FileOperation) -> Option<&'static Tally> {
    recent_tally(descriptor, unless_stopped(descriptors::known(descriptor)?), operation)
}

fn tally(file: u32, operation: FileOperation) -> Option<&'static Tally> {
    let thread = Thread::current()?;
    let key = [file.into(), (thread.slot() as u64) << 8 | operation as u64];
    let tally = TALLIES.find(key).or_else(|| {
        process::owns_state().then_some(())?;
        if COUNT.load(Relaxed) >= TALLIES_FOR_EACH_FILE * names::most_files() && file != NOT_A_FILE
        {
            let others = names::other_files()?;
            if file != others {
                return tally(others, operation);
            }
        }
        COUNT.fetch_add(1, Relaxed);
        let tally = TALLIES.find_or_add(key)?;
        // A signal handler may have come here first.
        if tally.counts.file.swap(file, Relaxed) == 0 {
            tally.counts.operation.store(operation as u32, Relaxed);
            let record = (store::region().offset_of(&tally.counts), &tally.counts);
            store::publish(&store::header().files.tallies, record);
        }
        Some(tally)
    })?;
    tally.counts.thread.store(thread.record().index.load(Relaxed), Relaxed);
    Some(tally)
}

/// Whether the next call is one of a run of quick ones, and is to be counted by [`count_untimed`].
#[inline(always)]
pub fn goes_untimed(descriptor: u32, operation: FileOperation, bytes: usize) -> bool {
    bytes <= LARGEST_UNTIMED_BYTES
        && ready_tally(descriptor, operation).is_some_and(|it| it.untimed.load(Relaxed) != 0)
}

#[inline(always)]
pub fn count_untimed(descriptor: u32, operation: FileOperation, bytes: u64, call: &Call) {
    match ready_tally(descriptor, operation) {
        Some(tally) => tally.add_untimed(bytes, call),
        None => count_on_another_file(descriptor, operation, bytes, call),
    }
}

#[cold]
#[inline(never)]
fn count_on_another_file(descriptor: u32, operation: FileOperation, bytes: u64, call: &Call) {
    guarded(|| {
        let tally = tally(unless_stopped(descriptors::file(descriptor)?), operation)?;
        recent(descriptor, operation)?.set(Some(tally));
        tally.add_untimed(bytes, call);
        Some(())
    });
}

/// `descriptor` only says where to look first.
pub fn count(
    descriptor: u32,
    file: u32,
    operation: FileOperation,
    bytes: u64,
    timing: Timing,
    call: &Call,
) -> Option<()> {
    let (file, recent) = (unless_stopped(file), recent(descriptor, operation));
    // Of what is no file, only the bytes matter.
    (file != NOT_A_FILE || recent.is_some()).then_some(())?;
    let tally = recent_tally(descriptor, file, operation).or_else(|| tally(file, operation))?;
    recent.inspect(|recent| recent.set(Some(tally)));
    tally.add_timed(bytes, timing, call);
    Some(())
}

/// For a call that is yet to be made.
pub fn count_in_advance(file: u32, operation: FileOperation, bytes: u64) {
    tally(unless_stopped(file), operation).inspect(|tally| tally.add(bytes));
}

impl Tally {
    #[inline(always)]
    fn add(&self, bytes: u64) {
        shared::count(&self.counts.calls, 1);
        shared::count(&self.counts.bytes, bytes);
    }

    #[inline(always)]
    fn add_untimed(&'static self, bytes: u64, call: &Call) {
        self.add(bytes);
        self.untimed.store(self.untimed.load(Relaxed).saturating_sub(1), Relaxed);
        draws::consider(self, bytes, None, call);
    }

    fn add_timed(&'static self, bytes: u64, timing: Timing, call: &Call) {
        let counts = &self.counts;
        self.add(bytes);
        shared::count(&counts.timed_calls, 1);
        shared::count(&counts.cycles, timing.cycles);
        if bytes <= LARGEST_UNTIMED_BYTES as u64 {
            shared::count(&counts.quick_calls, 1);
            shared::count(
                &counts.quick_cycles,
                timing.cycles.min(SLOW_US * cycles_per_microsecond()),
            );
        }
        let (timed, quick) =
            (counts.timed_calls.load(Relaxed), QUICK_US * cycles_per_microsecond());
        // Once stalls make up much of the time, the mean keeps every call timed.
        let is_quick = timed >= ALWAYS_TIMED_CALLS
            && timing.cycles < quick
            && counts.cycles.load(Relaxed) < timed.saturating_mul(quick);
        if is_quick || counts.file.load(Relaxed) == NOT_A_FILE {
            self.untimed.store((mix([timing.end, timed]) % MOST_UNTIMED_IN_A_ROW) as u32, Relaxed);
        }
        draws::consider(self, bytes, Some(timing.cycles), call);
    }
}
