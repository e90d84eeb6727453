//! Gives each sampled thread its memory and its record, and takes them back.

pub mod bounds;
mod slots;
mod usage;

pub use slots::{addresses, all};

use super::handler::memory::allocate_bytes;
use super::handler::tree::Tree;
use super::handler::{RING_ENTRIES, TRACES_SPANS};
use super::{Recorder, Thread, store};
use crate::agent::system::handler::local;
use crate::agent::system::recovery::guarded;
use crate::agent::system::{self, process};
use crate::settings;
use crate::shared::{ENDED, Limit, RUNNING, ThreadRecord};
use crate::shared::{FEWEST_TRACE_ENTRIES, MOST_TRACE_ENTRIES, TraceRing, TraceSlot};
use crate::unwind::Stack;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

/// Enough for a few hundred contexts.
const TOUCHED_PER_THREAD: usize = 16 << 10;

static NEXT_INDEX: AtomicU32 = AtomicU32::new(0);

/// Lets a wrapper record in the calling thread, which costs two system calls. For a count that is
/// added to often, keep the `Counter`.
pub fn with_recorder<T>(record: impl FnOnce(&mut Recorder) -> Option<T>) -> Option<T> {
    let thread = Thread::current()?;
    let mask = system::change_mask(libc::SIG_SETMASK, u64::MAX);
    // SAFETY: every signal is blocked.
    let result = guarded(|| record(unsafe { thread.recorder() }));
    guarded(store::keep_ahead);
    system::change_mask(libc::SIG_SETMASK, mask);
    result?
}

/// Whether the collector would get anything from this record that the kernel could not tell it.
pub fn has_data(record: &ThreadRecord) -> bool {
    record.sampling.samples.load(Relaxed) != 0
        || record.watched.load(Relaxed) != 0
        || record.tree.load(Relaxed) != 0
}

/// Whether the collector's clock may yet signal some thread.
pub fn any_has_clock() -> bool {
    let mut records = store::region().list::<ThreadRecord>(&store::header().threads);
    records.any(|(_, record)| record.pacing.clock_period_ns.load(Relaxed) != 0)
}

/// In a forked child, drops every thread of the parent. Returns the forking thread's stack.
pub fn forget_all() -> Option<Stack> {
    let stack = Thread::current().map(Thread::stack);
    local().thread.set(core::ptr::null());
    local().tid.set(0);
    for thread in all() {
        thread.record.set(None);
        thread.trace.set(None);
    }
    slots::release_all();
    NEXT_INDEX.store(0, Relaxed);
    stack
}

/// Makes every thread drop the rules that it remembers.
pub fn forget_rules() {
    all().for_each(|thread| thread.stale.store(true, Release));
}

