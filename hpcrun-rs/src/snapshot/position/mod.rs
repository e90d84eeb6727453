//! Follows where each thread is, and whether it gets anywhere. It reads only the shared memory and
//! what the rounds have found, so it makes no system call.

mod calls;
mod needs;
mod stays;

use super::timeline::Point;
use super::tree::Tree;
use super::watch::Watched;
use calls::Calls;
use libsampler::profile::{LIVE_PERIOD_NS, Polling, Position, SHORTEST_STAY_NS, Stay};
use libsampler::shared::{Region, ThreadRecord};
use stays::{Stays, callee};
use std::sync::atomic::Ordering::Relaxed;

/// How often counts are compared. A younger thread is not followed at all.
pub const CHECK_PERIOD_NS: u64 = 1_000_000_000;
/// A thread that runs for less than this part of the time only wakes to look around.
const BUSY_DIVISOR: u64 = 20;
/// A thread polls if its last poll is this recent, and it sleeps or has this share of its samples
/// in polls. One that tests now and then while it computes has far less.
const POLL_PAUSE_NS: u64 = 3_000_000_000;
const LEAST_POLLING_SHARE: f64 = 0.6;
/// Longer than the pause between the probes of a blocked thread.
const LONGEST_SILENCE_NS: u64 = 8_000_000_000;
/// Longer than the CPU time between two samples.
const LONGEST_UNSAMPLED_NS: u64 = 2_000_000_000;
const MOST_OTHER_CALLEES: usize = 8;

pub struct Tracker {
    stays: Stays,
    calls: Calls,
    checked_ns: u64,
    /// The time that its samples stood for then.
    ran_ns: u64,
    /// Its CPU time at about its last sample.
    seen_cpu_ns: u64,
    was_awake: bool,
    busy_ns: u64,
    polling_since_ns: Option<u64>,
}

/// One thread, as the collector knows it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub region: Region<'a>,
    pub record: &'a ThreadRecord,
    pub tree: &'a Tree,
    pub watched: &'a Watched,
}

impl Subject<'_> {
    /// At its last probe.
    fn cpu_ns(&self) -> u64 {
        self.watched.schedule.map_or(0, |it| it.cpu_ns)
    }
}

impl Tracker {
    pub fn new(start_ns: u64) -> Self {
        Self {
            stays: Stays::default(),
            calls: Calls::new(start_ns),
            checked_ns: start_ns,
            ran_ns: 0,
            seen_cpu_ns: 0,
            was_awake: false,
            busy_ns: start_ns,
            polling_since_ns: None,
        }
    }

    /// Takes in a round's samples and waits, which are in order of time.
    pub fn follow(&mut self, thread: Subject, points: &[Point], now_ns: u64) {
        points.iter().for_each(|&point| self.stays.visit(thread.tree, point));
        if !points.is_empty() {
            self.seen_cpu_ns = thread.cpu_ns();
        }
        if now_ns >= self.checked_ns.saturating_add(CHECK_PERIOD_NS) {
            self.check(thread, now_ns);
        }
    }

    fn check(&mut self, thread: Subject, now_ns: u64) {
        self.calls.check(thread.region, thread.tree, now_ns);
        let ran_ns = super::watch::ran_ns(thread.record);
        let new_ns = ran_ns.wrapping_sub(std::mem::replace(&mut self.ran_ns, ran_ns));
        let interval_ns = now_ns.saturating_sub(std::mem::replace(&mut self.checked_ns, now_ns));
        // On a crowded node a busy thread may get little time.
        let is_awake = thread.watched.is_awake();
        let stays_awake = std::mem::replace(&mut self.was_awake, is_awake) && is_awake;
        if new_ns > interval_ns / BUSY_DIVISOR || stays_awake {
            self.busy_ns = now_ns;
        }
        let polls = self.calls.called_ns < now_ns && self.only_polls(thread, now_ns);
        self.polling_since_ns = polls.then(|| self.polling_since_ns.unwrap_or(now_ns));
        let wants_polls = &thread.record.awaited.wants_polls;
        if wants_polls.load(Relaxed) != u32::from(polls) {
            wants_polls.store(polls.into(), Relaxed);
        }
    }

    pub fn is_busy(&self, now_ns: u64) -> bool {
        now_ns.saturating_sub(self.busy_ns) < SHORTEST_STAY_NS
    }

    fn recent_polls(&self, now_ns: u64) -> impl Iterator<Item = u32> {
        self.calls.polls_after(now_ns.saturating_sub(POLL_PAUSE_NS))
    }

    /// The node at which a path makes a call from one of these sites.
    fn call_from(tree: &Tree, sites: &[u32], node: u32) -> Option<u32> {
        let calls =
            |node, site| tree.parent(site).is_some_and(|it| tree.label(it) == tree.label(node));
        tree.ancestry(node).find(|&node| sites.iter().any(|&site| calls(node, site)))
    }

