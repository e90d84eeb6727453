//! A thread's CPU-time timer.

use super::handler::State;
use crate::agent::record::Thread;
use crate::agent::system::handler::local;
use crate::agent::system::{self, process, signals, syscall};
use crate::settings;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};

/// The calling thread's clock of user time, which the kernel calls `CPUCLOCK_VIRT`.
const USER_TIME_CLOCK: libc::clockid_t = !0 << 3 | 4 | 1;

static PERIOD_NS: AtomicU64 = AtomicU64::new(0);
static TICK_NS: AtomicU64 = AtomicU64::new(0);
static USER_TIME_ONLY: AtomicBool = AtomicBool::new(false);

/// Settles the clock, and the period with which each thread's timer starts.
pub fn configure() {
    let period_us = process::settings().number(settings::TIMER).unwrap_or(0);
    let tick_ns = system::tick_ns().max(1);
    TICK_NS.store(tick_ns, Relaxed);
    // The kernel checks the timer once a tick, so no sample stands for less.
    PERIOD_NS.store(period_us.saturating_mul(1000).max(tick_ns), Relaxed);
    USER_TIME_ONLY.store(crate::kernel::timer_interrupts_calls(&system::kernel_release()), Relaxed);
}

pub fn period_ns() -> u64 {
    PERIOD_NS.load(Relaxed)
}

/// Whether the timer leaves out the time in the kernel, so that it never runs out in a system call.
pub fn counts_user_time_only() -> bool {
    USER_TIME_ONLY.load(Relaxed)
}

pub struct Timer<'a>(pub &'a State);

impl Timer<'_> {
    /// Makes it a timer on the calling thread's clock.
    pub fn create(&self, thread: &Thread) -> system::Result<()> {
        // SAFETY: it is a structure of integers.
        let mut event: libc::sigevent = unsafe { core::mem::zeroed() };
        event.sigev_value.sival_ptr = core::ptr::from_ref(thread).cast_mut().cast();
        (event.sigev_signo, event.sigev_notify) = (signals::SAMPLING_SIGNAL, libc::SIGEV_THREAD_ID);
        event.sigev_notify_thread_id = local().tid.get() as i32;
        let clock =
            if counts_user_time_only() { USER_TIME_CLOCK } else { libc::CLOCK_THREAD_CPUTIME_ID };
        let mut id = 0_u32;
        // SAFETY: the kernel reads the event and writes the ID.
        unsafe { syscall!(SYS_timer_create, clock, &raw const event, &raw mut id) }?;
        self.0.timer.store(id + 1, Relaxed);
        Ok(())
    }

    /// The first sample comes on a tick of the first period, chosen at random. So a thread that lives
    /// for a tenth of a period is sampled one time in ten.
    pub fn start(&self) {
        let dice = crate::cycles::now().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16;
        let period_ns = self.0.period_ns.get();
        let moment_ns = dice % period_ns.max(1);
        self.0.set_timer(1 + moment_ns - moment_ns % TICK_NS.load(Relaxed).max(1), period_ns);
    }

    pub fn stop(&self) {
        self.0.set_timer(0, 0);
    }

    pub fn delete(&self) {
        if let Some(id) = self.0.timer.swap(0, Relaxed).checked_sub(1) {
            // SAFETY: it touches no memory.
            let _ = unsafe { syscall!(SYS_timer_delete, id) };
        }
    }

    /// A forked child has none of its parent's.
    pub fn forget(&self) {
        self.0.timer.store(0, Relaxed);
    }
}
