//! Finds the threads that only wait for work: a runtime's helpers, a logger, a wrapper script. Their
//! blocked time is as long as the run, whatever the program does.

use crate::model::*;
use anyhow::Result;
use rayon::prelude::*;
use std::collections::BTreeMap;

/// An idle thread runs for less than this share of its life, if it runs only libraries' code.
const LIBRARY_SHARE: f64 = 0.05;
/// Any other runs for less than this share of its life, and of what the busiest thread does.
const OWN_SHARE: f64 = 0.02;
/// With this share of its blocked time in waits that hold up work, a thread is not idle.
const HELD_UP_SHARE: f64 = 0.25;

/// Functions of the C library. A runtime's helpers also read, but only to get their orders.
const HOLDING_UP: &str = "pthread_mutex_lock pthread_mutex_timedlock pthread_rwlock_rdlock \
    pthread_rwlock_wrlock pthread_barrier_wait write pwrite writev pwritev pread preadv fsync \
    fdatasync msync open openat close fallocate";
const READING: &str = "read readv recv recvfrom recvmsg";
const AWAITING_CHILDREN: &str = "wait wait3 wait4 waitpid waitid";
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
        Vec::from_iter(quiet.filter(|&id| running_share(profile.thread(id)) < LIBRARY_SHARE));
    let judge = |&id: &ThreadId| {
        let busiest = busiest.get(&profile.processes[id.process].rank).copied();
        Ok(is_idle(profile, id, &profile.thread_values(id, blocked)?, busiest))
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

fn is_idle(profile: &Profile, id: ThreadId, blocked: &Values, busiest: Option<&Thread>) -> bool {
    let (process, thread) = (&profile.processes[id.process], profile.thread(id));
    let share_under = |is_wanted: &dyn Fn(&Module, &str) -> bool| {
        let is_such = |id: ContextId| match profile.tree[id].scope {
            Scope::Function(it) | Scope::Inlined(it) => profile
                .module_of(it)
                .is_some_and(|module| is_wanted(module, &profile.functions[it].name)),
            _ => false,
        };
        let under = blocked.iter().filter(|it| profile.tree.ancestry(it.0).any(is_such));
        under.map(|(_, cost)| cost.amount as f64).sum::<f64>()
            / blocked.total().amount.max(1) as f64
    };
    let share_in = |calls: &str| share_under(&|module, name| is_c_call(module, name, calls));
    if blocked.total().amount == 0 {
        return false;
    } else if thread.number == 0 {
        // A child that takes no agent has no time of its own here, so its parent's stands for it.
        let has_child = || {
            profile
                .processes
                .iter()
                .any(|it| it.parent_pid == process.pid && it.host == process.host)
        };
        let outside_job =
            process.rank.is_none() && profile.processes.iter().any(|it| it.rank.is_some());
        return process.helper || outside_job || share_in(AWAITING_CHILDREN) > 0.5 && has_child();
    }
    let in_openmp =
        |module: &Module, _: &str| OPENMP_RUNTIMES.iter().any(|it| module.name().starts_with(it));
    if share_in(HOLDING_UP) + share_under(&in_openmp) >= HELD_UP_SHARE {
        return false;
    }
    let is_outworked = |busiest: &Thread| {
        running_share(busiest) >= OWN_SHARE
            && (thread.usage.cpu_ns as f64) < OWN_SHARE * busiest.usage.cpu_ns as f64
    };
    share_under(&|module, _| module.role == ModuleRole::Executable) == 0.0
        || running_share(thread) < OWN_SHARE
            && busiest.is_some_and(is_outworked)
            && share_in(READING) < HELD_UP_SHARE
}

/// Whether a function is one of these `calls` of the C library, by any of its aliases.
pub fn is_c_call(module: &Module, name: &str, calls: &str) -> bool {
    let name = name.trim_start_matches("__GI_").trim_start_matches('_').trim_start_matches("libc_");
    let name = name.split('@').next().unwrap_or(name);
    let name = name.trim_end_matches("_nocancel").trim_end_matches("64");
    ["libc.", "libc-", "libpthread"].iter().any(|it| module.name().starts_with(it))
        && calls.split(' ').any(|call| call == name)
}
