//! Which threads do the program's work, and which only help.

use super::folding::{Activity, Folding};
use super::kinship::Job;
use super::resources::descheduled;
use super::time_split::TimeSplit;
use super::{ratio, seconds};
use crate::model::*;
use anyhow::Result;
use rayon::prelude::*;

/// A thread that computes less than this share of what the busiest does is a helper.
const LEAST_WORK: f64 = 0.02;
/// A library's thread with a job of its own is a helper too, unless it is busy for this share of what
/// the busiest is. Nobody sets a processor aside for one that mostly sleeps.
const LEAST_SERVICE: f64 = 0.5;
/// Of the time in MPI. Waiting and transfer are not told apart if they could be wrong by more.
const MOST_UNTIMED: f64 = 0.1;

/// The threads of one rank, or of a whole run that has no ranks.
pub struct Team {
    pub rank: Option<u32>,
    /// Without wrapper scripts and other helper processes.
    pub processes: Vec<ProcessId>,
    pub time: TimeSplit,
    pub lanes: Vec<Lane>,
    /// The main thread, if it computes only while no other thread exists, and for how long.
    pub solo: Option<(ThreadId, f64)>,
    /// The seconds for which the lanes were at the program's disposal, without start-up.
    pub elapsed: f64,
    /// The part of its communication in which it waited for a late rank, if that is known.
    pub waiting: Option<f64>,
}

/// One processor's worth of work: a working thread, or several that follow one another.
#[derive(Default)]
pub struct Lane {
    /// Empty for an OpenMP thread that slept through the run.
    pub threads: Vec<ThreadId>,
    pub time: TimeSplit,
    pub openmp: bool,
    /// Whether it runs the code that its team's busiest thread does.
    pub shares_work: bool,
    /// The seconds for which it slept in a communication library.
    asleep_in_communication: f64,
}

impl Team {
    /// Those of which enough is known to judge them by.
    pub fn known_lanes(&self) -> impl Iterator<Item = &Lane> {
        self.lanes.iter().filter(|lane| !lane.time.is_mostly_unknown())
    }

    pub fn most_useful(&self) -> f64 {
        self.known_lanes().map(|lane| lane.time.useful()).fold(0.0, f64::max)
    }

    /// The seconds by which an ideal network would shorten it.
    pub fn transfer(&self) -> Option<f64> {
        let (own, all) = (self.time.mpi, self.time.communication());
        let within = |lane: &Lane| lane.time.communication() + lane.asleep_in_communication;
        let most = self.lanes.iter().map(within).fold(0.0, f64::max);
        let asleep: f64 = self.lanes.iter().map(|lane| lane.asleep_in_communication).sum();
        let waiting = self.waiting.filter(|_| own >= all / 2.0).or((all == 0.0).then_some(0.0))?;
        Some(most * (1.0 - ratio(waiting, all + asleep)).max(0.0))
    }

    pub fn threads(&self) -> impl Iterator<Item = ThreadId> {
        self.lanes.iter().flat_map(|lane| lane.threads.iter().copied())
    }

    /// Without a main thread that only waits for the others.
    pub fn accompanied(&self) -> impl Iterator<Item = ThreadId> {
        self.threads().filter(|&id| self.solo.is_none_or(|(main, _)| id != main))
    }
}

pub fn gather(profile: &Profile, folding: &Folding, selection: Selection) -> Result<Vec<Team>> {
    let selected: Vec<_> = profile.selected_processes(selection).collect();
    let own_rank =
        |id: &ProcessId| profile.processes[*id].rank.filter(|_| !profile.processes[*id].helper);
    let ranked: Vec<_> = selected.iter().copied().filter(|id| own_rank(id).is_some()).collect();
    let groups: Vec<_> = match ranked.is_empty() {
        true => vec![(None, &selected[..])],
        false => {
            let groups = ranked.chunk_by(|a, b| own_rank(a) == own_rank(b));
            groups.map(|group| (own_rank(&group[0]), group)).collect()
        }
    };
    let team = |&(rank, processes): &(_, &[_])| team(profile, folding, selection, rank, processes);
    let mut teams: Vec<Team> = groups.par_iter().map(team).collect::<Result<_>>()?;
    // What was spent waiting for a rank that was not profiled would pass for transfer.
    let lacks_ranks = profile.launched_ranks.is_some_and(|it| profile.ranks().len() < it as usize);
    if lacks_ranks || may_wait_untimed(profile, folding, selection)? {
        teams.iter_mut().for_each(|team| team.waiting = None);
    }
    Ok(teams)
}

