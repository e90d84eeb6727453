//! Whether the program wants to be sampled at the moment.
//!
//! The timers run on while it does not. Their samples go to one root, unwalked, so that the
//! collector knows how much of the kernel's counts to leave out.

use super::handler::STOPPED;
pub use super::handler::is_stopped;
use super::store;
use crate::agent::system::{self, process};
use crate::settings;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// It starts at 1, so that zeroed memory matches none.
static EPOCH: AtomicU32 = AtomicU32::new(1);

/// Changes when sampling starts or stops, and when new code may have taken the addresses of old. A
/// source that remembers where to count a call must then look again.
#[inline(always)]
pub fn epoch() -> u32 {
    EPOCH.load(Relaxed)
}

pub fn begin_epoch() {
    EPOCH.fetch_add(1, Relaxed);
}

/// A forked child carries on as its parent was.
pub fn begin_image() {
    let header = store::header();
    let is_delayed = || process::settings().get(settings::DELAY).is_some();
    if header.forked.load(Relaxed) == 0 && is_delayed() || is_stopped() {
        STOPPED.store(true, Relaxed);
        header.stopped_since_ns.store(header.start_ns.load(Relaxed), Relaxed);
    }
}

/// Starts or stops sampling in every thread.
pub fn set(active: bool) {
    if !process::owns_state() || STOPPED.swap(!active, Relaxed) != active {
        return;
    }
    begin_epoch();
    let (header, now) = (store::header(), system::clock_ns(libc::CLOCK_MONOTONIC));
    let since = header.stopped_since_ns.swap(if active { 0 } else { now }, Relaxed);
    if since != 0 {
        header.stopped_ns.fetch_add(now.saturating_sub(since), Relaxed);
    }
}
