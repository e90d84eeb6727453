//! Converts a database of version 1: its summary when it is opened, and a block when it is read.
//!
//! The summary is in MessagePack and the blocks in postcard. Both go by the order of the fields.

use crate::model::details::{Block, DAMAGED, Details, Encoding, ProcessIndex, Store, ThreadIndex};
use crate::model::{self, ContextId, Cost, Ending, FileId, FunctionId, FunctionKind, Key};
use crate::model::{KeyedCost, Location, Loop, Marker, MetricId, ModuleId, ModuleRole, Profile};
use crate::model::{LabelId, Role, Table, Trace, TraceSample, TrackKind, Usage};
use anyhow::{Context as _, Result};
use indexmap::IndexSet;
use libsampler::profile::{self as recorded, version_1};
use serde::{Deserialize, de::DeserializeOwned};

type Line = (FileId, u32);
type Function = (String, String, FunctionKind, Option<ModuleId>, Option<Line>);
type CallSite = (String, Option<FunctionId>, Option<Line>, ContextId, Vec<ContextId>);
/// Its values, message counts and trace.
type ThreadBlocks = (Block, Option<Block>, Option<Block>);

#[derive(Deserialize)]
struct Summary {
    contexts: Vec<(Scope, Option<ContextId>, ContextId)>,
    functions: Vec<Function>,
    modules: Vec<(String, ModuleRole, Option<String>)>,
    files: Vec<(String, bool)>,
    metrics: Vec<version_1::Metric>,
    processes: Vec<Process>,
    call_sites: Vec<CallSite>,
    launched_ranks: Option<u32>,
    start_unix_ns: u64,
    warnings: Vec<String>,
    index: Index,
}

#[derive(Deserialize)]
struct Index {
    job_values: Block,
    processes: Vec<(u64, Block, Vec<ThreadBlocks>)>,
    sources: Vec<Option<Block>>,
}

#[derive(Deserialize)]
enum Scope {
    Root,
    Function(FunctionId),
    Inlined(FunctionId),
    Loop(LoopPlace),
    Line(Line),
    Marker(recorded::Marker),
    Partial(recorded::Partial),
    AnyCaller,
}

#[derive(Deserialize)]
enum LoopPlace {
    At(Line),
    Offset(u64),
}

#[derive(Deserialize)]
struct Process {
    rank: Option<u32>,
    helper: bool,
    host: String,
    pid: u32,
    parent_pid: u32,
    executable: String,
    arguments: Vec<String>,
    ending: Ending,
    start_ns: u64,
    wall_ns: u64,
    stopped_ns: u64,
    cpu_ns: u64,
    peak_memory_bytes: u64,
    brief_threads: u64,
    brief_usage: Usage,
    limits: Vec<(version_1::Limit, u64)>,
    notes: Vec<String>,
    threads: Vec<Thread>,
}

/// Its number, tid, name, start, end, usage, affinity, NUMA nodes and sampling.
type Thread = (u32, u32, String, u64, u64, Usage, Vec<(u32, u32)>, Vec<u32>, version_1::Sampling);

fn location((file, line): Line) -> Location {
    Location { file, line }
}

pub fn decode(bytes: Vec<u8>, store: Store) -> Result<Profile> {
    let summary: Summary = rmp_serde::from_slice(&bytes).ok().context(DAMAGED)?;
    drop(bytes);
    let mut labels = IndexSet::new();
    let context =
        |(old, parent, end)| model::Context { scope: scope(old, &mut labels), parent, end };
    let function = |(name, full_name, kind, module, definition): Function| model::Function {
        name,
        full_name,
        kind,
        module,
        definition: definition.map(location),
    };
    let site = |(function, caller, line, counted, sampled): CallSite| model::CallSite {
        function,
        caller,
        location: line.map(location),
        counted,
        paths: Vec::new(),
        sampled,
    };
    let module = |(path, role, build_id)| model::Module { path, role, build_id };
    let file = |(path, edited_since_run)| model::SourceFile { path, edited_since_run };
    let mut profile = Profile {
        tree: summary.contexts.into_iter().map(context).collect(),
        labels: labels.into_iter().map(String::from).collect(),
        functions: summary.functions.into_iter().map(function).collect(),
        modules: summary.modules.into_iter().map(module).collect(),
        files: summary.files.into_iter().map(file).collect(),
        metrics: summary.metrics.into_iter().map(model::Metric::from).collect(),
        processes: summary.processes.into_iter().map(process).collect(),
        call_sites: summary.call_sites.into_iter().map(site).collect(),
        launched_ranks: summary.launched_ranks,
        start_unix_ns: summary.start_unix_ns,
        warnings: summary.warnings,
        notes: Vec::new(),
        details: details(summary.index, store),
    };
    profile.details.encoding = Box::new(Positional {
        calls: profile.metric_for(Role::CommunicationCalls),
        counted: profile.call_sites.iter().map(|site| site.counted).collect(),
    });
    Ok(profile)
}

