//! Finds the threads that only wait for work: a runtime's helpers, a logger, a wrapper script. Their
//! blocked time is as long as the run, whatever the program does.

use super::folding::Folding;
use super::interpreted::is_gil_wait;
use super::kinship::Job;
use super::patterns::Patterns;
use super::ratio;
use crate::model::*;
use anyhow::Result;
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::sync::OnceLock;

/// An idle thread runs for less than this share of its life. One that runs the program's own code
/// also runs for less than this share of what the busiest thread does.
const MOST_RUNNING: f64 = 0.02;
/// A library's thread with a job of its own, and a parent that waits for its children, may run for more.
const MOST_SERVING: f64 = 0.5;
/// A thread that has slept more often than this reads for the work's sake, and not to get orders.
const FEW_SLEEPS: u64 = 20;
/// With this share of its blocked time in waits that hold up work, a thread is not idle.
const HELD_UP_SHARE: f64 = 0.25;

/// Functions of the C library.
pub const HOLDING_UP: &str = "pthread_mutex_lock pthread_mutex_timedlock pthread_rwlock_rdlock \
    pthread_rwlock_wrlock pthread_barrier_wait write pwrite writev pwritev pread preadv fsync \
    fdatasync msync open openat close fallocate";
const READING: &str = "read readv recv recvfrom recvmsg";
pub const AWAITING_CHILDREN: &str = "wait wait3 wait4 waitpid waitid sigsuspend";
const AWAITING_EVENTS: &str = "poll ppoll select pselect epoll_wait epoll_pwait";
const OPENMP_RUNTIMES: [&str; 3] = ["libgomp", "libomp", "libiomp"];

/// Sets [`Thread::is_idle`].
pub fn mark(profile: &mut Profile) -> Result<()> {
    let Some(blocked) = profile.metric_for(Role::BlockedTime) else { return Ok(()) };
    let mut busiest = BTreeMap::new();
    let mut children_cpu_ns = BTreeMap::new();
    for id in profile.selected_threads(Selection::default()) {
        let (process, cpu_ns) =
            (&profile.processes[id.process], |id| profile.thread(id).usage.cpu_ns);
        let most = busiest.entry(process.rank).or_insert(id);
        *most = std::cmp::max_by_key(*most, id, |&it| cpu_ns(it));
        *children_cpu_ns.entry((&*process.host, process.parent_pid)).or_default() += cpu_ns(id);
    }
    let has_ranks = profile.processes.iter().any(|it| it.rank.is_some());
    let folding = OnceLock::new();
    let run = Run { profile, folding, blocked, has_ranks, busiest, children_cpu_ns };
    let resting = profile.selected_threads(Selection::default());
    let resting =
        Vec::from_iter(resting.filter(|&id| running_share(profile.thread(id)) < MOST_SERVING));
    let verdicts: Vec<bool> =
        resting.par_iter().map(|&id| run.is_idle(id)).collect::<Result<_>>()?;
    for (id, is_idle) in resting.into_iter().zip(verdicts) {
        profile.processes[id.process].threads[id.position].is_idle = is_idle;
    }
    Ok(())
}

fn running_share(thread: &Thread) -> f64 {
    thread.usage.cpu_ns as f64 / thread.end_ns.saturating_sub(thread.start_ns).max(1) as f64
}

struct Run<'a> {
    profile: &'a Profile,
    folding: OnceLock<Folding>,
    blocked: MetricId,
    has_ranks: bool,
    /// By rank.
    busiest: BTreeMap<Option<u32>, ThreadId>,
    /// By the parent's host and process ID.
    children_cpu_ns: BTreeMap<(&'a str, u32), u64>,
}

