//! A source's part in the signal handler. Every method is optional.

use crate::agent::record::handler::{Recorder, Site, Thread};
pub use crate::agent::unwind::handler::Links;
use crate::agent::unwind::handler::Walked;
use crate::frame::Partial;
use crate::unwind::{Detour, Interpreted, Key, Memory, Step};
use libc::{siginfo_t, stack_t, ucontext_t};

/// An instance of the sampling signal that some source has claimed.
#[derive(Clone, Copy)]
pub struct Signal<'a> {
    pub thread: &'static Thread,
    pub info: &'a siginfo_t,
    pub context: &'a ucontext_t,
}

pub trait Sampler: Links {
    /// Whether this source raised the signal, and if so the calling thread's state, if it has any.
    /// `stack` is the thread's alternate stack, where that is at hand.
    #[inline(always)]
    fn claim(_info: &siginfo_t, _stack: Option<&stack_t>) -> Option<Option<&'static Thread>> {
        None
    }

    /// Takes the samples that are due. `All` is every source.
    #[inline(always)]
    fn on_signal<All: Sampler>(_signal: Signal, _recorder: &mut Recorder) {}

    /// When all sources have taken theirs.
    #[inline(always)]
    fn after_signal(_signal: Signal, _recorder: &mut Recorder) {}

    /// Sees a sample of `ns` of CPU time, and returns the site to which that time belongs.
    #[inline(always)]
    fn on_time(_thread: &'static Thread, _recorder: &mut Recorder, site: Site, _ns: u64) -> Site {
        site
    }

    /// Sees a signal of the timer that stands for `ns`. The tick stops all CPUs together, so other
    /// threads have not run ahead, as they do while a perf event interrupts one.
    #[inline(always)]
    fn on_tick(_thread: &'static Thread, _recorder: &mut Recorder, _site: Site, _ns: u64) {}

    /// Whether [`Self::on_tick`] needs a signal that is no sample of CPU time.
    #[inline(always)]
    fn wants_tick(_thread: &'static Thread, _recorder: &Recorder) -> bool {
        false
    }
}

/// [`Sampler::claim`] for the signal of any perf event.
#[inline(always)]
pub fn claim_overflow(
    info: &siginfo_t,
    stack: Option<&stack_t>,
) -> Option<Option<&'static Thread>> {
    const POLL_IN: i32 = 1;
    // SAFETY: any bytes will do. A kernel that is short of memory sends a signal from nobody.
    let is_bare = info.si_code == libc::SI_USER && unsafe { info.si_pid() } == 0;
    (info.si_code == POLL_IN || is_bare)
        .then(|| stack.and_then(Thread::above).or_else(Thread::current))
}

/// Takes the samples of a signal. False if it is the program's own.
///
/// # Safety
/// The arguments must be a handler's, and every signal must be blocked.
#[inline(always)]
pub unsafe fn take_samples<All: Sampler>(info: &siginfo_t, context: &ucontext_t) -> bool {
    let Some(claimed) = All::claim(info, Some(&context.uc_stack)) else { return false };
    if let Some(thread) = claimed {
        let signal = Signal { thread, info, context };
        // SAFETY: the caller's promise.
        unsafe { thread.recorder() }.during_signal(context, |recorder| {
            All::on_signal::<All>(signal, recorder);
            All::after_signal(signal, recorder);
        });
    }
    true
}

impl<First: Sampler, Rest: Sampler> Sampler for (First, Rest) {
    #[inline(always)]
    fn claim(info: &siginfo_t, stack: Option<&stack_t>) -> Option<Option<&'static Thread>> {
        First::claim(info, stack).or_else(|| Rest::claim(info, stack))
    }

    #[inline(always)]
    fn on_signal<All: Sampler>(signal: Signal, recorder: &mut Recorder) {
        First::on_signal::<All>(signal, recorder);
        Rest::on_signal::<All>(signal, recorder);
    }

    #[inline(always)]
    fn after_signal(signal: Signal, recorder: &mut Recorder) {
        First::after_signal(signal, recorder);
        Rest::after_signal(signal, recorder);
    }

    #[inline(always)]
    fn on_time(thread: &'static Thread, recorder: &mut Recorder, site: Site, ns: u64) -> Site {
        let site = First::on_time(thread, recorder, site, ns);
        Rest::on_time(thread, recorder, site, ns)
    }

    #[inline(always)]
    fn on_tick(thread: &'static Thread, recorder: &mut Recorder, site: Site, ns: u64) {
        First::on_tick(thread, recorder, site, ns);
        Rest::on_tick(thread, recorder, site, ns);
    }

    #[inline(always)]
    fn wants_tick(thread: &'static Thread, recorder: &Recorder) -> bool {
        First::wants_tick(thread, recorder) || Rest::wants_tick(thread, recorder)
    }
}

impl<First: Links, Rest: Links> Links for (First, Rest) {
    #[inline(always)]
    fn interleaves() -> bool {
        First::interleaves() || Rest::interleaves()
    }

    #[inline(always)]
    fn interleave<'s>(
        walked: Walked<impl Iterator<Item = &'s Step> + Clone, impl Memory>,
        room: &mut [Interpreted],
    ) -> (usize, Result<(), Partial>) {
        match First::interleaves() {
            true => First::interleave(walked, room),
            false => Rest::interleave(walked, room),
        }
    }

    fn on_new_code(key: Key) {
        First::on_new_code(key);
        Rest::on_new_code(key);
    }

    fn link_at(call: Key) -> Option<u64> {
        First::link_at(call).or_else(|| Rest::link_at(call))
    }

    #[inline(always)]
    fn is_link(frame: u64) -> bool {
        First::is_link(frame) || Rest::is_link(frame)
    }

    fn follow(
        link: u64,
        fp: u64,
        memory: &impl Memory,
        name: impl Fn(Key) -> Option<u64>,
    ) -> Option<Detour> {
        match First::is_link(link) {
            true => First::follow(link, fp, memory, name),
            false => Rest::follow(link, fp, memory, name),
        }
    }
}
