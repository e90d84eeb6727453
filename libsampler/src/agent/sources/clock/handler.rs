//! Turns the signals of a thread's two clocks into samples of CPU time.
//!
//! The timer is checked only on the kernel's tick, with which a program can fall in step. The perf
//! clock runs off the tick, but is silent in the kernel. So while the collector holds a perf clock
//! on the thread, that samples user time, and the timer's signals count only in the kernel.

use crate::agent::loader::handler::code_map;
use crate::agent::record::handler::{
    Counter, Metric, Pace, PerThread, Recorder, Site, Thread, is_stopped,
};
use crate::agent::sources::handler::{Links, Sampler, Signal, claim_overflow};
use crate::agent::system::handler::{copy_from, syscall, timespec, usage};
use crate::agent::system::machine::{self, Activity};
use crate::shared::{LatestFaults, count};
use crate::unwind::arch;
use core::cell::Cell;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use libc::{siginfo_t, stack_t, ucontext_t};

const LONGEST_INSTRUCTION: usize = 15;

pub struct Clock;

pub(super) struct State {
    /// The kernel's ID of the timer plus one, so that zeroed memory holds none.
    pub timer: AtomicU32,
    pub user_time_only: Cell<bool>,
    /// The timer's.
    pub period_ns: Cell<u64>,
    /// The thread's page faults when they were last charged.
    pub faults: Cell<u64>,
    faults_at_overflow: Cell<u64>,
    /// Whether the timer's last signal found a perf clock.
    pub had_clock: Cell<bool>,
    pace: Pace<10>,
}

#[unsafe(link_section = ".bss.sample")]
// SAFETY: it is all integers, and other threads only stop the timer.
pub(super) static STATE: PerThread<State> = unsafe { PerThread::new() };
#[unsafe(link_section = ".bss.sample")]
pub(super) static CPU: Metric = Metric::new();
pub(super) static KERNEL: Metric = Metric::new();
pub(super) static FAULTS: Metric = Metric::new();

/// The start of a `siginfo_t`, from a timer or else from a descriptor.
#[repr(C)]
struct Details {
    _general: [i32; 5],
    overrun: i32,
    origin: Origin,
}

#[repr(C)]
union Origin {
    thread: *const Thread,
    descriptor: u32,
}

#[inline(always)]
fn details(info: &siginfo_t) -> &Details {
    // SAFETY: a `siginfo_t` is larger, and any bytes will do.
    unsafe { &*core::ptr::from_ref(info).cast() }
}

/// What one signal stands for.
struct Weight {
    ns: u64,
    /// False for user time that the perf clock samples.
    is_cpu_sample: bool,
    /// For time in the kernel, the page faults that go with it.
    kernel_faults: Option<u64>,
}

impl Links for Clock {}

impl Sampler for Clock {
    #[inline(always)]
    fn claim(info: &siginfo_t, stack: Option<&stack_t>) -> Option<Option<&'static Thread>> {
        if info.si_code != libc::SI_TIMER {
            return claim_overflow(info, stack);
        }
        let thread = stack.and_then(Thread::above).or_else(Thread::current)?;
        // SAFETY: any bytes will do.
        core::ptr::eq(thread, unsafe { details(info).origin.thread }).then_some(Some(thread))
    }

    #[inline(always)]
    fn on_signal<All: Sampler>(Signal { thread, info, context }: Signal, recorder: &mut Recorder) {
        let Some(state) = STATE.of(thread) else { return };
        let is_tick = info.si_code == libc::SI_TIMER;
        let weight = match is_tick {
            true => Some(state.weigh_timer(details(info).overrun as u64, context, recorder)),
            false => {
                // SAFETY: any bytes will do.
                state.weigh_overflow(unsafe { details(info).origin.descriptor }, context, recorder)
            }
        };
        let Some(Weight { ns, is_cpu_sample, kernel_faults }) = weight else { return };
        if !is_cpu_sample && !All::wants_tick(thread, recorder) {
            return;
        }
        recorder.sample::<All, _>(
            context,
            &state.pace,
            #[inline(always)]
            |recorder, site| {
                if is_tick {
                    All::on_tick(thread, recorder, site, ns);
                }
                if !is_cpu_sample {
                    return Some(());
                }
                let site = All::on_time(thread, recorder, site, ns);
                let Some(counter) = recorder.add(site, &CPU, ns) else {
                    recorder.add_to_ancestor(site, ns);
                    return None;
                };
                recorder.note_cpu_time(counter, ns);
                if let Some(faults) = kernel_faults {
                    add_kernel_time(recorder, site, context, ns, faults);
                }
                Some(())
            },
        );
    }
}

#[inline(never)]
fn add_kernel_time(
    recorder: &mut Recorder,
    site: Site,
    context: &ucontext_t,
    ns: u64,
    faults: u64,
) {
    if faults > 0
        && let Some(counter) = recorder.add(site, &FAULTS, faults)
        && counter.add(0) > faults
    {
        note_address(&recorder.record().faults, counter, context);
    }
    recorder.add(site, &KERNEL, ns);
}