/// Frees what ended threads had, once they no longer exist. `release` goes first.
pub fn reclaim_ended(release: impl Fn(&'static Thread)) {
    slots::reclaim_ended(|thread| {
        release(thread);
        let record = thread.record();
        if has_data(record) || record.index.load(Relaxed) == 0 {
            return thread.record.set(None);
        }
        record.state.store(0, Release);
        store::header().brief_threads.fetch_add(1, Relaxed);
        usage::add(&store::header().brief_usage, &record.usage_at_end);
    });
}

impl Thread {
    /// Memory and a record for a thread that is about to begin.
    pub fn reserve() -> Option<&'static Self> {
        let thread = slots::acquire().and_then(|(slot, thread)| {
            thread.slot.set(slot);
            if thread.record.get().is_none() {
                let Some(record) = store::allocate() else {
                    slots::release(slot);
                    return None;
                };
                store::publish(&store::header().threads, record);
                store::touch_ahead(TOUCHED_PER_THREAD * (slots::len() + 1));
                thread.record.set(Some(record.1));
            }
            thread.record().index.store(NEXT_INDEX.fetch_add(1, Relaxed), Relaxed);
            Some(thread)
        });
        if thread.is_none() {
            store::reached(Limit::Threads);
        }
        thread
    }

    /// The thread could not be created after all.
    pub fn cancel(&self) {
        slots::release(self.slot());
    }

    /// For a process's first thread, whose counts do not start at 0.
    pub fn record_start(&self) {
        usage::record(&self.record().usage_at_start);
    }

    /// Makes this the calling thread's state.
    pub fn begin(&'static self, stack: Stack) {
        let record = self.record();
        local().tid.set(system::tid());
        record.tid.store(local().tid.get(), Relaxed);
        record.stack_top.store(stack.top, Relaxed);
        record.start_ns.store(system::clock_ns(libc::CLOCK_MONOTONIC), Relaxed);
        record.end_ns.store(0, Relaxed);
        record.locks.clear();
        record.state.store(RUNNING, Release);
        self.trace.set(self.trace.get().or_else(new_trace_ring));
        if let Some(ring) = self.trace.get() {
            ring.owner.store(store::region().offset_of(record), Relaxed);
        }
        // SAFETY: the memory is zeroed or a dead thread's, and this thread has no source yet. With
        // the first two fields written, zeros are valid in all. The path touches only its own pages.
        unsafe {
            let recorder = self.recorder.get().cast::<Recorder>();
            (&raw mut (*recorder).record).write(record);
            Tree::reset(&raw mut (*recorder).tree);
            ((*recorder).stack, (*recorder).trace) = (stack, self.trace.get());
            (*recorder).path.reset(|start, len| system::touch_pages(start, len));
        }
        local().thread.set(core::ptr::from_ref(self).cast());
    }

    /// Records the kernel's account of the calling thread, which must be this one.
    pub fn record_end(&self) {
        let record = self.record();
        usage::record(&record.usage_at_end);
        let name = record.name.iter().zip(system::thread_name());
        let affinity = record.affinity.iter().zip(system::affinity());
        name.chain(affinity).for_each(|(place, word)| place.store(word, Relaxed));
        record.end_ns.store(system::clock_ns(libc::CLOCK_MONOTONIC), Release);
    }

    /// The calling thread is ending. It is sampled until it is really gone, since the last thread to
    /// end runs the program's exit handlers.
    pub fn end(&self) {
        self.record_end();
        self.record().state.store(ENDED, Release);
        slots::mark_ending(self.slot(), local().tid.get());
    }

    /// Tells the collector whether its clock may signal this thread.
    pub fn set_silenced(&self, is_silenced: bool) {
        self.record.get().inspect(|record| record.is_silenced.store(is_silenced.into(), SeqCst));
    }

    pub fn record(&self) -> &'static ThreadRecord {
        self.record.get().expect("a thread in use has a record")
    }

    /// The thread must be the calling one.
    pub fn stack(&self) -> Stack {
        // SAFETY: the handler only reads the stack's bounds.
        unsafe { (*self.recorder.get().cast::<Recorder>()).stack }
    }

    pub fn signal_stack(&self) -> libc::stack_t {
        slots::signal_stack(self)
    }
}

fn new_trace_ring() -> Option<&'static TraceRing> {
    let entries = process::settings().number(settings::RING).unwrap_or(0) as usize;
    let entries = entries.clamp(FEWEST_TRACE_ENTRIES, MOST_TRACE_ENTRIES).next_power_of_two();
    RING_ENTRIES.store(entries, Relaxed);
    TRACES_SPANS.store(process::settings().get(settings::TRACE).is_some(), Relaxed);
    let bytes = size_of::<TraceRing>() + entries * size_of::<TraceSlot>();
    let found = allocate_bytes(bytes).and_then(|at| Some((at, store::region().get(at)?)));
    let Some((offset, ring)) = found else {
        store::reached(Limit::Traces);
        return None;
    };
    // SAFETY: the ring is writable shared memory.
    unsafe { system::touch_pages(core::ptr::from_ref(ring) as usize, bytes) };
    store::publish(&store::header().traces, (offset, ring));
    Some(ring)
}
