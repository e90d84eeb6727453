//! Measures CUDA through CUPTI. The driver calls `InitializeInjection` as it starts, because
//! `CUDA_INJECTION64_PATH` names the agent. Only then is CUPTI loaded, with its thread and its heap.
//!
//! A launch's callback captures the path. The records come later, and are joined by correlation ID.

mod cupti;
mod launches;
mod records;

use super::{Interface, OUTER_CALL, hint, ledger};
use crate::agent::loader::modules;
use crate::agent::loader::redirect::{self, Call, Hook};
use crate::agent::record::start_stop;
use crate::agent::system::machine::{Origin, linked_call::observe_with_origin};
use crate::agent::system::recovery::guarded;
use crate::agent::system::text::Text;
use crate::agent::system::{self, process};
use crate::launchers::preload::AGENT_PREFIX;
use crate::{cycles, settings};
use core::cell::UnsafeCell;
use core::ffi::{CStr, c_void};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use cupti::{CallData, Cupti, Failure};

pub static INTERFACE: Interface = Interface::new("cuda", "CUDA", &["libcuda.so", "libcudart"]);

/// Of callbacks: the driver's API, and the runtime's.
const DOMAINS: [u32; 2] = [1, 2];
/// Above the number of any function in either.
const FUNCTION_NUMBERS: u32 = 2048;
/// How the names of functions start, after `cu` or `cuda`.
const LAUNCHING: [&str; 4] = ["Launch", "GraphLaunch", "Memcpy", "Memset"];
const WAITING: [&str; 4] =
    ["DeviceSynchronize", "CtxSynchronize", "StreamSynchronize", "EventSynchronize"];
const ENDING_CONTEXTS: [&str; 4] =
    ["DeviceReset", "CtxDestroy", "DevicePrimaryCtxReset", "DevicePrimaryCtxRelease"];

/// About 1,200 kernels. CUPTI delivers a buffer by itself only when that is full.
const BUFFER_BYTES: usize = 256 << 10;
/// CUPTI drops and counts the records for which it gets no buffer.
const MOST_BUFFERS: u32 = 256;
/// So that a rank that is killed loses little.
const FLUSH_PAUSE_NS: u64 = 500_000_000;
/// Reading the clock is a system call, so it waits for so many cycles: a third of a second at most.
const CLOCK_PAUSE_BITS: u32 = 23;
const FORCED: u32 = 1;
/// What follows a buffer's last record. Any other error is an incomplete record, which hides the rest.
const NO_MORE_RECORDS: u32 = 12;
/// In place of the site of a launch that was made while sampling was stopped. No cell has it.
const STOPPED: u32 = 1;

struct Loaded(UnsafeCell<Option<Cupti>>);
// SAFETY: it is written once, before `OWNER` lets anything read it.
unsafe impl Sync for Loaded {}
static CUPTI: Loaded = Loaded(UnsafeCell::new(None));
/// The process that has subscribed.
static OWNER: AtomicU32 = AtomicU32::new(0);
static BUFFERS: AtomicU32 = AtomicU32::new(0);
static HAS_LAUNCHED: AtomicBool = AtomicBool::new(false);
static HAS_UNREAD_RECORDS: AtomicBool = AtomicBool::new(false);

fn loaded() -> Option<&'static Cupti> {
    // SAFETY: see `Loaded`.
    (OWNER.load(Acquire) != 0).then(|| unsafe { &*CUPTI.0.get() }.as_ref())?
}

/// The driver is not going to call us if the variable was changed or lost on its way here.
pub fn check_injection() {
    let name = settings::CUDA_INJECTION.to_bytes();
    let value = process::environment().find_map(|it| it.strip_prefix(name)?.strip_prefix(b"="));
    let file = value.and_then(|path| path.rsplit(|&byte| byte == b'/').next());
    match file.map(|file| file.starts_with(AGENT_PREFIX.as_bytes())) {
        Some(true) => {}
        Some(false) => complain(["CUDA_INJECTION64_PATH names another tool", "", ". Unset it"]),
        None => complain([
            "CUDA_INJECTION64_PATH did not reach the process",
            "",
            ". Put hpcrun-rs after the launcher",
        ]),
    }
}

fn complain([cause, detail, fix]: [&str; 3]) {
    const START: &str = "CUDA is not measured, because ";
    hint::note(&[START, cause, detail, fix]);
    let parts = ["hpcrun-rs: ", START, cause, detail, fix, "\n"];
    system::write_error(Text::<512>::of(parts.into_iter().flat_map(str::bytes)).as_bytes());
}

