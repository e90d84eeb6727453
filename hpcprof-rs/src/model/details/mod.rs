//! What a profile reads on demand: a store of blocks, and the index to them.

pub mod blocks;
mod store;

pub use store::{Block, DAMAGED, Store};

use super::*;
use crate::printable::printable;
use anyhow::{Context, Result, ensure};
use prost::Message;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// Decodes blocks. The ids in what it returns are yet to be checked.
pub trait Encoding: std::fmt::Debug + Send + Sync {
    fn costs(&self, block: Vec<u8>, metric: MetricId) -> Result<Vec<(ContextId, Cost)>>;
    fn keyed_costs(&self, block: Vec<u8>, metric: MetricId) -> Result<Vec<KeyedCost>>;
    fn trace(&self, block: Vec<u8>) -> Result<Trace>;
}

impl Default for Box<dyn Encoding> {
    fn default() -> Self {
        Box::new(blocks::Tagged)
    }
}

#[derive(Debug, Default)]
pub struct Details {
    pub store: Store,
    pub encoding: Box<dyn Encoding>,
    /// The database's path, for errors.
    pub name: String,
    pub job_values: Block,
    pub processes: Table<ProcessId, ProcessIndex>,
    pub derived: Option<Derived>,
    pub sites_by_leaf: std::sync::OnceLock<FxHashMap<ContextId, CallSiteId>>,
    pub sources: Table<FileId, Option<Block>>,
    /// Sources that the store lacks, and that were found since.
    pub added_sources: FxHashMap<FileId, Vec<u8>>,
}

/// The index to the last metrics, which were worked out once all processes had been merged.
#[derive(Message)]
pub struct Derived {
    #[prost(uint32, tag = 1)]
    pub first_metric: u32,
    #[prost(message, required, tag = 2)]
    pub job_values: Block,
    #[prost(message, repeated, tag = 3)]
    pub processes: Vec<ProcessIndex>,
}

/// Offsets count from `start`.
#[derive(Message, Serialize, Deserialize)]
pub struct ProcessIndex {
    #[prost(uint64, tag = 1)]
    pub start: u64,
    /// The record from which the [`Process`] is made.
    #[prost(message, required, tag = 2)]
    pub facts: Block,
    #[prost(message, required, tag = 3)]
    pub values: Block,
    #[prost(message, repeated, tag = 4)]
    pub threads: Vec<ThreadIndex>,
}

#[derive(Message, Serialize, Deserialize)]
pub struct ThreadIndex {
    #[prost(message, required, tag = 1)]
    pub values: Block,
    #[prost(message, optional, tag = 2)]
    pub keys: Option<Block>,
    #[prost(message, optional, tag = 3)]
    pub trace: Option<Block>,
}

impl ProcessIndex {
    /// Where one of its blocks is in the store.
    pub fn locate(&self, block: Block) -> Block {
        Block { offset: block.offset.saturating_add(self.start), ..block }
    }
}

fn check(tree: &Tree, mut contexts: impl Iterator<Item = ContextId>) -> Result<()> {
    ensure!(contexts.all(|context| tree.has(context)), DAMAGED);
    Ok(())
}

impl Details {
    /// The job's block of a metric, and each process's.
    fn index_of(&self, metric: MetricId) -> (Block, &[ProcessIndex]) {
        let derived = self.derived.as_ref().filter(|it| metric.0 >= it.first_metric);
        derived.map_or((self.job_values, &self.processes), |it| (it.job_values, &it.processes))
    }

    pub(super) fn job_block(&self, metric: MetricId) -> Block {
        self.index_of(metric).0
    }

    pub(super) fn process_block(&self, id: ProcessId, metric: MetricId) -> Block {
        let process = &self.index_of(metric).1[id.index()];
        process.locate(process.values)
    }

    pub(super) fn thread_block(&self, id: ThreadId, metric: MetricId) -> Block {
        let process = &self.index_of(metric).1[id.process.index()];
        process.locate(process.threads[id.position].values)
    }

    pub(super) fn costs(
        &self,
        block: Block,
        metric: MetricId,
        tree: &Tree,
    ) -> Result<Vec<(ContextId, Cost)>> {
        self.read(block, |bytes| {
            let costs = self.encoding.costs(bytes, metric)?;
            check(tree, costs.iter().map(|it| it.0)).map(|()| costs)
        })
    }

    pub(super) fn keyed_costs(
        &self,
        id: ThreadId,
        metric: MetricId,
        tree: &Tree,
    ) -> Result<Vec<KeyedCost>> {
        let process = &self.index_of(metric).1[id.process.index()];
        let Some(block) = process.threads[id.position].keys else { return Ok(Vec::new()) };
        self.read(process.locate(block), |bytes| {
            let costs = self.encoding.keyed_costs(bytes, metric)?;
            check(tree, costs.iter().map(|it| it.context)).map(|()| costs)
        })
    }

    pub(super) fn has_traces(&self) -> bool {
        self.processes.iter().flat_map(|process| &process.threads).any(|it| it.trace.is_some())
    }

    pub(super) fn has_trace(&self, id: ThreadId) -> bool {
        self.thread(id).trace.is_some()
    }

    pub(super) fn trace(&self, id: ThreadId, tree: &Tree) -> Result<Trace> {
        let Some(block) = self.thread(id).trace else { return Ok(Trace::default()) };
        self.read(self.processes[id.process].locate(block), |bytes| {
            let trace = self.encoding.trace(bytes)?;
            check(tree, trace.samples.iter().map(|it| it.context)).map(|()| trace)
        })
    }

    pub(super) fn source(&self, file: FileId) -> Result<Option<String>> {
        match self.sources[file] {
            Some(block) => self.read(block, |bytes| Ok(Some(plain_text(&bytes)))),
            None => Ok(self.added_sources.get(&file).map(|bytes| plain_text(bytes))),
        }
    }

    /// Tests the checksum of every block that is read on demand.
    pub fn verify(&self) -> Result<()> {
        let derived = self.derived.iter().flat_map(|it| &it.processes);
        let of_processes = self.processes.iter().chain(derived).flat_map(|process| {
            let threads = process.threads.iter();
            let blocks = threads.flat_map(|it| [Some(it.values), it.keys, it.trace]).flatten();
            blocks.chain([process.values]).map(|block| process.locate(block))
        });
        (of_processes.chain(self.sources.iter().flatten().copied()).chain([self.job_values]))
            .chain(self.derived.iter().map(|it| it.job_values))
            .try_for_each(|block| self.read(block, |_| Ok(())))
    }

    fn thread(&self, id: ThreadId) -> &ThreadIndex {
        &self.processes[id.process].threads[id.position]
    }

    fn read<T>(&self, block: Block, decode: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<T> {
        self.store
            .read(block)
            .and_then(decode)
            .with_context(|| format!("cannot read {}", self.name))
    }
}

/// Lines end where a compiler takes them to: at LF, at CR LF, and at a lone CR.
fn plain_text(source: &[u8]) -> String {
    let text = String::from_utf8_lossy(source).replace("\r\n", "\n").replace('\r', "\n");
    let line = |line: &str| line.split('\t').map(printable).collect::<Vec<_>>().join("\t") + "\n";
    text.trim_start_matches('\u{feff}').lines().map(line).collect()
}
