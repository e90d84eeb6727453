//! Chooses the records that count: those of one job, and of each process its latest.

use super::catalog::Catalog;
use super::files::{Extent, Files};
use super::validate;
use crate::printable::printable;
use anyhow::{Result, bail};
use libsampler::profile::{Job, Process, Record, TraceChunk};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Plan {
    pub job: Job,
    pub processes: Vec<Planned>,
    pub warnings: Vec<String>,
}

/// The records of one process.
#[derive(Clone, Serialize, Deserialize)]
pub struct Planned {
    /// The latest first.
    revisions: Vec<Extent>,
    traces: Vec<Extent>,
}

impl Plan {
    pub fn new(catalog: Catalog, files: &Files) -> Self {
        let mut jobs = BTreeMap::<String, (Self, u64)>::new();
        for (id, mut records) in catalog.processes {
            records.revisions.sort_by_key(|it| (Reverse((it.number, it.is_final)), it.extent));
            records.traces.sort();
            let Some(latest) = records.revisions.first() else { continue };
            let (plan, last_start) = jobs.entry(latest.job.key.clone()).or_default();
            *last_start = id.start_unix_ns.max(*last_start);
            // Processes outside the launcher do not know the number of ranks.
            if plan.processes.is_empty() || latest.job.ranks > plan.job.ranks {
                plan.job = latest.job.clone();
            }
            let revisions = records.revisions.iter().map(|revision| revision.extent).collect();
            plan.processes.push(Planned { revisions, traces: records.traces });
        }
        let mut jobs: Vec<_> = jobs.into_values().collect();
        jobs.sort_by_key(|(plan, last_start)| (plan.processes.len(), *last_start));
        let (mut plan, _) = jobs.pop().unwrap_or_default();
        plan.warnings.extend(catalog.warnings);
        plan.warnings.extend(jobs.iter().map(|(other, _)| {
            format!(
                "{}: left out the records of another job ({}); move its files to a directory of \
                 their own",
                files.name(other.processes[0].revisions[0].file),
                printable(&other.job.key),
            )
        }));
        plan
    }
}

impl Planned {
    pub fn stored_bytes(&self) -> usize {
        self.revisions.iter().take(1).chain(&self.traces).map(|extent| extent.length).sum()
    }

    /// The latest revision that is sound. Those that are not are reported, once.
    pub fn read(&mut self, files: &Files, warnings: &mut Vec<String>) -> Option<Process> {
        while let Some(&extent) = self.revisions.first() {
            match process_at(files, extent) {
                Ok(process) => return Some(process),
                Err(reason) => warnings.push(files.skipped(extent, reason)),
            }
            self.revisions.remove(0);
        }
        None
    }

    pub fn read_traces(&self, files: &Files, warnings: &mut Vec<String>) -> Vec<TraceChunk> {
        let mut chunks = Vec::new();
        for &extent in &self.traces {
            match trace_at(files, extent) {
                Ok(chunk) => chunks.push(chunk),
                Err(reason) => warnings.push(files.skipped(extent, reason)),
            }
        }
        chunks.sort_by_key(|chunk| (chunk.track, chunk.start_unix_ns));
        // A file may be there twice, under two names.
        chunks.dedup();
        chunks
    }
}

const CHANGED: &str = "the file changed while it was being read";

fn process_at(files: &Files, extent: Extent) -> Result<Process> {
    let Record::Process(mut process) = files.record(extent)? else { bail!(CHANGED) };
    process.tracks.sort_by_key(|track| track.index);
    validate::check_process(&process)?;
    super::elapsed::complete(&mut process);
    Ok(*process)
}

fn trace_at(files: &Files, extent: Extent) -> Result<TraceChunk> {
    let Record::Trace(chunk) = files.record(extent)? else { bail!(CHANGED) };
    validate::check_trace(&chunk)?;
    Ok(chunk)
}
