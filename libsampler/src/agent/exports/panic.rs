//! A bug in the agent costs a sample or a piece of its own work, and never the job.

use crate::agent::record::{Thread, store};
use crate::agent::system::{process, recovery};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    static REPORTED: AtomicBool = AtomicBool::new(false);
    if process::is_profiled() && !REPORTED.swap(true, Relaxed) {
        store::note(b"The profiler met an error of its own, so this profile may be incomplete");
    }
    // SAFETY: if a sample was using the recorder, that never resumes.
    Thread::current().inspect(|thread| unsafe { thread.abandon_sample() });
    recovery::abandon_work();
    // SAFETY: it has no preconditions.
    unsafe { libc::abort() }
}
