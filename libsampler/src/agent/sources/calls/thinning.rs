//! Looks at only some of the calls of a site, once a thread calls so often that counting them all
//! would slow it.

use super::{STATE, Tally};
use crate::agent::loader::redirect::{Call, Hook};
use crate::agent::record::store;
use crate::agent::system::handler::hash;
use crate::agent::system::machine::{PASSES, Pass, cycles_per_microsecond};
use crate::cycles;
use crate::shared::Limit;
use core::cell::Cell;

/// A site is looked at after each so many calls. With fewer, its count is always exact.
const MILESTONE: u64 = 1 << 16;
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
    has_passes: Cell<bool>,
    /// For each of the thread's passes, where its calls were counted in advance.
    holders: [Cell<Option<Tally>>; PASSES],
}

impl Thinning {
    /// For a new thread, or one in a forked child.
    pub fn reset(&self) {
        if self.exact_until.get() != 0 {
            self.exact_until.set(0);
            self.thinned_until.set(0);
            self.is_needed.set(false);
            self.has_passes.set(false);
            self.holders.iter().for_each(|holder| holder.set(None));
            (0..PASSES).for_each(|number| Pass::entry(number).set(Pass::default()));
        }
    }

    fn withdraw(&self, number: usize) {
        let unused = Pass::entry(number).take().calls;
        self.holders[number % PASSES]
            .take()
            .inspect(|tally| tally.add(u64::from(unused).wrapping_neg()));
    }
}

/// Takes back the calls that the calling thread was let make, and has not made.
#[inline(always)]
pub fn settle() {
    if let Some(thinning) = STATE.current().map(|it| &it.thinning).filter(|it| it.has_passes.get())
    {
        thinning.has_passes.set(false);
        (0..PASSES).for_each(|number| thinning.withdraw(number));
    }
}

/// Adds to an account. Returns by how many microseconds it is then ahead of the clock.
fn charge(account: &Cell<u64>, now: u64, microseconds: u64) -> u64 {
    account.update(|until| until.max(now) + microseconds * cycles_per_microsecond());
    (account.get() - now) / cycles_per_microsecond().max(1)
}

/// For a call that has been counted. Returns how many more it lets go by.
#[inline(always)]
pub fn review<T>(hook: &Hook<T>, call: &Call, tally: Tally) -> u64 {
    let calls = tally.calls.add(0);
    if calls.is_multiple_of(MILESTONE) && is_too_frequent() {
        hook.honour_passes();
    }
    if hook.honours_passes() { give_pass(call, tally, calls).unwrap_or(0) } else { 0 }
}

#[cold]
#[inline(never)]
fn is_too_frequent() -> bool {
    let Some(thinning) = STATE.current().map(|it| &it.thinning) else { return false };
    let earned_us = MILESTONE / EXACT_CALLS_PER_MICROSECOND;
    let is_ahead = charge(&thinning.exact_until, cycles::now(), earned_us) > EXACT_LEAD_US;
    if is_ahead && !thinning.is_needed.replace(true) {
        store::reached(Limit::FrequentCalls);
    }
    is_ahead
}

/// The call stands for those that it lets pass. Their number is random, or they could fall in step
/// with a loop's sizes.
#[inline(never)]
fn give_pass(call: &Call, tally: Tally, calls: u64) -> Option<u64> {
    let thinning = Some(&STATE.current()?.thinning).filter(|it| it.is_needed.get())?;
    let (number, place) = (Pass::number(call.return_address()), call.return_address() as u32);
    let earlier = Pass::entry(number).get();
    // Once a site has an entry, its calls of every size go by, so each must stand for others.
    if calls < MILESTONE && earlier.place != place {
        return None;
    }
    let now = cycles::now();
    let dice = hash(now as usize, u32::BITS) as u64;
    if earlier.calls > 0 && !dice.is_multiple_of(TAKEOVER_ODDS) {
        return None;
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
        thinning.has_passes.set(true);
        tally.add_estimate(passed);
    }
    Some(passed)
}
