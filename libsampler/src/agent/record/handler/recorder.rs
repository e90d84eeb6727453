//! The four things that a source can do: capture a path, add a value, add under a key, note a span.

use super::path::Path;
use super::tree::Tree;
use super::{Pace, memory};
use crate::agent::system::{handler::prefetch_section, machine};
use crate::agent::unwind::handler::Links;
use crate::cycles;
use crate::frame::{Frame, Marker, Partial};
use crate::shared::{Extent, TraceEntry, TraceRing, TraceSlot};
use crate::shared::{Kind, Label, Limit, Node, ThreadRecord, count};
use crate::unwind::arch;
use crate::unwind::{Registers, Stack};
use core::sync::atomic::Ordering::{Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use libc::ucontext_t;

/// Whether the program has stopped sampling. The section keeps what samples read in one page.
#[unsafe(link_section = ".bss.sample")]
pub static STOPPED: AtomicBool = AtomicBool::new(false);

/// A power of two, before any thread has a ring.
#[unsafe(link_section = ".bss.sample")]
pub static RING_ENTRIES: AtomicUsize = AtomicUsize::new(0);
pub static TRACES_SPANS: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn is_stopped() -> bool {
    STOPPED.load(Relaxed)
}

/// A source's handle on a metric that it has declared.
pub struct Metric(AtomicU8);

impl Metric {
    pub const fn new() -> Self {
        Self(AtomicU8::new(0))
    }

    pub(in crate::agent::record) fn set(&self, kind: Kind) {
        self.0.store(kind.0, Relaxed);
    }

    #[inline(always)]
    fn kind(&self) -> Option<Kind> {
        Some(Kind(self.0.load(Relaxed))).filter(|kind| kind.0 != 0)
    }
}

/// The end of a path: a frame in a context of the thread's tree.
#[derive(Clone, Copy)]
pub struct Site {
    pub(super) context: u32,
    /// A packed [`Label`].
    pub frame: u64,
    /// False if the tree was full, so that `context` is only an ancestor.
    pub(super) exact: bool,
}

impl Site {
    pub fn root(marker: Marker) -> Self {
        Self { context: 0, frame: Frame::Marker(marker).pack(), exact: true }
    }

    pub fn has_callers(self) -> bool {
        self.context != 0
    }
}

/// One metric's value at one site. Only the thread whose tree it is in may add to it.
#[derive(Clone, Copy)]
pub struct Counter(&'static Node);

impl Counter {
    /// For an exact count. It is safe outside the handler, unless samples add to this metric too.
    /// Returns the new value.
    #[inline(always)]
    pub fn add(self, amount: u64) -> u64 {
        let sum = self.0.amount.load(Relaxed).wrapping_add(amount);
        self.0.amount.store(sum, Relaxed);
        sum
    }

    /// For an amount that is an estimate.
    #[inline(always)]
    pub fn add_sample(self, amount: u64) {
        self.add(amount);
        self.0.samples.store(self.0.samples.load(Relaxed).wrapping_add(1), Relaxed);
    }

    /// Four bytes from which [`Self::at`] finds it again. It is never 0.
    pub fn offset(self) -> u32 {
        memory::region().offset_of(self.0)
    }

    #[inline(always)]
    pub fn at(offset: u32) -> Option<Self> {
        memory::region().get(offset).map(Self)
    }
}

/// One thread's working memory. It is only used with every signal blocked.
#[repr(C)]
pub struct Recorder {
    /// The frame of the signal that is being handled, or null.
    pub(super) signal: *const ucontext_t,
    pub(in crate::agent::record) record: &'static ThreadRecord,
    pub(in crate::agent::record) trace: Option<&'static TraceRing>,
    pub(in crate::agent::record) stack: Stack,
    pub(in crate::agent::record) tree: Tree,
    pub(in crate::agent::record) path: Path,
}

impl Recorder {
    /// The calling thread's path from these registers, and why it is partial if it is.
    #[inline(always)]
    pub fn capture<L: Links>(&mut self, top: &Registers) -> (Site, Option<Partial>) {
        self.path.capture::<L>(top, self.stack, &mut self.tree, self.record)
    }

    /// A leaf under a site, or a key under it. `None` if the tree is full.
    #[inline(always)]
    pub fn below(&mut self, site: Site, leaf: Label) -> Option<Site> {
        let add = || self.tree.find_or_add(site.context, Kind::CONTEXT, site.frame, self.record);
        Some(Site { context: site.exact.then(add)??, frame: leaf.pack(), exact: true })
    }

    /// Another key under the site that a keyed counter belongs to.
    pub fn beside(&self, counter: Counter, key: Label) -> Option<Site> {
        Some(Site { context: counter.0.link()?.0, frame: key.pack(), exact: true })
    }

    /// `None` if the tree has no room for it.
    #[inline(always)]
    pub fn counter(&mut self, site: Site, metric: &Metric) -> Option<Counter> {
        let kind = metric.kind().filter(|_| site.exact)?;
        let offset = self.tree.find_or_add(site.context, kind, site.frame, self.record)?;
        self.tree.node(offset).map(Counter)
    }

    /// Adds one sample of a metric.
    #[inline(always)]
    pub fn add(&mut self, site: Site, metric: &Metric, amount: u64) -> Option<Counter> {
        self.counter(site, metric).inspect(|counter| counter.add_sample(amount))
    }

    /// Keeps CPU time for which [`Self::add`] had no room, at the deepest ancestor that is known.
    #[cold]
    pub fn add_to_ancestor(&mut self, site: Site, ns: u64) {
        self.tree.node(site.context).map(Counter).inspect(|counter| counter.add_sample(ns));
    }

    /// Under `-t`, notes that the thread has been at the counter's site until now. An event's sample
    /// is a span of no length.
    #[inline(always)]
    pub fn note_span(&self, counter: Counter, length_ns: u64) {
        if TRACES_SPANS.load(Relaxed) {
            self.note(counter, Extent::Span(length_ns));
        }
    }

    /// Puts a sample of CPU time on the timeline.
    #[inline(always)]
    pub fn note_cpu_time(&self, counter: Counter, ns: u64) {
        self.note(counter, Extent::CpuTime(ns));
    }

    #[inline(always)]
    fn note(&self, counter: Counter, extent: Extent) {
        let Some(ring) = self.trace.filter(|_| !is_stopped()) else { return };
        let written = ring.written.load(Relaxed);
        let slots = core::ptr::from_ref(ring).addr() + size_of::<TraceRing>();
        let slots = core::ptr::with_exposed_provenance::<TraceSlot>(slots);
        // SAFETY: so many slots follow every ring.
        let slot = unsafe { &*slots.add(written as usize & (RING_ENTRIES.load(Relaxed) - 1)) };
        let entry = TraceEntry { cycles: cycles::now(), cell: counter.offset(), extent };
        let [first, second] = entry.pack();
        slot[0].store(first, Release);
        slot[1].store(second, Release);
        ring.written.store(written + 1, Release);
    }

    /// Captures the interrupted code's path, lets `add` record values there, and accounts for the
    /// sample. `add` gives `None` if it found no room.
    #[inline(always)]
    pub fn sample<L: Links, const SHARE_DIVISOR: u64>(
        &mut self,
        context: &ucontext_t,
        pace: &Pace<SHARE_DIVISOR>,
        add: impl FnOnce(&mut Self, Site) -> Option<()>,
    ) {
        let (is_stopped, start) = (is_stopped(), cycles::now());
        let top = &arch::context_registers(context);
        crate::agent::unwind::handler::prefetch(&self.path.frames, top.pc);
        self.trace.inspect(|&ring| cycles::prefetch(ring));
        prefetch_section!("sampler_signal");
        if L::interleaves() {
            prefetch_section!("sampler_interpreted");
        }
        let depth = self.stack.top.wrapping_sub(top.sp());
        if is_stopped || pace.is_resting(start, depth) {
            add(self, Site::root(if is_stopped { Marker::Stopped } else { Marker::Unsampled }));
            return;
        }
        let counters = &self.record.sampling;
        let (site, partial) = self.capture::<L>(top);
        match (add(self, site), partial) {
            (None, _) => {
                count(&counters.dropped, 1);
                memory::reached(Limit::Contexts);
            }
            (Some(()), Some(reason)) => count(&counters.partial[reason as usize], 1),
            (Some(()), None) => {}
        }
        count(&counters.samples, 1);
        let cycles = cycles::now().saturating_sub(start);
        count(&counters.handler_cycles, pace.record(start, cycles, depth));
        if cycles > counters.worst_handler_cycles.load(Relaxed) {
            counters.worst_handler_cycles.store(cycles, Relaxed);
        }
    }

    /// The callers in the path that was captured last, innermost first.
    pub fn callers(&self) -> impl Iterator<Item = u64> {
        self.path.frames.previous().iter().rev().map(|step| step.frame)
    }

    pub fn samples(&self) -> u64 {
        self.record.sampling.samples.load(Relaxed)
    }

    #[inline(always)]
    pub fn record(&self) -> &'static ThreadRecord {
        self.record
    }

    pub fn stack(&self) -> Stack {
        self.stack
    }

    /// Runs a signal's samples, so that [`Self::abandon_signal`] can end them.
    #[inline(always)]
    pub fn during_signal(&mut self, context: &ucontext_t, take_samples: impl FnOnce(&mut Self)) {
        // SAFETY: it is a reference. The writes are for the panic handler, which the compiler
        // does not expect to read them.
        unsafe { (&raw mut self.signal).write_volatile(context) };
        take_samples(self);
        // SAFETY: as above.
        unsafe { (&raw mut self.signal).write_volatile(core::ptr::null()) };
    }

    /// Drops the sample that [`Self::during_signal`] is taking, and lets the program go on.
    #[cfg(not(test))]
    pub(super) fn abandon_signal(&mut self) -> ! {
        count(&self.record.sampling.samples, 1);
        count(&self.record.sampling.dropped, 1);
        // SAFETY: it is the running handler's.
        unsafe { machine::leave_handler(core::mem::replace(&mut self.signal, core::ptr::null())) }
    }
}
