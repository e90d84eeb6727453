//! One thread's counters for one call site. In the tree, a site is the path `[any caller]`, caller,
//! function, and its calls and bytes are keyed by size class.

use super::draws::Draws;
use super::{Operation, STATE};
use crate::agent::loader::modules;
use crate::agent::loader::redirect::{Call, Hook};
use crate::agent::record::{self, Counter, start_stop, store};
use crate::agent::system::process;
use crate::frame::{Frame, FrameKind, Marker};
use crate::shared::{Label, Limit, plain};
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// One for no bytes, and one for each bit of a 64-bit size.
const SIZE_CLASSES: usize = u64::BITS as usize + 1;

#[repr(C)]
pub struct Site {
    /// In which `caller` was last found to be right.
    epoch: AtomicU32,
    /// Each site has a copy of its own, by which the collector knows the site's paths.
    pub(super) name: AtomicU32,
    /// A packed [`Frame`].
    pub(super) caller: AtomicU64,
    pub(super) draws: Draws,
    /// The offsets of the counters of calls and of bytes, or 0 until they are needed.
    classes: [[AtomicU32; 2]; SIZE_CLASSES],
}
plain!(Site);

/// The counters that one call goes to.
#[derive(Clone, Copy)]
pub struct Tally {
    pub calls: Counter,
    pub total: Counter,
    pub bytes: u64,
}

impl Tally {
    #[inline(always)]
    pub fn add(self, calls: u64) {
        self.total.add(self.bytes.wrapping_mul(calls));
        self.calls.add(calls);
    }

    /// For calls that were not seen.
    pub fn add_estimate(self, calls: u64) {
        self.total.add_sample(self.bytes.wrapping_mul(calls));
        self.calls.add_sample(calls);
    }
}

#[inline(always)]
fn size_class(bytes: u64) -> usize {
    (u64::BITS - bytes.leading_zeros()) as usize
}

pub(super) fn key_of(bytes: u64) -> Label {
    Label::NumberKey(size_class(bytes) as u64)
}

impl Site {
    /// The calling thread's. `None` while sampling is stopped, or if the shared memory is full.
    #[inline(always)]
    pub fn of<T: Operation>(hook: &'static Hook<T>, address: usize) -> Option<&'static Self> {
        let key = [address as u64, core::ptr::from_ref(hook).addr() as u64];
        Self::with_key(key, || record::name(FrameKind::Operation, hook.data.name()))
    }

    /// For a runtime that reports all calls from one address, and tells the place of each in the source.
    #[inline(always)]
    pub fn at_place<T>(
        hook: &'static Hook<T>,
        address: usize,
        place: u64,
        name: impl FnOnce() -> Option<u32>,
    ) -> Option<&'static Self> {
        Self::with_key([address as u64, place ^ (hook.number() as u64).reverse_bits()], name)
    }

    #[inline(always)]
    fn with_key(key: [u64; 2], name: impl FnOnce() -> Option<u32>) -> Option<&'static Self> {
        let known = STATE.current().and_then(|state| state.sites.find(key));
        known
            .filter(|site| site.epoch.load(Relaxed) == start_stop::epoch())
            .or_else(|| Self::enter(key, name))
    }

    #[cold]
    #[inline(never)]
    fn enter(key: [u64; 2], name: impl FnOnce() -> Option<u32>) -> Option<&'static Self> {
        let epoch = start_stop::epoch();
        if start_stop::is_stopped() {
            return None;
        }
        let site = STATE.current().and_then(|state| state.sites.find_or_add(key));
        let site = site.or_else(uncounted)?;
        let caller = modules::frame_at(key[0].wrapping_sub(1)).pack();
        if site.name.load(Relaxed) == 0 || site.caller.load(Relaxed) != caller {
            let name = name().or_else(uncounted)?;
            site.classes.as_flattened().iter().for_each(|counter| counter.store(0, Relaxed));
            site.draws.reset();
            site.name.store(name, Relaxed);
            site.caller.store(caller, Relaxed);
        }
        site.epoch.store(epoch, Relaxed);
        Some(site)
    }

    /// Counts a call whose size is known.
    #[inline(always)]
    pub fn count<T: Operation>(&self, call: &Call, bytes: u64) -> Option<Tally> {
        self.draw_and_weigh::<T>(call, bytes);
        self.tally::<T>(bytes).inspect(|tally| tally.add(1))
    }

    /// For a call of this size. It must be the calling thread's site.
    #[inline(always)]
    pub fn tally<T: Operation>(&self, bytes: u64) -> Option<Tally> {
        self.known_tally(bytes).or_else(|| self.new_tally::<T>(bytes))
    }

    #[inline(always)]
    fn known_tally(&self, bytes: u64) -> Option<Tally> {
        let [calls, total] = &self.classes[size_class(bytes)];
        let counter = |offset: &AtomicU32| Counter::at(offset.load(Relaxed));
        Some(Tally { calls: counter(calls)?, total: counter(total)?, bytes })
    }

    #[cold]
    #[inline(never)]
    fn new_tally<T: Operation>(&self, bytes: u64) -> Option<Tally> {
        let added = record::with_recorder(|recorder| {
            let caller = Label::Frame(Frame::unpack(self.caller.load(Relaxed))?);
            let path = [caller, Label::Name(self.name.load(Relaxed)), key_of(bytes)];
            let root = record::Site::root(Marker::AnyCaller);
            let class = path.into_iter().try_fold(root, |site, leaf| recorder.below(site, leaf))?;
            let [calls, total] = &self.classes[size_class(bytes)];
            total.store(recorder.counter(class, &T::METRICS.bytes)?.offset(), Relaxed);
            calls.store(recorder.counter(class, &T::METRICS.calls)?.offset(), Relaxed);
            self.known_tally(bytes)
        });
        added.or_else(uncounted)
    }
}

/// A forked child keeps its parent's redirections even if it could not be profiled.
fn uncounted<T>() -> Option<T> {
    if process::is_profiled() {
        store::reached(Limit::Calls);
    }
    None
}
