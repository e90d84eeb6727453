//! The calls with which a program forbids itself what the agent needs, or chooses who may inspect it.

use super::process_life;
use crate::agent::system::handler::seccomp::{self, NewFilter};
use crate::agent::system::recovery::guarded;
use crate::agent::system::{self, process};
use crate::bpf::{LONGEST_FILTER, Verdict};
use crate::settings;
use core::ffi::{CStr, c_char};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Without these, a sample or one of the program's own signals could not be handled.
const NEEDED_FOR_SIGNALS: [i64; 2] = [libc::SYS_rt_sigreturn, libc::SYS_rt_sigprocmask];
const PR_SET_TSC: i32 = 26;
const PR_TSC_SIGSEGV: usize = 2;

/// A filter outlasts `exec`, and the agent in the next program would know nothing of it.
static ENDANGERS_SUCCESSORS: AtomicBool = AtomicBool::new(false);

super::export_observed!(|[option, second, third]| before_prctl(option, second, third) => prctl);

pub fn before_prctl(option: usize, second: usize, third: usize) {
    match (option as i32, second as u32) {
        (libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_STRICT) => confine(NewFilter::STRICT),
        (libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER) => before_filter(third),
        (PR_SET_TSC, _) if second == PR_TSC_SIGSEGV => {
            process_life::stop_for_good("it forbade itself to read the processor's clock")
        }
        (libc::PR_SET_PTRACER, _) => process_life::leave_ptracer_to_program(),
        _ => {}
    }
}

pub fn before_seccomp(operation: usize, flags: usize, program: usize) {
    // Libraries ask what the kernel supports by calls that are bound to fail.
    match (operation as u32, flags as u32, program) {
        (libc::SECCOMP_SET_MODE_STRICT, 0, 0) => confine(NewFilter::STRICT),
        (libc::SECCOMP_SET_MODE_FILTER, ..) => before_filter(program),
        _ => {}
    }
}

fn before_filter(program: usize) {
    // SAFETY: the kernel is about to read the same, and a null pointer is how libraries make it fail.
    let Some(program) = (unsafe { (program as *const libc::sock_fprog).as_ref() }) else { return };
    let (first, len) = (program.filter.cast::<u64>(), usize::from(program.len));
    if !first.is_null() && (1..=LONGEST_FILTER).contains(&len) {
        // SAFETY: as above.
        confine(NewFilter::copy((0..len).map(|at| unsafe { first.add(at).read_unaligned() })));
    }
}

fn confine(filter: NewFilter) {
    // Whatever becomes of this part, the filter must be obeyed.
    guarded(|| {
        if NEEDED_FOR_SIGNALS.iter().any(|&call| filter.worst_verdict(call) != Verdict::Allowed) {
            process_life::stop_for_good("its seccomp filter allows no signal handler");
        }
        if system::CALLS.iter().any(|&call| filter.worst_verdict(call) == Verdict::Harmful) {
            ENDANGERS_SUCCESSORS.store(true, Relaxed);
        }
    });
    filter.obey();
    // SAFETY: it is the process's own list.
    unsafe { protect_successor(process::environment_list()) };
}

/// Empties the settings in an environment for `exec`, if the agent must not start there.
///
/// # Safety
/// The list must be null, or one that `exec` could take.
pub unsafe fn protect_successor(list: *const *const c_char) {
    if !seccomp::is_confined() || !ENDANGERS_SUCCESSORS.load(Relaxed) || list.is_null() {
        return;
    }
    // SAFETY: the caller's promise. Our entry is the kernel's or a copy of it, so it can be written.
    unsafe {
        for entry in (0..).map(|index| *list.add(index)).take_while(|entry| !entry.is_null()) {
            let rest = CStr::from_ptr(entry).to_bytes().strip_prefix(settings::VARIABLE.as_bytes());
            if let Some([b'=', _, ..]) = rest {
                *entry.cast_mut().add(settings::VARIABLE.len() + 1) = 0;
            }
        }
    }
}
