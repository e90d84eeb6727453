//! Who waited for whom. A call waits until the last of the others who came before it returned.

use super::calibration::{Estimate, calibrate};
use super::clocks::{Clocked, Offsets, reference};
use super::{Attendance, Stop, Visit};
use crate::model::{ContextId, Profile, ThreadId};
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
    direction: usize,
}

/// Also gives the time that each thread's timed calls took at each site.
pub fn find(
    profile: &Profile,
    threads: &[(ThreadId, Attendance)],
) -> (Vec<Wait>, BTreeMap<Stop, f64>) {
    let each = threads.iter().enumerate();
    let mut visits =
        Vec::from_iter(each.flat_map(|(nth, it)| it.1.visits.iter().map(move |it| (nth, it))));
    visits.par_sort_by_key(|(_, visit)| visit.id);
    let meetings = || visits.chunk_by(|a, b| a.1.id == b.1.id).filter(|it| it.len() > 1);
    let mut offsets = Offsets::default();
    meetings().for_each(|meeting| offsets.learn(&clocked(threads, meeting)));
    offsets.sort();

    // A call that completes several requests waits once, for the last of them.
    let mut calls = BTreeMap::<(usize, i64), [Option<Wait>; 2]>::new();
    for (waiter, wait) in meetings().flat_map(|meeting| within(threads, meeting, &offsets)) {
        let known = &mut calls.entry((waiter, wait.entered)).or_default()[wait.direction];
        if known.as_ref().is_none_or(|known| known.length < wait.length) {
            *known = Some(wait);
        }
    }
    let mut waited = BTreeMap::<(usize, ContextId), Estimate>::new();
    let mut waits = Vec::new();
    for ((nth, _), both) in calls {
        let sum = |wait: &Wait| wait.length as f64 * wait.weight;
        let directed = both.each_ref().map(|it| it.as_ref().map_or(0.0, sum));
        let Some(wait) = both.into_iter().flatten().max_by_key(|it| it.length) else { continue };
        waited
            .entry((nth, wait.site))
            .or_insert_with(|| Estimate::new(profile, wait.site))
            .add(sum(&wait), directed);
        waits.push((nth, wait));
    }
    let mut durations = BTreeMap::new();
    let fits =
        Vec::from_iter(threads.iter().map(|(id, it)| calibrate(profile, *id, it, &mut durations)));
    let weighed = waits.into_iter().map(|(nth, wait)| {
        let estimate = waited[&(nth, wait.site)];
        Wait { weight: wait.weight * fits[nth].apply(estimate) / estimate.all, ..wait }
    });
    (weighed.collect(), durations)
}

fn clocked<'a>(
    threads: &[(ThreadId, Attendance)],
    meeting: &[(usize, &'a Visit)],
) -> Vec<Clocked<'a>> {
    meeting.iter().map(|&(nth, visit)| (threads[nth].1.clock, visit)).collect()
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
            direction: visit.direction(),
        };
        (length > 0).then_some((nth, wait))
    };
    placed.into_iter().filter_map(wait).collect()
}