fn scope(old: Scope, labels: &mut IndexSet<&'static str>) -> model::Scope {
    let mut label = |words| LabelId(labels.insert_full(words).0 as u32);
    match old {
        Scope::Root => model::Scope::Root,
        Scope::Function(id) => model::Scope::Function(id),
        Scope::Inlined(id) => model::Scope::Inlined(id),
        Scope::Loop(LoopPlace::At(line)) => model::Scope::Loop(Loop::At(location(line))),
        Scope::Loop(LoopPlace::Offset(offset)) => model::Scope::Loop(Loop::Offset(offset)),
        Scope::Line(line) => model::Scope::Line(location(line)),
        Scope::Marker(marker) => {
            let known = Marker::known_as(marker.describe());
            model::Scope::Marker(known.unwrap_or_else(|| Marker::Other(label(marker.describe()))))
        }
        Scope::Partial(reason) => model::Scope::Partial(label(reason.describe())),
        Scope::AnyCaller => model::Scope::AnyCaller,
    }
}

fn process(old: Process) -> model::Process {
    let thread = |old: Thread| {
        let (number, tid, name, start_ns, end_ns, usage, affinity, numa_nodes, sampling) = old;
        let (kind, sampling) = (TrackKind::Thread, sampling.into());
        model::Thread {
            kind,
            number,
            tid,
            name,
            start_ns,
            end_ns,
            usage,
            affinity,
            numa_nodes,
            sampling,
            is_idle: false,
        }
    };
    model::Process {
        rank: old.rank,
        helper: old.helper,
        host: old.host,
        pid: old.pid,
        parent_pid: old.parent_pid,
        executable: old.executable,
        arguments: old.arguments,
        ending: old.ending,
        start_ns: old.start_ns,
        wall_ns: old.wall_ns,
        stopped_ns: old.stopped_ns,
        cpu_ns: old.cpu_ns,
        peak_memory_bytes: old.peak_memory_bytes,
        brief_threads: old.brief_threads,
        brief_usage: old.brief_usage,
        limits: version_1::limits(old.limits),
        notes: old.notes,
        threads: old.threads.into_iter().map(thread).collect(),
        ..model::Process::default()
    }
}

fn details(Index { job_values, processes, sources }: Index, store: Store) -> Details {
    let thread = |(values, keys, trace)| ThreadIndex { values, keys, trace };
    let process = |(start, values, threads): (_, _, Vec<_>)| {
        let threads = threads.into_iter().map(thread).collect();
        ProcessIndex { start, values, threads, ..ProcessIndex::default() }
    };
    let processes = processes.into_iter().map(process).collect();
    Details { store, job_values, processes, sources: sources.into(), ..Details::default() }
}

/// The only keyed values were the calls of each MPI call site, by size class.
#[derive(Debug)]
struct Positional {
    calls: Option<MetricId>,
    counted: Table<model::CallSiteId, ContextId>,
}

fn parsed<T: DeserializeOwned>(block: &[u8]) -> Result<T> {
    postcard::from_bytes(block).ok().context(DAMAGED)
}

impl Encoding for Positional {
    fn costs(&self, block: Vec<u8>, metric: MetricId) -> Result<Vec<(ContextId, Cost)>> {
        type Steps = Vec<(u32, u64, u64)>;
        let metrics: Vec<(MetricId, Steps)> = parsed(&block)?;
        let steps = metrics.into_iter().find(|it| it.0 == metric).map(|it| it.1);
        let mut context = ContextId::ROOT;
        let cost = |(step, amount, samples)| {
            context.0 = context.0.saturating_add(step);
            (context, Cost { amount, samples })
        };
        Ok(steps.unwrap_or_default().into_iter().map(cost).collect())
    }

    fn keyed_costs(&self, block: Vec<u8>, metric: MetricId) -> Result<Vec<KeyedCost>> {
        type Site = (usize, u64, u64, Vec<(u8, u64)>);
        let sites: Vec<Site> = if self.calls == Some(metric) { parsed(&block)? } else { vec![] };
        let mut costs = Vec::new();
        for (site, _calls, _bytes, sizes) in sites {
            let context = *self.counted.get(site).context(DAMAGED)?;
            costs.extend(sizes.into_iter().map(|(class, amount)| KeyedCost {
                context,
                key: Key::Number(class.into()),
                cost: Cost { amount, samples: 0 },
            }));
        }
        Ok(costs)
    }

    fn trace(&self, block: Vec<u8>) -> Result<Trace> {
        let (lost, gaps): (u64, Vec<(u64, ContextId)>) = parsed(&block)?;
        let mut time_us = 0_u64;
        let sample = |(gap_us, context)| {
            time_us = time_us.saturating_add(gap_us);
            TraceSample {
                time_ns: time_us.saturating_mul(1000),
                duration_ns: 0,
                weight_ns: 0,
                context,
            }
        };
        Ok(Trace { samples: gaps.into_iter().map(sample).collect(), lost })
    }
}
