//! Matches what a rebuild moved: functions that were renamed, inlined, or split off their caller.
//!
//! Such a function is on one side only. It is dissolved into its caller, so that its callees and
//! its own time meet their counterparts, and only a net change is left.

use super::paths::{PathId, Paths, Step};
use super::runs::Times;
use crate::model::{Table, ids};
use std::collections::{BTreeMap, BTreeSet};

ids!(NodeId);

/// A function has moved if this share of its time is found elsewhere on the other side.
const FOUND_AGAIN: f64 = 0.5;

/// A function is on one side only if the other has no more than this share of its time.
const STRAY: f64 = 0.03;

/// The paths that count as one.
pub struct Node {
    pub members: Vec<PathId>,
    pub children: Vec<NodeId>,
}

/// Parents come before their children.
pub type Aligned = Table<NodeId, Node>;

impl NodeId {
    pub const ROOT: Self = Self(0);
}

type Groups<'a> = BTreeMap<&'a Step, Vec<PathId>>;

struct Aligner<'a> {
    paths: &'a Paths,
    children: Table<PathId, Vec<PathId>>,
    /// The mean inclusive seconds of the base runs and of the new ones.
    weights: Table<PathId, [f64; 2]>,
}

pub fn align(paths: &Paths, times: &Times) -> Aligned {
    let mut weights = Table::from(vec![[0.0; 2]; paths.all.len()]);
    let mut children = Table::from(vec![Vec::new(); paths.all.len()]);
    times.iter().for_each(|(&leaf, series)| weights[leaf] = series.means().into());
    for (id, path) in paths.all.entries().rev() {
        let [base, new] = weights[id];
        if let Some(parent) = path.parent.filter(|_| base + new > 0.0) {
            weights[parent] = [weights[parent][0] + base, weights[parent][1] + new];
            children[parent].push(id);
        }
    }
    let aligner = Aligner { paths, children, weights };
    let mut nodes = Aligned::from(vec![Node { members: vec![PathId::ROOT], children: Vec::new() }]);
    let mut next = NodeId::ROOT;
    while nodes.has(next) {
        for members in aligner.settle(&nodes[next].members).into_values() {
            let child = nodes.push(Node { members, children: Vec::new() });
            nodes[next].children.push(child);
        }
        next.0 += 1;
    }
    nodes
}

impl<'a> Aligner<'a> {
    fn add_children(&self, groups: &mut Groups<'a>, members: &[PathId]) {
        for &child in members.iter().flat_map(|&member| &self.children[member]) {
            groups.entry(&self.paths.all[child].step).or_default().push(child);
        }
    }

    fn weight(&self, members: &[PathId], side: usize) -> f64 {
        members.iter().map(|&member| self.weights[member][side]).sum()
    }

    /// The children of a node, with the moved ones dissolved.
    fn settle(&self, members: &[PathId]) -> Groups<'a> {
        let mut groups = Groups::new();
        self.add_children(&mut groups, members);
        loop {
            let moved: Vec<_> =
                [0, 1].into_iter().flat_map(|side| self.moved(&groups, side)).collect();
            if moved.is_empty() {
                return groups;
            }
            let members: Vec<_> =
                moved.iter().filter_map(|step| groups.remove(step)).flatten().collect();
            self.add_children(&mut groups, &members);
        }
    }

    /// The calls that only `side` has, and whose time the other side has in another shape.
    fn moved(&self, groups: &Groups<'a>, side: usize) -> Vec<&'a Step> {
        let other = 1 - side;
        let only = |side: usize| {
            let alone = move |members: &[PathId]| {
                self.weight(members, 1 - side) <= STRAY * self.weight(members, side)
            };
            groups
                .iter()
                .filter(move |(step, members)| matches!(step, Step::Call(..)) && alone(members))
        };
        let mut opened = Groups::new();
        let mut level: Vec<_> = only(other).flat_map(|(_, members)| members).copied().collect();
        while !level.is_empty() {
            self.add_children(&mut opened, &level);
            let below = level.iter().flat_map(|&path| &self.children[path]);
            level = below
                .copied()
                .filter(|&it| !groups.contains_key(&self.paths.all[it].step))
                .collect();
        }
        let present = groups.iter().chain(&opened).filter(|(_, members)| {
            self.weight(members, other) > STRAY * self.weight(members, side)
        });
        let present: BTreeSet<_> = present.map(|(&step, _)| step).collect();
        let own = |groups: &Groups, side| -> f64 {
            let leaves = groups.iter().filter(|(step, _)| matches!(step, Step::Own(_)));
            leaves.map(|(_, members)| self.weight(members, side)).sum()
        };
        let spare_own = (own(groups, other) - own(groups, side)).max(0.0) + own(&opened, other);

        // A callee that the other side lacks too may have moved along with its caller.
        let has_moved = |members: &[PathId]| {
            let (mut callees, mut own, mut pending) = (0.0, 0.0, members.to_vec());
            while let Some(path) = pending.pop() {
                for &child in &self.children[path] {
                    match &self.paths.all[child].step {
                        Step::Own(_) => own += self.weights[child][side],
                        step if present.contains(step) => callees += self.weights[child][side],
                        Step::Call(..) => pending.push(child),
                    }
                }
            }
            callees + spare_own.min(own) >= FOUND_AGAIN * self.weight(members, side)
        };
        only(side).filter(|(_, members)| has_moved(members)).map(|(&step, _)| step).collect()
    }
}
