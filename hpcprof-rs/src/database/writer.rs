//! Puts each process's blocks, and the sources, into a store.

use crate::model::details::blocks::{self, MetricValues};
use crate::model::details::{Block, Details, ProcessIndex, Store, ThreadIndex};
use crate::model::*;
use anyhow::Result;
use libsampler::profile::{Record, wire};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// All that one process adds to a store, encoded apart from the others.
#[derive(Default, Serialize, Deserialize)]
pub struct ProcessBlocks {
    bytes: Vec<u8>,
    index: ProcessIndex,
}

impl ProcessBlocks {
    pub fn add_thread(
        &mut self,
        values: &MetricValues,
        keyed: &[(MetricId, KeyedCost)],
        trace: Option<&Trace>,
    ) {
        let index = ThreadIndex {
            values: self.add(&blocks::encode_values(values)),
            keys: (!keyed.is_empty()).then(|| self.add(&blocks::encode_keyed_costs(keyed))),
            trace: trace.map(|trace| self.add(&blocks::encode_trace(trace))),
        };
        self.index.threads.push(index);
    }

    /// The values of the threads together, which must all have been added.
    pub fn add_sum(&mut self, values: &MetricValues) {
        self.index.values = match &self.index.threads[..] {
            [only] => only.values,
            _ => self.add(&blocks::encode_values(values)),
        };
    }

    /// The process's own record, without its tables. So a new fact needs no field here.
    pub fn add_facts(&mut self, record: &Record) {
        self.index.facts = self.add(&wire::encode(record));
    }

    fn add(&mut self, bytes: &[u8]) -> Block {
        let block = Block::of(bytes, self.bytes.len() as u64);
        self.bytes.extend(bytes);
        block
    }
}

/// Takes processes and source files in the order of their ids.
pub struct DetailsWriter {
    details: Details,
    job_values: BTreeMap<MetricId, FxHashMap<ContextId, Cost>>,
}

impl DetailsWriter {
    pub fn new(store: Store) -> Self {
        let details = Details { store, name: "the merged profile".into(), ..Details::default() };
        Self { details, job_values: BTreeMap::new() }
    }

    pub fn add_process(&mut self, blocks: ProcessBlocks, sum: &MetricValues) -> Result<()> {
        for (metric, values) in sum {
            let costs = self.job_values.entry(*metric).or_default();
            for (context, cost) in values.iter() {
                costs.entry(context).or_default().join(cost, values.combine);
            }
        }
        let start = self.details.store.append(&blocks.bytes)?.offset;
        self.details.processes.push(ProcessIndex { start, ..blocks.index });
        Ok(())
    }

    pub fn add_source(&mut self, text: Option<&[u8]>) -> Result<()> {
        let block = text.map(|text| self.details.store.append(text)).transpose()?;
        self.details.sources.push(block);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Details> {
        let sums =
            self.job_values.into_iter().map(|(id, costs)| (id, Vec::from_iter(costs).into()));
        self.details.job_values =
            self.details.store.append(&blocks::encode_values(&sums.collect()))?;
        Ok(self.details)
    }
}
