//! Who waited for whom. A call waits until the last of the others who came before it returned.

use super::clocks::{Clocked, Offsets, reference};
use super::{Attendance, Stop, Visit};
use crate::model::{ContextId, ThreadId};
use libsampler::profile::{NEEDS, POLLED};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// Where clocks were aligned, an arrival may seem to follow a call by this part of the call's length.
const TOLERANCE_DIVISOR: i64 = 8;
/// Any call makes progress. So a rank may free a waiter in the call just before the one that they share.
const NEXT_CALL_NS: i64 = 50_000;

/// One call that waited. Times are nanoseconds, each by its own thread's clock.
pub struct Wait {
    pub waiter: ThreadId,
    pub site: ContextId,
    pub entered: i64,
    pub length: i64,
    pub is_polled: bool,
    pub late: ThreadId,
    pub arrival: i64,
    /// How long before the arrival the two were last in step.
    pub period: i64,
    /// The part of the wait in which the late thread was in MPI itself, and at which site.
    pub stalled: f64,
    pub stall_site: ContextId,
    /// The last samples of the waiter and of the late thread before they came.
    pub samples: [ContextId; 2],
    /// For how many waits it stands.
    pub weight: f64,
}

/// Also gives the time that each thread's timed calls took at each site.
pub fn find(threads: &[(ThreadId, Attendance)]) -> (Vec<Wait>, BTreeMap<Stop, f64>) {
    let each = threads.iter().enumerate();
    let mut visits =
        Vec::from_iter(each.flat_map(|(nth, it)| it.1.visits.iter().map(move |it| (nth, it))));
    visits.par_sort_by_key(|(_, visit)| visit.id);
    let meetings = || visits.chunk_by(|a, b| a.1.id == b.1.id).filter(|it| it.len() > 1);
    let mut offsets = Offsets::default();
    meetings().for_each(|meeting| offsets.learn(&clocked(threads, meeting)));
    offsets.sort();

    // A call that completes several requests waits once, for the last of them.
    let mut calls = BTreeMap::<(usize, i64), Wait>::new();
    for (waiter, wait) in meetings().flat_map(|meeting| within(threads, meeting, &offsets)) {
        let key = (waiter, wait.entered);
        if calls.get(&key).is_none_or(|known| known.length < wait.length) {
            calls.insert(key, wait);
        }
    }
    let mut durations = BTreeMap::new();
    let factors = Vec::from_iter(threads.iter().map(|(id, it)| calibrate(*id, it, &mut durations)));
    let waits =
        calls.into_iter().map(|((nth, _), it)| Wait { weight: it.weight * factors[nth], ..it });
    (waits.collect(), durations)
}

fn clocked<'a>(
    threads: &[(ThreadId, Attendance)],
    meeting: &[(usize, &'a Visit)],
) -> Vec<Clocked<'a>> {
    meeting.iter().map(|&(nth, visit)| (threads[nth].1.clock, visit)).collect()
}

/// The factor that brings the estimate of a thread's timed calls to their known length.
fn calibrate(
    thread: ThreadId,
    attendance: &Attendance,
    durations: &mut BTreeMap<Stop, f64>,
) -> f64 {
    let mut sites = BTreeMap::<ContextId, f64>::new();
    for call in attendance.visits.chunk_by(|a, b| a.entered == b.entered) {
        let chance = call.iter().map(|it| it.chance).fold(0.0, f32::max);
        *sites.entry(call[0].site).or_default() +=
            (call[0].left - call[0].entered) as f64 / f64::from(chance);
    }
    let estimate: f64 = sites.values().sum();
    let is_whole = attendance.visits.iter().all(|it| it.chance == 1.0);
    let factor =
        if is_whole || estimate == 0.0 { 1.0 } else { attendance.timed_ns as f64 / estimate };
    durations.extend(sites.into_iter().map(|(site, ns)| ((thread, site), ns * factor)));
    factor
}

/// The waits at one meeting, each with its waiter's place among the threads.
fn within(
    threads: &[(ThreadId, Attendance)],
    meeting: &[(usize, &Visit)],
    offsets: &Offsets,
) -> Vec<(usize, Wait)> {
    let clocked = clocked(threads, meeting);
    let reference = reference(&clocked);
    let mut shifts = FxHashMap::default();
    // By the clock that they could be related to, and their time by that.
    let mut arrivals = Vec::new();
    let mut placed = Vec::new();
    for (&(nth, visit), &(clock, _)) in meeting.iter().zip(&clocked) {
        let shift =
            *shifts.entry(clock).or_insert_with(|| offsets.between(clock, reference, &clocked));
        let (base, shift) = shift.map_or((clock, 0), |shift| (reference, shift));
        arrivals.extend(
            [visit.posted, visit.entered].map(|time| ((base, time + shift), time, nth, visit)),
        );
        placed.push((base, shift, nth, visit));
    }
    arrivals.sort_by_key(|it| it.0);
    let wait = |(base, shift, nth, visit): (u64, i64, usize, &Visit)| {
        let (waiter, duration) = (threads[nth].0, visit.left - visit.entered);
        let is_inexact = shifts.len() > 1 && visit.flags & NEEDS != 0;
        let tolerance =
            (duration / TOLERANCE_DIVISOR).min(if is_inexact { i64::MAX } else { NEXT_CALL_NS });
        let until = visit.left + shift + tolerance;
        let before = &arrivals[..arrivals.partition_point(|it| it.0 <= (base, until))];
        let mut during = before.iter().rev().take_while(|it| it.0 > (base, visit.entered + shift));
        let &((_, time), arrival, late, its) =
            during.find(|it| threads[it.2].0.process != waiter.process)?;
        let length = (time - shift - visit.entered).min(duration);
        let since_stall = f64::from(its.stalled_before) - (its.entered - arrival) as f64;
        let stalled =
            (length as f64 - since_stall).min(f64::from(its.stalled_for) + since_stall.min(0.0));
        let periods = [its.period as i64 - (its.entered - arrival), visit.period as i64 + length];
        let wait = Wait {
            waiter,
            site: visit.site,
            entered: visit.entered,
            length,
            is_polled: visit.flags & POLLED != 0,
            late: threads[late].0,
            arrival,
            period: periods[0].max(periods[1]),
            stalled: stalled.clamp(0.0, length as f64),
            stall_site: its.stall_site,
            samples: [visit.sample, its.sample],
            weight: f64::from(visit.chance.min(its.chance)).recip(),
        };
        (length > 0).then_some((nth, wait))
    };
    placed.into_iter().filter_map(wait).collect()
}
