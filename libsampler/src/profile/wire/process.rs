//! The body of a process's record.

use super::facts::{KernelIo, Run, Symbol, Tally, Usage};
use super::tables::{NamedFrame, Tables, TablesWriter};
use super::timeline::{pack_resident, read_resident};
use super::track::Track;
use super::{Metric, append};
use crate::profile::{self, Damage, Identity, ModuleRole};
use prost::{Message, bytes::Bytes};
use std::{string::String, vec, vec::Vec};

#[derive(Message)]
struct Process {
    #[prost(uint32, optional, tag = 1)]
    rank: Option<u32>,
    #[prost(bool, tag = 2)]
    helper: bool,
    #[prost(uint32, tag = 3)]
    parent_pid: u32,
    #[prost(bytes = "vec", tag = 4)]
    executable: Vec<u8>,
    #[prost(string, repeated, tag = 5)]
    arguments: Vec<String>,
    #[prost(uint64, tag = 6)]
    wall_ns: u64,
    #[prost(uint64, tag = 7)]
    stopped_ns: u64,
    #[prost(uint64, tag = 8)]
    cpu_ns: u64,
    #[prost(uint64, tag = 9)]
    peak_memory_bytes: u64,
    #[prost(uint64, tag = 10)]
    brief_threads: u64,
    #[prost(message, optional, tag = 11)]
    brief_usage: Option<Usage>,
    #[prost(message, repeated, tag = 12)]
    limits: Vec<Tally>,
    #[prost(string, repeated, tag = 13)]
    notes: Vec<String>,
    #[prost(message, repeated, tag = 14)]
    metrics: Vec<Metric>,
    #[prost(message, repeated, tag = 15)]
    modules: Vec<Module>,
    #[prost(message, repeated, tag = 16)]
    tracks: Vec<Track>,
    #[prost(string, repeated, tag = 17)]
    strings: Vec<String>,
    #[prost(message, repeated, tag = 18)]
    named_frames: Vec<NamedFrame>,
    #[prost(message, optional, tag = 19)]
    run: Option<Run>,
    #[prost(bytes = "bytes", tag = 20)]
    resident: Bytes,
    #[prost(message, repeated, tag = 30)]
    positions: Vec<profile::Position>,
    #[prost(message, optional, tag = 21)]
    kernel_io: Option<KernelIo>,
    #[prost(uint32, tag = 22)]
    exit_status: u32,
}

#[derive(Message)]
struct Module {
    #[prost(bytes = "vec", tag = 1)]
    path: Vec<u8>,
    #[prost(uint64, tag = 2)]
    role: u64,
    #[prost(bytes = "vec", optional, tag = 3)]
    build_id: Option<Vec<u8>>,
    #[prost(uint64, optional, tag = 4)]
    size: Option<u64>,
    #[prost(uint64, tag = 5)]
    modified_unix_ns: u64,
    #[prost(message, repeated, tag = 6)]
    symbols: Vec<Symbol>,
}

impl From<profile::Module> for Module {
    fn from(profile::Module { path, role, identity, symbols }: profile::Module) -> Self {
        let symbols = symbols.into_iter().map(Symbol::from).collect();
        let module = Self { path, role: role as u64, symbols, ..Self::default() };
        match identity {
            Identity::BuildId(id) => Self { build_id: Some(id), ..module },
            Identity::File { size, modified_unix_ns } => {
                Self { size: Some(size), modified_unix_ns, ..module }
            }
            Identity::Unknown => module,
        }
    }
}

impl From<Module> for profile::Module {
    fn from(Module { path, role, build_id, size, modified_unix_ns, symbols }: Module) -> Self {
        let by_file = size.map(|size| Identity::File { size, modified_unix_ns });
        Self {
            path,
            role: ModuleRole::from_code(role).unwrap_or(ModuleRole::Library),
            identity: build_id.map(Identity::BuildId).or(by_file).unwrap_or(Identity::Unknown),
            symbols: symbols.into_iter().map(Symbol::into).collect(),
        }
    }
}

/// Tracks are encoded one at a time, and the tables last, once they are complete.
pub fn encode(it: &profile::Process, bytes: &mut Vec<u8>) {
    let facts = Process {
        rank: it.rank,
        helper: it.helper,
        parent_pid: it.parent_pid,
        exit_status: it.exit_status,
        executable: it.executable.clone(),
        arguments: it.arguments.clone(),
        wall_ns: it.wall_ns,
        stopped_ns: it.stopped_ns,
        cpu_ns: it.cpu_ns,
        peak_memory_bytes: it.peak_memory_bytes,
        brief_threads: it.brief_threads,
        brief_usage: Some(it.brief_usage.into()),
        limits: Tally::list(&it.limits),
        notes: it.notes.clone(),
        run: Some(it.run.clone().into()),
        kernel_io: it.kernel_io.map(KernelIo::from),
        resident: pack_resident(&it.resident),
        positions: it.positions.clone(),
        metrics: it.metrics.iter().map(Metric::from).collect(),
        modules: it.modules.iter().cloned().map(Module::from).collect(),
        ..Process::default()
    };
    append(&facts, bytes);
    let mut tables = TablesWriter::default();
    for track in &it.tracks {
        append(
            &Process { tracks: vec![Track::new(track, &mut tables)], ..Process::default() },
            bytes,
        );
    }
    let (strings, named_frames) = (tables.strings, tables.frames);
    append(&Process { strings, named_frames, ..Process::default() }, bytes);
}

/// The fields that are in the record's head are left at their defaults.
pub fn decode(body: Bytes) -> Result<profile::Process, Damage> {
    let it = Process::decode(body)?;
    let tables = Tables::new(it.strings, it.named_frames)?;
    Ok(profile::Process {
        rank: it.rank,
        helper: it.helper,
        parent_pid: it.parent_pid,
        exit_status: it.exit_status,
        executable: it.executable,
        arguments: it.arguments,
        wall_ns: it.wall_ns,
        stopped_ns: it.stopped_ns,
        cpu_ns: it.cpu_ns,
        peak_memory_bytes: it.peak_memory_bytes,
        brief_threads: it.brief_threads,
        brief_usage: it.brief_usage.unwrap_or_default().into(),
        limits: Tally::read(it.limits),
        notes: it.notes,
        run: it.run.unwrap_or_default().into(),
        kernel_io: it.kernel_io.map(KernelIo::into),
        resident: read_resident(&it.resident)?,
        positions: it.positions,
        metrics: it.metrics.into_iter().map(Metric::into).collect(),
        modules: it.modules.into_iter().map(Module::into).collect(),
        tracks: it.tracks.into_iter().map(|it| it.read(&tables)).collect::<Result<_, _>>()?,
        ..profile::Process::default()
    })
}
