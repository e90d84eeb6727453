//! Adds Python's frames to a path, and blames the holder of the GIL for the threads that wait.

pub mod codes;
mod reader;

use crate::agent::loader::handler::code_map;
use crate::agent::record::handler::{Metric, PerThread, Recorder, Site, Thread, memory};
use crate::agent::sources::handler::{Links, Sampler};
use crate::agent::system::handler::seqlock::{SeqLock, Words};
use crate::agent::unwind::handler::Walked;
use crate::frame::Partial;
use crate::shared::{RUNNING, ThreadRecord};
use crate::unwind::python::{Chain, Gil, Interpreter, Keyed};
use crate::unwind::{Interpreted, Key, Memory, Stack, Step};
use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};
use reader::Reader;

pub struct Python;

pub struct State {
    /// The thread's `pthread_t`.
    descriptor: Cell<u64>,
    /// Its thread state, and [`codes::freed`] when that was checked. An interpreter that ends frees
    /// code, and leaves the key's value behind.
    keyed: Cell<Keyed>,
    checked_at: Cell<u32>,
    /// The threads that the last capture found waiting for this one to release the GIL.
    waiters: Cell<u32>,
    /// The thread for which it last worked in an OpenMP region.
    opener: Cell<Option<&'static ThreadRecord>>,
}

#[unsafe(link_section = ".bss.sample")]
// SAFETY: zeros are a thread of which nothing is known, and only the thread itself uses them.
pub static STATE: PerThread<State> = unsafe { PerThread::new() };
/// Many programs link Python and never start it, and their samples are spared the search for its frames.
#[unsafe(link_section = ".bss.sample")]
pub static HAS_RUN: AtomicBool = AtomicBool::new(false);
#[unsafe(link_section = ".bss.sample")]
static INTERPRETER: SeqLock<Interpreter, { Interpreter::WORDS }> = SeqLock::new();
/// The main interpreter's, which is static data. 0 until a sample has found it.
#[unsafe(link_section = ".bss.sample")]
static GIL: AtomicU64 = AtomicU64::new(0);
/// Whether the interpreter can never be unloaded.
#[unsafe(link_section = ".bss.sample")]
static IS_LASTING: AtomicBool = AtomicBool::new(false);
pub static GIL_BLAME: Metric = Metric::new();

impl Words<{ Interpreter::WORDS }> for Interpreter {
    fn to_words(self) -> (u32, [u64; Self::WORDS]) {
        self.pack()
    }

    #[inline(always)]
    unsafe fn from_words(half: u32, words: [u64; Self::WORDS]) -> Self {
        Self::unpack(half, words)
    }
}

pub fn begin(interpreter: Interpreter) {
    GIL.store(0, Relaxed);
    IS_LASTING.store(false, Relaxed);
    INTERPRETER.try_write(interpreter);
}

#[inline(always)]
pub fn interpreter() -> Option<Interpreter> {
    INTERPRETER.read()
}

impl Links for Python {
    #[inline(always)]
    fn interleaves() -> bool {
        HAS_RUN.load(Relaxed)
    }

    fn on_new_code(key: Key) {
        if interpreter().is_some_and(|it| it.addresses().contains(&key.address())) {
            HAS_RUN.store(true, Relaxed);
        }
    }

    #[inline(never)]
    #[unsafe(link_section = "sampler_interpreted")]
    fn interleave<'s>(
        walked: Walked<impl Iterator<Item = &'s Step> + Clone, impl Memory>,
        room: &mut [Interpreted],
    ) -> (usize, Result<(), Partial>) {
        let found = interpreter().zip(STATE.current());
        let frames = found.map_or(Some((0, Ok(()))), |(it, state)| state.frames(&it, walked, room));
        frames.unwrap_or((0, Err(Partial::TornFrames)))
    }
}

impl State {
    pub fn reset(&self, descriptor: u64) {
        self.descriptor.set(descriptor);
        self.keyed.take();
        self.waiters.take();
        self.opener.take();
    }

