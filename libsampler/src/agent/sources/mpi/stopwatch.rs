//! Times the calls in which a thread may wait for another rank, unless they come too fast.

use super::handler::ANY_HURRY;
use crate::agent::record::Thread;
use crate::agent::sources::calls;
use crate::agent::system::handler::local;
use crate::agent::system::machine::cycles_per_microsecond;
use crate::cycles;
use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;

/// Timing a call takes about 1% of this. Calls that follow faster for longer than the lead have no
/// room for waits, and go untimed until the next sample. A few after that are always timed.
const INTERVAL_US: u64 = 4;
const LEAD_US: u64 = 2048 * INTERVAL_US;
const AFTER_SAMPLE_US: u64 = 16 * INTERVAL_US;
/// A length is negligible beside one that is so many times as long.
const STALL_DIVISOR: u64 = 4;

/// One thread's. It starts as zeros.
pub struct Stopwatch {
    /// One more than the thread's count of samples when it stopped timing.
    hurried_at: Cell<u64>,
    /// When it will have earned the timing that it has had.
    earned_at: Cell<u64>,
    /// The calls that have gone untimed since.
    skipped: Cell<u64>,
    polling_since: Cell<u64>,
    /// Its latest stall, and the like among the calls since, which were too short to take its place.
    stalls: Cell<[Stall; 2]>,
    /// When its first timed call began, and its last collective that all had to come to ended.
    pub first: Cell<u64>,
    pub synchronised: Cell<u64>,
}

/// The thread's latest stay in MPI that was long for its distance.
#[derive(Clone, Copy, Default)]
pub struct Stall {
    pub end: u64,
    pub length: u64,
    /// The offset of a cell at the longest call's site.
    pub site: u32,
}

impl Stall {
    /// `None` if the call changes nothing. A short one does not extend it, since work lay between.
    #[inline(always)]
    fn after(self, entered: u64, left: u64, site: u32) -> Option<Self> {
        let (length, gap) = (left - entered, entered.saturating_sub(self.end));
        if gap <= length / STALL_DIVISOR {
            let site = if length > self.length / STALL_DIVISOR { site } else { self.site };
            let added = left.saturating_sub(self.end.max(entered));
            return Some(Self { end: left, length: self.length.wrapping_add(added), site });
        }
        let is_outdone = gap > self.length / STALL_DIVISOR && length >= gap / STALL_DIVISOR;
        let is_stale = self.length < gap / STALL_DIVISOR;
        (is_outdone || is_stale || length > self.length).then_some(Self { end: left, length, site })
    }
}

/// When a call began, or 0 if that was not read.
#[derive(Clone, Copy)]
pub struct Start(pub u64);

/// A timed call.
#[derive(Clone, Copy)]
pub struct Span {
    pub entered: u64,
    pub left: u64,
    pub is_polled: bool,
    pub site: u32,
    pub stalls_before: [Stall; 2],
}

impl Stopwatch {
    pub fn reset(&self) {
        let times = [&self.earned_at, &self.polling_since, &self.first, &self.synchronised];
        times.into_iter().chain([&self.hurried_at, &self.skipped]).for_each(|it| it.set(0));
        self.stalls.take();
        local().is_hurried.set(false);
    }

    #[inline(always)]
    pub fn is_hurried(&self, thread: &Thread) -> bool {
        self.hurried_at.get() == thread.samples_noted() + 1
    }

    #[inline(always)]
    pub fn start(&self, thread: &Thread) -> Start {
        Start(if self.is_hurried(thread) { 0 } else { cycles::now() })
    }

    #[inline(always)]
    pub fn is_polling(&self) -> bool {
        self.polling_since.get() != 0
    }

    /// For a test or a probe. The wait, if it is one, ends with the call that completes something.
    #[inline(always)]
    pub fn poll(&self, thread: &Thread) {
        if self.polling_since.get() == 0 {
            self.polling_since.set(self.start(thread).0);
        }
    }

    /// For a call that has received or completed something.
    #[inline(always)]
    pub fn complete(&self, thread: &Thread, start: Start, site: u32) -> Option<Span> {
        match self.polling_since.get() {
            0 => self.stop(thread, start, site),
            since => {
                self.polling_since.set(0);
                // The next poll must be seen, since it begins a wait.
                calls::settle();
                Some(self.span(thread, since, site, true))
            }
        }
    }

    #[inline(always)]
    pub fn stop(&self, thread: &Thread, start: Start, site: u32) -> Option<Span> {
        let entered = match start.0 {
            0 if self.is_hurried(thread) => {
                self.skip();
                return None;
            }
            0 => self.first_sample_within(thread)?,
            entered => entered,
        };
        Some(self.span(thread, entered, site, false))
    }

    #[inline(always)]
    pub fn skip(&self) {
        self.skipped.update(|calls| calls.wrapping_add(1));
    }

    /// Of an untimed call that turned out to be long. A single sample may have met a short one.
    #[cold]
    fn first_sample_within(&self, thread: &Thread) -> Option<u64> {
        local().is_hurried.set(false);
        let first = self.hurried_at.take().checked_sub(1)?;
        (thread.samples_noted() > first + 1).then(|| Some(thread.noted_sample(first)?.cycles))?
    }

    #[inline(never)]
    fn span(&self, thread: &Thread, entered: u64, site: u32, is_polled: bool) -> Span {
        let (left, stalls @ [long, later]) = (cycles::now().max(entered), self.stalls.get());
        let [interval, lead, after_sample] =
            [INTERVAL_US, LEAD_US, AFTER_SAMPLE_US].map(|it| it * cycles_per_microsecond());
        let owed_at = match self.skipped.take() {
            0 => self.earned_at.get(),
            calls => (self.earned_at.get() + calls * interval).min(left + lead - after_sample),
        };
        let earned_at = owed_at.max(left) + interval;
        let is_hurried = earned_at - left > lead;
        self.earned_at.set(earned_at);
        self.hurried_at.set(if is_hurried { thread.samples_noted() + 1 } else { 0 });
        if is_hurried && !ANY_HURRY.load(Relaxed) {
            ANY_HURRY.store(true, Relaxed);
        }
        local().is_hurried.set(is_hurried);
        self.first.update(|first| if first == 0 { entered } else { first });
        self.stalls.set(match long.after(entered, left, site) {
            Some(stall) => [stall, Stall::default()],
            None => [long, later.after(entered, left, site).unwrap_or(later)],
        });
        Span { entered, left, is_polled, site, stalls_before: stalls }
    }
}
