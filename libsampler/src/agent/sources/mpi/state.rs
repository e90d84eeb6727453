//! What each thread keeps between its MPI calls.

use super::completion::Scratch;
use super::peers::{CONTEXTS, Route};
use super::reception::Reception;
use super::repeats::Repeats;
use super::stopwatch::Stopwatch;
use super::{meetings::LOGS, requests::REQUESTS, sequences::LINKS};
use crate::agent::record::PerThread;
use crate::agent::record::handler::table::Table;
use crate::agent::system::handler::local;
use core::cell::Cell;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

// SAFETY: zeros are a thread that has made no call, and only the thread itself uses them.
pub static STATE: PerThread<State> = unsafe { PerThread::new() };

/// How many threads have called MPI.
pub static THREADS: AtomicU32 = AtomicU32::new(0);

pub struct State {
    /// From 1, in the order of their first calls.
    pub number: Cell<u32>,
    /// The requests that it follows. It means nothing once several threads have called.
    pub pending: Cell<u32>,
    pub stopwatch: Stopwatch,
    pub reception: Reception,
    pub repeats: Repeats,
    /// The function whose call has gone into the executable's PMPI tool and not yet come out.
    pub inside_tool: Cell<Option<&'static str>>,
    /// It passes to the slot's next thread.
    pub scratch: Cell<Scratch>,
    /// By handle and rank.
    pub routes: Table<Route, 64>,
}

/// In a forked child, it forgets what lay in the parent's shared memory.
pub fn start() {
    STATE.reserve();
    if THREADS.swap(0, Relaxed) != 0 {
        LOGS.store(0, Relaxed);
        CONTEXTS.clear();
        LINKS.clear();
        REQUESTS.clear();
    }
}

#[inline(always)]
pub fn has_several_threads() -> bool {
    THREADS.load(Relaxed) > 1
}

impl State {
    #[inline(always)]
    pub fn enrol(&self) {
        if self.number.get() == 0 {
            self.number.set(THREADS.fetch_add(1, Relaxed).wrapping_add(1));
        }
    }

    /// Readies it for a new thread. Unless MPI was used, that writes to no page.
    pub fn reset(&self) {
        if self.number.get() != 0 {
            self.number.set(0);
            self.pending.set(0);
            self.stopwatch.reset();
            local().owes_outcome.set(false);
            self.repeats.forget();
            self.inside_tool.set(None);
            self.routes.clear();
        }
    }
}
