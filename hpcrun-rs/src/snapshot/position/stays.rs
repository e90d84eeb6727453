//! Since when each call of a thread's present path has been on its stack, and its latest samples.

use crate::snapshot::timeline::Point;
use crate::snapshot::tree::Tree;
use libsampler::frame::Frame;
use libsampler::profile::LIVE_PERIOD_NS;
use std::collections::VecDeque;

/// Recent samples are joined until they weigh this much.
const LEAST_WEIGHT_NS: u64 = 100_000_000;
/// A path that does not reach its root says nothing of the calls above it. So it ends no stay,
/// unless this many in a row are such.
const MOST_PARTIAL: u32 = 4;

#[derive(Default)]
pub struct Stays {
    /// From the outermost: a node of the latest path, and since when all samples lay under it.
    held: Vec<(u32, u64)>,
    pub recent: VecDeque<Point>,
    pub seen_ns: u64,
    partial: u32,
}

/// A parent comes before its children.
fn common_ancestor(tree: &Tree, mut one: u32, mut other: u32) -> Option<u32> {
    while one != other {
        (one, other) = (tree.parent(one.max(other))?, one.min(other));
    }
    Some(one)
}

/// The node after `caller` on the path to `node`, which is `caller` itself if the path ends there.
pub fn callee(tree: &Tree, caller: u32, node: u32) -> Option<u32> {
    let mut path = tree.ancestry(node).take_while(|&it| it >= caller);
    path.find(|&it| it == caller || tree.parent(it) == Some(caller))
}

impl Stays {
    /// Points come in order of time.
    pub fn visit(&mut self, tree: &Tree, point: Point) {
        self.seen_ns = self.seen_ns.max(point.end_ns);
        let common = self.latest().and_then(|it| common_ancestor(tree, it, point.node));
        let root = || Frame::unpack(tree.label(tree.ancestry(point.node).last()?));
        let is_lost =
            common.is_none() && matches!(root(), Some(Frame::Partial(_) | Frame::Marker(_)));
        self.partial = if is_lost { self.partial + 1 } else { 0 };
        if is_lost && self.partial <= MOST_PARTIAL && !self.held.is_empty() {
            return;
        }
        let kept = self.held.partition_point(|&(node, _)| Some(node) <= common);
        let since = self.held.drain(kept..).next().map(|(_, since_ns)| since_ns);
        if self.latest() != common {
            self.held.extend(common.zip(since));
        }
        if common != Some(point.node) {
            self.held.push((point.node, point.end_ns.saturating_sub(point.weight_ns)));
        }
        self.remember(point);
    }

    fn remember(&mut self, point: Point) {
        match self.recent.back_mut().filter(|last| last.weight_ns < LEAST_WEIGHT_NS) {
            Some(last) if point.weight_ns < LEAST_WEIGHT_NS => {
                let weight_ns = last.weight_ns + point.weight_ns;
                let is_kept = fastrand::u64(..weight_ns.max(1)) < last.weight_ns;
                *last = Point { weight_ns, ..if is_kept { *last } else { point } };
            }
            _ => self.recent.push_back(point),
        }
        let is_old = |it: &Point| it.end_ns.saturating_add(LIVE_PERIOD_NS) < point.end_ns;
        let old = self.recent.iter().take_while(|it| is_old(it)).count();
        self.recent.drain(..old);
    }

    pub fn latest(&self) -> Option<u32> {
        self.held.last().map(|&(node, _)| node)
    }

    /// Those that began by this time, or else the outermost.
    pub fn held_since(&self, time_ns: u64) -> &[(u32, u64)] {
        let count = self.held.partition_point(|&(_, since_ns)| since_ns <= time_ns);
        &self.held[..count.max(1).min(self.held.len())]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use libsampler::frame::Partial;

    #[test]
    fn each_call_is_held_from_the_last_sample_outside_it() {
        let (mut tree, mut stays) = (Tree::default(), Stays::default());
        let mut path = |addresses: &[u64]| {
            let frame = |address| match address {
                0 => Frame::Partial(Partial::NoRule),
                _ => Frame::Code { module: 0, address },
            };
            addresses.iter().fold(None, |parent, &it| Some(tree.child(parent, frame(it)))).unwrap()
        };
        let paths: [&[u64]; 5] = [&[1, 2], &[1, 3, 4], &[1, 3, 5, 6], &[0, 9], &[1, 3, 5, 7]];
        let (nodes, calls) = (paths.map(&mut path), [&[1][..], &[1, 3], &[1, 3, 5]].map(&mut path));
        for (end_ns, node) in (1..).zip(nodes) {
            stays.visit(&tree, Point { end_ns, node, weight_ns: 1, is_sample: true });
        }
        assert_eq!(stays.held, [(calls[0], 0), (calls[1], 1), (calls[2], 2), (nodes[4], 4)]);
        assert_eq!(callee(&tree, calls[1], nodes[4]), Some(calls[2]));
        assert_eq!(callee(&tree, calls[1], nodes[0]), None);
    }
}
