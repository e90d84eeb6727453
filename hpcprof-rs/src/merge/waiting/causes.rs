//! What made a rank late: the code in which it spent more time than the waiter, since they were last
//! in step. That is read from the two timelines. Where steps are too short for those, the samples that
//! happened to fall within the meetings' own periods tell instead.

use super::Stop;
use super::polling::{Idle, Polling, is_poll};
use super::waits::Wait;
use crate::model::*;
use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;

/// An excess counts from so many sampling errors on.
const LEAST_ERRORS: f64 = 2.0;
/// Excesses that add up to this share of the waiting are taken to be all of its causes.
const NEARLY_ALL: f64 = 0.6;
/// A wait that is a smaller part of its period than this adds more noise than evidence, and counts less.
const TELLING_SHARE: f64 = 0.125;

/// One function's time before the waits at one site.
#[derive(Clone, Copy, Default)]
struct Times {
    /// In the waiters, and in the late threads.
    sides: [f64; 2],
    variance: f64,
}

/// By the frame's context.
type Comparison = FxHashMap<ContextId, Times>;

/// All that is known of the waits at one site.
#[derive(Default)]
struct Evidence {
    by_timelines: Comparison,
    by_samples: Comparison,
    /// The excess that would explain them.
    expected: f64,
}

/// A stretch of one thread's timeline that bears on a wait.
struct Window {
    wait: usize,
    /// As in [`Times::sides`], or `None` for the wait itself.
    side: Option<usize>,
    times: Range<u64>,
}

/// What a late thread did before the waits at one site.
#[derive(Default)]
struct Doings {
    contexts: FxHashMap<ContextId, f64>,
    expected: f64,
}

pub struct Causes {
    /// For each late thread and waiters' site.
    causes: BTreeMap<Stop, Cause>,
    polling: BTreeMap<ThreadId, Polling>,
}

struct Cause {
    weights: Vec<(ContextId, f64)>,
    /// The share of the lateness in which it was not in calls that only move data.
    explained: f64,
}

#[derive(Default)]
struct Reading {
    times: FxHashMap<(ContextId, ContextId), Times>,
    doings: FxHashMap<ContextId, FxHashMap<ContextId, f64>>,
    polling: Polling,
}

impl Wait {
    /// The part that the late thread's own work is to explain.
    fn direct(&self) -> f64 {
        self.length as f64 - self.stalled
    }

    fn say(&self) -> f64 {
        self.weight * (self.direct() / self.period as f64 / TELLING_SHARE).min(1.0)
    }
}

impl Times {
    fn excess(&self) -> f64 {
        let excess = self.sides[1] - self.sides[0];
        if excess > LEAST_ERRORS * self.variance.sqrt() { excess } else { 0.0 }
    }
}

impl Causes {
    /// Also takes out of polled waits the time in which their threads worked between the polls.
    pub fn find(
        profile: &Profile,
        waits: &mut [Wait],
        durations: &BTreeMap<Stop, f64>,
    ) -> Result<Self> {
        let meets = meeting_places(profile, durations);
        let mut windows = BTreeMap::<ThreadId, Vec<Window>>::new();
        for (nth, wait) in waits.iter().enumerate() {
            let mut add = |thread, side, end: i64, length: i64| {
                let times = (end - length).max(0) as u64..end.max(0) as u64;
                windows.entry(thread).or_default().push(Window { wait: nth, side, times });
            };
            add(wait.waiter, Some(0), wait.entered + wait.length, wait.period);
            add(wait.late, Some(1), wait.arrival, wait.period);
            if wait.is_polled {
                add(wait.waiter, None, wait.entered + wait.length, wait.length);
            }
        }
        let readings = windows.into_par_iter().map(|(thread, windows)| {
            let mut reading = read(profile, thread, &windows, waits, &meets)?;
            reading.polling.conclude(profile, thread, durations)?;
            Ok((thread, reading))
        });
        let readings: BTreeMap<ThreadId, Reading> = readings.collect::<Result<_>>()?;

        let (mut sites, mut doings) =
            (BTreeMap::<_, Evidence>::new(), BTreeMap::<Stop, Doings>::new());
        for wait in waits.iter_mut() {
            let (evidence, say) = (sites.entry(wait.site).or_default(), wait.say());
            evidence.expected += say * wait.direct();
            doings.entry((wait.late, wait.site)).or_default().expected += say * wait.direct();
            for (side, &sample) in wait.samples.iter().enumerate() {
                if sample != ContextId::ROOT && meets[sample].is_none() {
                    let times = evidence.by_samples.entry(profile.tree.frame(sample)).or_default();
                    times.sides[side] += say;
                    times.variance += say * say;
                }
            }
            if wait.is_polled {
                wait.weight *= readings[&wait.waiter].polling.idle_share(wait.site);
            }
        }
        let mut polling = BTreeMap::new();
        for (thread, reading) in readings {
            polling.insert(thread, reading.polling);
            for ((site, frame), more) in reading.times {
                let times = sites.entry(site).or_default().by_timelines.entry(frame).or_default();
                times.sides = [0, 1].map(|side| times.sides[side] + more.sides[side]);
                times.variance += more.variance;
            }
            for (site, contexts) in reading.doings {
                doings.entry((thread, site)).or_default().contexts = contexts;
            }
        }
        let cause =
            |(stop, doings): (Stop, Doings)| (stop, sites[&stop.1].cause(&profile.tree, doings));
        Ok(Self { causes: doings.into_iter().map(cause).collect(), polling })
    }

    /// The nanoseconds of a wait that the late thread's own code caused.
    pub fn explained(&self, wait: &Wait) -> f64 {
        wait.direct() * self.causes[&(wait.late, wait.site)].explained
    }

