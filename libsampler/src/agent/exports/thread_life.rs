//! A thread's life under the agent, of which it tells the sources.
//!
//! A thread's timer and memory are reclaimed after it is gone, when another thread starts or ends.

use crate::agent::loader::libc_originals::next;
use crate::agent::record::threads::{self, bounds};
use crate::agent::record::{PerThread, Thread, store};
use crate::agent::sources::{All, Change, Source};
use crate::agent::system::handler::local;
use crate::agent::system::recovery::guarded;
use crate::agent::system::{process, signals};
use crate::shared::Limit;
use crate::unwind::Stack;
use core::cell::Cell;
use core::ffi::c_void;
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub type Routine = unsafe extern "C" fn(*mut c_void) -> *mut c_void;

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

// SAFETY: any bytes will do, and the creator is done with it before the thread starts.
static LAUNCH: PerThread<Cell<MaybeUninit<Launch>>> = unsafe { PerThread::new() };
/// The key whose destructor tells that a thread is ending, plus one; 0 if there is none yet.
static KEY: AtomicU32 = AtomicU32::new(0);

/// Starts sampling the calling thread, which is its process's first.
pub fn adopt(stack: Stack) {
    LAUNCH.reserve();
    if let Some(thread) = Thread::reserve() {
        thread.record_start();
        begin(thread, stack);
    }
}

/// State for a thread that is about to be created, to be passed to [`run`].
pub fn prepare(launch: Launch) -> Option<&'static Thread> {
    guarded(|| {
        reclaim_ended();
        let thread = Thread::reserve()?;
        LAUNCH.of(thread)?.set(MaybeUninit::new(launch));
        Some(thread)
    })?
}

/// The routine of every thread that the program creates.
pub unsafe extern "C" fn run(thread: *mut c_void) -> *mut c_void {
    #[inline(never)]
    fn begin_created(thread: &'static Thread) -> (Routine, *mut c_void) {
        // SAFETY: `prepare` wrote it.
        let launch = unsafe { LAUNCH.of(thread).unwrap_unchecked().get().assume_init() };
        local().mask_differs.set(launch.mask_differs);
        guarded(|| begin(thread, bounds::of_created(launch.stack_bytes, launch.stack_top)));
        (launch.routine, launch.argument)
    }
    // SAFETY: `prepare` made the pointer. This is a tail call, so it leaves no frame.
    unsafe {
        let (routine, argument) = begin_created(&*thread.cast());
        routine(argument)
    }
}

fn begin(thread: &'static Thread, stack: Stack) {
    thread.begin(stack);
    watch_for_end(thread);
    All::on_thread(thread, Change::Began);
    match signals::prepare_thread(thread.signal_stack()) {
        Ok(()) if process::is_profiled() => All::on_thread(thread, Change::Signalling(true)),
        _ => store::reached(Limit::Threads),
    }
}

/// Stops or restarts the calling thread's sources, while the program has the signal pending.
pub fn set_signalling(on: bool) {
    if let Some(thread) = Thread::current().filter(|_| process::is_profiled()) {
        guarded(|| All::on_thread(thread, Change::Signalling(on)));
        if !on {
            store::reached(Limit::SignalTaken);
        }
    }
}

pub fn tell_all(change: Change) {
    threads::all().for_each(|thread| All::on_thread(thread, change));
}

/// The destructor runs whether the calling thread returns, exits or is cancelled.
fn watch_for_end(thread: &Thread) {
    let mut key = KEY.load(Relaxed).wrapping_sub(1);
    // SAFETY: those are their types. Before glibc 2.34 they only exist once libpthread is loaded.
    unsafe {
        if key == u32::MAX {
            let create = next!(pthread_key_create: fn(*mut u32, extern "C" fn(*mut c_void)) -> i32);
            if create(&raw mut key, on_end) != 0 {
                return;
            }
            KEY.store(key + 1, Relaxed);
        }
        next!(pthread_setspecific: fn(u32, *const Thread) -> i32)(key, thread);
    }
}

extern "C" fn on_end(_: *mut c_void) {
    guarded(|| {
        if let Some(thread) = Thread::current().filter(|_| process::owns_state()) {
            All::on_thread(thread, Change::Ending);
            reclaim_ended();
            thread.end();
        }
    });
}

fn reclaim_ended() {
    threads::reclaim_ended(|thread| All::on_thread(thread, Change::Gone));
}