    /// How many it has put in `room`, and why any are missing. `None` if they are torn.
    #[inline(always)]
    fn frames<'s>(
        &self,
        interpreter: &Interpreter,
        walked: Walked<impl Iterator<Item = &'s Step> + Clone, impl Memory>,
        room: &mut [Interpreted],
    ) -> Option<(usize, Result<(), Partial>)> {
        let Walked { steps, top, memory, stack, linked, is_whole } = walked;
        self.waiters.set(0);
        let innermost = steps.clone().find(|step| interpreter.runs(step));
        if innermost.is_none() && is_whole {
            self.note_gil_without_frames(interpreter, memory);
            return Some((0, Ok(())));
        }
        let is_own = |step: &Step| {
            let leaf = steps.clone().next().map_or(0, |leaf| leaf.sp);
            step.sp.wrapping_sub(leaf) <= (stack.top as u32).wrapping_sub(leaf)
        };
        let mut chain = Chain::new(interpreter, room);
        if (linked.is_none() || innermost.is_some_and(is_own))
            && let Some(own) = self.thread_state(interpreter, memory)
        {
            // Only a thread that holds the GIL frees another's state, and the main thread's goes last.
            let is_main = || Thread::current().is_some_and(Thread::is_first);
            let is_safe = innermost.is_some() && (self.note_gil(interpreter, own) || is_main());
            let reader = match is_safe {
                // SAFETY: as above.
                true => unsafe { Reader::in_place(interpreter, own, memory) },
                false => Reader::copying(memory),
            };
            chain.follow((&reader, memory), own, Some(top))?;
        } else {
            self.note_gil_without_frames(interpreter, memory);
        }
        if let Some(theirs) = linked.and_then(|it| self.openers_state(interpreter, memory, it)) {
            chain.follow((&Reader::copying(memory), memory), theirs, None)?;
        }
        let ending = chain.ending;
        Some((codes::label(interpreter, memory, chain.place(steps, is_whole))?, ending))
    }

    #[inline(always)]
    fn thread_state(&self, interpreter: &Interpreter, memory: &impl Memory) -> Option<u64> {
        let (known, freed) = (self.keyed.get(), codes::freed());
        // SAFETY: the slot is in the calling thread's descriptor.
        let value = || unsafe { (known.slot as *const u64).read_volatile() };
        if known.is_in_descriptor && self.checked_at.get() == freed && value() == known.state {
            return Some(known.state);
        }
        let found = interpreter.thread_state(memory, self.descriptor.get());
        self.keyed.set(found.unwrap_or_default());
        self.checked_at.set(freed);
        let state = found?.state;
        let gil = interpreter.gil(memory, state).map(|gil| gil.address);
        if let Some(address) = gil.filter(|it| interpreter.addresses().contains(it)) {
            GIL.store(address, Relaxed);
            let code = code_map::find(interpreter.evaluator[0]);
            IS_LASTING.store(code.is_some_and(|it| it.1.is_lasting()), Relaxed);
        }
        Some(state)
    }

    /// Returns whether the thread holds the GIL.
    #[inline(always)]
    fn note_gil(&self, interpreter: &Interpreter, state: u64) -> bool {
        let gil = Gil { interpreter, address: GIL.load(Relaxed) };
        // SAFETY: it is static data of an interpreter that this thread is running.
        let memory = unsafe { &reader::Unchecked::new() };
        let holds = gil.address != 0 && gil.holder(memory) == Some(state);
        self.waiters.set(if holds { gil.waiters(memory) } else { 0 });
        holds
    }

    /// A program that embeds Python may hold the GIL while it runs only its own code.
    #[inline(always)]
    fn note_gil_without_frames(&self, interpreter: &Interpreter, memory: &impl Memory) {
        let gil = Gil { interpreter, address: GIL.load(Relaxed) };
        // SAFETY: it is only used for static data that stays.
        let lasting = unsafe { &reader::Unchecked::new() };
        if IS_LASTING.load(Relaxed)
            && gil.address != 0
            && let waiters @ 1.. = gil.waiters(lasting)
            && let Some(holder) = gil.holder(lasting)
            && interpreter.thread_of(memory, holder) == Some(self.descriptor.get())
        {
            self.waiters.set(waiters);
        }
    }

    /// The thread state of the thread that has this stack.
    #[inline(never)]
    fn openers_state(&self, it: &Interpreter, memory: &impl Memory, stack: Stack) -> Option<u64> {
        let has_stack = |record: &&ThreadRecord| {
            record.stack_top.load(Relaxed) == stack.top && record.state.load(Relaxed) == RUNNING
        };
        let all = || memory::region().list(&memory::header().threads).map(|it| it.1);
        self.opener.set(self.opener.get().filter(has_stack).or_else(|| all().find(has_stack)));
        Some(it.thread_state(memory, self.opener.get()?.descriptor.load(Relaxed))?.state)
    }
}

impl Sampler for Python {
    #[inline(always)]
    fn on_time(thread: &'static Thread, recorder: &mut Recorder, site: Site, ns: u64) -> Site {
        if Self::interleaves() && site.has_callers() {
            blame(thread, recorder, site, ns);
        }
        site
    }
}

#[inline(never)]
#[unsafe(link_section = "sampler_interpreted")]
fn blame(thread: &'static Thread, recorder: &mut Recorder, site: Site, ns: u64) {
    if let Some(waiters @ 1..) = STATE.of(thread).map(|state| state.waiters.get()) {
        recorder.add(site, &GIL_BLAME, ns.saturating_mul(waiters.into()));
    }
}
