//! A function's natural loops: cycles that can be entered only through one block, their head.

use super::graph::{self, Block};
use super::{Flow, Instruction};
use std::ops::Range;

/// The loops of one function.
#[derive(Default)]
pub struct Nest {
    /// Outer loops come before those in them.
    loops: Vec<Loop>,
    /// Each block's start, and the innermost loop around it.
    blocks: Vec<(u64, Option<usize>)>,
    instructions: Vec<Instruction>,
    end: u64,
}

struct Loop {
    head: u64,
    parent: Option<usize>,
    branches: Vec<u64>,
    /// Its blocks, with those of the loops within it.
    body: Vec<usize>,
}

impl Nest {
    pub(super) fn new(instructions: Vec<Instruction>, end: u64) -> Self {
        let blocks = &graph::blocks(&instructions)[..];
        let order = reverse_postorder(blocks);
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for &block in &order {
            blocks[block].successors.iter().for_each(|&next| predecessors[next].push(block));
        }
        let dominators = Dominators::new(&order, &predecessors);
        let starts = blocks.iter().map(|block| (block.start, None)).collect();
        let mut nest = Self { loops: vec![], blocks: starts, instructions, end };
        for &head in &order {
            let latches = predecessors[head].iter().filter(|&&it| dominators.dominates(head, it));
            let mut pending: Vec<usize> = latches.copied().collect();
            if pending.is_empty() {
                continue;
            }
            let id = Some(nest.loops.len());
            let parent = std::mem::replace(&mut nest.blocks[head].1, id);
            let mut body = vec![head];
            while let Some(block) = pending.pop() {
                if std::mem::replace(&mut nest.blocks[block].1, id) != id {
                    body.push(block);
                    pending.extend(&predecessors[block]);
                }
            }
            let leaves = |block: &Block| block.successors.iter().any(|&it| nest.blocks[it].1 != id);
            let repeats = |block: &Block| {
                block.successors.contains(&head)
                    && matches!(block.last.flow, Flow::Branch(_) | Flow::Jump(_))
            };
            let ends = |test: &dyn Fn(&Block) -> bool| -> Vec<u64> {
                let chosen = body.iter().map(|&it| &blocks[it]).filter(|it| test(it));
                chosen.map(|block| block.last.address).collect()
            };
            let exits = ends(&leaves);
            let branches = if exits.is_empty() { ends(&repeats) } else { exits };
            nest.loops.push(Loop { head: blocks[head].start, parent, branches, body });
        }
        nest
    }

    /// The loops around an address of the function, from the outermost.
    pub fn around(&self, address: u64) -> Vec<usize> {
        let before = &self.blocks[..self.blocks.partition_point(|&(start, _)| start <= address)];
        let innermost = before.last().and_then(|&(_, innermost)| innermost);
        let mut loops =
            Vec::from_iter(std::iter::successors(innermost, |&id| self.loops[id].parent));
        loops.reverse();
        loops
    }

    /// The bytes of the instruction with this index.
    fn extent(&self, index: usize) -> Option<Range<u64>> {
        let next = self.instructions.get(index + 1).map_or(self.end, |it| it.address);
        Some(self.instructions.get(index)?.address..next)
    }

    fn index_from(&self, address: u64) -> usize {
        self.instructions.partition_point(|it| it.address < address)
    }

    /// The instruction that covers an address, and the one before that.
    pub(super) fn at_and_before(&self, address: u64) -> [Option<Range<u64>>; 2] {
        [1, 2]
            .map(|back| self.extent(self.index_from(address.saturating_add(1)).checked_sub(back)?))
    }

    /// The instructions of the innermost loop around an address, from its head on, if they are so few.
    pub(super) fn innermost_body(&self, address: u64, most: usize) -> Option<Vec<Range<u64>>> {
        let Loop { head, body, .. } = &self.loops[*self.around(address).last()?];
        let indices = body.iter().flat_map(|&block| {
            let end = self.blocks.get(block + 1).map_or(self.end, |next| next.0);
            self.index_from(self.blocks[block].0)..self.index_from(end)
        });
        let mut extents = Vec::from_iter(indices.take(most + 1).filter_map(|it| self.extent(it)));
        extents.sort_by_key(|it| it.start.wrapping_sub(*head));
        (extents.len() <= most).then_some(extents)
    }

    /// The address of each, and whether it is a conditional branch.
    pub fn instructions(&self) -> impl Iterator<Item = (u64, bool)> {
        self.instructions.iter().map(|it| (it.address, matches!(it.flow, Flow::Branch(_))))
    }

    pub fn head(&self, id: usize) -> u64 {
        self.loops[id].head
    }

    /// The branches that leave a loop or, if it is endless, that repeat it.
    pub fn branches(&self, id: usize) -> &[u64] {
        &self.loops[id].branches
    }
}

/// The blocks that the entry leads to, each before its successors unless the edge closes a cycle.
fn reverse_postorder(blocks: &[Block]) -> Vec<usize> {
    let mut is_seen: Vec<_> = (0..blocks.len()).map(|block| block == 0).collect();
    let mut path = Vec::from_iter(blocks.first().map(|entry| (0, entry.successors.iter())));
    let mut order = Vec::new();
    while let Some((block, successors)) = path.last_mut() {
        match successors.find(|&&next| !std::mem::replace(&mut is_seen[next], true)) {
            Some(&next) => path.push((next, blocks[next].successors.iter())),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

/// Which blocks lie on every path from the entry to another, by iterating to a fixed point.
struct Dominators {
    /// Each block's place in reverse postorder.
    places: Vec<usize>,
    /// By place, the place of the nearest dominator.
    nearest: Vec<Option<usize>>,
}

impl Dominators {
    fn new(order: &[usize], predecessors: &[Vec<usize>]) -> Self {
        let mut places = vec![0; predecessors.len()];
        order.iter().enumerate().for_each(|(place, &block)| places[block] = place);
        let nearest = (0..order.len()).map(|place| (place == 0).then_some(0)).collect();
        let mut this = Self { places, nearest };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (place, &block) in order.iter().enumerate().skip(1) {
                let places = predecessors[block].iter().map(|&it| this.places[it]);
                let found = places
                    .filter(|&it| this.nearest[it].is_some())
                    .reduce(|a, b| this.common(a, b));
                changed |= std::mem::replace(&mut this.nearest[place], found) != found;
            }
        }
        this
    }

    fn common(&self, mut a: usize, mut b: usize) -> usize {
        while a != b {
            (a, b) = (a.min(b), self.nearest[a.max(b)].unwrap_or(0));
        }
        a
    }

    fn dominates(&self, head: usize, block: usize) -> bool {
        let (head, block) = (self.places[head], self.places[block]);
        head <= block && self.common(head, block) == head
    }
}
