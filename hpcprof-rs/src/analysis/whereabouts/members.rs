//! Gathers threads into ranks, or outside a parallel job into processes.

use super::spot::{Code, Spot, State};
use libsampler::profile::{Owner, Position};
use std::collections::{BTreeMap, HashSet};

/// One thread, at one time.
#[derive(Clone, Copy)]
pub struct Sighting<'a> {
    pub host: &'a str,
    pub time_ns: u64,
    pub owner: Owner,
    pub position: &'a Position,
}

pub struct Member<'a> {
    pub host: &'a str,
    pub owner: Owner,
    /// Of its own process, without the helpers of libraries. The main thread is the first.
    pub threads: Vec<Spot<'a>>,
    /// How long no thread of it or of its helper processes had got anywhere, when the first was seen.
    pub rest_ns: u64,
}

impl<'a> Member<'a> {
    pub fn main(&self) -> &Spot<'a> {
        &self.threads[0]
    }
}

/// A thread beside the main one need only use no CPU and move no data: runtimes have many that wake to
/// look around.
fn rest_of_helper(spot: &Spot) -> u64 {
    let may_work = spot.place.state == State::WaitingForDevice || spot.position.moves_data;
    let idle_ns = if may_work { 0 } else { spot.position.idle_ns };
    spot.rest_ns.max(idle_ns).min(spot.position.without_call_ns)
}

/// In order of rank. Where there are ranks, other processes are left out.
pub fn gather<'a>(code: Code, sightings: &[Sighting<'a>]) -> Vec<Member<'a>> {
    let has_ranks = sightings.iter().any(|it| it.owner.rank.is_some());
    let sightings = sightings.iter().filter(|it| it.owner.rank.is_some() == has_ranks);
    let first_ns = sightings.clone().map(|it| it.time_ns).min().unwrap_or(0);
    let parents: HashSet<_> = sightings.clone().map(|it| (it.host, it.owner.parent_pid)).collect();
    let mut families = BTreeMap::<_, Vec<&Sighting>>::new();
    for sighting in sightings {
        let process = (!has_ranks).then_some((sighting.host, sighting.owner.pid));
        families.entry((sighting.owner.rank, process)).or_default().push(sighting);
    }
    let member = |mut family: Vec<&Sighting<'a>>| {
        family.sort_by_key(|it| (it.owner.helper, it.owner.pid, it.position.thread));
        let Sighting { host, time_ns, owner, .. } = *family[0];
        let own = family.iter().take_while(|it| it.owner == owner).count();
        let mut threads = Vec::from_iter(family.iter().map(|it| code.spot(it.position)));
        let (main, has_child) = (&threads[0], parents.contains(&(host, owner.pid)));
        let awaits_child = main.place.state != State::Unseen && code.awaits_child(main);
        // A child that is not profiled may be at work.
        let main_ns = if awaits_child && !has_child { 0 } else { main.rest_ns };
        let rest_ns = threads[1..].iter().map(rest_of_helper).fold(main_ns, u64::min);
        threads.truncate(own);
        let holders = Vec::from_iter(threads.iter().filter_map(|it| it.position.lock_holder));
        let main = threads[0].position.thread;
        threads.retain(|spot| {
            let Position { thread, needs, lock_holder, .. } = spot.position;
            let has_locks = lock_holder.is_some() || holders.contains(thread);
            *thread == main || has_locks || !needs.is_empty() || code.is_in_program(spot)
        });
        let is_script = !has_ranks && awaits_child && has_child;
        let rest_ns = rest_ns.saturating_sub(time_ns - first_ns);
        (!owner.helper && !is_script).then_some(Member { host, owner, threads, rest_ns })
    };
    families.into_values().filter_map(member).collect()
}
