//! One thread's counters, found by return address and function. In the tree, a site is the path
//! `[any caller]`, caller, function, and its calls are keyed by size class.

use super::messages::RecentCalls;
use super::thinning::Thinning;
use crate::agent::loader::modules;
use crate::agent::record::{self, Counter, Metric, PerThread, Recorder, start_stop, store};
use crate::frame::{Frame, FrameKind, Marker};
use crate::shared::{Label, plain};
use core::cell::Cell;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

const BUCKET_BITS: u32 = 7;
/// One for no bytes, and one for each bit of a 64-bit size.
const SIZE_CLASSES: usize = u64::BITS as usize + 1;

// SAFETY: zeros are no sites, and only the thread itself uses them.
pub static SITES: PerThread<Sites> = unsafe { PerThread::new() };
pub static CALLS: Metric = Metric::new();
pub static BYTES: Metric = Metric::new();

/// The calls of one function from one instruction. It lies in the shared memory, as the only memory
/// that can be had here, but the collector never sees it.
#[repr(C)]
struct Site {
    /// The return address, or 0 since the last epoch. One instruction may call several functions.
    address: AtomicU64,
    function: AtomicU64,
    same_bucket: AtomicU32,
    /// The offsets of counters, or 0 until they are needed.
    bytes: AtomicU32,
    calls: [AtomicU32; SIZE_CLASSES],
    older: AtomicU32,
    name: AtomicU32,
    /// A packed [`Frame`].
    caller: AtomicU64,
}
plain!(Site, older);

/// The counters that one call goes to.
#[derive(Clone, Copy)]
pub struct Tally {
    calls: Counter,
    total: Counter,
    bytes: u64,
}

impl Tally {
    /// Returns how many calls of about this size the site has made.
    #[inline(always)]
    pub fn add(self) -> u64 {
        self.total.add(self.bytes);
        self.calls.add(1)
    }

    /// For calls that were not seen.
    pub fn add_estimate(self, calls: u64) {
        self.total.add_sample(self.bytes.wrapping_mul(calls));
        self.calls.add_sample(calls);
    }

    pub fn take_back(self, calls: u64) {
        self.total.add(self.bytes.wrapping_mul(calls).wrapping_neg());
        self.calls.add(calls.wrapping_neg());
    }
}

pub struct Sites {
    /// The function whose call has gone into the executable's PMPI tool and not yet come out.
    pub inside_tool: Cell<Option<&'static str>>,
    pub recent: RecentCalls,
    pub thinning: Thinning,
    /// When the buckets were last emptied, or 0 if no call has been counted.
    epoch: Cell<u32>,
    newest: AtomicU32,
    buckets: [Cell<u32>; 1 << BUCKET_BITS],
}

fn size_class(bytes: u64) -> usize {
    (u64::BITS - bytes.leading_zeros()) as usize
}

impl Sites {
    /// Readies them for a new thread. Unless MPI was used, that writes to no page.
    pub fn reset(&self) {
        if self.epoch.get() != 0 {
            self.epoch.set(0);
            self.newest.store(0, Relaxed);
            self.inside_tool.set(None);
            self.recent.clear();
            self.thinning.reset();
        }
    }

    /// `None` if the shared memory is full.
    #[inline(always)]
    pub fn tally(&self, function: &'static str, address: usize, bytes: u64) -> Option<Tally> {
        let known = self.find(function, address).and_then(|site| site.tally(bytes));
        known.or_else(|| self.new_tally(function, address, bytes))
    }

    #[cold]
    #[inline(never)]
    fn new_tally(&self, function: &'static str, address: usize, bytes: u64) -> Option<Tally> {
        record::with_recorder(|recorder| {
            let site = self.find(function, address).or_else(|| self.enter(function, address))?;
            site.tally(bytes).or_else(|| site.add_counters(recorder, bytes).and(site.tally(bytes)))
        })
    }

    #[inline(always)]
    fn bucket(&self, address: usize) -> &Cell<u32> {
        &self.buckets[super::hash(address, BUCKET_BITS)]
    }

    #[inline(always)]
    fn find(&self, function: &'static str, address: usize) -> Option<&'static Site> {
        let at = |offset| store::region().get::<Site>(offset);
        let first =
            at(self.bucket(address).get()).filter(|_| self.epoch.get() == start_stop::epoch());
        core::iter::successors(first, |site| at(site.same_bucket.load(Relaxed))).find(|site| {
            site.address.load(Relaxed) == address as u64
                && site.function.load(Relaxed) == function.as_ptr() as u64
        })
    }

    /// Puts a site in its bucket: the one that it was before this epoch, or a new one.
    fn enter(&self, function: &'static str, address: usize) -> Option<&'static Site> {
        let sites = || store::region().list::<Site>(&self.newest);
        let epoch = start_stop::epoch();
        if self.epoch.replace(epoch) != epoch {
            self.buckets.iter().for_each(|bucket| bucket.set(0));
            sites().for_each(|(_, site)| site.address.store(0, Relaxed));
        }
        let caller = modules::frame_at(address as u64 - 1).pack();
        let earlier = sites().find(|(_, site)| {
            let words = [&site.address, &site.function, &site.caller];
            words.map(|word| word.load(Relaxed)) == [0, function.as_ptr() as u64, caller]
        });
        let (offset, site) = earlier.or_else(|| {
            let name = record::name(FrameKind::Operation, "MPI_".bytes().chain(function.bytes()))?;
            let (offset, site) = store::allocate::<Site>()?;
            site.function.store(function.as_ptr() as u64, Relaxed);
            site.name.store(name, Relaxed);
            site.caller.store(caller, Relaxed);
            store::publish(&self.newest, (offset, site));
            Some((offset, site))
        })?;
        site.address.store(address as u64, Relaxed);
        site.same_bucket.store(self.bucket(address).replace(offset), Relaxed);
        Some(site)
    }
}

impl Site {
    #[inline(always)]
    fn tally(&self, bytes: u64) -> Option<Tally> {
        let counter = |offset: &AtomicU32| Counter::at(offset.load(Relaxed));
        Some(Tally {
            calls: counter(&self.calls[size_class(bytes)])?,
            total: counter(&self.bytes)?,
            bytes,
        })
    }

    fn add_counters(&self, recorder: &mut Recorder, bytes: u64) -> Option<()> {
        let caller = Label::Frame(Frame::unpack(self.caller.load(Relaxed))?);
        let path = [caller, Label::Name(self.name.load(Relaxed))];
        let root = record::Site::root(Marker::AnyCaller);
        let call = path.into_iter().try_fold(root, |site, leaf| recorder.below(site, leaf))?;
        let class = recorder.below(call, Label::NumberKey(size_class(bytes) as u64))?;
        self.bytes.store(recorder.counter(call, &BYTES)?.offset(), Relaxed);
        self.calls[size_class(bytes)].store(recorder.counter(class, &CALLS)?.offset(), Relaxed);
        Some(())
    }
}
