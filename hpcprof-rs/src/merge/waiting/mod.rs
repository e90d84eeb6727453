//! Tells waiting from transfer, and charges it to the code that made another rank late.
//!
//! Each rank has kept its part in a few meetings: messages and collectives. [`waits`] puts the parts
//! together, with the nodes' [`clocks`] aligned, and finds who waited for whom. [`causes`] compares what
//! the two did before, and [`chains`] passes on what a rank was late by because it had waited itself.

mod calibration;
mod causes;
mod chains;
mod clocks;
mod polling;
mod waits;

use crate::database::{self, DerivedValues};
use crate::model::*;
use anyhow::Result;
use libsampler::metric::{MPI_WAIT, WAIT_BLAME};
use libsampler::profile::{Meetings, NEEDS};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// All of a job's are in memory at once, so a large job keeps fewer of each thread.
const MOST_VISITS: usize = 1 << 20;
const FEWEST_VISITS_EACH: usize = 64;
/// No sum of so many times overflows.
const LONGEST_NS: u64 = 1 << 58;

/// One thread's meetings.
#[derive(Serialize, Deserialize)]
pub struct Attendance {
    position: usize,
    clock: u64,
    timed_ns: u64,
    visits: Vec<Visit>,
}

/// A [`libsampler::profile::Meeting`] in the merged profile's terms. Times are its node's.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Visit {
    id: u64,
    entered: i64,
    left: i64,
    posted: i64,
    period: f32,
    stalled_before: f32,
    stalled_for: f32,
    chance: f32,
    site: ContextId,
    /// The root where there is none.
    stall_site: ContextId,
    sample: ContextId,
    flags: u8,
    size_class: u8,
}

impl Visit {
    /// 1 if it receives, and otherwise 0.
    fn direction(&self) -> usize {
        usize::from(self.flags & NEEDS != 0)
    }
}

/// A thread's calls at one site, which is known by its `counted` context.
type Stop = (ThreadId, ContextId);

impl Attendance {
    /// For the thread at `position` in a process that began at `start_ns`, one of so many.
    pub fn new(
        meetings: &Meetings,
        (position, start_ns): (usize, u64),
        contexts: &[ContextId],
        processes: usize,
    ) -> Self {
        let most = (MOST_VISITS / processes).max(FEWEST_VISITS_EACH);
        let mut margins = Vec::from_iter(meetings.kept.iter().map(|it| it.margin));
        margins.sort_by(|a, b| b.total_cmp(a));
        let bar = margins.get(most).copied();
        let context = |node: Option<u32>| contexts.get(node? as usize).copied();
        let kept = meetings.kept.iter().filter(|it| bar.is_none_or(|bar| it.margin > bar));
        let visits = kept.filter_map(|it| {
            let ns = |ns: u64| ns.min(LONGEST_NS) as i64;
            let entered = ns(start_ns) + ns(it.entered_ns);
            Some(Visit {
                id: it.id,
                entered,
                left: entered + ns(it.duration_ns),
                posted: entered - ns(it.posted_before_ns),
                period: ns(it.period_ns) as f32,
                stalled_before: ns(it.stalled_before_ns) as f32,
                stalled_for: ns(it.stalled_for_ns) as f32,
                chance: (it.chance / bar.unwrap_or(1.0)).clamp(f32::EPSILON, 1.0),
                site: context(it.site)?,
                stall_site: context(it.stall_site).unwrap_or(ContextId::ROOT),
                sample: context(it.sample).unwrap_or(ContextId::ROOT),
                flags: it.flags,
                size_class: it.size_class,
            })
        });
        Self {
            position,
            clock: meetings.clock,
            timed_ns: meetings.timed_ns,
            visits: visits.collect(),
        }
    }
}