    pub fn of(&self, stop: Stop) -> &[(ContextId, f64)] {
        &self.causes[&stop].weights
    }

    /// The sites at which a wait was spent, with their shares. A probe's ends with the receive after it.
    pub fn places(&self, wait: &Wait) -> Vec<(ContextId, f64)> {
        let calls = self.polling[&wait.waiter].calls(wait.site).filter(|_| wait.is_polled);
        match normalised(calls.clone().map(|it| it.1).collect()) {
            Some(shares) => calls.map(|it| it.0).zip(shares).collect(),
            None => vec![(wait.site, 1.0)],
        }
    }
}

impl Evidence {
    fn cause(&self, tree: &Tree, Doings { contexts, expected }: Doings) -> Cause {
        let mut contexts = Vec::from_iter(contexts);
        contexts.sort_by_key(|it| it.0);
        // Each function's excess goes to the lines on which this thread was.
        let weighed = |comparison: &Comparison| {
            let weight = |&(context, ns): &(ContextId, f64)| {
                let times = comparison.get(&tree.frame(context)).filter(|it| it.excess() > 0.0);
                times.map_or(0.0, |times| ns * times.excess() / times.sides[1])
            };
            normalised(contexts.iter().map(weight).collect())
        };
        let found = self.by_timelines.values().map(Times::excess).sum::<f64>() / self.expected;
        let first = weighed(&self.by_timelines);
        let trust = if first.is_none() { 0.0 } else { (found / NEARLY_ALL).min(1.0) };
        let evenly = || normalised(contexts.iter().map(|it| it.1).collect());
        let second = weighed(&self.by_samples).or_else(evenly);
        let part =
            |weights: &Option<Vec<f64>>, nth: usize| weights.as_ref().map_or(0.0, |it| it[nth]);
        let weights = contexts.iter().enumerate().map(|(nth, it)| {
            (it.0, trust * part(&first, nth) + (1.0 - trust) * part(&second, nth))
        });
        let worked: f64 = contexts.iter().map(|it| it.1).sum();
        let explained =
            if worked > 0.0 { (worked / (NEARLY_ALL * expected)).min(1.0) } else { 0.0 };
        Cause { weights: weights.filter(|it| it.1 > 0.0).collect(), explained }
    }
}

fn normalised(weights: Vec<f64>) -> Option<Vec<f64>> {
    let all: f64 = weights.iter().sum();
    (all > 0.0).then(|| weights.into_iter().map(|weight| weight / all).collect())
}

/// For each context within a call that meets other ranks or polls for them, the call's site.
type Meets = Table<ContextId, Option<ContextId>>;

fn meeting_places(profile: &Profile, durations: &BTreeMap<Stop, f64>) -> Meets {
    let mut meets = Table::from(vec![None; profile.tree.len()]);
    let timed = std::collections::BTreeSet::from_iter(durations.keys().map(|stop| stop.1));
    let sites = profile.call_sites.iter().filter(|it| timed.contains(&it.counted) || is_poll(it));
    sites.for_each(|site| site.sampled.iter().for_each(|&it| meets[it] = Some(site.counted)));
    for (id, context) in profile.tree.entries() {
        meets[id] = context.parent.and_then(|parent| meets[parent]).or(meets[id]);
    }
    meets
}

fn read(
    profile: &Profile,
    thread: ThreadId,
    windows: &[Window],
    waits: &[Wait],
    meets: &Meets,
) -> Result<Reading> {
    let (mut reading, mut extents) = (Reading::default(), profile.extents(thread)?);
    extents.sort_by_key(|extent| extent.times.end);
    let blocked = profile.metric_for(Role::BlockedTime).map(|it| profile.thread_values(thread, it));
    let blocked = blocked.transpose()?.unwrap_or_default();
    let is_asleep = |context| blocked.inclusive(&profile.tree, context).amount > 0;
    // By site, side and entry. Many short periods may rest on one entry, which is still one sample.
    let mut uses = BTreeMap::<(ContextId, usize, usize), f64>::new();
    for Window { wait, side, times } in windows {
        let (wait, first) =
            (&waits[*wait], extents.partition_point(|it| it.times.end <= times.start));
        if *side == Some(0) && !wait.is_polled {
            reading.polling.add_unpolled(wait.site, wait.weight * wait.length as f64);
        }
        let overlapping =
            extents.iter().enumerate().skip(first).take_while(|it| it.1.times.start < times.end);
        for (nth, extent) in overlapping {
            let (ns, context) = (extent.weight_within(times), extent.context);
            match *side {
                Some(_) if meets[context].is_some() => {}
                Some(side) => *uses.entry((wait.site, side, nth)).or_default() += wait.say() * ns,
                None => {
                    let asleep = || is_asleep(context).then_some(Idle::Asleep(context));
                    let idle = meets[context].map(Idle::Call).or_else(asleep);
                    let is_whole =
                        times.start <= extent.times.start && extent.times.end <= times.end;
                    reading.polling.add(wait.site, idle, wait.weight * ns, is_whole);
                }
            }
        }
    }
    let mut weights = Vec::from_iter(extents.iter().map(|it| it.weight_ns));
    weights.sort_unstable();
    let usual_ns = weights.get(weights.len() / 4).copied().unwrap_or(0);
    for ((site, side, nth), ns) in uses {
        let Extent { context, weight_ns, .. } = extents[nth];
        let times = reading.times.entry((site, profile.tree.frame(context))).or_default();
        times.sides[side] += ns;
        // A heavier entry is several samples that found the same context.
        times.variance += ns * ns * usual_ns.min(weight_ns) as f64 / weight_ns.max(1) as f64;
        if side == 1 {
            *reading.doings.entry(site).or_default().entry(context).or_default() += ns;
        }
    }
    Ok(reading)
}
