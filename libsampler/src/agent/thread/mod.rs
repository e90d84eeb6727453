//! A thread's life under the agent.
//!
//! Sampling goes on until the thread is really gone, since the last thread to end runs the
//! program's exit handlers. Its timer and memory are reclaimed when another thread starts or ends.

mod bounds;
mod ending;
mod events;
mod local;
mod slots;
mod timer;
mod trace;
mod usage;

pub use bounds::largest_main_stack;
pub use events::requested as requested_events;
pub use local::local;
pub use slots::{
    MOST_THREADS, STACK_BYTES as SIGNAL_STACK_BYTES, addresses as slot_addresses, get as in_slot,
};
pub use timer::counts_user_time_only;

use super::handler::{Sampler, Stack, events::Rings};
use super::recovery::guarded;
use super::{mappings, openmp, signals, store, sys};
use crate::shared::{Limit, RUNNING, ThreadRecord, TraceRing};
use core::cell::{Cell, UnsafeCell};
use core::ffi::c_void;
use core::mem::MaybeUninit;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32};
use timer::Timer;

/// Enough for a few hundred contexts.
const TOUCHED_PER_THREAD: usize = 16 << 10;

pub type Routine = unsafe extern "C" fn(*mut c_void) -> *mut c_void;

static NEXT_INDEX: AtomicU32 = AtomicU32::new(0);

/// It lies just above the thread's signal stack. All-zero bytes are an unused one.
#[repr(C)]
pub struct Thread {
    /// Set when a module has been unloaded, whose rules the sampler may remember.
    stale: AtomicBool,
    /// Whether a sample has to look at `openmp`.
    pub in_openmp: AtomicBool,
    sampler: UnsafeCell<MaybeUninit<Sampler>>,
    slot: Cell<usize>,
    record: Cell<Option<&'static ThreadRecord>>,
    timer: Timer,
    pub events: Rings,
    trace: Cell<Option<&'static TraceRing>>,
    launch: Cell<MaybeUninit<Launch>>,
    pub openmp: super::handler::openmp::Member,
    pub mpi: super::mpi::Sites,
}

/// What a thread's creator leaves for it.
#[derive(Clone, Copy)]
pub struct Launch {
    pub routine: Routine,
    pub argument: *mut c_void,
    pub stack_bytes: u64,
    /// The stack's end, if the program provided it.
    pub stack_top: Option<u64>,
    pub mask_differs: bool,
}

/// The calling thread's state, if it is being sampled.
#[inline(always)]
pub fn current() -> Option<&'static Thread> {
    local().thread.get()
}

/// Whether the collector would get anything from this record that the kernel could not tell it.
pub fn has_data(record: &ThreadRecord) -> bool {
    record.sampling.samples.load(Relaxed) != 0
        || record.watched.load(Relaxed) != 0
        || record.tree.load(Relaxed) != 0
        || record.mpi_sites.load(Relaxed) != 0
}

pub fn adopt_main() {
    timer::configure();
    adopt(Some(bounds::of_main()));
}

/// In a forked child, drops every thread of the parent. Returns the forking thread's stack.
pub fn forget_all() -> Option<Stack> {
    local().tid.set(0);
    // SAFETY: the child has no timer yet.
    let stack = local().thread.take().map(|thread| unsafe { (*thread.sampler()).stack() });
    slots::all().for_each(|thread| {
        thread.record.set(None);
        thread.timer.forget();
        thread.trace.set(None);
        events::forget(&thread.events);
        openmp::withdraw(thread);
    });
    slots::release_all();
    NEXT_INDEX.store(0, Relaxed);
    stack
}

/// Starts sampling the calling thread, which is its process's first.
pub fn adopt(stack: Option<Stack>) {
    if let Some(thread) = Thread::reserve() {
        usage::record(&thread.record().usage_at_start);
        thread.begin(stack.unwrap_or_default());
    }
}

/// Stops everything that raises the sampling signal, in every thread.
pub fn silence_all() {
    for thread in slots::all() {
        thread.timer.stop();
        events::silence(&thread.events);
    }
}

/// Makes every thread drop the rules that it remembers.
pub fn forget_rules() {
    slots::all().for_each(|thread| thread.stale.store(true, Release));
}