/// Adds `mpi-wait` and `wait-blame`, if two processes kept meetings.
pub fn derive(profile: &mut Profile, attendances: Vec<(ProcessId, Attendance)>) -> Result<()> {
    if attendances.windows(2).all(|pair| pair[0].0 == pair[1].0) {
        return Ok(());
    }
    let threads = Vec::from_iter(
        attendances
            .into_iter()
            .map(|(process, it)| (ThreadId { process, position: it.position }, it)),
    );
    let (mut waits, durations) = waits::find(profile, &threads);
    let causes = causes::Causes::find(profile, &mut waits, &durations)?;
    let flows = chains::follow(&waits, &durations, |wait| causes.explained(wait));

    let first = profile.metrics.len() as u32;
    let [blame, waited] = [MetricId(first), MetricId(first + 1)];
    let mut values = FxHashMap::<ThreadId, DerivedValues>::default();
    let mut blamed = BTreeMap::<Stop, Share>::new();
    let mut waited_for =
        BTreeMap::<ThreadId, BTreeMap<ContextId, BTreeMap<Option<u32>, Share>>>::new();
    for (wait, flow) in waits.iter().zip(flows) {
        blamed.entry((wait.late, wait.site)).or_default().add(flow.blame);
        let (sites, rank) =
            (waited_for.entry(wait.waiter).or_default(), profile.processes[wait.late.process].rank);
        for (site, share) in causes.places(wait) {
            sites.entry(site).or_default().entry(rank).or_default().add(share * flow.waiting);
        }
    }
    for (stop, share) in blamed {
        let costs = values.entry(stop.0).or_default().costs.entry(blame).or_default();
        costs.extend(share.among(causes.of(stop)));
    }
    let placed = waited_for
        .into_par_iter()
        .map(|(thread, sites)| Ok((thread, place_waits(profile, thread, sites, waited)?)));
    for (thread, DerivedValues { costs, keyed }) in placed.collect::<Result<Vec<_>>>()? {
        let own = values.entry(thread).or_default();
        own.costs.extend(costs);
        own.keyed = keyed;
    }
    database::add_derived(profile, [WAIT_BLAME, MPI_WAIT].map(Metric::from), values)
}

/// Nanoseconds, and the waits that they come from.
#[derive(Clone, Copy, Default)]
struct Share {
    ns: f64,
    waits: f64,
}

impl Share {
    fn add(&mut self, ns: f64) {
        self.ns += ns;
        self.waits += 1.0;
    }

    fn among(self, weights: &[(ContextId, f64)]) -> impl Iterator<Item = (ContextId, Cost)> {
        let all: f64 = weights.iter().map(|it| it.1).sum();
        let costs = weights.iter().map(move |&(context, weight)| {
            let [amount, samples] =
                [self.ns, self.waits].map(|it| (it * weight / all).ceil() as u64);
            (context, Cost { amount, samples })
        });
        costs.filter(|(_, cost)| cost.amount > 0)
    }
}

/// Puts a thread's waiting on the paths where it spent its time at each site.
fn place_waits(
    profile: &Profile,
    thread: ThreadId,
    sites: BTreeMap<ContextId, BTreeMap<Option<u32>, Share>>,
    metric: MetricId,
) -> Result<DerivedValues> {
    let clock = profile.metric_for(Role::ElapsedTime).unwrap_or(MetricId::CPU);
    let (time, mut values) = (profile.thread_values(thread, clock)?, DerivedValues::default());
    for (counted, peers) in sites {
        let Some(site) = profile.site_at(counted).map(|id| &profile.call_sites[id]) else {
            continue;
        };
        let spent =
            |&context: &ContextId| (context, time.inclusive(&profile.tree, context).amount as f64);
        let mut weights = Vec::from_iter(site.sampled.iter().map(spent).filter(|it| it.1 > 0.0));
        if weights.is_empty() {
            weights.extend(site.leaves().next().map(|leaf| (leaf, 1.0)));
        }
        weights.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut all = Share::default();
        for (rank, share) in peers {
            all = Share { ns: all.ns + share.ns, waits: all.waits + share.waits };
            let keyed = rank.zip(share.among(&weights[..1]).next());
            values.keyed.extend(keyed.map(|(rank, (context, cost))| {
                (metric, KeyedCost { context, key: Key::Number(rank.into()), cost })
            }));
        }
        values.costs.entry(metric).or_default().extend(all.among(&weights));
    }
    Ok(values)
}