/// It always reports success, since the program is to run on in any case.
#[unsafe(export_name = "InitializeInjection")]
extern "C" fn initialize() -> i32 {
    static WAS_TRIED: AtomicBool = AtomicBool::new(false);
    if INTERFACE.is_measured() && process::owns_state() && !WAS_TRIED.swap(true, Relaxed) {
        let outcome = guarded(subscribe).unwrap_or(Err(Failure::NoRoom));
        guarded(|| match outcome {
            Ok(()) => hint::note(&[settings::CUDA_IS_UNTRIED]),
            Err(failure) => complain(failure.explain()),
        });
    }
    1
}

fn subscribe() -> Result<(), Failure> {
    // A stub gives the callback its caller's registers.
    let mut callback = None;
    guarded(|| modules::with_list_locked(|_| callback = redirect::stub_for(observe, 0, ())));
    let (cupti, subscriber) = Cupti::subscribed(callback.ok_or(Failure::NoRoom)?)?;
    guarded(launches::prepare);
    // SAFETY: see `Loaded`.
    unsafe { *CUPTI.0.get() = Some(cupti) };
    OWNER.store(system::pid(), Release);
    // SAFETY: these take plain numbers, functions of the right types and a place for a C string.
    unsafe {
        let recording =
            cupti.check((cupti.register_buffers)(on_request, on_buffer)).and_then(|()| {
                records::KINDS
                    .iter()
                    .try_for_each(|&kind| cupti.check((cupti.enable_records)(kind)))
            });
        recording.inspect_err(|_| _ = (cupti.unsubscribe)(subscriber))?;
        for domain in DOMAINS {
            for number in 1..FUNCTION_NUMBERS {
                let mut name = core::ptr::null();
                if (cupti.function_name)(domain, number, &raw mut name) == 0
                    && !name.is_null()
                    && [launches, waits, ends_context].iter().any(|is| is(CStr::from_ptr(name)))
                {
                    (cupti.enable_callback)(1, subscriber, domain, number);
                }
            }
        }
    }
    super::at_exit(flush_at_exit);
    Ok(())
}

fn is_among(function: &CStr, starts: &[&str]) -> bool {
    // From CUDA 13 on, `<<<...>>>` calls `__cudaLaunchKernel`.
    let name = function.to_bytes();
    let name = name.strip_prefix(b"__").unwrap_or(name);
    let stem = name.strip_prefix(b"cuda").or(name.strip_prefix(b"cu")).unwrap_or(name);
    starts.iter().any(|start| stem.starts_with(start.as_bytes()))
}

fn launches(function: &CStr) -> bool {
    is_among(function, &LAUNCHING) && !is_among(function, &["LaunchHostFunc"])
}

fn waits(function: &CStr) -> bool {
    is_among(function, &WAITING)
}

fn ends_context(function: &CStr) -> bool {
    is_among(function, &ENDING_CONTEXTS)
}

#[unsafe(naked)]
extern "C" fn observe(_: &'static Hook<()>, _: Call) -> usize {
    observe_with_origin!(on_callback)
}

extern "C" fn on_callback(_: &'static Hook<()>, call: Call, origin: &Origin) -> usize {
    on_call(call.argument(3) as *const CallData, origin);
    call.return_with(0)
}

fn on_call(data: *const CallData, origin: &Origin) {
    // SAFETY: CUPTI passes that for both domains, with the function's name.
    let (data, function) = unsafe { (&*data, CStr::from_ptr((*data).function)) };
    let Some(cupti) = loaded().filter(|_| process::is_profiled()) else { return };
    let (outer, is_ending) = (OUTER_CALL.current(), ends_context(function));
    // The depth of calls above the outermost one's site.
    let (depth, site) = outer.map_or((0, 0), |it| ((it.get() >> 32) as u32, it.get() as u32));
    if waits(function) {
        // Ranks that share the device must learn of this work before they end.
        if data.is_exit != 0 && depth == 0 && is_flush_due() {
            // SAFETY: it may be called from such a callback.
            unsafe { (cupti.flush)(0) };
        }
        return;
    }
    if data.is_exit != 0 {
        outer.inspect(|it| it.set(u64::from(depth.saturating_sub(1)) << 32 | u64::from(site)));
        return;
    }
    if depth == 0 && (is_ending || is_flush_due()) {
        // SAFETY: it may be called from such a callback.
        unsafe { (cupti.flush)(0) };
    }
    let site = match depth {
        0 if start_stop::is_stopped() => STOPPED,
        0 if !is_ending => guarded(|| ledger::site(&origin.registers())).unwrap_or(0),
        _ => site,
    };
    outer.inspect(|it| it.set(u64::from(depth.wrapping_add(1)) << 32 | u64::from(site)));
    if !is_ending {
        guarded(|| {
            if launches::site(data.correlation).is_none() {
                launches::remember(data.correlation, site);
            }
            if depth == 0 && site != STOPPED {
                ledger::log().inspect(|log| _ = log.since_delivery.fetch_add(1, Relaxed));
            }
        });
        if site != STOPPED && !HAS_LAUNCHED.load(Relaxed) {
            HAS_LAUNCHED.store(true, Relaxed);
        }
    }
}

