//! What was done to each file or family of files, by whom, and how that squares with the kernel's counts.

mod families;
mod traffic;

pub use traffic::Traffic;

use super::culprits::Culprit;
use super::{Analysis, seconds};
use crate::model::{ContextId, MetricId, ProcessId, Role, Scope, file_name};
use anyhow::Result;
use families::{Families, Group};
use libsampler::file_names::{NOT_FOUND, REST_OF_FOLDER};
use libsampler::shared::FileOperation;
use rayon::prelude::*;
use serde::Serialize;
use std::collections::BTreeMap;

/// Their values are held at one time.
const PROCESSES_AT_ONCE: usize = 64;
const ROLES: [Role; 4] = [Role::ReadBytes, Role::WrittenBytes, Role::FileCalls, Role::FileTime];

#[derive(Debug, Default, Serialize)]
pub struct Files {
    /// The most time first.
    #[serde(rename = "files")]
    pub rows: Vec<FileRow>,
    #[serde(rename = "files_kernel")]
    pub kernel: Option<Reconciled>,
}

#[derive(Debug, Serialize)]
pub struct FileRow {
    /// In a family's, `#` stands for the numbers that differ.
    pub path: String,
    /// How many were told apart, and whether there were more.
    pub files: u64,
    pub more_files: bool,
    #[serde(flatten)]
    pub counts: Counts,
    #[serde(serialize_with = "each_number")]
    pub ranks: Vec<(u32, u32)>,
    /// The code that has most of its time.
    pub caller: Option<String>,
    #[serde(skip)]
    pub by_context: BTreeMap<ContextId, Traffic>,
    /// How many of its files every rank opened.
    #[serde(skip)]
    pub opened_by_all: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Counts {
    pub read_bytes: u64,
    pub written_bytes: u64,
    pub calls: u64,
    pub reads: u64,
    pub writes: u64,
    pub opens: u64,
    pub stats: u64,
    pub syncs: u64,
    pub seconds: f64,
}

/// Over the processes for which the kernel could be asked.
#[derive(Debug, Default, Serialize)]
pub struct Reconciled {
    pub read: Balance,
    pub written: Balance,
    pub processes: u64,
    pub processes_left_out: u64,
}

/// Bytes. The kernel's count is the sum of the others.
#[derive(Debug, Default, Serialize)]
pub struct Balance {
    pub kernel: u64,
    pub files: u64,
    pub not_files: u64,
    pub unattributed: u64,
}

fn each_number<S: serde::Serializer>(ranges: &[(u32, u32)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(ranges.iter().flat_map(|&(first, last)| first..=last))
}

impl Balance {
    fn add(&mut self, kernel: u64, files: u64, not_files: u64) {
        let unattributed = kernel.saturating_sub(files).saturating_sub(not_files);
        let sums = [&mut self.kernel, &mut self.files, &mut self.not_files, &mut self.unattributed];
        for (sum, more) in sums.into_iter().zip([kernel, files, not_files, unattributed]) {
            *sum = sum.saturating_add(more);
        }
    }
}

impl Analysis<'_> {
    /// `None` for a profile in which files were not counted.
    fn file_metrics(&self) -> Option<[MetricId; 4]> {
        let [read, written, calls, time] = ROLES.map(|role| self.profile.metric_for(role));
        Some([read?, written?, calls?, time?])
    }

    /// What the calls that are counted at a context did.
    pub fn file_operation(&self, context: ContextId) -> Option<FileOperation> {
        let Scope::Marker(marker) = self.profile.tree[context].scope else { return None };
        FileOperation::ALL
            .into_iter()
            .find(|it| it.marker().describe() == marker.words(self.profile))
    }

    /// Over all files. It is far cheaper than [`Files`].
    pub fn file_traffic(&self) -> Result<BTreeMap<ContextId, Traffic>> {
        let mut by_context = BTreeMap::<_, Traffic>::new();
        for (nth, metric) in self.file_metrics().into_iter().flatten().enumerate() {
            for (context, cost) in self.values(metric)?.iter() {
                *by_context.entry(context).or_default() += Traffic::of_metric(nth, cost.amount);
            }
        }
        Ok(by_context)
    }

    /// The code that has most of the time.
    pub fn main_file_caller<'a>(
        &self,
        by_context: impl IntoIterator<Item = (&'a ContextId, &'a Traffic)>,
    ) -> Option<Culprit> {
        let times = by_context.into_iter().map(|(&context, it)| (context, it.ns as f64));
        self.by_culprit(times).into_iter().next().map(|it| it.0)
    }
}

