//! Starts sampling in each new thread.

use super::process_life;
use super::thread_life::{self, Launch, Routine};
use crate::agent::loader::libc_originals::next;
use crate::agent::record::store;
use crate::agent::system::handler::local;
use crate::agent::system::recovery::guarded;
use crate::agent::system::{self, process};
use crate::shared::Limit;
use core::ffi::c_void;
use core::mem::MaybeUninit;
use libc::{pthread_attr_t, pthread_t};

/// The size of the stack that these attributes give, and its end if the program provides it.
///
/// # Safety
/// `attributes` must be null or valid.
pub unsafe fn stack_of(attributes: *const pthread_attr_t) -> (u64, Option<u64>) {
    let mut usual = MaybeUninit::<pthread_attr_t>::zeroed();
    let (mut size, mut start, mut given_size) = (0, 0, 0);
    // SAFETY: those are their types. Usual attributes own nothing that would need destroying.
    unsafe {
        if attributes.is_null() {
            next!(pthread_attr_init: fn(*mut pthread_attr_t) -> i32)(usual.as_mut_ptr());
        }
        let attributes = if attributes.is_null() { usual.as_ptr() } else { attributes };
        next!(pthread_attr_getstacksize: fn(*const pthread_attr_t, *mut u64) -> i32)(
            attributes,
            &raw mut size,
        );
        next!(pthread_attr_getstack: fn(*const pthread_attr_t, *mut u64, *mut u64) -> i32)(
            attributes,
            &raw mut start,
            &raw mut given_size,
        );
    }
    // With no stack provided, glibc reports one that ends at address 0.
    (size, Some(start.wrapping_add(given_size)).filter(|&end| start != 0 && end != 0))
}

/// `create` gets the routine and argument to use, and returns 0 if it made the thread.
///
/// # Safety
/// `attributes` must be null or valid.
unsafe fn create_sampled(
    attributes: *const pthread_attr_t,
    (routine, argument): (Routine, *mut c_void),
    create: impl Fn(Routine, *mut c_void) -> i32,
) -> i32 {
    process_life::start_for_thread();
    let prepared = process::owns_state().then(|| {
        // SAFETY: the caller's promise.
        let (stack_bytes, stack_top) = unsafe { stack_of(attributes) };
        thread_life::prepare(Launch {
            routine,
            argument,
            stack_bytes,
            stack_top,
            mask_differs: local().mask_differs.get(),
        })
    });
    let Some(state) = prepared.flatten() else { return create(routine, argument) };
    let result = create(thread_life::run, core::ptr::from_ref(state).cast_mut().cast());
    if result == 0 {
        return 0;
    }
    state.cancel();
    // Our address space may be what it lacked.
    let is_limited = system::limit(libc::RLIMIT_AS).rlim_cur != libc::RLIM_INFINITY;
    if is_limited && guarded(store::shrink_to_contents) == Some(true) {
        store::reached(Limit::Threads);
        return create(routine, argument);
    }
    result
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    id: *mut pthread_t,
    attributes: *const pthread_attr_t,
    routine: Routine,
    argument: *mut c_void,
) -> i32 {
    // SAFETY: that is its type, and the arguments are the program's.
    unsafe {
        let real = next!(pthread_create: fn(*mut pthread_t, *const pthread_attr_t, Routine, *mut c_void) -> i32);
        create_sampled(attributes, (routine, argument), |routine, argument| {
            real(id, attributes, routine, argument)
        })
    }
}

/// C11's routines return an `int`, in the register that a pointer would be in.
#[unsafe(no_mangle)]
unsafe extern "C" fn thrd_create(
    id: *mut pthread_t,
    routine: Routine,
    argument: *mut c_void,
) -> i32 {
    // SAFETY: that is its type, and the arguments are the program's.
    unsafe {
        let real = next!(thrd_create: fn(*mut pthread_t, Routine, *mut c_void) -> i32);
        create_sampled(core::ptr::null(), (routine, argument), |routine, argument| {
            real(id, routine, argument)
        })
    }
}