/// Whether a notable part of the time in MPI is in calls whose waiting cannot be told from transfer.
fn may_wait_untimed(profile: &Profile, folding: &Folding, selection: Selection) -> Result<bool> {
    let sites = profile.call_sites.iter().filter(|site| site.may_wait_untimed());
    let contexts = Vec::from_iter(sites.flat_map(|site| &site.sampled));
    let Some(metric) = profile.metric_for(Role::ElapsedTime).filter(|_| !contexts.is_empty())
    else {
        return Ok(false);
    };
    let time = profile.totals(metric, selection)?.values();
    let untimed = contexts.into_iter().map(|&it| time.inclusive(&profile.tree, it).amount);
    Ok(seconds(untimed.sum()) > MOST_UNTIMED * TimeSplit::of_cpu(&time, folding).mpi)
}

fn team(
    profile: &Profile,
    folding: &Folding,
    selection: Selection,
    rank: Option<u32>,
    processes: &[ProcessId],
) -> Result<Team> {
    let (mut threads, mut jobs) = (Vec::new(), Vec::new());
    for id in processes.iter().flat_map(|&process| profile.cpu_threads_in(process, selection)) {
        let cpu = profile.thread_values(id, MetricId::CPU)?;
        let mut folds = cpu.iter().map(|(context, _)| folding.contexts[context]);
        let openmp = folds.any(|fold| fold.parallel || fold.activity == Activity::OpenMpIdle);
        let time = TimeSplit::of_cpu(&cpu, folding);
        let blocked =
            profile.metric_for(Role::BlockedTime).filter(|_| profile.thread(id).number == 0);
        let blocked = blocked.map(|metric| profile.thread_values(id, metric)).transpose()?;
        let asleep_in_communication =
            TimeSplit::of_cpu(&blocked.unwrap_or_default(), folding).communication();
        threads.push(Lane {
            threads: vec![id],
            time,
            openmp,
            shares_work: true,
            asleep_in_communication,
        });
        jobs.push(Job::new(profile, folding, &cpu));
    }
    let threads = without_services(profile, threads, &jobs);
    let values = |role| match profile.metric_for(role) {
        Some(metric) => profile.group_values(processes, metric, selection),
        None => Ok(Values::default()),
    };
    // What one thread is blamed for is the idleness of others, which are not selected.
    let blame =
        if selection.thread.is_none() { values(Role::IdleBlame)? } else { Values::default() };
    let time = TimeSplit::new(&values(Role::CpuTime)?, &values(Role::KernelTime)?, &blame, folding);
    let waiting = TimeSplit::of_cpu(&values(Role::RankWait)?, folding).engaged();
    let waiting = profile.metric_for(Role::RankWait).map(|_| waiting);
    let processes = processes.to_vec();
    let mut team =
        Team { rank, processes, time, lanes: Vec::new(), solo: None, elapsed: 0.0, waiting };
    team.form_lanes(profile, threads);
    team.measure_elapsed(profile);
    Ok(team)
}

fn without_services(profile: &Profile, threads: Vec<Lane>, jobs: &[Job]) -> Vec<Lane> {
    let busiest =
        threads.iter().zip(jobs).max_by(|a, b| a.0.time.useful().total_cmp(&b.0.time.useful()));
    let Some((most, its_job)) = busiest.map(|(lane, job)| (lane.time.engaged(), job)) else {
        return threads;
    };
    let judged = threads.into_iter().zip(jobs).filter_map(|(lane, job)| {
        let shares_work = lane.openmp || job.is_like(its_job);
        let thread = profile.thread(lane.threads[0]);
        let is_own = job.runs_own_code || thread.number == 0;
        // An idle helper may run too briefly for any sample.
        let may_have_worked = lane.time.is_mostly_unknown() && !thread.is_idle;
        (shares_work || is_own || may_have_worked || lane.time.engaged() >= LEAST_SERVICE * most)
            .then_some(Lane { shares_work, ..lane })
    });
    judged.collect()
}

