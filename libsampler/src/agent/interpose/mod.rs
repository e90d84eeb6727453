//! Every symbol that the agent exports. Each passes straight through in a process that is not
//! being profiled.

mod confinement;
mod endings;
mod limits;
pub mod loader;
mod masks;
mod notifications;
mod signals;
mod switch;
mod system_call;
mod threads;

/// Exports each name so that `$before` sees its first three arguments, and the real function then
/// runs as if the program had called it directly.
macro_rules! export_observed {
    ($before:expr => $($name:ident),+) => {$(
        const _: () = {
            extern "C" fn hook(first: usize, second: usize, third: usize) -> usize {
                $crate::agent::interpose::observe($before, [first, second, third]);
                $crate::agent::real::next!($name)
            }
            $crate::arch::machine::export_with_hook!($name, hook);
        };
    )+};
}
use export_observed;

#[inline(always)]
fn observe(before: impl FnOnce([usize; 3]), arguments: [usize; 3]) {
    super::recovery::guarded(|| before(arguments));
}

/// AddressSanitizer aborts a program in which it is not the first library.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const core::ffi::c_char {
    c"verify_asan_link_order=0".as_ptr()
}
