//! CPU time, the kernel's part of it and page faults, from a timer on each thread's CPU clock and
//! from the perf clock that the collector holds on it.

mod handler;
mod timer;

pub use handler::Clock;

use super::{Change, Source};
use crate::agent::record::{self, Thread, store};
use crate::agent::system::process;
use crate::shared::{Limit, MetricRecord};
use crate::{metric, settings};
use core::sync::atomic::Ordering::Relaxed;
use handler::{CPU, FAULTS, KERNEL, STATE};
use timer::Timer;

impl Source for Clock {
    fn start() {
        STATE.reserve();
        timer::configure();
        let period_us = process::settings().number(settings::PERIOD).unwrap_or(0);
        let period_ns = period_us.saturating_mul(1000);
        let always = |period| move |record: &MetricRecord| record.list_always(period);
        record::declare_with(&CPU, &metric::CPU, always(period_ns));
        record::declare_with(&KERNEL, &metric::KERNEL, always(period_ns));
        record::declare_with(&FAULTS, &metric::FAULTS, always(0));
    }

    fn on_thread(thread: &'static Thread, change: Change) {
        let Some(state) = STATE.of(thread) else { return };
        let timer = Timer(state);
        match change {
            Change::Began => {
                let usage = &thread.record().usage_at_start;
                state
                    .faults
                    .set(usage.minor_faults.load(Relaxed) + usage.major_faults.load(Relaxed));
                state.had_clock.set(false);
                state.period_ns.set(timer::period_ns());
                state.user_time_only.set(timer::counts_user_time_only());
                if timer.create(thread).is_err() {
                    store::reached(Limit::Threads);
                }
            }
            Change::Signalling(true) => {
                thread.set_silenced(false);
                timer.start();
            }
            Change::Signalling(false) | Change::Silenced => {
                thread.set_silenced(true);
                timer.stop();
            }
            Change::Ending => {}
            Change::Gone => timer.delete(),
            Change::LeftInParent => timer.forget(),
        }
    }
}
