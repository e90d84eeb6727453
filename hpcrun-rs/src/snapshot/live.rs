//! The record of a node's live file. It has the positions of all the node's threads, and a few of
//! their latest samples. They share one tree, since ranks are mostly at the same places.

use super::position::Tracker;
use super::tree::Tree;
use super::{SnapshotContext, monotonic_ns};
use libsampler::functions::FunctionTable;
use libsampler::metric;
use libsampler::profile::{Frame, Job, LIVE_PERIOD_NS, Marker, Module, Position};
use libsampler::profile::{Process, ProcessId, Track, Value};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

/// Of all threads together.
const MOST_SAMPLES: u64 = 256;

#[derive(Default)]
pub struct LiveRecord {
    job: Job,
    executable: Vec<u8>,
    modules: LiveModules,
    track: Track,
    nodes: HashMap<(Option<u32>, Frame), u32>,
    positions: Vec<Position>,
    /// What a sample stands for, at least.
    sample_ns: u64,
    costs: BTreeMap<u32, u64>,
}

/// Each with the addresses that frames use.
#[derive(Default)]
pub struct LiveModules(Vec<(Module, Option<Rc<FunctionTable>>, BTreeSet<u64>)>);

impl LiveModules {
    pub fn number(&mut self, module: &Module, functions: Option<Rc<FunctionTable>>) -> Option<u16> {
        let known = self.0.iter().position(|it| it.0 == *module).unwrap_or_else(|| {
            self.0.push((module.clone(), functions, BTreeSet::new()));
            self.0.len() - 1
        });
        known.try_into().ok()
    }
}

impl LiveRecord {
    /// For a node with so many busy threads. `process` is one of its job's.
    pub fn new(process: &Process, threads: usize) -> Self {
        Self {
            job: process.job.clone(),
            executable: process.executable.clone(),
            sample_ns: LIVE_PERIOD_NS / MOST_SAMPLES * threads.max(1) as u64,
            ..Self::default()
        }
    }

    /// `number` gives our number for one of the process's modules.
    pub fn add(
        &mut self,
        mut position: Position,
        (tree, tracker): (&Tree, &Tracker),
        with_samples: bool,
        mut number: impl FnMut(&mut LiveModules, u16) -> Option<u16>,
    ) {
        let mut copies = HashMap::new();
        for node in position.nodes_mut() {
            *node = self.copy(tree, *node, &mut copies, &mut number);
        }
        self.positions.push(position);
        for (node, weight_ns) in tracker.draw_recent(self.sample_ns).filter(|_| with_samples) {
            let node = self.copy(tree, node, &mut copies, &mut number);
            let cost = self.costs.entry(node).or_default();
            *cost = cost.saturating_add(weight_ns);
        }
        // A reader knows a counted call by its site.
        let callers = BTreeSet::from_iter(copies.keys().map(|&node| tree.label(node)));
        for &site in tracker.sites() {
            if tree.parent(site).is_some_and(|it| callers.contains(&tree.label(it))) {
                self.copy(tree, site, &mut copies, &mut number);
            }
        }
    }

    fn copy(
        &mut self,
        tree: &Tree,
        node: u32,
        copies: &mut HashMap<u32, u32>,
        number: &mut impl FnMut(&mut LiveModules, u16) -> Option<u16>,
    ) -> u32 {
        let new = Vec::from_iter(tree.ancestry(node).take_while(|it| !copies.contains_key(it)));
        for &node in new.iter().rev() {
            let frame = match tree.frame(node) {
                Frame::Code { module, address } => match number(&mut self.modules, module) {
                    Some(module) => Frame::Code { module, address },
                    None => Marker::GeneratedCode.into(),
                },
                named => named,
            };
            let parent = tree.parent(node).map(|it| copies[&it]);
            let copy = self.nodes.entry((parent, frame)).or_insert_with_key(|(_, frame)| {
                if let Frame::Code { module, address } = *frame {
                    self.modules.0[usize::from(module)].2.insert(address);
                }
                self.track.add_node(parent, frame.clone())
            });
            copies.insert(node, *copy);
        }
        copies[&node]
    }

    /// Its start is the present.
    pub fn finish(mut self, context: &SnapshotContext) -> Process {
        let value = |(node, amount)| Value { node, amount, ..Value::default() };
        self.track.values = self.costs.into_iter().map(value).collect();
        let module = |(module, functions, addresses): (Module, Option<Rc<FunctionTable>>, _)| {
            let symbols = functions.map(|it| it.symbols_at(&addresses)).unwrap_or_default();
            Module { symbols, ..module }
        };
        let start_unix_ns = context.clocks.unix_ns(monotonic_ns());
        Process {
            id: ProcessId { host: context.host.clone(), start_unix_ns, ..ProcessId::default() },
            job: self.job,
            executable: self.executable,
            metrics: vec![metric::WALL.into()],
            modules: self.modules.0.into_iter().map(module).collect(),
            tracks: vec![self.track],
            positions: self.positions,
            ..Process::default()
        }
    }
}
