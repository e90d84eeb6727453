//! Where a job's ranks are at one moment, whom they wait for, and whether the job is hung.

mod deadlocks;
mod members;
mod needs;
mod spot;
mod words;

pub use deadlocks::Deadlock;
pub use members::Sighting;
pub use spot::{Code, State};
pub use words::with_caller;

use super::seconds;
use crate::model::ContextId;
use crate::printable::printable;
use indexmap::IndexMap;
use members::Member;
use needs::{Awaited, Needs};
use serde::Serialize;
use spot::{Place, Spot};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// Transfers, writes and start-up can keep all ranks waiting for a few seconds.
pub const LEAST_HANG_SECONDS: f64 = 10.0;

#[derive(Debug, Serialize)]
pub struct Whereabouts {
    /// The odd one out is the first.
    pub groups: Vec<Group>,
    pub deadlocks: Vec<Deadlock>,
    /// For how long no thread of any rank that was seen has got anywhere, if that is long.
    pub hung_seconds: Option<f64>,
}

/// Ranks whose main threads are at the same place.
#[derive(Debug, Serialize)]
pub struct Group {
    pub ranks: Vec<u32>,
    #[serde(flatten)]
    pub at: Whereabout,
    /// Since any of them made a call that is counted and is no poll.
    pub seconds_without_call: f64,
    /// The ranks that any of them is known to wait for, or may.
    pub waits_for: Vec<u32>,
    /// Their other threads, where those may explain a wait.
    pub threads: Vec<Threads>,
    pub processes: Vec<Process>,
    #[serde(skip)]
    pub is_deadlocked: bool,
}

#[derive(Debug, Serialize)]
pub struct Process {
    pub rank: Option<u32>,
    pub host: String,
    pub pid: u32,
}

#[derive(Debug, Serialize)]
pub struct Threads {
    /// Their numbers, in any of the group's ranks.
    pub numbers: BTreeSet<u32>,
    #[serde(flatten)]
    pub at: Whereabout,
}

/// What threads at one place have in common.
#[derive(Debug, Serialize)]
pub struct Whereabout {
    pub state: State,
    pub path: Vec<String>,
    /// `cg.c:88`
    pub place: Option<String>,
    /// How long the last to come has been there, and the first.
    pub seconds: f64,
    pub most_seconds: f64,
    /// The function with which they poll.
    pub polls: Option<String>,
    /// The threads that hold the OpenMP locks which they want.
    pub lock_holders: BTreeSet<u32>,
    pub waits: Vec<Wait>,
    #[serde(skip)]
    pub context: ContextId,
}

/// What some ranks' calls were given to wait for.
#[derive(Debug, Serialize)]
pub struct Wait {
    pub ranks: Vec<u32>,
    pub needs: Vec<Awaited>,
}

impl Whereabouts {
    /// `size` is the number of ranks, where the launcher told it.
    pub fn new(code: Code, sightings: &[Sighting], size: Option<u32>) -> Self {
        let members = members::gather(code, sightings);
        let size = size.unwrap_or(members.len() as u32);
        let needs = Needs::new(code, &members, size);
        let deadlocks = deadlocks::find(&members, &needs, size);
        let deadlocked = BTreeSet::from_iter(deadlocks.iter().flat_map(|it| &it.members));
        let mut places = BTreeMap::<_, Vec<usize>>::new();
        for (id, member) in members.iter().enumerate() {
            places.entry(member.main().place).or_default().push(id);
        }
        let group = |ids: Vec<usize>| Group {
            is_deadlocked: ids.iter().any(|id| deadlocked.contains(id)),
            ..Group::new(code, &needs, &Vec::from_iter(ids.iter().map(|&id| &members[id])))
        };
        let mut groups = Vec::from_iter(places.into_values().map(group));
        groups.sort_by_key(|it| {
            (
                it.processes.len(),
                it.at.state,
                Reverse(it.at.seconds as u64),
                it.ranks.first().copied(),
            )
        });
        // Sleeping is what the program asked for.
        let only_sleeps =
            members.iter().all(|it| code.sleeps(it.main()) && !it.main().place.state.waits());
        let rest = members.iter().map(|it| seconds(it.rest_ns)).min_by(f64::total_cmp);
        let hung_seconds = rest.filter(|&it| it >= LEAST_HANG_SECONDS && !only_sleeps);
        Self { groups, deadlocks, hung_seconds }
    }
}

impl Group {
    fn new(code: Code, needs: &Needs, members: &[&Member]) -> Self {
        let at = Whereabout::new(
            code,
            needs,
            &Vec::from_iter(members.iter().map(|&it| (it, it.main()))),
        );
        let mut others = BTreeMap::<_, Vec<_>>::new();
        for &member in members {
            for spot in &member.threads[1..] {
                let state = spot.place.state;
                let is_named = !spot.position.needs.is_empty() || state == State::WaitingForLock;
                if is_named || at.state.waits() {
                    others.entry((!is_named, spot.place)).or_default().push((member, spot));
                }
            }
        }
        let threads = others.into_values().map(|spots| Threads {
            numbers: spots.iter().map(|(_, spot)| spot.position.thread).collect(),
            at: Whereabout::new(code, needs, &spots),
        });
        let awaited = at.waits.iter().flat_map(|it| &it.needs).filter_map(|it| it.ranks.as_deref());
        let quiet_ns = members.iter().map(|it| it.main().position.without_call_ns).min();
        let process = |it: &&Member| Process {
            rank: it.owner.rank,
            host: printable(it.host),
            pid: it.owner.pid,
        };
        Self {
            ranks: members.iter().filter_map(|it| it.owner.rank).collect(),
            seconds_without_call: seconds(quiet_ns.unwrap_or(0)),
            waits_for: BTreeSet::from_iter(awaited.flatten().copied()).into_iter().collect(),
            threads: threads.collect(),
            processes: members.iter().map(process).collect(),
            is_deadlocked: false,
            at,
        }
    }
}

impl Whereabout {
    /// There is at least one thread.
    fn new(code: Code, needs: &Needs, threads: &[(&Member, &Spot)]) -> Self {
        let (first, spots) = (threads[0].1, || threads.iter().map(|it| it.1));
        let Place { state, call, line } = first.place;
        let mut waits = IndexMap::new();
        for &(member, spot) in threads.iter().filter(|_| state.waits_for_ranks()) {
            let noted =
                spot.position.needs.iter().map(|it| (it.kind, it.peer, it.tag, it.size, it.stride));
            let new = || Wait { ranks: Vec::new(), needs: needs.of(member, spot) };
            waits.entry(Vec::from_iter(noted)).or_insert_with(new).ranks.extend(member.owner.rank);
        }
        let locked_out = spots().filter(|_| state == State::WaitingForLock);
        Self {
            state,
            path: code.path(call),
            place: line.or(code.location(call)).map(|it| code.profile.place(it)),
            seconds: seconds(spots().map(|it| it.ns).min().unwrap_or(0)),
            most_seconds: seconds(spots().map(|it| it.ns).max().unwrap_or(0)),
            polls: first.position.polling.as_ref().map(|it| printable(&it.function)),
            lock_holders: locked_out.filter_map(|it| it.position.lock_holder).collect(),
            waits: waits.into_values().filter(|it| !it.needs.is_empty()).collect(),
            context: code.tree.calls[call].context,
        }
    }
}