    fn only_polls(&self, Subject { tree, watched, .. }: Subject, now_ns: u64) -> bool {
        let sites = Vec::from_iter(self.recent_polls(now_ns));
        let weight = |is_wanted: &dyn Fn(u32) -> bool| {
            let points = self.stays.recent.iter().filter(|it| is_wanted(it.node));
            points.map(|it| it.weight_ns as f64).sum::<f64>()
        };
        let in_polls = || weight(&|node| Self::call_from(tree, &sites, node).is_some());
        let sleeps = self.busy_ns < now_ns && !watched.moves_data;
        !sites.is_empty() && (sleeps || in_polls() > LEAST_POLLING_SHARE * weight(&|_| true))
    }

    /// The node of its last sample, unless it may have gone anywhere since. One that yields its CPU
    /// to busy neighbours gets hardly any samples, but gets no further either.
    fn latest(&self, thread: Subject, now_ns: u64) -> Option<u32> {
        let (latest, seen_ns) = (self.stays.latest()?, self.stays.seen_ns);
        if !thread.watched.is_awake() {
            return (now_ns.saturating_sub(seen_ns) <= LONGEST_SILENCE_NS).then_some(latest);
        }
        let has_hardly_run =
            thread.cpu_ns().saturating_sub(self.seen_cpu_ns) < LONGEST_UNSAMPLED_NS;
        let has_not_called = || {
            let caller = needs::caller(thread.region, &thread.record.awaited).map(|it| it.pack());
            seen_ns >= self.calls.called_ns
                || thread.tree.ancestry(latest).any(|it| Some(thread.tree.label(it)) == caller)
        };
        let is_recent = now_ns.saturating_sub(seen_ns) <= SHORTEST_STAY_NS;
        (is_recent || has_hardly_run && has_not_called()).then_some(latest)
    }

    /// All but the holder of its lock.
    pub fn position(&mut self, thread: Subject, now_ns: u64) -> Position {
        let Subject { region, record, tree, watched } = thread;
        self.calls.check(region, tree, now_ns);
        let age = |time_ns: u64| now_ns.saturating_sub(time_ns);
        let mut position = Position {
            thread: record.index.load(Relaxed),
            without_call_ns: age(self.calls.called_ns),
            idle_ns: age(self.busy_ns),
            moves_data: watched.moves_data,
            ..Position::default()
        };
        let Some(latest) = self.latest(thread, now_ns) else { return position };
        position.blocked_ns = watched.still.filter(|it| it.0 == latest).map(|it| age(it.1));
        let held = self.stays.held_since(now_ns.saturating_sub(SHORTEST_STAY_NS));
        let stay = |&(call, since_ns): &(u32, u64)| {
            Some(Stay { node: callee(tree, call, latest)?, ns: age(since_ns) })
        };
        position.stays = held.iter().filter_map(stay).collect();
        let Some(&(innermost, since_ns)) = held.last() else { return position };
        let recent = self.stays.recent.iter().filter(|it| it.end_ns > since_ns);
        let mut callees = Vec::from_iter(recent.filter_map(|it| callee(tree, innermost, it.node)));
        callees.sort_unstable();
        callees.dedup();
        let step = callees.len().div_ceil(MOST_OTHER_CALLEES).max(1);
        position.other_callees = callees.into_iter().step_by(step).collect();
        if position.without_call_ns < SHORTEST_STAY_NS {
            return position;
        }

        let sites = Vec::from_iter(self.recent_polls(now_ns));
        let polling = self.polling_since_ns.filter(|&it| it > self.calls.called_ns);
        let polling = polling.map(age).filter(|&ns| ns >= SHORTEST_STAY_NS).zip(sites.first());
        let caller = needs::caller(region, &record.awaited);
        let is_caller = |node| caller.is_some_and(|it| tree.label(node) == it.pack());
        let is_noted = match polling {
            Some((ns, &first)) => {
                let noted =
                    sites.iter().copied().find(|&it| tree.parent(it).is_some_and(is_caller));
                let function = tree.text(noted.unwrap_or(first)).unwrap_or_default().into();
                position.polling = Some(Polling { function, ns });
                let polled =
                    |it: &Point| callee(tree, Self::call_from(tree, &sites, it.node)?, it.node);
                let spins = self.is_busy(now_ns);
                let mut nodes = self.stays.recent.iter().filter(|_| spins).filter_map(polled);
                if let Some(node) = nodes.next_back() {
                    position.stays = vec![Stay { node, ns }];
                    position.other_callees = nodes.rev().take(MOST_OTHER_CALLEES).collect();
                }
                noted.is_some()
            }
            None => tree.ancestry(innermost).any(is_caller),
        };
        if is_noted {
            position.needs = needs::read(&record.awaited);
        }
        position
    }

    /// Some of its recent samples, each with the time that it stands for. None stands for
    /// less than `least_ns`.
    pub fn draw_recent(&self, least_ns: u64) -> impl Iterator<Item = (u32, u64)> {
        let drawn =
            self.stays.recent.iter().filter(move |it| fastrand::u64(..least_ns) < it.weight_ns);
        drawn.map(move |it| (it.node, it.weight_ns.clamp(least_ns, least_ns.max(LIVE_PERIOD_NS))))
    }

    /// The nodes under `[any caller]` that name the functions whose calls are counted.
    pub fn sites(&self) -> &[u32] {
        &self.calls.sites
    }
}