impl Run<'_> {
    fn is_idle(&self, id: ThreadId) -> Result<bool> {
        let profile = self.profile;
        let (process, thread) = (&profile.processes[id.process], profile.thread(id));
        let (waits, busiest) =
            (profile.thread_values(id, self.blocked)?, self.busiest[&process.rank]);
        let (is_quiet, most) = (running_share(thread) < MOST_RUNNING, profile.thread(busiest));
        let is_outworked = is_quiet
            && waits.total().amount > 0
            && running_share(most) >= MOST_RUNNING
            && (thread.usage.cpu_ns as f64) < MOST_RUNNING * most.usage.cpu_ns as f64;
        if thread.number == 0 {
            let is_aside = process.helper || self.has_ranks && process.rank.is_none();
            let shared_ns =
                thread.end_ns.min(most.end_ns).saturating_sub(thread.start_ns.max(most.start_ns));
            let accompanies = busiest.process != id.process
                && shared_ns as f64 > MOST_SERVING * (thread.end_ns - thread.start_ns) as f64;
            return Ok(is_quiet && is_aside
                || self.awaits_children(id, &waits)
                || is_outworked && accompanies && !self.is_held_up(thread, &waits));
        }
        let in_library = in_modules(profile, &waits, |_| true) > 0.5
            && in_modules(profile, &waits, |module| module.role == ModuleRole::Executable) == 0.0;
        if !(in_library || is_outworked) || self.is_held_up(thread, &waits) {
            return Ok(false);
        }
        Ok(is_quiet || !self.job(id)?.is_like(&self.job(busiest)?))
    }

    /// A child that takes no agent has no time of its own here, so its parent's stands for it.
    fn awaits_children(&self, id: ThreadId, waits: &Values) -> bool {
        let (profile, process) = (self.profile, &self.profile.processes[id.process]);
        let Some(&theirs_ns) = self.children_cpu_ns.get(&(&*process.host, process.pid)) else {
            return false;
        };
        // One that watches their pipes could as well be waiting for something else, unless they work.
        let is_covered = theirs_ns as f64 > MOST_SERVING * waits.total().amount as f64;
        let watching = if is_covered { share_in(profile, waits, AWAITING_EVENTS) } else { 0.0 };
        (process.rank.is_none() && is_covered || running_share(profile.thread(id)) < MOST_RUNNING)
            && share_in(profile, waits, AWAITING_CHILDREN) + watching > 0.5
    }

    fn is_held_up(&self, thread: &Thread, waits: &Values) -> bool {
        let profile = self.profile;
        let is_openmp =
            |module: &Module| OPENMP_RUNTIMES.iter().any(|it| module.name().starts_with(it));
        let reads_often = thread.usage.voluntary_switches > FEW_SLEEPS;
        let reading = if reads_often { share_in(profile, waits, READING) } else { 0.0 };
        let for_gil = waits.iter().filter(|it| is_gil_wait(profile, it.0)).map(|it| it.1);
        let for_gil = ratio(for_gil.sum::<Cost>().amount as f64, waits.total().amount as f64);
        share_in(profile, waits, HOLDING_UP)
            + in_modules(profile, waits, is_openmp)
            + reading
            + for_gil
            >= HELD_UP_SHARE
    }

    fn job(&self, id: ThreadId) -> Result<Job> {
        let folding = self.folding.get_or_init(|| Folding::new(self.profile, &Patterns::default()));
        Ok(Job::new(self.profile, folding, &self.profile.thread_values(id, MetricId::CPU)?))
    }
}

fn in_modules(profile: &Profile, values: &Values, is_wanted: fn(&Module) -> bool) -> f64 {
    share_under(profile, values, |_, function| profile.module_of(function).is_some_and(is_wanted))
}

pub fn share_in(profile: &Profile, values: &Values, calls: &str) -> f64 {
    share_under(profile, values, |_, function| is_c_call(profile, function, calls))
}

/// The share of the values that lies under a call of such a function.
pub fn share_under(
    profile: &Profile,
    values: &Values,
    is_wanted: impl Fn(ContextId, FunctionId) -> bool,
) -> f64 {
    let is_such = |id: ContextId| matches!(profile.tree[id].scope, Scope::Function(it) | Scope::Inlined(it) if is_wanted(id, it));
    let under = values.iter().filter(|it| profile.tree.ancestry(it.0).any(is_such));
    ratio(under.map(|it| it.1).sum::<Cost>().amount as f64, values.total().amount as f64)
}

/// Whether a function is one of these `calls` of the C library, by any of its aliases.
pub fn is_c_call(profile: &Profile, function: FunctionId, calls: &str) -> bool {
    let Some(module) = profile.module_of(function) else { return false };
    let name = profile.functions[function]
        .name
        .trim_start_matches("__GI_")
        .trim_start_matches('_')
        .trim_start_matches("libc_");
    let name = name.split('@').next().unwrap_or(name);
    let name = name.trim_end_matches("_nocancel").trim_end_matches("64");
    ["libc.", "libc-", "libpthread"].iter().any(|it| module.name().starts_with(it))
        && calls.split(' ').any(|call| call == name)
}
