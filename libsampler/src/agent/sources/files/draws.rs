//! Captures the paths of a random few calls on each file. The collector shares the file's exact counts
//! out among them.

use super::tallies::Tally;
use crate::agent::loader::redirect::Call;
use crate::agent::record::handler::table::mix;
use crate::agent::record::{
    self, Allowance, Choice, Funds, Metric, PerThread, Thread, store, threads,
};
use crate::agent::sources::capture_caller;
use crate::agent::system::process;
use crate::agent::system::recovery::guarded;
use crate::shared::{CALL_PARTS, FileOperation, Label, NOT_A_FILE, ONLY_ITSELF};
use crate::{cycles, metric};
use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;

/// A call's chance goes by its size: its bytes, its cycles, and this for being a call.
const SIZE_OF_A_CALL: u64 = 4096;
/// A call of this size takes far longer than a capture.
const LARGE_SIZE: u64 = 1 << 20;
/// A thread with a tree keeps its memory, and its process waits for the collector when it exits. One
/// whose calls come to less than this is spared that.
const NOTABLE_SIZE: u64 = 256 << 10;
/// Each block is this part of all before it, so draws grow with the logarithm of the calls.
const BLOCKS_IF_AMPLE: u64 = 64;
const BLOCKS_IF_SHORT: u64 = 8;
const RECENT_CALLS: usize = 16;

/// As [`metric::OF_FILES`] lists them, with time in cycles.
static METRICS: [Metric; 4] = [const { Metric::new() }; 4];

struct State {
    /// Half a percent.
    allowance: Allowance<200>,
    size: Cell<u64>,
    /// The fingerprints of calls that were captured.
    recent: [Cell<u64>; RECENT_CALLS],
}

// SAFETY: they are integers, and only the thread itself uses them.
static STATE: PerThread<State> = unsafe { PerThread::new() };

pub fn start() {
    STATE.reserve();
    for (metric, descriptor) in METRICS.iter().zip(&metric::OF_FILES) {
        record::declare_with(metric, descriptor, |record| record.list_always(0));
    }
}

pub fn begin_thread(thread: &'static Thread) {
    STATE.of(thread).inspect(|state| state.size.set(0));
}

/// Call it once for each call that has been counted.
#[inline(always)]
pub fn consider(tally: &'static Tally, bytes: u64, cycles: Option<u64>, call: &Call) {
    let size = bytes.wrapping_add(SIZE_OF_A_CALL).wrapping_add(cycles.unwrap_or(0));
    if !tally.strata.skips(size) {
        draw(tally, size, bytes, cycles, call);
    }
}

#[cold]
#[inline(never)]
fn draw(tally: &'static Tally, size: u64, bytes: u64, cycles: Option<u64>, call: &Call) {
    let counts = &tally.counts;
    if counts.file.load(Relaxed) == NOT_A_FILE || !process::is_profiled() {
        return tally.strata.begin(u64::MAX, 0);
    }
    guarded(|| {
        let (thread, state, now) = (Thread::current()?, STATE.current()?, cycles::now());
        let funds = state.allowance.funds(now);
        let [calls, all_bytes, all_cycles] =
            [&counts.calls, &counts.bytes, &counts.cycles].map(|it| it.load(Relaxed));
        let total = calls
            .saturating_mul(SIZE_OF_A_CALL)
            .saturating_add(all_bytes)
            .saturating_add(all_cycles);
        let blocks = if funds == Funds::Ample { BLOCKS_IF_AMPLE } else { BLOCKS_IF_SHORT };
        // One slow call among a file's first must not hide the next ones.
        let block = if calls < BLOCKS_IF_SHORT { 0 } else { total / blocks };
        let (weight, kind) = match tally.strata.choose(size, block, now) {
            Choice::Itself => (size, ONLY_ITSELF),
            Choice::Drawn(weight) => (weight, 0),
        };
        state.size.update(|it| it.saturating_add(weight));
        let is_notable = state.size.get() >= NOTABLE_SIZE || threads::has_data(thread.record());
        let fingerprint = call.fingerprint();
        counts.fingerprint.store(fingerprint, Relaxed);
        let recent = &state.recent[mix([fingerprint, 0]) as usize % RECENT_CALLS];
        let most = if recent.get() == fingerprint { Funds::Short } else { Funds::Reserve };
        (is_notable && (funds <= most || size >= LARGE_SIZE)).then_some(())?;
        recent.set(fingerprint);

        let mean = || counts.quick_cycles.load(Relaxed) / counts.quick_calls.load(Relaxed).max(1);
        let written =
            if counts.operation.load(Relaxed) == FileOperation::Write as u32 { bytes } else { 0 };
        let amounts = [bytes - written, written, CALL_PARTS, cycles.unwrap_or_else(mean)];
        let key = Label::NumberKey(u64::from(store::region().offset_of(counts)) | kind);
        record::with_recorder_aside(|recorder| {
            let caller = capture_caller(recorder, call);
            let site = recorder.below(caller, key)?;
            for (metric, amount) in METRICS.iter().zip(amounts).filter(|it| it.1 != 0) {
                let share = u128::from(amount) * u128::from(weight) / u128::from(size.max(1));
                recorder.add(site, metric, share as u64)?;
            }
            Some(())
        });
        state.allowance.charge(now);
        Some(())
    });
}
