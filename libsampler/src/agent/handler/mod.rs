//! The signal handler: interrupt, unwind, charge.
//!
//! Nothing here allocates, locks, maps memory, does I/O or calls libc, and every loop is bounded.
//! The usual sample makes no system call and writes only its own thread's memory. It runs too
//! rarely to find the caches warm, so its cost is the number of cache lines that it touches.

pub mod code_map;
pub mod events;
pub mod memory_map;
pub mod openmp;
mod pace;
mod path;
pub mod rule_cache;
mod rules;
mod seqlock;
mod stack;
mod trace;
mod tree;
mod walk;

pub use crate::unwind::Stack;
pub use seqlock::SeqLock;

use super::thread::{self, Thread};
use super::{signals, store, switch, sys};
use crate::arch::{self, machine};
use crate::frame::{Frame, Marker};
use crate::shared::{Kind, Limit, SamplingCounters, ThreadRecord, TraceRing};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use libc::{siginfo_t, ucontext_t};
use pace::Pace;
use path::Path;
use tree::Tree;

/// One thread's working memory. Only its handler uses it, with every signal blocked.
#[repr(C)]
pub struct Sampler {
    /// The frame of the sample being taken, or null.
    context: *const ucontext_t,
    record: &'static ThreadRecord,
    period_ns: u64,
    user_time_only: bool,
    /// The thread's page faults when they were last charged.
    faults: u64,
    trace: Option<&'static TraceRing>,
    stack: Stack,
    /// Apart, so that frequent events cannot use up the timer's share.
    paces: [Pace; 2],
    tree: Tree,
    path: Path,
}

/// What raised the signal.
#[derive(Clone, Copy)]
pub enum Trigger {
    Timer,
    Event,
}

/// Where a sample landed: a frame in a context of the thread's tree.
#[derive(Clone, Copy)]
pub struct Site {
    context: u32,
    frame: u64,
    /// False if the tree was full, so that `context` is only an ancestor.
    exact: bool,
}

impl Site {
    fn root(marker: Marker) -> Self {
        Self { context: 0, frame: Frame::Marker(marker).pack(), exact: true }
    }
}

impl Sampler {
    /// Readies zeroed or used memory for a new thread, and touches what a usual sample needs.
    ///
    /// # Safety
    /// `this` must point to such memory, and no handler may be using it.
    pub unsafe fn reset(
        this: *mut Self,
        record: &'static ThreadRecord,
        stack: Stack,
        period_ns: u64,
        trace: Option<&'static TraceRing>,
    ) {
        // SAFETY: the caller's promise. With these two written, zeros are valid in every field.
        let this = unsafe {
            (&raw mut (*this).record).write(record);
            Tree::reset(&raw mut (*this).tree);
            &mut *this
        };
        let usage = &record.usage_at_start;
        this.faults = usage.minor_faults.load(Relaxed) + usage.major_faults.load(Relaxed);
        (this.context, this.stack, this.period_ns) = (core::ptr::null(), stack, period_ns);
        (this.trace, this.paces) = (trace, Default::default());
        this.user_time_only = thread::counts_user_time_only();
        this.path.reset();
    }

    pub fn forget_rules(&mut self) {
        self.path.forget();
    }

    pub fn stack(&self) -> Stack {
        self.stack
    }

    /// Unwinds the interrupted code, lets `charge` add its quantities, and accounts for the sample.
    #[inline(always)]
    pub fn sample(
        &mut self,
        context: &ucontext_t,
        trigger: Trigger,
        charge: impl FnOnce(&mut Self, Site) -> Option<()>,
    ) {
        let is_stopped = switch::is_stopped();
        if is_stopped || self.paces[trigger as usize].is_resting() {
            charge(self, Site::root(if is_stopped { Marker::Stopped } else { Marker::Unsampled }));
            return;
        }
        let start = arch::cycles();
        let counters = &self.record.sampling;
        let ending =
            walk::walk(&mut self.path, &arch::context_registers(context), self.stack, counters);
        let site = self.path.enter(&mut self.tree, ending.err().map(Frame::Partial), self.record);
        match (charge(self, site), ending) {
            (None, _) => dropped(counters),
            (Some(()), Err(reason)) => add(&counters.partial[reason as usize], 1),
            (Some(()), Ok(())) => {}
        }
        add(&counters.samples, 1);
        let cycles = arch::cycles().saturating_sub(start);
        add(&counters.handler_cycles, cycles);
        if cycles > counters.worst_handler_cycles.load(Relaxed) {
            counters.worst_handler_cycles.store(cycles, Relaxed);
        }
        self.paces[trigger as usize].record(start, cycles);
    }

    #[inline(always)]
    fn sample_time(&mut self, thread: &Thread, context: &ucontext_t, periods: u64) {
        self.sample(context, Trigger::Timer, |sampler, mut site| {
            let ns = sampler.period_ns * periods;
            let is_known = !matches!(site.frame, rules::GENERATED_FRAME | rules::NEW_LIBRARY_FRAME);
            let kind = match sampler.user_time_only {
                true => Kind::USER_TIME,
                false => machine::interrupted_activity(context, is_known),
            };
            if thread.in_openmp.load(Relaxed) {
                site = sampler.share_blame(&thread.openmp, site, ns);
            }
            sampler.charge_time(site, kind, ns)
        });
    }

