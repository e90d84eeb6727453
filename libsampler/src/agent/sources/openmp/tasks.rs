//! Has each task start at an entry point of ours, since a waiting thread may be the one to run it.
//!
//! There is one entry point for each construct, so a task's data stays as the compiler laid it out.

use super::handler::{MEMBER, RegionId};
use super::waits;
use crate::agent::loader::redirect::{Call, Hook};
use crate::agent::system::handler::hash;
use crate::agent::system::machine::linked_call::{
    NUMBERED_ENTRY_BYTES, call_linked, numbered_entries,
};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

#[derive(Clone, Copy, PartialEq)]
pub enum TaskCall {
    /// The function comes first, and the value of the `if` clause sixth.
    Gnu,
    /// The function comes first. The call also waits for its tasks.
    GnuLoop,
    /// The function comes sixth.
    Llvm,
}

const SIXTH: usize = 5;
const GNU_LOOP_ARGUMENTS: usize = 11;
const MOST_CONSTRUCTS: usize = 2048;
const MOST_PROBES: usize = 32;

struct Construct {
    function: AtomicUsize,
    /// The return address of the call that creates the tasks. It is written last.
    site: AtomicUsize,
}

static CONSTRUCTS: [Construct; MOST_CONSTRUCTS] =
    [const { Construct { function: AtomicUsize::new(0), site: AtomicUsize::new(0) } }; _];

pub extern "C" fn on_create(hook: &'static Hook<TaskCall>, call: Call) -> usize {
    let in_region = MEMBER.current().is_some_and(|it| it.region.get() != RegionId::NONE);
    let is_plain_call = hook.data == TaskCall::Gnu && call.argument(SIXTH) as u8 == 0;
    if !in_region || is_plain_call {
        return hook.target;
    }
    let index = if hook.data == TaskCall::Llvm { SIXTH } else { 0 };
    let Some(number) = number_of(call.argument(index), call.return_address()) else {
        return hook.target;
    };
    let entry = entries as *const () as usize + number * NUMBERED_ENTRY_BYTES;
    // SAFETY: the entry point does what the function does.
    unsafe { *call.argument_place(index) = entry };
    match hook.data {
        TaskCall::GnuLoop => waits::idle_during(call, hook.target, GNU_LOOP_ARGUMENTS),
        _ => hook.target,
    }
}

/// Threads that meet a construct at the same moment may each take a number for it.
fn number_of(function: usize, site: usize) -> Option<usize> {
    let first = hash(site, MOST_CONSTRUCTS.ilog2());
    (first..first + MOST_PROBES).map(|number| number % MOST_CONSTRUCTS).find(|&number| {
        let construct = &CONSTRUCTS[number];
        match construct.site.load(Acquire) {
            0 => (construct.function.compare_exchange(0, function, Relaxed, Relaxed))
                .inspect(|_| construct.site.store(site, Release))
                .is_ok(),
            known => known == site && construct.function.load(Relaxed) == function,
        }
    })
}

#[unsafe(naked)]
extern "C" fn entries() {
    numbered_entries!(MOST_CONSTRUCTS, run_task)
}

extern "C" fn run_task(first: usize, second: usize, number: usize) -> usize {
    let construct = &CONSTRUCTS[number % MOST_CONSTRUCTS];
    let (function, site) = (construct.function.load(Relaxed), construct.site.load(Relaxed));
    let region = MEMBER.current().map_or(RegionId::NONE, |member| member.region.get());
    let mut registers = [0; _];
    (registers[0], registers[1]) = (first, second);
    let status = super::status().map(|status| (status, status.set_idle(false)));
    // SAFETY: it is the call that the runtime would have made.
    let result = unsafe { call_linked(function, &registers, core::ptr::null(), 0, region.0, site) };
    status.map(|(status, was_idle)| status.set_idle(was_idle));
    result
}
