//! Puts each process's blocks, and the sources, into a store.

use crate::model::details::blocks::{self, MetricValues};
use crate::model::details::{Block, Derived, Details, ProcessIndex, Store, ThreadIndex};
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

/// One thread's values of derived metrics.
#[derive(Default)]
pub struct DerivedValues {
    pub costs: BTreeMap<MetricId, Vec<(ContextId, Cost)>>,
    pub keyed: Vec<(MetricId, KeyedCost)>,
}

/// Appends metrics, which must sum, to a profile that has none derived yet.
pub fn add_derived(
    profile: &mut Profile,
    metrics: impl IntoIterator<Item = Metric>,
    mut threads: FxHashMap<ThreadId, DerivedValues>,
) -> Result<()> {
    let mut writer = DetailsWriter::new(std::mem::take(&mut profile.details.store));
    let combined = |costs: BTreeMap<_, Vec<_>>| -> MetricValues {
        costs.into_iter().map(|(metric, costs)| (metric, costs.into())).collect()
    };
    for process in profile.processes.ids() {
        let (mut blocks, mut sum) = (ProcessBlocks::default(), BTreeMap::<_, Vec<_>>::new());
        for thread in profile.threads_of(process) {
            let DerivedValues { costs, keyed } = threads.remove(&thread).unwrap_or_default();
            costs.iter().for_each(|(&metric, it)| sum.entry(metric).or_default().extend(it));
            blocks.add_thread(&combined(costs), &keyed, None);
        }
        let sum = combined(sum);
        blocks.add_sum(&sum);
        writer.add_process(blocks, &sum)?;
    }
    let Details { store, job_values, processes, .. } = writer.finish()?;
    let (first_metric, processes) = (profile.metrics.len() as u32, processes.into_iter().collect());
    profile.details.store = store;
    profile.details.derived = Some(Derived { first_metric, job_values, processes });
    metrics.into_iter().for_each(|metric| _ = profile.metrics.push(metric));
    Ok(())
}
