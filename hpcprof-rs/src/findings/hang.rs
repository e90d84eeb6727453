//! The job was killed while it got nowhere.

use super::Finding;
use crate::analysis::idle::{AWAITING_CHILDREN, share_in};
use crate::analysis::phrases::{duration, plural, ranks};
use crate::analysis::whereabouts::{Code, Group, LEAST_HANG_SECONDS, Sighting, State, Whereabouts};
use crate::analysis::{Analysis, seconds};
use crate::model::{Ending, Process, ProcessId, Profile, Role};
use libsampler::profile::Owner;
use std::collections::BTreeSet;

/// A batch system ends a job's processes within this time of each other.
const KILLING_NS: u64 = 5_000_000_000;
const NEARLY_ALL: f64 = 0.95;
const MOST_GROUPS_NAMED: usize = 3;

pub fn find(analysis: &Analysis) -> Option<Finding> {
    let profile = analysis.profile;
    let has_ranks = profile.processes.iter().any(|it| it.rank.is_some());
    let counted = || profile.processes.iter().filter(|it| it.rank.is_some() == has_ranks);
    let end_ns = counted().filter(|it| !it.helper).map(Process::end_ns).max()?;
    let was_there = |it: &&Process| {
        !it.positions.is_empty()
            && (it.ending == Ending::Running || it.end_ns().saturating_add(KILLING_NS) >= end_ns)
    };
    let sightings = Vec::from_iter(counted().filter(was_there).flat_map(sightings));
    let first_ns = sightings.iter().map(|it| it.time_ns).min()?;
    let code = Code { profile, folding: &analysis.folding, tree: &analysis.tree };
    let found = Whereabouts::new(code, &sightings, profile.launched_ranks.filter(|_| has_ranks));

    // A process that has ended may have been at work until then, and one that is missing still may.
    // A wrapper only outlives what it has started, and a script's later commands were not yet there.
    let parents = BTreeSet::from_iter(profile.processes.iter().map(|it| (&it.host, it.parent_pid)));
    let wraps = |&(id, it): &(ProcessId, &Process)| {
        parents.contains(&(&it.host, it.pid)) && only_awaits_children(profile, id).unwrap_or(false)
    };
    let wrappers = profile.processes.entries().filter(|it| !was_there(&it.1)).filter(wraps);
    let wrappers = BTreeSet::from_iter(wrappers.map(|(_, it)| (&it.host, it.pid)));
    let took_part =
        |it: &&Process| it.start_ns < first_ns && !wrappers.contains(&(&it.host, it.pid));
    let left = counted().filter(|it| !was_there(it)).filter(took_part);
    let since_last = left.map(|it| seconds(first_ns.saturating_sub(it.end_ns())));
    let known = BTreeSet::from_iter(counted().filter_map(|it| it.rank));
    let sees_all = !has_ranks || profile.launched_ranks.is_none_or(|it| it as usize <= known.len());
    let hung = found.hung_seconds.map(|it| since_last.fold(it, f64::min));
    let hung = hung.filter(|&it| it >= LEAST_HANG_SECONDS && sees_all);
    let deadlock = found.deadlocks.first();
    let lasted = deadlock.map(|it| it.seconds).or(hung)?;

    let when = match counted().filter(was_there).any(|it| it.ending == Ending::Running) {
        true => "At its last checkpoint, the job",
        false => "When it was killed, the job",
    };
    let mut sentence = match deadlock {
        Some(it) => {
            format!("{when} had been in a deadlock for {} ({}): ", duration(lasted), it.cycle())
        }
        None => format!("{when} had made no progress for {}: ", duration(lasted)),
    };
    let mut groups = Vec::from_iter(&found.groups);
    groups.sort_by_key(|it| !it.is_deadlocked);
    let mut parts = Vec::from_iter(groups.iter().take(MOST_GROUPS_NAMED).map(|it| describe(it)));
    if let more @ 1.. = groups.len().saturating_sub(MOST_GROUPS_NAMED) {
        parts.push(format!("others were at {}", plural(more as u64, "more place")));
    }
    let present = BTreeSet::from_iter(groups.iter().flat_map(|it| &it.ranks));
    let ended = Vec::from_iter(known.into_iter().filter(|rank| !present.contains(rank)));
    parts.extend((!ended.is_empty()).then(|| format!("{} had ended", ranks(&ended))));
    sentence += &parts.join("; ");
    let first = groups.first()?;
    let locked = first.threads.iter().map(|it| &it.at).find(|it| it.state == State::WaitingForLock);
    let at = locked.filter(|_| first.at.state != State::WaitingForLock).unwrap_or(&first.at);
    let stuck = groups.iter().filter(|it| hung.is_some() || it.at.state.waits());
    Some(Finding {
        kind: "hang",
        seconds: stuck.map(|it| it.at.seconds * it.processes.len() as f64).sum(),
        sentence,
        place: at.place.clone(),
        context: Some(at.context),
    })
}

fn only_awaits_children(profile: &Profile, id: ProcessId) -> Option<bool> {
    let (process, main) = (&profile.processes[id], profile.threads_of(id).next()?);
    let time = profile.thread_values(main, profile.metric_for(Role::ElapsedTime)?).ok()?;
    let has_run = process.cpu_ns as f64 > (1.0 - NEARLY_ALL) * process.wall_ns as f64;
    Some(!has_run && share_in(profile, &time, AWAITING_CHILDREN) > NEARLY_ALL)
}

fn sightings(process: &Process) -> impl Iterator<Item = Sighting<'_>> {
    let Process { rank, helper, pid, parent_pid, .. } = *process;
    let (owner, time_ns) = (Owner { rank, helper, pid, parent_pid }, process.end_ns());
    process.positions.iter().map(move |position| Sighting {
        host: &process.host,
        time_ns,
        owner,
        position,
    })
}

/// With the first of its other threads that waits for a lock or a rank.
fn describe(group: &Group) -> String {
    let named = group
        .threads
        .iter()
        .find(|it| it.at.state == State::WaitingForLock || !it.at.waits.is_empty());
    let verb = if group.processes.len() == 1 { "was" } else { "were" };
    let other = named.map(|it| format!(", and {} {}", it.who(), it.at.phrase()));
    format!("{} {verb} {}{}", group.who(), group.at.phrase(), other.unwrap_or_default())
}
