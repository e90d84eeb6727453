//! The part of a database that is read when it is opened, as protocol buffers.
//!
//! A new field takes a new tag, and needs no new version. Never reuse a tag, or change its type.

use super::contexts::Contexts;
use crate::model::details::{Block, DAMAGED, Derived, Details, ProcessIndex, Store};
use crate::model::{self, ContextId, FileId, FunctionId, FunctionKind, Location, ModuleId};
use crate::model::{ModuleRole, Process, Profile};
use anyhow::{Context, Result, bail};
use libsampler::profile::{Record, wire};
use prost::{Message, bytes::Bytes};
use rayon::prelude::*;

/// A kind's code is its position.
const FUNCTION_KINDS: [FunctionKind; 5] = [
    FunctionKind::Named,
    FunctionKind::Unnamed,
    FunctionKind::ParallelRegion,
    FunctionKind::Task,
    FunctionKind::Kernel,
];

#[derive(Message)]
struct Summary {
    #[prost(message, required, tag = 1)]
    contexts: Contexts,
    #[prost(message, repeated, tag = 2)]
    functions: Vec<Function>,
    #[prost(message, repeated, tag = 3)]
    modules: Vec<Module>,
    #[prost(message, repeated, tag = 4)]
    files: Vec<SourceFile>,
    #[prost(message, repeated, tag = 5)]
    metrics: Vec<wire::Metric>,
    #[prost(message, repeated, tag = 6)]
    processes: Vec<ProcessIndex>,
    #[prost(message, repeated, tag = 7)]
    call_sites: Vec<CallSite>,
    #[prost(uint32, optional, tag = 8)]
    launched_ranks: Option<u32>,
    #[prost(uint64, tag = 9)]
    start_unix_ns: u64,
    #[prost(string, repeated, tag = 10)]
    warnings: Vec<String>,
    #[prost(message, required, tag = 11)]
    job_values: Block,
    #[prost(string, repeated, tag = 12)]
    notes: Vec<String>,
    #[prost(message, optional, tag = 13)]
    derived: Option<Derived>,
}

#[derive(Message)]
struct Function {
    #[prost(string, tag = 1)]
    name: String,
    /// Left out if it is the same.
    #[prost(string, optional, tag = 2)]
    full_name: Option<String>,
    #[prost(uint32, tag = 3)]
    kind: u32,
    #[prost(uint32, optional, tag = 4)]
    module: Option<u32>,
    #[prost(message, optional, tag = 5)]
    definition: Option<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint32, tag = 1)]
    file: u32,
    #[prost(uint32, tag = 2)]
    number: u32,
}

#[derive(Message)]
struct Module {
    #[prost(string, tag = 1)]
    path: String,
    #[prost(uint64, tag = 2)]
    role: u64,
    #[prost(string, optional, tag = 3)]
    build_id: Option<String>,
}

#[derive(Message)]
struct SourceFile {
    #[prost(string, tag = 1)]
    path: String,
    #[prost(bool, tag = 2)]
    edited_since_run: bool,
    #[prost(message, optional, tag = 3)]
    text: Option<Block>,
}

#[derive(Message)]
struct CallSite {
    #[prost(string, tag = 1)]
    function: String,
    #[prost(uint32, optional, tag = 2)]
    caller: Option<u32>,
    #[prost(message, optional, tag = 3)]
    location: Option<Line>,
    #[prost(uint32, tag = 4)]
    counted: u32,
    #[prost(uint32, repeated, tag = 5)]
    sampled: Vec<u32>,
    #[prost(uint32, repeated, tag = 6)]
    paths: Vec<u32>,
}

