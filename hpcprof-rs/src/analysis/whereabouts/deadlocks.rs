//! Finds cycles of waits that nothing can end.
//!
//! It is not known which of a call's requests are done, nor whom a wildcard or a loop of polls waits
//! for. So a rank is trapped only if every rank that might release it is trapped too.

use super::members::Member;
use super::needs::Needs;
use super::spot::State;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::rc::Rc;

/// Nodes are seen at different times, so the waits must have lasted this long together.
const LEAST_NS: u64 = 5_000_000_000;

#[derive(Debug, Serialize)]
pub struct Deadlock {
    /// Each waits for the next, and the last for the first.
    pub ranks: Vec<u32>,
    /// The same for the threads of one process, at OpenMP locks. Its rank is then the only one.
    pub threads: Vec<u32>,
    pub seconds: f64,
    /// The places of those processes among the members.
    #[serde(skip)]
    pub members: Vec<usize>,
}

/// Its nodes are the members, one that stands for any rank, and one for each list of awaited ranks.
struct Graph {
    /// To what each may wait for, and whether it certainly does.
    edges: Vec<Vec<(usize, bool)>>,
    /// It may go on by itself.
    is_free: Vec<bool>,
}

impl Graph {
    fn new(members: &[Member], needs: &Needs, size: u32) -> Self {
        let any = members.len();
        let mut graph = Self { edges: vec![Vec::new(); any], is_free: vec![false; any] };
        graph.edges.push((0..any).map(|member| (member, false)).collect());
        graph.is_free.push(any != size as usize);
        let mut lists = FxHashMap::<*const u32, (usize, Rc<[u32]>)>::default();
        for (id, member) in members.iter().enumerate() {
            let mut is_free = member.rest_ns < LEAST_NS || !member.main().place.state.waits();
            for spot in member.threads.iter().filter(|it| it.place.state.waits_for_ranks()) {
                let awaited = needs.of(member, spot);
                is_free |= !awaited.is_empty() && awaited.iter().all(|it| it.is_under_way);
                if awaited.is_empty() || spot.place.state == State::Polling {
                    graph.edges[id].push((any, false));
                }
                for it in awaited {
                    let list = it.ranks.map(|ranks| {
                        let entry = lists.entry(ranks.as_ptr());
                        entry.or_insert_with(|| (graph.add_list(&ranks, needs), ranks)).0
                    });
                    graph.edges[id].push((list.unwrap_or(any), it.is_certain));
                }
            }
            graph.is_free[id] = is_free || graph.edges[id].is_empty();
        }
        graph
    }

    fn add_list(&mut self, ranks: &[u32], needs: &Needs) -> usize {
        let known = Vec::from_iter(ranks.iter().filter_map(|&it| Some((needs.find(it)?, true))));
        self.is_free.push(known.len() != ranks.len());
        self.edges.push(known);
        self.edges.len() - 1
    }

    /// Whatever may wait for a free node is free.
    fn spread_freedom(&mut self) {
        let mut waiters = vec![Vec::new(); self.edges.len()];
        for (from, edges) in self.edges.iter().enumerate() {
            edges.iter().for_each(|&(to, _)| waiters[to].push(from));
        }
        let mut pending = Vec::from_iter((0..waiters.len()).filter(|&it| self.is_free[it]));
        while let Some(node) = pending.pop() {
            let freed =
                waiters[node].iter().filter(|&&it| !std::mem::replace(&mut self.is_free[it], true));
            pending.extend(freed);
        }
    }

    /// A cycle of trapped nodes, along such edges.
    fn cycle(&self, follows: impl Fn((usize, bool)) -> bool) -> Option<Vec<usize>> {
        let (mut is_done, mut is_open) = (self.is_free.clone(), vec![false; self.edges.len()]);
        for start in 0..self.edges.len() {
            let mut path =
                Vec::from_iter((!is_done[start]).then(|| (start, self.edges[start].iter())));
            while let Some((node, edges)) = path.last_mut() {
                is_open[*node] = true;
                match edges.find(|&&edge| follows(edge) && !is_done[edge.0]) {
                    Some(&(next, _)) if is_open[next] => {
                        return Some(
                            path.iter().map(|it| it.0).skip_while(|&it| it != next).collect(),
                        );
                    }
                    Some(&(next, _)) => path.push((next, self.edges[next].iter())),
                    None => is_done[path.pop()?.0] = true,
                }
            }
        }
        None
    }
}

fn among_ranks(members: &[Member], needs: &Needs, size: u32) -> Option<Deadlock> {
    let mut graph = Graph::new(members, needs, size);
    graph.spread_freedom();
    let named = || graph.cycle(|(to, _)| to != members.len());
    let mut cycle =
        graph.cycle(|(to, is_certain)| is_certain && to != members.len()).or_else(named)?;
    cycle.retain(|&node| node < members.len());
    Some(Deadlock {
        ranks: cycle.iter().filter_map(|&it| members[it].owner.rank).collect(),
        threads: Vec::new(),
        seconds: crate::analysis::seconds(cycle.iter().map(|&it| members[it].rest_ns).min()?),
        members: cycle,
    })
}

fn among_threads(id: usize, member: &Member) -> Option<Deadlock> {
    let stuck = member.threads.iter().filter(|it| it.place.state == State::WaitingForLock);
    let waits: FxHashMap<u32, (u32, u64)> = (stuck.filter(|it| it.rest_ns >= LEAST_NS))
        .filter_map(|it| Some((it.position.thread, (it.position.lock_holder?, it.rest_ns))))
        .collect();
    let from = |thread: u32| std::iter::successors(Some(thread), |it| Some(waits.get(it)?.0));
    // After so many steps, a chain that has not ended is in its cycle.
    let within = waits.keys().filter_map(|&thread| from(thread).nth(waits.len() + 1)).min()?;
    let first = from(within).take(waits.len()).min()?;
    let rest = from(first).skip(1).take_while(|&it| it != first).take(waits.len());
    let threads = Vec::from_iter([first].into_iter().chain(rest));
    let ns = threads.iter().map(|it| waits.get(it).map(|it| it.1)).min()??;
    let ranks = member.owner.rank.into_iter().collect();
    Some(Deadlock { ranks, threads, seconds: crate::analysis::seconds(ns), members: vec![id] })
}

/// At most one among ranks, and one in each process.
pub fn find(members: &[Member], needs: &Needs, size: u32) -> Vec<Deadlock> {
    let of_threads = members.iter().enumerate().filter_map(|(id, it)| among_threads(id, it));
    among_ranks(members, needs, size).into_iter().chain(of_threads).collect()
}
