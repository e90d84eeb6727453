//! Finds the threads that only wait for work: a runtime's helpers, a logger, a wrapper script. Their
//! blocked time is as long as the run, whatever the program does.

use super::interpreted::is_gil_wait;
use super::ratio;
use crate::model::*;
use anyhow::Result;
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

/// An idle thread runs for less than this share of its life. One that runs the program's own code
/// also runs for less than this share of what the busiest thread does.
const MOST_RUNNING: f64 = 0.02;
/// A thread that has slept more often than this reads for the work's sake, and not to get orders.
const FEW_SLEEPS: u64 = 20;
/// With this share of its blocked time in waits that hold up work, a thread is not idle.
const HELD_UP_SHARE: f64 = 0.25;

/// Functions of the C library.
pub const HOLDING_UP: &str = "pthread_mutex_lock pthread_mutex_timedlock pthread_rwlock_rdlock \
    pthread_rwlock_wrlock pthread_barrier_wait write pwrite writev pwritev pread preadv fsync \
    fdatasync msync open openat close fallocate";
const READING: &str = "read readv recv recvfrom recvmsg";
pub const AWAITING_CHILDREN: &str = "wait wait3 wait4 waitpid waitid";
const OPENMP_RUNTIMES: [&str; 3] = ["libgomp", "libomp", "libiomp"];

/// Sets [`Thread::is_idle`].
pub fn mark(profile: &mut Profile) -> Result<()> {
    let Some(blocked) = profile.metric_for(Role::BlockedTime) else { return Ok(()) };
    let mut busiest = BTreeMap::<_, &Thread>::new();
    for process in profile.processes.iter() {
        for thread in process.cpu_threads() {
            let most = busiest.entry(process.rank).or_insert(thread);
            *most = std::cmp::max_by_key(*most, thread, |it| it.usage.cpu_ns);
        }
    }
    let quiet = profile.selected_threads(Selection::default());
    let quiet =
        Vec::from_iter(quiet.filter(|&id| running_share(profile.thread(id)) < MOST_RUNNING));
    let has_ranks = profile.processes.iter().any(|it| it.rank.is_some());
    let parents = BTreeSet::from_iter(profile.processes.iter().map(|it| (&it.host, it.parent_pid)));
    let judge = |&id: &ThreadId| {
        let (process, thread) = (&profile.processes[id.process], profile.thread(id));
        let waits = profile.thread_values(id, blocked)?;
        Ok(match thread.number {
            // A child that takes no agent has no time of its own here, so its parent's stands for it.
            0 => {
                process.helper
                    || has_ranks && process.rank.is_none()
                    || parents.contains(&(&process.host, process.pid))
                        && share_in(profile, &waits, AWAITING_CHILDREN) > 0.5
            }
            _ => is_idle(profile, thread, &waits, busiest.get(&process.rank).copied()),
        })
    };
    let verdicts: Vec<bool> = quiet.par_iter().map(judge).collect::<Result<_>>()?;
    for (id, is_idle) in quiet.into_iter().zip(verdicts) {
        profile.processes[id.process].threads[id.position].is_idle = is_idle;
    }
    Ok(())
}

fn running_share(thread: &Thread) -> f64 {
    thread.usage.cpu_ns as f64 / thread.end_ns.saturating_sub(thread.start_ns).max(1) as f64
}

fn is_idle(profile: &Profile, thread: &Thread, waits: &Values, busiest: Option<&Thread>) -> bool {
    let in_modules = |is_wanted: fn(&Module) -> bool| {
        share_under(profile, waits, |_, function| {
            profile.module_of(function).is_some_and(is_wanted)
        })
    };
    let in_openmp =
        in_modules(|module| OPENMP_RUNTIMES.iter().any(|it| module.name().starts_with(it)));
    let reads_often = thread.usage.voluntary_switches > FEW_SLEEPS;
    let reading = if reads_often { share_in(profile, waits, READING) } else { 0.0 };
    let for_gil = waits.iter().filter(|it| is_gil_wait(profile, it.0)).map(|it| it.1);
    let for_gil = ratio(for_gil.sum::<Cost>().amount as f64, waits.total().amount as f64);
    if share_in(profile, waits, HOLDING_UP) + in_openmp + reading + for_gil >= HELD_UP_SHARE {
        return false;
    }
    let is_outworked = |busiest: &Thread| {
        running_share(busiest) >= MOST_RUNNING
            && (thread.usage.cpu_ns as f64) < MOST_RUNNING * busiest.usage.cpu_ns as f64
    };
    in_modules(|_| true) > 0.5 && in_modules(|module| module.role == ModuleRole::Executable) == 0.0
        || waits.total().amount > 0 && busiest.is_some_and(is_outworked)
}

fn share_in(profile: &Profile, values: &Values, calls: &str) -> f64 {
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