fn is_flush_due() -> bool {
    static CHECKED: AtomicU64 = AtomicU64::new(0);
    static FLUSHED_NS: AtomicU64 = AtomicU64::new(0);
    let step = cycles::now() >> CLOCK_PAUSE_BITS;
    if CHECKED.load(Relaxed) == step {
        return false;
    }
    CHECKED.store(step, Relaxed);
    let now_ns = system::clock_ns(libc::CLOCK_MONOTONIC);
    let renew = |last_ns: u64| (now_ns.saturating_sub(last_ns) > FLUSH_PAUSE_NS).then_some(now_ns);
    FLUSHED_NS.fetch_update(Relaxed, Relaxed, renew).is_ok()
}

extern "C" fn on_request(buffer: *mut usize, bytes: *mut usize, most_records: *mut usize) {
    let has_room = BUFFERS.fetch_add(1, Relaxed) < MOST_BUFFERS;
    let new = guarded(|| has_room.then(|| system::map(BUFFER_BYTES, None).ok())?).flatten();
    if new.is_none() {
        BUFFERS.fetch_sub(1, Relaxed);
    }
    // SAFETY: CUPTI passes three places to write to. With 0 it fills the buffer.
    unsafe {
        (*buffer, *bytes) = new.map_or((0, 0), |start| (start, BUFFER_BYTES));
        *most_records = 0;
    }
}

extern "C" fn on_buffer(context: usize, stream: u32, buffer: usize, _: usize, used: usize) {
    if let Some(cupti) = loaded().filter(|_| OWNER.load(Relaxed) == system::pid()) {
        let (mut theirs_ns, mut record, mut taken, mut dropped) = (0, core::ptr::null(), 0, 0);
        // SAFETY: the buffer is one that CUPTI has filled, and each call writes one value.
        unsafe {
            (cupti.timestamp)(&raw mut theirs_ns);
            let offset = system::clock_ns(libc::CLOCK_MONOTONIC).wrapping_sub(theirs_ns);
            let result = loop {
                if used == 0 {
                    break NO_MORE_RECORDS;
                }
                match (cupti.next_record)(buffer, used, &raw mut record) {
                    0 => _ = guarded(|| taken += usize::from(records::take(record, offset))),
                    error => break error,
                }
            };
            HAS_UNREAD_RECORDS.fetch_or(result != NO_MORE_RECORDS, Relaxed);
            (cupti.dropped_records)(context, stream, &raw mut dropped);
        }
        guarded(|| note_delivery(taken, dropped, BUFFERS.load(Relaxed) <= 1));
    }
    if buffer != 0 {
        // SAFETY: `on_request` mapped it, and CUPTI has given it back.
        unsafe { system::unmap(buffer, BUFFER_BYTES) };
        BUFFERS.fetch_sub(1, Relaxed);
    }
}

/// A launch may have no record or many, so the count is exact only when CUPTI holds no more buffers.
fn note_delivery(taken: usize, dropped: usize, is_last: bool) {
    if let Some(log) = HAS_LAUNCHED.load(Relaxed).then(ledger::log).flatten() {
        log.dropped.fetch_add(dropped as u64, Relaxed);
        let is_whole = is_last && !HAS_UNREAD_RECORDS.load(Relaxed);
        let settled = if is_whole { u64::MAX } else { taken.saturating_add(dropped) as u64 };
        _ = log
            .since_delivery
            .fetch_update(Relaxed, Relaxed, |it| Some(it.saturating_sub(settled)));
    }
}

extern "C" fn flush_at_exit(_: *mut c_void) {
    let Some(cupti) = loaded().filter(|_| OWNER.load(Relaxed) == system::pid()) else { return };
    let mut dropped = 0;
    // SAFETY: they take numbers, and a place for one.
    unsafe {
        (cupti.flush)(FORCED);
        (cupti.dropped_records)(0, 0, &raw mut dropped);
    }
    guarded(|| {
        note_delivery(0, dropped, true);
        let is_silent = || ledger::log().is_some_and(|log| log.tallies.load(Relaxed) == 0);
        if HAS_LAUNCHED.load(Relaxed) && is_silent() {
            complain(Failure::Silent.explain());
        }
    });
}
