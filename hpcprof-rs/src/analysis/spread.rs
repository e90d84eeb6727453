//! How a cost is spread over ranks or, where there is only one, over its working threads.

use super::Analysis;
use super::teams::Team;
use crate::model::{MetricId, ProcessId, ThreadId, Values};
use anyhow::Result;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Spread {
    pub min: f64,
    pub mean: f64,
    pub max: f64,
    /// The numbers of the ranks, threads or processes that have the least and the most.
    pub min_at: u32,
    pub max_at: u32,
}

impl Spread {
    /// The share of one of `peers`, so that joining all of them gives the mean.
    pub fn of_one(number: u32, value: f64, peers: usize) -> Self {
        Self { min: value, mean: value / peers as f64, max: value, min_at: number, max_at: number }
    }

    pub fn join(self, other: Self) -> Self {
        let low = if other.min < self.min { other } else { self };
        let high = if other.max > self.max { other } else { self };
        Self { mean: self.mean + other.mean, max: high.max, max_at: high.max_at, ..low }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PeerKind {
    Rank,
    Thread,
    Pid,
}

impl PeerKind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Rank => "rank",
            Self::Thread => "thread",
            Self::Pid => "pid",
        }
    }
}

/// One of the ranks, threads or processes that work side by side.
pub struct Peer<'a> {
    /// More than one where threads follow one another.
    pub members: Vec<Member<'a>>,
}

pub struct Member<'a> {
    pub number: u32,
    source: Source<'a>,
}

enum Source<'a> {
    Processes(&'a [ProcessId]),
    Thread(ThreadId),
}

impl Analysis<'_> {
    pub fn peers(&self) -> (PeerKind, Vec<Peer<'_>>) {
        let [team] = &self.teams[..] else {
            let peers = self.teams.iter().map(|team| {
                let (number, source) = (team.rank.unwrap_or(0), Source::Processes(&team.processes));
                Peer { members: vec![Member { number, source }] }
            });
            return (PeerKind::Rank, peers.collect());
        };
        let kind = team.threads().next().map_or(PeerKind::Thread, |it| self.peer_name(team, it).0);
        let member = |&id| Member { number: self.number(kind, id), source: Source::Thread(id) };
        let lanes = team.lanes.iter().filter(|lane| !lane.threads.is_empty());
        let peers = lanes.map(|lane| Peer { members: lane.threads.iter().map(member).collect() });
        (kind, peers.collect())
    }

    /// A thread goes by its number, unless its team works in several processes.
    pub fn peer_name(&self, team: &Team, thread: ThreadId) -> (PeerKind, u32) {
        let mut leaders = team.lanes.iter().filter_map(|lane| lane.threads.first());
        let is_one_process = leaders.all(|other| other.process == thread.process);
        let kind = if is_one_process { PeerKind::Thread } else { PeerKind::Pid };
        (kind, self.number(kind, thread))
    }

    fn number(&self, kind: PeerKind, thread: ThreadId) -> u32 {
        match kind {
            PeerKind::Pid => self.profile.processes[thread.process].pid,
            _ => self.profile.thread(thread).number,
        }
    }

    pub fn member_values(&self, member: &Member, metric: MetricId) -> Result<Values> {
        match member.source {
            Source::Processes(ids) => self.profile.group_values(ids, metric, self.selection),
            Source::Thread(id) => self.thread_values(&[id], metric),
        }
    }

    pub fn thread_values(&self, threads: &[ThreadId], metric: MetricId) -> Result<Values> {
        let mut costs = Vec::new();
        for &thread in threads {
            costs.extend(self.profile.part_in_totals(thread, metric, self.selection)?.iter());
        }
        Ok(Values::new(costs, self.profile.metrics[metric].combine))
    }
}