/// Returns the bytes, and the store that the profile was merged into.
pub fn encode(profile: Profile) -> (Vec<u8>, Store) {
    let contexts = Contexts::new(&profile);
    let line = |at: Location| Line { file: at.file.0, number: at.line };
    let function = |it: model::Function| Function {
        full_name: (it.full_name != it.name).then_some(it.full_name),
        name: it.name,
        kind: FUNCTION_KINDS.iter().position(|&kind| kind == it.kind).unwrap_or(0) as u32,
        module: it.module.map(|id| id.0),
        definition: it.definition.map(line),
    };
    let module =
        |model::Module { path, role, build_id }| Module { path, role: role as u64, build_id };
    let file = |(model::SourceFile { path, edited_since_run }, text)| SourceFile {
        path,
        edited_since_run,
        text,
    };
    let site = |it: model::CallSite| CallSite {
        function: it.function,
        caller: it.caller.map(|id| id.0),
        location: it.location.map(line),
        counted: it.counted.0,
        paths: it.paths.iter().map(|id| id.0).collect(),
        sampled: it.sampled.iter().map(|id| id.0).collect(),
    };
    let Details { store, processes, sources, job_values, derived, .. } = profile.details;
    let summary = Summary {
        contexts,
        functions: profile.functions.into_iter().map(function).collect(),
        modules: profile.modules.into_iter().map(module).collect(),
        files: profile.files.into_iter().zip(sources).map(file).collect(),
        metrics: profile.metrics.iter().map(wire::Metric::from).collect(),
        processes: processes.into_iter().collect(),
        call_sites: profile.call_sites.into_iter().map(site).collect(),
        launched_ranks: profile.launched_ranks,
        start_unix_ns: profile.start_unix_ns,
        warnings: profile.warnings,
        notes: profile.notes,
        job_values,
        derived,
    };
    (summary.encode_to_vec(), store)
}

pub fn decode(bytes: Vec<u8>, store: Store) -> Result<Profile> {
    let summary = Summary::decode(Bytes::from(bytes)).ok().context(DAMAGED)?;
    let (tree, labels) = summary.contexts.read().ok().context(DAMAGED)?;
    let process = |index: &ProcessIndex| match wire::decode(store.read(index.locate(index.facts))?)
    {
        Ok(Record::Process(record)) => Ok(Process::new(*record, summary.start_unix_ns)),
        _ => bail!(DAMAGED),
    };
    let processes: Vec<_> = summary.processes.par_iter().map(process).collect::<Result<_>>()?;
    let location = |line: Line| Location { file: FileId(line.file), line: line.number };
    let function = |it: Function| model::Function {
        full_name: it.full_name.unwrap_or_else(|| it.name.clone()),
        name: it.name,
        kind: FUNCTION_KINDS.get(it.kind as usize).copied().unwrap_or(FunctionKind::Named),
        module: it.module.map(ModuleId),
        definition: it.definition.map(location),
    };
    let module = |Module { path, role, build_id }| {
        let role = ModuleRole::from_code(role).unwrap_or(ModuleRole::Library);
        model::Module { path, role, build_id }
    };
    let file =
        |SourceFile { path, edited_since_run, .. }| model::SourceFile { path, edited_since_run };
    let site = |it: CallSite| model::CallSite {
        function: it.function,
        caller: it.caller.map(FunctionId),
        location: it.location.map(location),
        counted: ContextId(it.counted),
        paths: it.paths.into_iter().map(ContextId).collect(),
        sampled: it.sampled.into_iter().map(ContextId).collect(),
    };
    Ok(Profile {
        details: Details {
            store,
            job_values: summary.job_values,
            derived: summary.derived,
            processes: summary.processes.into(),
            sources: summary.files.iter().map(|file| file.text).collect(),
            ..Details::default()
        },
        tree,
        labels,
        functions: summary.functions.into_iter().map(function).collect(),
        modules: summary.modules.into_iter().map(module).collect(),
        files: summary.files.into_iter().map(file).collect(),
        metrics: summary.metrics.into_iter().map(wire::Metric::into).collect(),
        processes: processes.into(),
        call_sites: summary.call_sites.into_iter().map(site).collect(),
        launched_ranks: summary.launched_ranks,
        start_unix_ns: summary.start_unix_ns,
        warnings: summary.warnings,
        notes: summary.notes,
    })
}