    /// Adds one sample of a quantity. Returns its cell, or `None` if the tree has no room for it.
    #[inline(always)]
    pub fn charge(&mut self, site: Site, kind: Kind, amount: u64) -> Option<u32> {
        let cell = site
            .exact
            .then(|| self.tree.find_or_add(site.context, kind, site.frame, self.record))??;
        self.tree.add(cell, amount);
        Some(cell)
    }

    /// The same for a quantity that tells where the thread is now, as a trace records.
    #[inline(always)]
    fn charge_moment(&mut self, site: Site, kind: Kind, amount: u64) -> Option<()> {
        let cell = self.charge(site, kind, amount)?;
        if let Some(ring) = self.trace.filter(|_| !switch::is_stopped()) {
            trace::record(ring, cell);
        }
        Some(())
    }

    #[inline(always)]
    fn charge_time(&mut self, site: Site, mut kind: Kind, ns: u64) -> Option<()> {
        if kind == Kind::FAULT_TIME {
            kind = self.charge_faults(site);
        }
        let charged = self.charge_moment(site, kind, ns);
        if charged.is_none() {
            self.tree.add(site.context, ns);
        }
        charged
    }

    /// Only a sample that landed in a fault reads the count: the faults since the last sample of
    /// any kind would go to whatever code ran next. Returns what the sample's time really was.
    #[cold]
    fn charge_faults(&mut self, site: Site) -> Kind {
        let total = sys::usage(libc::RUSAGE_THREAD)
            .map_or(0, |usage| (usage.ru_minflt + usage.ru_majflt) as u64);
        match total.saturating_sub(self.faults) {
            // Some processors also set the fault flag inside a `rep` instruction.
            0 => Kind::USER_TIME,
            new => {
                self.faults = total;
                self.charge(site, Kind::FAULTS, new);
                Kind::FAULT_TIME
            }
        }
    }
}

/// Each counter has one writer, so this needs no locked instruction.
#[inline(always)]
pub fn add(counter: &AtomicU64, amount: u64) {
    counter.store(counter.load(Relaxed).wrapping_add(amount), Relaxed);
}

#[cold]
fn dropped(counters: &SamplingCounters) {
    add(&counters.dropped, 1);
    store::reached(Limit::Contexts);
}

/// The start of a `siginfo_t` from a timer.
#[repr(C)]
struct TimerInfo {
    _general: [i32; 5],
    overrun: i32,
    value: *const Thread,
}

/// Whether an instance of the sampling signal came from one of the calling thread's sources.
pub fn is_sample(info: &siginfo_t) -> bool {
    // SAFETY: a `siginfo_t` is larger, and any bytes will do.
    let timer = unsafe { &*core::ptr::from_ref(info).cast::<TimerInfo>() };
    is_overflow(info)
        || info.si_code == libc::SI_TIMER
            && thread::current().is_some_and(|thread| core::ptr::eq(thread, timer.value))
}

fn is_overflow(info: &siginfo_t) -> bool {
    const POLL_IN: i32 = 1;
    info.si_signo == signals::EVENT_SIGNAL && info.si_code == POLL_IN
}

/// # Safety
/// Only the kernel may call it.
pub unsafe extern "C" fn on_signal(signal: i32, info: *mut siginfo_t, context: *mut ucontext_t) {
    // SAFETY: the kernel passes a whole signal frame. A pointer that matches either test is to this
    // thread's state, and all signals are blocked, so nothing else is using its sampler.
    unsafe {
        let (timer, stack) = (&*info.cast::<TimerInfo>(), (*context).uc_stack);
        // The state lies just above the thread's signal stack, so the first test reads no new line.
        let is_usual = (*info).si_code == libc::SI_TIMER
            && stack.ss_size == thread::SIGNAL_STACK_BYTES
            && timer.value as usize == stack.ss_sp as usize + stack.ss_size;
        if !is_usual && !is_sample(&*info) {
            return signals::forward(signal, info, context);
        }
        let is_timer = !is_overflow(&*info);
        let Some(thread) = (if is_timer { Some(&*timer.value) } else { thread::current() }) else {
            return;
        };
        let (sampler, context) = (&mut *thread.sampler(), &*context);
        // The panic handler reads it.
        (&raw mut sampler.context).write_volatile(context);
        // An overflow that finds the timer's signal pending sends none of its own.
        let has_events = signal == signals::EVENT_SIGNAL;
        if has_events {
            thread.events.sample(sampler, context);
        }
        if is_timer {
            // The kernel checks the timer once a tick, and reports the periods that it missed.
            sampler.sample_time(thread, context, 1 + timer.overrun as u64);
        }
        if has_events {
            thread.events.discard(sampler);
        }
        (&raw mut sampler.context).write_volatile(core::ptr::null());
    }
}

/// If a sample is being taken, drops it and lets the program go on. A bug must not end the job.
#[cfg(not(test))]
pub fn abandon_sample() {
    let Some(thread) = thread::current() else { return };
    // SAFETY: the handler that was using the sampler never resumes.
    unsafe {
        let sampler = &mut *thread.sampler();
        let context = core::mem::replace(&mut sampler.context, core::ptr::null());
        if !context.is_null() {
            sampler.path.forget();
            add(&sampler.record.sampling.samples, 1);
            add(&sampler.record.sampling.dropped, 1);
            machine::leave_handler(context);
        }
    }
}
