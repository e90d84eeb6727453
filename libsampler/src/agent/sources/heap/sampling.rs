//! Chooses allocations in proportion to their sizes.

use super::blocks::Block;
use super::paths;
use crate::agent::loader::redirect::Call;
use crate::agent::record::{
    Allowance, Choice, Funds, PerThread, Strata, Thread, start_stop, store,
};
use crate::agent::system::process;
use crate::shared::{CALL_PARTS, USUAL_HEAP_PERIOD};
use crate::{cycles, settings};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Unless the user names it, the period grows so that the live heap is about so many periods at most.
const MOST_LIVE_PERIODS: u64 = 4096;
const NOT_WANTED: u64 = u64::MAX;

/// The period that the user named, or 0.
static NAMED_PERIOD: AtomicU64 = AtomicU64::new(0);

struct State {
    strata: Strata,
    /// Five percent, which only a thread that does little but allocate reaches.
    allowance: Allowance<20>,
}

// SAFETY: they are integers, and only the thread itself uses them.
static STATE: PerThread<State> = unsafe { PerThread::new() };

/// Returns whether the heap is wanted.
pub fn start() -> bool {
    NAMED_PERIOD.store(process::settings().number(settings::HEAP).unwrap_or(NOT_WANTED), Relaxed);
    if is_wanted() {
        STATE.reserve();
        store::header().heap.period.store(period(Funds::Ample), Relaxed);
    }
    is_wanted()
}

pub fn is_wanted() -> bool {
    NAMED_PERIOD.load(Relaxed) != NOT_WANTED
}

fn period(funds: Funds) -> u64 {
    let by_cost = match funds {
        Funds::Ample | Funds::Short => USUAL_HEAP_PERIOD,
        Funds::Reserve => 4 * USUAL_HEAP_PERIOD,
        Funds::Spent => 16 * USUAL_HEAP_PERIOD,
    };
    match NAMED_PERIOD.load(Relaxed) {
        0 => by_cost
            .max((store::header().heap.live.load(Relaxed) / MOST_LIVE_PERIODS).next_power_of_two()),
        named => named,
    }
}

pub fn begin_thread(thread: &'static Thread) {
    STATE.of(thread).inspect(|state| state.strata.begin(period(Funds::Ample), cycles::now()));
}

#[inline(always)]
pub fn skips(size: u64) -> bool {
    STATE.current().is_none_or(|state| state.strata.skips(size))
}

/// For an allocation that was not skipped. `address` is 0 if it failed.
pub fn sample(address: u64, size: u64, call: &Call) -> Option<Block> {
    let state = STATE.current().filter(|_| address != 0 && process::owns_state())?;
    let now = cycles::now();
    let weight = match state.strata.choose(size, period(state.allowance.funds(now)), now) {
        Choice::Itself => size,
        Choice::Drawn(weight) => weight,
    };
    (weight != 0 && !start_stop::is_stopped()).then_some(())?;
    let path = paths::capture(call)?;
    state.allowance.charge(now);
    paths::add_allocated(
        path,
        weight,
        weight.saturating_mul(CALL_PARTS) / size.max(1),
        weight != size,
    );
    Some(Block { address, size, weight, path })
}
