//! The private state of a sampled thread: the recorder's, and each source's.

use super::{RING_ENTRIES, Recorder, memory};
use crate::agent::system::handler::local;
use crate::shared::{Awaited, Locks, ThreadRecord, TraceEntry, TraceRing, TraceSlot};
use core::cell::{Cell, UnsafeCell};
use core::marker::PhantomData;
use core::mem::{MaybeUninit, offset_of};
use core::sync::atomic::Ordering::{Acquire, Relaxed};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

/// Threads alive at one time.
pub const MOST_THREADS: usize = 4096;
/// A sample needs little of it. The handlers of a runtime that adopts the stack run here too.
/// The odd size puts a sample's frame and its state in one page.
pub const SIGNAL_STACK_BYTES: usize = (255 << 10) - 512;
/// The part of that page which is for the sources. State that does not fit follows the thread.
const NEAR_BYTES: usize = 1280;

/// The sources' state starts this far into a thread, and ends this far from its start.
static NEAR_START: AtomicUsize = AtomicUsize::new(NEAR_BYTES);
static END: AtomicUsize = AtomicUsize::new(size_of::<Thread>());

/// It lies just above the thread's signal stack. All-zero bytes are an unused one.
#[repr(C, align(64))]
pub struct Thread {
    near: UnsafeCell<[u8; NEAR_BYTES]>,
    /// Set when a module has been unloaded, whose rules the recorder may remember.
    pub(in crate::agent::record) stale: AtomicBool,
    pub(in crate::agent::record) recorder: UnsafeCell<MaybeUninit<Recorder>>,
    pub(in crate::agent::record) slot: Cell<usize>,
    /// These two pass to the slot's next thread.
    pub(in crate::agent::record) record: Cell<Option<&'static ThreadRecord>>,
    pub(in crate::agent::record) trace: Cell<Option<&'static TraceRing>>,
}

impl Thread {
    /// The calling thread's state, if it is being sampled.
    #[inline(always)]
    pub fn current() -> Option<&'static Self> {
        // SAFETY: `threads` stores only these, whose memory is never unmapped.
        unsafe { local().thread.get().cast::<Self>().as_ref() }
    }

    /// The same from the calling thread's alternate stack, if that is the agent's, which its odd size
    /// tells. It reads no memory.
    #[inline(always)]
    pub fn above(stack: &libc::stack_t) -> Option<&'static Self> {
        let end = core::ptr::with_exposed_provenance::<Self>(stack.ss_sp.addr() + stack.ss_size);
        // SAFETY: every such stack lies under its thread's state, which is never unmapped.
        (stack.ss_size == SIGNAL_STACK_BYTES).then(|| unsafe { &*end })
    }

    /// Differs between the threads that are alive, and is below [`MOST_THREADS`].
    pub fn slot(&self) -> usize {
        self.slot.get() % MOST_THREADS
    }

    /// Where its record has the offset of its log of meetings.
    pub fn meetings(&self) -> Option<&'static AtomicU32> {
        self.record.get().map(|record| &record.meetings)
    }

    #[inline(always)]
    pub fn awaited(&self) -> Option<&'static Awaited> {
        self.record.get().map(|record| &record.awaited)
    }

    #[inline(always)]
    pub fn locks(&self) -> Option<&'static Locks> {
        self.record.get().map(|record| &record.locks)
    }

    pub fn join_pool(&self) {
        self.record.get().inspect(|record| record.is_in_pool.store(1, Relaxed));
    }

    /// How many samples have gone to its timeline.
    #[inline(always)]
    pub fn samples_noted(&self) -> u64 {
        self.trace.get().map_or(0, |ring| ring.written.load(Relaxed))
    }

    /// That of this number, or the oldest that is left.
    pub fn noted_sample(&self, number: u64) -> Option<TraceEntry> {
        let (ring, entries) = (self.trace.get()?, RING_ENTRIES.load(Relaxed) as u64);
        let number = number.max((self.samples_noted() + 1).saturating_sub(entries));
        let first = memory::region().offset_of(ring) + size_of::<TraceRing>() as u32;
        let slots = memory::region().slice::<TraceSlot>(first, entries as usize)?;
        let slot = slots.get(number.checked_rem(entries)? as usize)?;
        Some(TraceEntry::unpack(slot.each_ref().map(|word| word.load(Relaxed))))
    }

    /// Whether it is the one with which its process began.
    pub fn is_first(&self) -> bool {
        self.record.get().is_some_and(|record| record.index.load(Relaxed) == 0)
    }

    /// With the state of all sources.
    pub(in crate::agent::record) fn bytes() -> usize {
        END.load(Relaxed)
    }

    /// # Safety
    /// The thread must be the calling one, and every signal must stay blocked while the result lives.
    #[inline(always)]
    pub unsafe fn recorder<'a>(&self) -> &'a mut Recorder {
        // SAFETY: the caller's promise. A thread is only current once it has a recorder.
        let recorder = unsafe { (*self.recorder.get()).assume_init_mut() };
        if self.stale.load(Relaxed) && self.stale.swap(false, Acquire) {
            recorder.path.forget();
        }
        recorder
    }

    /// Returns only if the calling thread, which must be this one, is not taking a sample.
    ///
    /// # Safety
    /// The code that was taking it must never resume.
    #[cfg(not(test))]
    pub unsafe fn abandon_sample(&self) {
        // A wrapper may have been in the middle of a capture.
        self.stale.store(true, Relaxed);
        let recorder = self.recorder.get().cast::<Recorder>();
        // SAFETY: the caller's promise.
        unsafe {
            if !(*recorder).signal.is_null() {
                (*recorder).abandon_signal();
            }
        }
    }
}

/// A source's own state in every thread. It starts as zeros, and passes to the slot's next thread.
pub struct PerThread<T> {
    /// From the thread's start, or 0 before it is reserved.
    offset: AtomicUsize,
    state: PhantomData<fn() -> T>,
}

impl<T> PerThread<T> {
    /// # Safety
    /// All-zero bytes must be a valid `T`, and another thread's may only be used through its atomics.
    pub const unsafe fn new() -> Self {
        Self { offset: AtomicUsize::new(0), state: PhantomData }
    }

    /// Call it from `Source::start`, when no thread has memory yet.
    pub fn reserve(&self) {
        const { assert!(offset_of!(Thread, near) == 0 && align_of::<T>() <= align_of::<Thread>()) };
        if self.offset.load(Relaxed) != 0 {
            return;
        }
        let near = NEAR_START.load(Relaxed).saturating_sub(size_of::<T>()) & !(align_of::<T>() - 1);
        let far = END.load(Relaxed).next_multiple_of(align_of::<T>());
        match near {
            0 => END.store(far + size_of::<T>(), Relaxed),
            _ => NEAR_START.store(near, Relaxed),
        }
        self.offset.store(if near == 0 { far } else { near }, Relaxed);
    }

    /// `None` unless it was reserved.
    #[inline(always)]
    pub fn of(&self, thread: &'static Thread) -> Option<&'static T> {
        let offset = self.offset.load(Relaxed);
        let address = core::ptr::from_ref(thread).addr() + offset;
        // SAFETY: those bytes of the thread's mapping are this state's alone.
        (offset != 0).then(|| unsafe { &*core::ptr::with_exposed_provenance(address) })
    }

    #[inline(always)]
    pub fn current(&self) -> Option<&'static T> {
        self.of(Thread::current()?)
    }
}
