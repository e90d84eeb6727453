//! Learns a command's times when it has ended, on whatever thread the driver calls back.

use super::super::ledger;
use super::Wrapped;
use crate::agent::loader::libc_originals::next;
use crate::agent::loader::redirect::Hook;
use crate::agent::system::machine::stubs::STUB_COUNT;
use crate::agent::system::recovery::guarded;
use crate::agent::system::{self, process};
use crate::shared::{DeviceLog, DeviceRecord, DeviceSpan, LARGEST_REGION};
use core::ffi::{c_char, c_void};
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

/// The callback's one word holds the hook, the tally, and the low bits of the time of the call. So a
/// command in flight takes no memory of ours.
const HOOK_BITS: u32 = STUB_COUNT.ilog2();
const TALLY_STEP: u32 = 64;
const TALLY_BITS: u32 = (LARGEST_REGION as u32 / TALLY_STEP).ilog2();
const TIME_SHIFT: u32 = 7;
/// Over four minutes.
const TIME_WRAP_NS: u64 = 1 << (u64::BITS - HOOK_BITS - TALLY_BITS + TIME_SHIFT);

/// Two clocks drift apart by less than this part of the time.
const DRIFT_DIVISOR: u64 = 10_000;
/// A driver calls back within this time of a command's end.
const LAST_CALLBACK_NS: u64 = 100_000_000;

/// Callbacks may come after the program has closed the library, or has begun to exit.
pub fn prepare(function: usize) {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    if IS_DONE.swap(true, Relaxed) {
        return;
    }
    // SAFETY: those are their types, and zeros are a valid record.
    unsafe {
        let mut found: libc::Dl_info = core::mem::zeroed();
        if next!(dladdr: fn(usize, *mut libc::Dl_info) -> i32)(function, &raw mut found) > 0 {
            let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
            next!(dlopen: fn(*const c_char, i32) -> usize)(found.dli_fname, flags);
        }
    }
    super::super::at_exit(await_callbacks);
}

extern "C" fn await_callbacks(_: *mut c_void) {
    let pause = |log: &DeviceLog| {
        let now_ns = || system::clock_ns(libc::CLOCK_MONOTONIC);
        let deadline_ns = now_ns() + LAST_CALLBACK_NS;
        while log.delivered.load(Relaxed) < log.promised.load(Relaxed) && now_ns() < deadline_ns {
            system::wait_while(&AtomicU32::new(0), 0, now_ns() + LAST_CALLBACK_NS / 100);
        }
    };
    guarded(|| process::owns_state().then(ledger::log).flatten().map(pause));
}

/// Takes over one reference to the event. `queued_ns` is from just before the command's call.
pub fn follow(hook: &Hook<Wrapped>, event: usize, tally: Option<u32>, queued_ns: u64) {
    let (library, log) = (&hook.data.library, ledger::log());
    if let Some((tally, log)) = tally.zip(log) {
        let word = (queued_ns >> TIME_SHIFT << TALLY_BITS | u64::from(tally / TALLY_STEP))
            << HOOK_BITS
            | hook.number() as u64;
        log.promised.fetch_add(1, Relaxed);
        if library.call_when_complete(event, on_complete, word) {
            return;
        }
        log.delivered.fetch_add(1, Relaxed);
    }
    ledger::count_dropped(1);
    library.release(event);
}

extern "C" fn on_complete(event: usize, status: i32, word: u64) {
    // SAFETY: `follow` packed the number of such a hook.
    let library = &unsafe { Hook::<Wrapped>::numbered(word as usize % STUB_COUNT) }.data.library;
    let times = (status == 0).then(|| library.times(event)).flatten();
    library.release(event);
    let tally = (word >> HOOK_BITS) as u32 % (1 << TALLY_BITS) * TALLY_STEP;
    let called_ns = word >> (HOOK_BITS + TALLY_BITS) << TIME_SHIFT;
    guarded(|| {
        let counted = times.and_then(|times @ [_, start, end]| {
            let offset = clock_offset(ledger::device_of(tally)?, times, called_ns);
            let [start_ns, end_ns] = [start, end].map(|time| time.wrapping_add(offset));
            ledger::add_span(DeviceSpan { tally, start_ns, end_ns })
        });
        // A command that failed has not run.
        ledger::count_dropped((counted.is_none() && status == 0).into());
        ledger::log().map(|log| log.delivered.fetch_add(1, Relaxed))
    });
}

/// What turns the device's clock into ours. A command is queued after its call began and ends before
/// its callback, so each one bounds that from both sides. The best lower bound so far is used.
fn clock_offset(device: &DeviceRecord, [queued, _, end]: [u64; 3], low_bits_ns: u64) -> u64 {
    let now_ns = system::clock_ns(libc::CLOCK_MONOTONIC);
    let most = now_ns.wrapping_sub(end);
    // The other half of the range allows for drift during a long wait in the queue.
    let latest_call_ns = queued.wrapping_add(most).wrapping_add(TIME_WRAP_NS / 2);
    let called_ns =
        latest_call_ns.wrapping_sub(latest_call_ns.wrapping_sub(low_bits_ns) % TIME_WRAP_NS);
    let below_most = |offset: u64| (most.wrapping_sub(offset) as i64).max(0) as u64;
    let mut gap_ns = below_most(called_ns.wrapping_sub(queued));
    if let set_ns @ 1.. = device.clock_set_ns.swap(now_ns, Relaxed) {
        let drift_ns = now_ns.saturating_sub(set_ns) / DRIFT_DIVISOR;
        gap_ns =
            gap_ns.min(below_most(device.clock_offset_ns.load(Relaxed).wrapping_sub(drift_ns)));
    }
    device.clock_offset_ns.store(most.wrapping_sub(gap_ns), Relaxed);
    most.wrapping_sub(gap_ns)
}