/// The routine of every thread that the program creates.
pub unsafe extern "C" fn run(thread: *mut c_void) -> *mut c_void {
    #[inline(never)]
    fn begin(thread: &'static Thread) -> (Routine, *mut c_void) {
        // SAFETY: its creator wrote it.
        let launch = unsafe { thread.launch.get().assume_init() };
        local().mask_differs.set(launch.mask_differs);
        guarded(|| thread.begin(bounds::of_created(&launch)));
        (launch.routine, launch.argument)
    }
    // SAFETY: `prepare` made the pointer. This is a tail call, so it leaves no frame.
    unsafe {
        let (routine, argument) = begin(&*thread.cast());
        routine(argument)
    }
}

impl Thread {
    /// State for a thread that is about to be created, to be passed to [`run`].
    pub fn prepare(launch: Launch) -> Option<&'static Self> {
        let thread = guarded(|| {
            slots::reclaim_ended(Self::reclaim);
            Self::reserve()
        })??;
        thread.launch.set(MaybeUninit::new(launch));
        Some(thread)
    }

    /// The thread could not be created after all.
    pub fn cancel(&self) {
        guarded(|| slots::release(self.slot.get()));
    }

    fn reserve() -> Option<&'static Self> {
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

    fn begin(&'static self, stack: Stack) {
        let record = self.record();
        local().tid.set(sys::tid());
        record.tid.store(local().tid.get(), Relaxed);
        record.stack_top.store(stack.top, Relaxed);
        record.start_ns.store(sys::clock_ns(libc::CLOCK_MONOTONIC), Relaxed);
        record.end_ns.store(0, Relaxed);
        record.state.store(RUNNING, Release);
        let trace = self.trace.get().or_else(trace::new_ring);
        self.trace.set(trace);
        mappings::stack_began(stack);
        // SAFETY: the memory is zeroed or a dead thread's, and this thread has no timer yet.
        unsafe {
            Sampler::reset(self.sampler.get().cast(), record, stack, timer::period_ns(), trace)
        };
        self.mpi.reset();
        local().thread.set(Some(self));
        ending::watch(self);
        let is_ready = signals::prepare_thread(slots::signal_stack(self))
            .and_then(|()| self.timer.create(self, local().tid.get()));
        match is_ready {
            Ok(()) => self.set_signalling(true),
            Err(_) => store::reached(Limit::Threads),
        }
    }

    /// Frees what a thread had, once it no longer exists.
    fn reclaim(&self) {
        self.timer.delete();
        events::close(&self.events);
        openmp::withdraw(self);
        let record = self.record();
        if has_data(record) || record.index.load(Relaxed) == 0 {
            return self.record.set(None);
        }
        record.state.store(0, Release);
        store::header().brief_threads.fetch_add(1, Relaxed);
        usage::add(&store::header().brief_usage, &record.usage_at_end);
    }

    /// Records the kernel's account of the calling thread, which must be this one.
    pub fn record_end(&self) {
        let record = self.record();
        usage::record(&record.usage_at_end);
        record
            .name
            .iter()
            .zip(sys::thread_name())
            .for_each(|(slot, word)| slot.store(word, Relaxed));
        record
            .affinity
            .iter()
            .zip(sys::affinity())
            .for_each(|(slot, word)| slot.store(word, Relaxed));
        record.end_ns.store(sys::clock_ns(libc::CLOCK_MONOTONIC), Release);
    }

    pub fn record(&self) -> &'static ThreadRecord {
        self.record.get().expect("a thread in use has a record")
    }

    pub fn slot(&self) -> usize {
        self.slot.get() % MOST_THREADS
    }

    /// The thread must be the calling one.
    pub fn stack(&self) -> Stack {
        // SAFETY: the handler only reads the stack's bounds.
        unsafe { (*self.sampler.get().cast::<Sampler>()).stack() }
    }

    /// Stops or restarts everything that raises the sampling signal in this thread.
    pub fn set_signalling(&self, on: bool) {
        events::close(&self.events);
        if on && super::process::is_profiled() {
            self.timer.start();
            events::open(&self.events);
        } else {
            self.timer.stop();
        }
    }

    /// # Safety
    /// The thread must be the calling one, and no handler may interrupt the sampler's use.
    #[inline(always)]
    pub unsafe fn sampler(&self) -> *mut Sampler {
        let sampler = self.sampler.get().cast::<Sampler>();
        if self.stale.load(Relaxed) && self.stale.swap(false, Acquire) {
            // SAFETY: the caller's promise.
            unsafe { (*sampler).forget_rules() };
        }
        sampler
    }
}
