//! Turns the timer's signal into a sample of CPU time.

use crate::agent::record::handler::{
    Metric, Pace, PerThread, Recorder, SIGNAL_STACK_BYTES, Site, Thread,
};
use crate::agent::sources::handler::{Links, Sampler, Signal};
use crate::agent::system::handler::usage;
use crate::agent::system::machine::{self, Activity};
use crate::agent::unwind::handler::{GENERATED_FRAME, NEW_LIBRARY_FRAME};
use core::cell::Cell;
use core::sync::atomic::AtomicU32;
use libc::{siginfo_t, stack_t};

pub struct Clock;

pub(super) struct State {
    /// The kernel's ID of the timer plus one, so that zeroed memory holds none.
    pub timer: AtomicU32,
    pub user_time_only: Cell<bool>,
    pub period_ns: Cell<u64>,
    /// The thread's page faults when they were last charged.
    pub faults: Cell<u64>,
    pace: Pace<10>,
}

#[unsafe(link_section = ".bss.sample")]
// SAFETY: it is all integers, and other threads only stop the timer.
pub(super) static STATE: PerThread<State> = unsafe { PerThread::new() };
#[unsafe(link_section = ".bss.sample")]
pub(super) static CPU: Metric = Metric::new();
pub(super) static KERNEL: Metric = Metric::new();
pub(super) static FAULTS: Metric = Metric::new();

/// The start of a `siginfo_t` from a timer.
#[repr(C)]
struct TimerInfo {
    _general: [i32; 5],
    overrun: i32,
    value: *const Thread,
}

impl TimerInfo {
    #[inline(always)]
    fn of(info: &siginfo_t) -> Option<&Self> {
        // SAFETY: a `siginfo_t` is larger, and any bytes will do.
        (info.si_code == libc::SI_TIMER).then(|| unsafe { &*core::ptr::from_ref(info).cast() })
    }
}

impl Links for Clock {}

impl Sampler for Clock {
    #[inline(always)]
    fn claim(info: &siginfo_t, stack: Option<&stack_t>) -> Option<Option<&'static Thread>> {
        let value = TimerInfo::of(info)?.value;
        // A thread's state lies just above its signal stack, so the first test reads no new line.
        let is_ours = stack.is_some_and(|stack| {
            stack.ss_size == SIGNAL_STACK_BYTES
                && value.addr() == stack.ss_sp.addr() + stack.ss_size
        }) || Thread::current().is_some_and(|thread| core::ptr::eq(thread, value));
        // SAFETY: either test proves that it is the calling thread's state.
        if is_ours { Some(unsafe { value.as_ref() }) } else { None }
    }

    #[inline(always)]
    fn on_signal<All: Sampler>(Signal { thread, info, context }: Signal, recorder: &mut Recorder) {
        let Some((timer, state)) = TimerInfo::of(info).zip(STATE.of(thread)) else { return };
        // The kernel checks the timer once a tick, and reports the periods that it missed.
        let ns = state.period_ns.get() * (1 + timer.overrun as u64);
        recorder.sample::<All, _>(
            context,
            &state.pace,
            #[inline(always)]
            |recorder, site| {
                let is_known = !matches!(site.frame, GENERATED_FRAME | NEW_LIBRARY_FRAME);
                let activity = machine::interrupted_activity(context, is_known);
                let site = All::on_time(thread, recorder, site, ns);
                let Some(counter) = recorder.add(site, &CPU, ns) else {
                    recorder.add_to_ancestor(site, ns);
                    return None;
                };
                recorder.note_span(counter, 0);
                if activity != Activity::User && !state.user_time_only.get() {
                    state.add_kernel_time(recorder, site, activity, ns);
                }
                Some(())
            },
        );
    }
}

impl State {
    #[inline(never)]
    fn add_kernel_time(&self, recorder: &mut Recorder, site: Site, activity: Activity, ns: u64) {
        // Only a sample that landed in a fault reads the count: the faults since the last sample of
        // any kind would go to whatever code ran next.
        if activity == Activity::PageFault {
            let total =
                usage(libc::RUSAGE_THREAD).map_or(0, |it| (it.ru_minflt + it.ru_majflt) as u64);
            // Some processors also set the fault flag inside a `rep` instruction.
            let Some(new @ 1..) = total.checked_sub(self.faults.get()) else { return };
            self.faults.set(total);
            recorder.add(site, &FAULTS, new);
        }
        recorder.add(site, &KERNEL, ns);
    }
}
