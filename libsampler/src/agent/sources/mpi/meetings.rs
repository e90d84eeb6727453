//! Keeps a bounded sample of a thread's timed messages and collectives.
//!
//! Each has a priority: the time since the last of its sequence, over a number that all who take part
//! draw alike. That time is about the same for them all, and no wait is longer. So they keep the same
//! ones, and a long wait among a million short ones is not missed.

use super::State;
use super::sequences::Turn;
use super::stopwatch::{Span, Stall};
use crate::agent::record::{Thread, store};
use crate::agent::system::machine::cycles_per_microsecond;
use crate::shared::{self, GIVES, LoggedMeeting, MOST_MEETINGS, MeetingLog, NEEDS, POLLED};
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Relaxed, Release};

/// A log is never freed, so a process that keeps starting threads gives no more than so many one.
const MOST_LOGS: u32 = 256;
/// A full log raises its threshold in such steps, until so many are left.
const THRESHOLD_STEP: f32 = 1.125;
const KEPT: usize = MOST_MEETINGS / 4 * 3;

pub static LOGS: AtomicU32 = AtomicU32::new(0);

/// A meeting that is worth keeping.
#[derive(Clone, Copy)]
pub struct Chosen {
    pub id: u64,
    pub weight: f32,
    pub priority: f32,
}

/// What a rank does in a meeting.
#[derive(Clone, Copy)]
pub struct Part {
    pub flags: u8,
    pub bytes: u64,
    /// When it offered its request, or 0 if that was in this call or is not known.
    pub posted: u64,
}

/// A timed call of one thread, which may be its part in several meetings.
pub struct Attendance<'a> {
    state: &'a State,
    thread: &'a Thread,
    log: &'static MeetingLog,
    span: Span,
}

impl<'a> Attendance<'a> {
    #[inline(always)]
    pub fn new(state: &'a State, thread: &'a Thread, span: Option<Span>) -> Option<Self> {
        // Without a site, sampling is stopped.
        let span = span.filter(|span| span.site != 0)?;
        let place = thread.meetings()?;
        let log = store::region().get(place.load(Relaxed)).or_else(|| new_log(place))?;
        shared::count(&log.timed, span.left - span.entered);
        Some(Self { state, thread, log, span })
    }

    /// Whether it may have waited for anyone.
    pub fn is_long(&self) -> bool {
        const SHORTEST_WAIT_US: u64 = 5;
        self.span.left - self.span.entered > SHORTEST_WAIT_US * cycles_per_microsecond()
    }

    #[inline(never)]
    pub fn meet(&self, turn: Turn, part: Part) -> Option<Chosen> {
        let (Span { entered, left, .. }, stopwatch) = (self.span, &self.state.stopwatch);
        let [lane_end, burst_end] = turn.pass(entered, left);
        let period_start = burst_end.max(stopwatch.synchronised.get()).max(stopwatch.first.get());
        let weight = left.saturating_sub(lane_end.max(stopwatch.first.get()).min(entered)) as f32;
        let priority = weight / turn.dice();
        (priority > self.log.threshold()).then(|| {
            let chosen = Chosen { id: turn.id(), weight, priority };
            // What ended before these ranks last met makes none of them late.
            let [long, later] = self.span.stalls_before;
            self.write(
                chosen,
                part,
                (period_start, if long.end > burst_end { long } else { later }),
            );
            chosen
        })
    }

    /// All ranks of the group have come, so what they did before no longer makes any of them late.
    pub fn synchronise(&self, part: Part) {
        if part.flags & (GIVES | NEEDS) == GIVES | NEEDS {
            self.state.stopwatch.synchronised.set(self.span.left);
        }
    }

    /// For the call that completes a request which was chosen when it was posted.
    pub fn meet_again(&self, chosen: Chosen, part: Part) {
        self.write(chosen, part, (self.span.entered, self.span.stalls_before[0]));
    }

    fn write(
        &self,
        Chosen { id, weight, priority }: Chosen,
        part: Part,
        (period_start, stall_before): (u64, Stall),
    ) {
        let (Span { entered, left, is_polled, site, .. }, log) = (self.span, self.log);
        if log.in_use().len() == MOST_MEETINGS {
            thin(log);
        }
        let len = log.in_use().len();
        let Some(slot) = log.slots.get(len).filter(|_| priority > log.threshold()) else { return };
        let latest = self.thread.samples_noted().checked_sub(1);
        let sample = latest.and_then(|number| self.thread.noted_sample(number));
        let sample = sample.filter(|it| (period_start..entered).contains(&it.cycles));
        let before = |time: u64| entered.saturating_sub(time) as f32;
        slot.set(LoggedMeeting {
            id,
            entered,
            left,
            posted_before: if part.posted == 0 { 0.0 } else { before(part.posted) },
            period: before(period_start),
            weight,
            priority,
            stalled_before: if stall_before.length == 0 { 0.0 } else { before(stall_before.end) },
            stalled_for: stall_before.length as f32,
            site,
            stall_site: stall_before.site,
            sample: sample.map_or(0, |it| it.cell),
            flags: (part.flags | if is_polled { POLLED } else { 0 }).into(),
            size_class: (u64::BITS - part.bytes.leading_zeros()) as u16,
        });
        log.len.store(len as u32 + 1, Release);
    }
}

#[cold]
fn new_log(place: &AtomicU32) -> Option<&'static MeetingLog> {
    LOGS.fetch_update(Relaxed, Relaxed, |logs| (logs < MOST_LOGS).then_some(logs + 1)).ok()?;
    let (offset, log) = store::allocate()?;
    place.store(offset, Release);
    Some(log)
}

#[cold]
fn thin(log: &MeetingLog) {
    let mut priorities = [0.0; MOST_MEETINGS];
    priorities.iter_mut().zip(log.in_use()).for_each(|(it, slot)| *it = slot.get().priority);
    let mut threshold = priorities.iter().copied().fold(f32::MAX, f32::min).max(1.0);
    while priorities.iter().filter(|&&it| it > threshold).count() > KEPT {
        threshold *= THRESHOLD_STEP;
    }
    log.threshold.store(threshold.to_bits(), Relaxed);
    let kept = log.in_use().iter().map(|slot| slot.get()).filter(|it| it.priority > threshold);
    let len = kept.zip(&log.slots).map(|(meeting, slot)| slot.set(meeting)).count();
    log.len.store(len as u32, Release);
}
