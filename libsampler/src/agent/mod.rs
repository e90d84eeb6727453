//! The preloaded agent: a guest in someone else's process.
//!
//! It has no `std`, no allocator, no thread and no lasting descriptor. It asks the kernel directly,
//! so that it never changes `errno` or runs a function that the program has replaced. `handler/`
//! and the crate's `unwind/` run in the signal handler; the rest never runs for a sample.

mod children;
mod collector;
mod elf;
mod glibc;
mod handler;
mod interpose;
pub(crate) mod launcher;
mod link_map;
mod mappings;
mod memory_lock;
mod modules;
mod mpi;
mod open_mpi;
mod openmp;
mod process;
mod ranks;
mod real;
mod recovery;
pub(crate) mod redirect;
mod seccomp;
mod signals;
mod store;
mod switch;
mod sys;
mod text;
mod thread;

/// Spreads addresses and handles over so many bits.
#[inline(always)]
fn hash(word: usize, bits: u32) -> usize {
    const GOLDEN_RATIO: usize = 0x9e37_79b9_7f4a_7c15;
    word.wrapping_mul(GOLDEN_RATIO) >> (usize::BITS - bits)
}

#[link(name = "c")]
unsafe extern "C" {}

/// For a program whose start files keep `__gmon_start__` to themselves; see `interpose::loader`.
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = interpose::loader::objects_relocated;

#[cfg(not(test))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
    static REPORTED: AtomicBool = AtomicBool::new(false);
    if process::is_profiled() && !REPORTED.swap(true, Relaxed) {
        store::note(b"The profiler met an error of its own, so this profile may be incomplete");
    }
    handler::abandon_sample();
    recovery::abandon_work();
    // SAFETY: it has no preconditions.
    unsafe { libc::abort() }
}
