//! Starts sampling in the threads that libc makes, without `pthread_create`, for `SIGEV_THREAD`.
//!
//! The timer's value must reach the program's function as it is, so each function gets an entry
//! point of its own.

use super::thread_life::{self, Launch, Routine};
use super::threads::stack_of;
use crate::agent::loader::libc_originals::next;
use crate::agent::record::Thread;
use crate::agent::system::process;
use core::ffi::c_void;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// `struct sigevent` as `SIGEV_THREAD` uses it.
#[derive(Clone, Copy)]
#[repr(C)]
struct Event {
    _value: usize,
    _signal: i32,
    notify: i32,
    function: usize,
    attributes: *const libc::pthread_attr_t,
    _padding: [u64; 4],
}

const ADDRESS_BITS: u32 = 48;
const STACK_UNIT: u64 = 4096;

const ENTRIES: [Routine; 8] = [
    enter::<0>, enter::<1>, enter::<2>, enter::<3>, enter::<4>, enter::<5>, enter::<6>, enter::<7>,
];
/// Each entry's function, with the size of its stack in the bits that addresses leave free.
static FUNCTIONS: [AtomicU64; ENTRIES.len()] = [const { AtomicU64::new(0) }; _];

unsafe extern "C" fn enter<const ENTRY: usize>(value: *mut c_void) -> *mut c_void {
    let (routine, argument) = prepare(FUNCTIONS[ENTRY].load(Relaxed), value);
    // SAFETY: the two belong together. This is a tail call, so it leaves no frame.
    unsafe { routine(argument) }
}

#[inline(never)]
fn prepare(function: u64, argument: *mut c_void) -> (Routine, *mut c_void) {
    let (address, units) = (function & ((1 << ADDRESS_BITS) - 1), function >> ADDRESS_BITS);
    // SAFETY: it is the program's function, whose result nobody reads.
    let routine = unsafe { core::mem::transmute::<u64, Routine>(address) };
    // Before glibc 2.34, such a thread comes from the agent's `pthread_create` after all.
    if Thread::current().is_some() {
        return (routine, argument);
    }
    let stack_bytes = units * STACK_UNIT;
    let launch = Launch { routine, argument, stack_bytes, stack_top: None, mask_differs: false };
    thread_life::prepare(launch).map_or((routine, argument), |state| {
        (thread_life::run as Routine, core::ptr::from_ref(state).cast_mut().cast())
    })
}

/// `None` if the threads have to go unsampled.
///
/// # Safety
/// The event's attributes must be null or valid.
unsafe fn diverted(event: Event) -> Option<Event> {
    // SAFETY: the caller's promise.
    let (stack_bytes, None) = (unsafe { stack_of(event.attributes) }) else { return None };
    let units = (stack_bytes / STACK_UNIT).min(u16::MAX.into());
    let function = units << ADDRESS_BITS | event.function as u64;
    let entry = FUNCTIONS.iter().position(|entry| {
        entry
            .compare_exchange(0, function, Relaxed, Relaxed)
            .err()
            .is_none_or(|had| had == function)
    })?;
    Some(Event { function: ENTRIES[entry] as usize, ..event })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_create(clock: i32, event: *const Event, id: *mut c_void) -> i32 {
    // SAFETY: that is its type, and the arguments are the program's.
    unsafe {
        let in_thread = event.as_ref().filter(|event| event.notify == libc::SIGEV_THREAD);
        let ours = in_thread.filter(|_| process::owns_state()).and_then(|&event| diverted(event));
        let event = ours.as_ref().map_or(event, core::ptr::from_ref);
        next!(timer_create: fn(i32, *const Event, *mut c_void) -> i32)(clock, event, id)
    }
}
