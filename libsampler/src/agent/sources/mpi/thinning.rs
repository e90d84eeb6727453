//! Looks at only some of the calls of a site, once a thread calls so often that counting them all
//! would slow it.

use super::arguments::Arguments;
use super::payload;
use super::sites::{SITES, Tally};
use super::table::Effect;
use super::wrapper::{self, Route, Wrapper};
use crate::agent::loader::redirect::{Call, Hook};
use crate::agent::record::store;
use crate::agent::system::machine::{PASSES, Pass, cycles_per_microsecond};
use crate::cycles;
use crate::shared::Limit;
use core::cell::Cell;

/// A site is looked at after each so many calls. With fewer, its count is always exact.
pub const MILESTONE: u64 = 1 << 16;
/// Counting a call takes under 10 ns, which is 2% of the time between calls at this rate.
const EXACT_CALLS_PER_MICROSECOND: u64 = 2;
/// A thread may run ahead of that rate by a million calls, which cost it a few milliseconds.
const EXACT_LEAD_US: u64 = 16 * MILESTONE / EXACT_CALLS_PER_MICROSECOND;
/// The same for the calls that are looked at afterwards. They take longer, as they read the clock.
const THINNED_INTERVAL_US: u64 = 8;
const THINNED_LEAD_US: u64 = 1024 * THINNED_INTERVAL_US;
const MOST_PASSED: u64 = 1023;
/// Of two sites that need one entry, the second takes it over once in so many calls.
const TAKEOVER_ODDS: u64 = 256;

/// One thread's accounts. Each is the time, in cycles, by which it will have earned what it has had.
pub struct Thinning {
    exact_until: Cell<u64>,
    thinned_until: Cell<u64>,
    is_needed: Cell<bool>,
    /// For each of the thread's passes, where its calls were counted in advance.
    holders: [Cell<Option<Tally>>; PASSES],
}

impl Thinning {
    /// For a new thread, or one in a forked child.
    pub fn reset(&self) {
        self.exact_until.set(0);
        self.thinned_until.set(0);
        if self.is_needed.replace(false) {
            self.holders.iter().for_each(|holder| holder.set(None));
            (0..PASSES).for_each(|number| Pass::entry(number).set(Pass::default()));
        }
    }

    /// Takes back the calls that the calling thread was let make, and has not made.
    pub fn settle(&self) {
        (0..PASSES).filter(|_| self.is_needed.get()).for_each(|number| self.withdraw(number));
    }

    fn withdraw(&self, number: usize) {
        let unused = Pass::entry(number).take().calls;
        self.holders[number].take().inspect(|tally| tally.take_back(unused.into()));
    }
}

/// Adds to an account. Returns by how many microseconds it is then ahead of the clock.
fn charge(account: &Cell<u64>, now: u64, microseconds: u64) -> u64 {
    account.update(|until| until.max(now) + microseconds * cycles_per_microsecond());
    (account.get() - now) / cycles_per_microsecond().max(1)
}

/// For a call that brought its site's count to a multiple of [`MILESTONE`].
#[cold]
#[inline(never)]
pub extern "C" fn at_milestone(hook: &'static Hook<Wrapper>) -> usize {
    let earned_us = MILESTONE / EXACT_CALLS_PER_MICROSECOND;
    if let (Route::Direct, Effect::None) = (hook.data.route, hook.data.function.row.effect)
        && let Some(sites) = SITES.current()
        && charge(&sites.thinning.exact_until, cycles::now(), earned_us) > EXACT_LEAD_US
    {
        hook.thin_with(observe_some);
        if !sites.thinning.is_needed.replace(true) {
            store::reached(Limit::FrequentCalls);
        }
    }
    hook.target
}

/// The call stands for those that it lets pass. Their number is random, or they could fall in step
/// with a loop's sizes.
extern "C" fn observe_some(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    let arguments = Arguments { call: &call, wrapper: &hook.data };
    let Some((tally, calls)) = wrapper::count(arguments, payload::bytes(arguments)) else {
        return hook.target;
    };
    let Some(thinning) = SITES.current().map(|it| &it.thinning).filter(|it| it.is_needed.get())
    else {
        return wrapper::go_on(hook, calls);
    };
    let (number, place) = (Pass::number(call.return_address()), call.return_address() as u32);
    let earlier = Pass::entry(number).get();
    // Once a site has an entry, its calls of every size go by, so each must stand for others.
    if calls < MILESTONE && earlier.place != place {
        return hook.target;
    }
    let now = cycles::now();
    let dice = super::hash(now as usize, u32::BITS) as u64;
    if earlier.calls > 0 && !dice.is_multiple_of(TAKEOVER_ODDS) {
        return hook.target;
    }
    let ahead_us = charge(&thinning.thinned_until, now, THINNED_INTERVAL_US);
    let most = (ahead_us.saturating_sub(THINNED_LEAD_US) / THINNED_INTERVAL_US).min(MOST_PASSED);
    if most == MOST_PASSED {
        thinning.thinned_until.update(|it| it - THINNED_INTERVAL_US * cycles_per_microsecond());
    }
    thinning.withdraw(number);
    let passed = (dice * (most + 1)) >> u32::BITS;
    Pass::entry(number).set(Pass { place, calls: passed as u32 });
    if passed > 0 {
        thinning.holders[number].set(Some(tally));
        tally.add_estimate(passed);
    }
    hook.target
}
