//! Tells from a thread's counts of calls whether it gets anywhere.

use crate::snapshot::tree::Tree;
use libsampler::shared::{Kind, Node, Region};
use std::sync::atomic::Ordering::Relaxed;

/// Parts of the names of the calls that only ask whether something has happened.
const POLLS: [&str; 4] = ["_test", "_iprobe", "_improbe", "_parrived"];

#[derive(Default)]
pub struct Calls {
    /// How many of the agent's nodes have been looked at.
    read: usize,
    /// The offsets of the counters at call sites that do not poll, and their last sum.
    counters: Vec<u32>,
    sum: u64,
    polls: Vec<Poll>,
    /// Our nodes that name the sites' functions.
    pub sites: Vec<u32>,
    /// When the counts were last found changed.
    pub called_ns: u64,
}

struct Poll {
    counter: u32,
    site: u32,
    count: u64,
    changed_ns: u64,
}

impl Calls {
    pub fn new(start_ns: u64) -> Self {
        Self { called_ns: start_ns, ..Self::default() }
    }

    pub fn check(&mut self, region: Region, tree: &Tree, now_ns: u64) {
        self.learn(region, tree);
        let count = |offset| region.get::<Node>(offset).map_or(0, |it| it.amount.load(Relaxed));
        let sum = self.counters.iter().fold(0, |sum: u64, &it| sum.wrapping_add(count(it)));
        if std::mem::replace(&mut self.sum, sum) != sum {
            self.called_ns = now_ns;
        }
        for poll in &mut self.polls {
            let count = count(poll.counter);
            if std::mem::replace(&mut poll.count, count) != count {
                poll.changed_ns = now_ns;
            }
        }
    }

    fn learn(&mut self, region: Region, tree: &Tree) {
        for (counter, site) in tree.copies_from(self.read) {
            self.read += 1;
            let Some(site) = site.filter(|&it| tree.is_call_site(it)) else { continue };
            let kind = region.get::<Node>(counter).and_then(Node::link).map(|(_, kind)| kind);
            let name = tree.text(site).unwrap_or_default().to_ascii_lowercase();
            if kind == Some(Kind::CONTEXT) {
                self.sites.push(site);
            } else if POLLS.iter().any(|it| name.contains(it)) {
                self.polls.push(Poll { counter, site, count: 0, changed_ns: 0 });
            } else {
                self.counters.push(counter);
            }
        }
    }

    /// The sites that have polled after this time.
    pub fn polls_after(&self, time_ns: u64) -> impl Iterator<Item = u32> {
        self.polls.iter().filter(move |it| it.changed_ns > time_ns).map(|it| it.site)
    }
}