impl Counts {
    /// `None` for a profile in which files were not counted.
    pub fn of_run(analysis: &Analysis) -> Result<Option<Self>> {
        analysis
            .file_metrics()
            .map(|_| Ok(Self::new(analysis, &analysis.file_traffic()?)))
            .transpose()
    }

    fn new(analysis: &Analysis, by_context: &BTreeMap<ContextId, Traffic>) -> Self {
        use FileOperation::*;
        let calls = |operation| {
            let own =
                by_context.iter().filter(|it| analysis.file_operation(*it.0) == Some(operation));
            own.map(|it| *it.1).sum::<Traffic>().calls
        };
        let [reads, writes, opens, stats, syncs] = [Read, Write, Open, Stat, Sync].map(calls);
        let Traffic { read: read_bytes, written: written_bytes, calls, ns } =
            by_context.values().copied().sum();
        Self {
            read_bytes,
            written_bytes,
            calls,
            reads,
            writes,
            opens,
            stats,
            syncs,
            seconds: seconds(ns),
        }
    }
}

impl Files {
    pub fn new(analysis: &Analysis) -> Result<Self> {
        Self::of(analysis, &Vec::from_iter(analysis.profile.selected_processes(analysis.selection)))
    }

    /// The processes are in the profile's order.
    pub fn of(analysis: &Analysis, processes: &[ProcessId]) -> Result<Self> {
        let Some(metrics) = analysis.file_metrics() else { return Ok(Self::default()) };
        let (mut families, mut kernel) = (Families::default(), Reconciled::default());
        for batch in processes.chunks(PROCESSES_AT_ONCE) {
            let each = batch.par_iter().map(|&id| traffic::by_file(analysis, id, metrics));
            for (&id, files) in batch.iter().zip(each.collect::<Result<Vec<_>>>()?) {
                let process = &analysis.profile.processes[id];
                let all: Traffic = files.values().flat_map(BTreeMap::values).copied().sum();
                if let Some(io) = process.kernel_io {
                    kernel.read.add(io.read, all.read, io.other_read);
                    kernel.written.add(io.written, all.written, io.other_written);
                }
                kernel.processes += u64::from(process.kernel_io.is_some());
                for (name, by_context) in files {
                    let opens = |&it: &ContextId| analysis.is_programs_open(it);
                    families.add(&name, process.rank, by_context.keys().any(opens), &by_context);
                }
            }
        }
        kernel.processes_left_out = processes.len() as u64 - kernel.processes;
        let row = |Group { path, files, more_files, opened_by_all, usage }| FileRow {
            path,
            files,
            more_files,
            counts: Counts::new(analysis, &usage.by_context),
            ranks: usage.ranks,
            caller: analysis.main_file_caller(&usage.by_context).map(|it| it.to_string()),
            by_context: usage.by_context,
            opened_by_all,
        };
        let mut rows = Vec::from_iter(families.into_groups(analysis.teams.len()).map(row));
        rows.sort_by(|a, b| {
            b.counts.seconds.total_cmp(&a.counts.seconds).then(a.path.cmp(&b.path))
        });
        let is_whole = kernel.processes > 0 && analysis.selection.thread.is_none();
        Ok(Self { rows, kernel: is_whole.then_some(kernel) })
    }
}

impl Analysis<'_> {
    /// What MPI opens in starting is not the program's to change.
    pub fn is_programs_open(&self, context: ContextId) -> bool {
        self.file_operation(context) == Some(FileOperation::Open)
            && self.folding.activity(context) != super::folding::Activity::StartUp
    }
}

impl FileRow {
    /// Without its folder, unless the rest is no file's name.
    pub fn short_name(&self) -> String {
        let is_rest = [NOT_FOUND, REST_OF_FOLDER].iter().any(|it| self.path.ends_with(it));
        self.describe(if is_rest || self.path == "/" { &self.path } else { file_name(&self.path) })
    }

    /// `out.# (8,192 files)`, with the whole path or only its last part.
    pub fn describe(&self, name: &str) -> String {
        let number = super::phrases::count(self.files);
        match (self.files, self.more_files) {
            (0, _) | (1, false) => name.into(),
            (_, false) => format!("{name} ({number} files)"),
            (_, true) => format!("{name} (over {number} files)"),
        }
    }
}
