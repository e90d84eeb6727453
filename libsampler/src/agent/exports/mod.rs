//! Every symbol that the agent exports, and the life of the process and its threads. Where the
//! process is not profiled, they only keep the agent itself from doing harm.

mod children;
mod confinement;
mod endings;
mod launcher;
mod libraries;
mod limits;
mod masks;
mod memory_lock;
mod notifications;
mod open_mpi;
#[cfg(not(test))]
mod panic;
mod process_life;
mod ranks;
mod signals;
mod start_stop;
mod system_call;
mod thread_life;
mod threads;

#[link(name = "c")]
unsafe extern "C" {}

/// Exports each name so that `$before` sees its first three arguments, and the real function then
/// runs as if the program had called it directly.
macro_rules! export_observed {
    ($before:expr => $($name:ident),+) => {$(
        const _: () = {
            extern "C" fn hook(first: usize, second: usize, third: usize) -> usize {
                $crate::agent::exports::observe($before, [first, second, third]);
                $crate::agent::loader::libc_originals::next!($name)
            }
            $crate::agent::system::machine::export_with_hook!($name, hook);
        };
    )+};
}
use export_observed;

#[inline(always)]
fn observe(before: impl FnOnce([usize; 3]), arguments: [usize; 3]) {
    crate::agent::system::recovery::guarded(|| before(arguments));
}

/// AddressSanitizer aborts a program in which it is not the first library.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const core::ffi::c_char {
    c"verify_asan_link_order=0".as_ptr()
}