impl Team {
    fn form_lanes(&mut self, profile: &Profile, mut threads: Vec<Lane>) {
        let facts = |lane: &Lane| profile.thread(lane.threads[lane.threads.len() - 1]);
        let life = |lane: &Lane| seconds(facts(lane).end_ns.saturating_sub(facts(lane).start_ns));
        // A runtime's progress thread communicates too, but never for a caller in the program.
        let work = |lane: &Lane| {
            let is_main = facts(lane).number == 0;
            lane.time.useful()
                + lane.time.locks
                + lane.time.thread_waits
                + if lane.time.is_mostly_unknown() { lane.time.unknown } else { 0.0 }
                + if is_main { lane.time.communication() } else { 0.0 }
        };
        let most = threads.iter().map(work).fold(0.0, f64::max);
        threads.retain(|lane| lane.openmp || work(lane) >= LEAST_WORK * most.min(life(lane)));
        threads.sort_by_key(|lane| facts(lane).start_ns);

        // A main thread that starts workers and sleeps until they end needs no processor of its own.
        let mut solo = None;
        if let [main, others @ ..] = &threads[..]
            && facts(main).number == 0
            && !main.openmp
            && !others.is_empty()
        {
            let alone = life(main) - covered(others.iter().map(facts));
            // Only the sum of its waits for a CPU is known, so they are spread evenly over its life.
            let had_a_cpu = 1.0 - ratio(main.descheduled(profile), life(main));
            if work(main) <= alone * had_a_cpu + LEAST_WORK * most {
                self.solo = Some((main.threads[0], main.time.useful()));
                solo = Some(threads.remove(0));
            }
        }
        for thread in threads {
            let start = facts(&thread).start_ns;
            match self.lanes.iter_mut().find(|lane| facts(lane).end_ns <= start) {
                Some(lane) => lane.absorb(thread),
                None => self.lanes.push(thread),
            }
        }
        if let Some(main) = solo {
            self.lanes[0].absorb(main);
        }
        let most = self.lanes.iter().map(|lane| lane.time.engaged()).fold(0.0, f64::max);
        self.lanes.retain(|lane| lane.openmp || lane.time.engaged() >= LEAST_WORK * most);
    }

    /// MPI's start-up sleeps for a time that no sample shows, so a rank is measured by how long
    /// its threads ran or idled. Plain threads leave no trace of their waits but in the wall time.
    fn measure_elapsed(&mut self, profile: &Profile) {
        let processes = || self.processes.iter().map(|&id| &profile.processes[id]);
        let first = processes().map(|process| process.start_ns).min().unwrap_or(0);
        let wall = seconds(processes().map(Process::end_ns).max().unwrap_or(0) - first);
        let wall = wall - seconds(processes().map(|process| process.stopped_ns).max().unwrap_or(0));
        let engaged = |lane: &Lane| lane.time.engaged() + lane.asleep_in_communication;
        self.elapsed = self.lanes.iter().map(engaged).fold(0.0, f64::max);
        let estimate = if self.lanes.iter().any(|lane| lane.openmp) {
            let awake: TimeSplit = self.lanes.iter().map(|lane| lane.time).sum();
            let waits = |time: &TimeSplit| time.openmp_idle + time.locks;
            let capacity = awake.engaged() - waits(&awake) + waits(&self.time);
            let implied = ratio(capacity, wall).round() as usize;
            let sleepers = implied.saturating_sub(self.lanes.len());
            let known: u64 =
                processes().map(|it| it.brief_threads + it.cpu_threads().count() as u64).sum();
            let sleeper = || Lane { openmp: true, ..Lane::default() };
            self.lanes.extend(std::iter::repeat_with(sleeper).take(sleepers.min(known as usize)));
            ratio(capacity, self.lanes.len() as f64)
        } else if self.lanes.len() > 1 && self.time.communication() == 0.0 {
            let waits = self.lanes.iter().map(|lane| lane.descheduled(profile));
            wall - self.time.start_up - waits.fold(0.0, f64::max)
        } else {
            0.0
        };
        self.elapsed = self.elapsed.max(estimate);
    }
}

impl Lane {
    pub fn descheduled(&self, profile: &Profile) -> f64 {
        self.threads.iter().map(|&id| descheduled(profile.thread(id))).sum()
    }

    fn absorb(&mut self, other: Self) {
        self.threads.extend(other.threads);
        self.time = [self.time, other.time].into_iter().sum();
        self.openmp |= other.openmp;
        self.shares_work |= other.shares_work;
        self.asleep_in_communication += other.asleep_in_communication;
    }
}

/// The seconds in which any of these threads, given in order of start, existed.
fn covered<'a>(threads: impl Iterator<Item = &'a Thread>) -> f64 {
    let (mut sum, mut reached) = (0, 0);
    for thread in threads {
        sum += thread.end_ns.saturating_sub(thread.start_ns.max(reached));
        reached = reached.max(thread.end_ns);
    }
    seconds(sum)
}
