//! Where the calling thread's stack lies. `pthread_getattr_np` would allocate.

use crate::agent::loader::libc_originals::next;
use crate::agent::system::{self, glibc::first_stack_pointer};
use crate::unwind::Stack;

/// With no limit on the main thread's stack, nothing else is mapped this close below its top.
const LARGEST_MAIN_STACK: u64 = 1 << 38;

pub fn of_main() -> Stack {
    // The program may raise its limit later; any part beyond this is read as a fiber's stack is.
    main_stack(system::limit(libc::RLIMIT_STACK).rlim_cur.min(LARGEST_MAIN_STACK))
}

pub fn largest_main_stack() -> Stack {
    main_stack(LARGEST_MAIN_STACK)
}

fn main_stack(size: u64) -> Stack {
    Stack { bottom: first_stack_pointer().saturating_sub(size), top: first_stack_pointer() }
}

/// `given_end` is the stack's end, if the program provided it.
pub fn of_created(bytes: u64, given_end: Option<u64>) -> Stack {
    // SAFETY: it has no preconditions.
    let top = unsafe { libc::pthread_self() };
    let end = given_end.unwrap_or_else(|| stack_end(top));
    Stack { bottom: end.saturating_sub(bytes), top }
}

/// The end of the stack that glibc made for a thread, whose descriptor it put in the last page, or
/// just below thread-local storage that reaches into that page.
fn stack_end(descriptor: u64) -> u64 {
    let (mut locals, mut alignment) = (0, 0);
    if crate::agent::system::machine::LOCALS_ABOVE_DESCRIPTOR {
        // SAFETY: that is its type.
        unsafe {
            next!(_dl_get_tls_static_info: fn(*mut u64, *mut u64) -> ())(
                &raw mut locals,
                &raw mut alignment,
            )
        };
    }
    (descriptor + locals + 1).next_multiple_of(system::page_size() as u64)
}