/// For a place that keeps faulting. The collector finds out what kind of memory it is.
fn note_address(latest: &LatestFaults, counter: Counter, context: &ucontext_t) -> Option<()> {
    let mut code = [0; LONGEST_INSTRUCTION];
    let len = copy_from(arch::context_registers(context).pc, &mut code);
    let address = arch::accessed_address(code.get(..len)?, context)?;
    let written = latest.written.load(Relaxed);
    let [cell, place] = &latest.entries[written as usize % latest.entries.len()];
    cell.store(counter.offset().into(), Relaxed);
    place.store(address, Relaxed);
    latest.written.store(written.wrapping_add(1), Release);
    Some(())
}

/// Only a sample that landed in a fault reads the count: the faults since the last sample of any kind
/// would go to whatever code ran next.
#[inline(never)]
fn new_faults(seen: &Cell<u64>) -> Option<u64> {
    let total = usage(libc::RUSAGE_THREAD).map_or(0, |it| (it.ru_minflt + it.ru_majflt) as u64);
    // Some processors also set the fault flag inside a `rep` instruction.
    total.checked_sub(seen.replace(total)).filter(|&new| new > 0)
}

impl State {
    /// `None` for an event of `-e`, for a clock that has been closed since, and for kernel time.
    #[inline(always)]
    fn weigh_overflow(
        &self,
        descriptor: u32,
        context: &ucontext_t,
        recorder: &Recorder,
    ) -> Option<Weight> {
        let pacing = &recorder.record().pacing;
        let ns = pacing.clock_period_ns.load(Relaxed);
        (ns != 0 && descriptor == pacing.clock_descriptor.load(Relaxed)).then_some(())?;
        pacing.clock_signals.store(pacing.clock_signals.load(Relaxed).wrapping_add(1), Relaxed);
        // The kernel holds interrupts back on its way out of a fault, and the timer counts that time.
        let is_timers =
            matches!(self.activity(context), Activity::PageFault) && self.has_just_faulted(context);
        (!is_timers).then(|| {
            count(&pacing.user_ns, ns);
            Weight { ns, is_cpu_sample: true, kernel_faults: None }
        })
    }

    #[inline(never)]
    fn has_just_faulted(&self, context: &ucontext_t) -> bool {
        let mut code = [0; 3];
        let len = copy_from(arch::context_registers(context).pc, &mut code);
        len == code.len()
            && !machine::repeats_itself(code)
            && new_faults(&self.faults_at_overflow).is_some()
    }

    /// `missed` periods passed within one tick.
    #[inline(always)]
    fn weigh_timer(&self, missed: u64, context: &ucontext_t, recorder: &Recorder) -> Weight {
        let record = recorder.record();
        let has_clock = record.pacing.clock_period_ns.load(Relaxed) != 0;
        // A clock that has been closed since the last signal sampled half of the time, on average.
        let halvings = u32::from(self.had_clock.replace(has_clock) && !has_clock);
        let ns = self.period_ns.get().saturating_mul(1 + missed) >> halvings;
        let ordered_ns = record.pacing.timer_period_ns.load(Relaxed);
        if ordered_ns != 0 && ordered_ns != self.period_ns.get() {
            self.change_period(ordered_ns, &record.is_silenced);
        }
        let kernel_faults = self.in_kernel(context);
        let counted_ns = if is_stopped() { 0 } else { ns };
        count(&record.timer.signals, 1);
        count(&record.timer.counted_ns, counted_ns);
        if !has_clock {
            count(&record.timer.alone_ns, counted_ns);
        } else if kernel_faults.is_some() {
            count(&record.timer.kernel_ns, ns);
        }
        Weight { ns, is_cpu_sample: !has_clock || kernel_faults.is_some(), kernel_faults }
    }

    /// If the tick found the thread in the kernel, the page faults to charge there.
    #[inline(always)]
    fn in_kernel(&self, context: &ucontext_t) -> Option<u64> {
        match self.activity(context) {
            Activity::User => None,
            Activity::SystemCall => Some(0),
            Activity::PageFault => new_faults(&self.faults),
        }
    }

    #[inline(always)]
    fn activity(&self, context: &ucontext_t) -> Activity {
        match self.user_time_only.get() {
            true => Activity::User,
            false => machine::interrupted_activity(context, |pc| code_map::find(pc).is_some()),
        }
    }

    /// Only the process itself can do this. The collector asks for it a few times in a thread's life.
    #[cold]
    #[inline(never)]
    fn change_period(&self, period_ns: u64, is_silenced: &AtomicU32) {
        if is_silenced.load(SeqCst) == 0 && self.set_timer(period_ns, period_ns) {
            self.period_ns.set(period_ns);
            // Another thread may have stopped the timer meanwhile.
            if is_silenced.load(SeqCst) != 0 {
                self.set_timer(0, 0);
            }
        }
    }

    /// Returns whether it could. Zeros stop the timer.
    pub fn set_timer(&self, first_ns: u64, period_ns: u64) -> bool {
        let Some(id) = self.timer.load(Relaxed).checked_sub(1) else { return false };
        let times =
            libc::itimerspec { it_value: timespec(first_ns), it_interval: timespec(period_ns) };
        // SAFETY: the kernel reads the times.
        unsafe { syscall!(SYS_timer_settime, id, 0, &raw const times, 0) }.is_ok()
    }
}
