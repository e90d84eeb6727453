//! What the sources that count calls have in common: exact counts for each call site, and the whole
//! paths of a random few, among which the collector shares those counts out.

mod draws;
mod sites;
mod thinning;
mod traffic;

pub use draws::Drawn;
pub use sites::{Site, Tally};
pub use thinning::{review, settle};
pub use traffic::{Direction, Traffic};

use super::handler::{Links, Sampler};
use super::{Change, Source};
use crate::agent::loader::redirect::{Call, Hook};
use crate::agent::record::handler::table::Table;
use crate::agent::record::{Allowance, Metric, PerThread, Thread};
use thinning::Thinning;

/// The data of a hook whose calls are counted.
pub trait Operation: 'static {
    const METRICS: &'static Metrics;

    fn name(&self) -> impl Iterator<Item = u8> + Clone;
}

pub struct Metrics {
    pub calls: Metric,
    pub bytes: Metric,
}

impl Metrics {
    pub const fn new() -> Self {
        Self { calls: Metric::new(), bytes: Metric::new() }
    }
}

struct State {
    /// By return address and hook, since one instruction may call several functions.
    sites: Table<Site, 128>,
    /// By rank.
    traffic: Table<Traffic, 32>,
    thinning: Thinning,
    /// For draws: half a percent, once they have taken a few milliseconds.
    allowance: Allowance<200, 3000>,
}

// SAFETY: zeros are no sites, and only the thread itself uses them.
static STATE: PerThread<State> = unsafe { PerThread::new() };

pub struct Calls;

impl Links for Calls {}
impl Sampler for Calls {}

impl Source for Calls {
    fn start() {
        STATE.reserve();
        traffic::declare();
    }

    fn on_thread(thread: &'static Thread, change: Change) {
        match (STATE.of(thread), change) {
            (Some(state), Change::Began) => {
                state.sites.clear();
                state.traffic.clear();
                state.thinning.reset();
                state.allowance.reset();
            }
            (_, Change::Ending) => settle(),
            _ => {}
        }
    }
}

/// Counts a call whose size is known.
#[inline(always)]
pub fn count<T: Operation>(hook: &'static Hook<T>, call: &Call, bytes: u64) -> Option<Tally> {
    Site::of(hook, call.return_address())?.count::<T>(call, bytes)
}

/// The same for a call that nothing else depends on, so that the next ones from its site may go by
/// unseen if they are very frequent. Returns for how many calls it stands.
#[inline(always)]
pub fn count_or_estimate<T: Operation>(hook: &'static Hook<T>, call: &Call, bytes: u64) -> u64 {
    count(hook, call, bytes).map_or(0, |tally| 1 + review(hook, call, tally))
}
