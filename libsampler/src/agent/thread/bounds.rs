//! Where the calling thread's stack lies. `pthread_getattr_np` would allocate.

use super::Launch;
use crate::agent::glibc::first_stack_pointer;
use crate::agent::handler::Stack;
use crate::agent::real::next;
use crate::agent::sys;

/// With no limit on the main thread's stack, nothing else is mapped this close below its top.
const LARGEST_MAIN_STACK: u64 = 1 << 38;

pub fn of_main() -> Stack {
    // The program may raise its limit later; any part beyond this is read as a fiber's stack is.
    main_stack(sys::limit(libc::RLIMIT_STACK).rlim_cur.min(LARGEST_MAIN_STACK))
}

pub fn largest_main_stack() -> Stack {
    main_stack(LARGEST_MAIN_STACK)
}

fn main_stack(size: u64) -> Stack {
    Stack { bottom: first_stack_pointer().saturating_sub(size), top: first_stack_pointer() }
}

pub fn of_created(launch: &Launch) -> Stack {
    // SAFETY: it has no preconditions.
    let top = unsafe { libc::pthread_self() };
    let end = launch.stack_top.unwrap_or_else(|| stack_end(top));
    Stack { bottom: end.saturating_sub(launch.stack_bytes), top }
}

/// The end of the stack that glibc made for a thread, whose descriptor it put in the last page, or
/// just below thread-local storage that reaches into that page.
fn stack_end(descriptor: u64) -> u64 {
    let (mut locals, mut alignment) = (0, 0);
    if crate::arch::machine::LOCALS_ABOVE_DESCRIPTOR {
        // SAFETY: that is its type.
        unsafe {
            next!(_dl_get_tls_static_info: fn(*mut u64, *mut u64) -> ())(
                &raw mut locals,
                &raw mut alignment,
            )
        };
    }
    (descriptor + locals + 1).next_multiple_of(sys::page_size() as u64)
}
