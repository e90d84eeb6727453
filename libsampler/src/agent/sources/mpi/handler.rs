//! A sample ends a thread's hurry, so that its next calls are timed.

use crate::agent::record::handler::{Recorder, Site, Thread};
use crate::agent::sources::handler::{Links, Sampler};
use crate::agent::system::handler::local;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub struct Mpi;

/// Until some thread has been hurried, a sample need not touch its thread's own storage.
#[unsafe(link_section = ".bss.sample")]
pub static ANY_HURRY: AtomicBool = AtomicBool::new(false);

impl Links for Mpi {}

impl Sampler for Mpi {
    #[inline(always)]
    fn on_time(_: &'static Thread, _: &mut Recorder, site: Site, _: u64) -> Site {
        if ANY_HURRY.load(Relaxed) {
            local().is_hurried.set(false);
        }
        site
    }
}
