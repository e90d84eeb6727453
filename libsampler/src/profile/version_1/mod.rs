//! Converts the records of format version 1, whose fields are positional, to today's.
//!
//! Databases of version 1 hold some of the same types, so those are public.

mod records;

pub use records::{Limit, Metric, Sampling};

use self::records as old;
use crate::metric;
use crate::profile::{self as new, Damage, FrameKind, Head, Key, Marker, Record, Track, Value};
use std::{boxed::Box, collections::BTreeMap, string::String, vec::Vec};

pub(super) fn head(start: &[u8]) -> Result<Head, Damage> {
    Ok(match postcard::from_bytes(start).map_err(|_| Damage::Malformed)? {
        old::Head::Process { id, revision, ending, job } => {
            Head::Process { id, revision, ending, job }
        }
        old::Head::Trace { process } => Head::Trace { process },
        old::Head::Warning(text) => Head::Warning(text),
    })
}

pub(super) fn decode(plain: Vec<u8>) -> Result<Record, Damage> {
    let record: old::Record = postcard::from_bytes(&plain).map_err(|_| Damage::Malformed)?;
    drop(plain);
    Ok(record.into())
}

impl From<old::Record> for Record {
    fn from(record: old::Record) -> Self {
        match record {
            old::Record::Process(process) => Self::Process(Box::new((*process).into())),
            old::Record::Trace(chunk) => Self::Trace(new::TraceChunk {
                process: chunk.process,
                track: chunk.thread,
                start_unix_ns: chunk.start_unix_ns,
                gaps_us: chunk.gaps_us,
                nodes: chunk.nodes,
                durations_ns: Vec::new(),
                lost: chunk.lost,
            }),
            old::Record::Warning(text) => Self::Warning(text),
        }
    }
}

impl From<old::Process> for new::Process {
    fn from(it: old::Process) -> Self {
        let mut metrics = Vec::from_iter(it.metrics.into_iter().map(new::Metric::from));
        let mpi_metrics = [0, 1].map(|offset| (metrics.len() + offset) as u16);
        if it.threads.iter().any(|thread| !thread.mpi_sites.is_empty()) {
            // These have no paths, so nothing in them is estimated.
            let counts = [metric::MPI_CALLS, metric::MPI_BYTES];
            metrics.extend(counts.map(|it| new::Metric { caveat: None, ..it.into() }));
        }
        Self {
            id: it.id,
            revision: it.revision,
            ending: it.ending,
            job: it.job,
            rank: it.rank,
            helper: it.helper,
            parent_pid: it.parent_pid,
            executable: it.executable,
            arguments: it.arguments,
            wall_ns: it.wall_ns,
            stopped_ns: it.stopped_ns,
            cpu_ns: it.cpu_ns,
            peak_memory_bytes: it.peak_memory_bytes,
            brief_threads: it.brief_threads,
            brief_usage: it.brief_usage,
            limits: limits(it.limits),
            notes: it.notes,
            metrics,
            modules: it.modules,
            tracks: it.threads.into_iter().map(|thread| track(thread, mpi_metrics)).collect(),
            ..Self::default()
        }
    }
}

pub fn limits(met: Vec<(Limit, u64)>) -> Vec<(String, u64)> {
    met.into_iter().map(|(limit, times)| (limit.describe().into(), times)).collect()
}

/// Version 1 knew its metrics by name, and any other name was an event's.
impl From<Metric> for new::Metric {
    fn from(Metric { name, unit, source, period, caveat }: Metric) -> Self {
        let unit = match unit {
            old::Unit::Nanoseconds => new::Unit::Nanoseconds,
            old::Unit::Count => new::Unit::Count,
            old::Unit::Bytes => new::Unit::Bytes,
        };
        let known = metric::BUILT_IN.iter().copied().find(|it| it.name == name && it.unit == unit);
        Self { name, unit, source, period, caveat, ..known.unwrap_or(metric::EVENT).into() }
    }
}

impl From<Sampling> for new::Sampling {
    fn from(it: Sampling) -> Self {
        let partial = it.partial.into_iter().map(|(why, samples)| (why.describe().into(), samples));
        Self {
            samples: it.samples,
            partial: partial.collect(),
            dropped: it.dropped,
            handler_ns: it.handler_ns,
            worst_handler_ns: it.worst_handler_ns,
            rules_built: it.rules_built,
            handler_faults: it.handler_faults,
            ..Self::default()
        }
    }
}

fn track(thread: old::Thread, mpi_metrics: [u16; 2]) -> Track {
    let node = |old::Node { parent, frame }| new::Node { parent, frame: frame.into() };
    let value = |old::Value { node, metric, amount, samples }| Value {
        node,
        metric,
        key: None,
        amount,
        samples,
    };
    let mut track = Track {
        kind: new::TrackKind::Thread,
        index: thread.index,
        tid: thread.tid,
        name: thread.name,
        start_ns: thread.start_ns,
        end_ns: thread.end_ns,
        usage: thread.usage,
        affinity: thread.affinity,
        numa_nodes: thread.numa_nodes,
        sampling: thread.sampling.into(),
        nodes: thread.nodes.into_iter().map(node).collect(),
        values: thread.values.into_iter().map(value).collect(),
        ..Track::default()
    };
    add_sites(&mut track, thread.mpi_sites, mpi_metrics);
    track
}

/// A site becomes the path `[any caller]`, caller, operation, after all other nodes.
fn add_sites(track: &mut Track, sites: Vec<old::MpiSite>, [calls, bytes]: [u16; 2]) {
    if sites.is_empty() {
        return;
    }
    let root = track.add_node(None, Marker::AnyCaller.into());
    track.nodes.reserve(2 * sites.len());
    track.values.reserve(sites.iter().map(|site| site.sizes.len() + 1).sum());
    let (mut operations, mut byte_values) = (BTreeMap::new(), Vec::with_capacity(sites.len()));
    for site in sites {
        let caller = track.add_node(Some(root), site.caller.into());
        let named = |name: &String| new::Frame::named(FrameKind::Operation, name);
        let operation = operations.entry(site.function).or_insert_with_key(named).clone();
        let node = track.add_node(Some(caller), operation);
        let value = |metric, key, amount| Value { node, metric, key, amount, samples: 0 };
        let mut without_size = site.calls;
        for (class, amount) in site.sizes {
            track.values.push(value(calls, Some(Key::Number(class.into())), amount));
            without_size = without_size.saturating_sub(amount);
        }
        track.values.extend((without_size > 0).then(|| value(calls, None, without_size)));
        byte_values.extend((site.bytes > 0).then(|| value(bytes, None, site.bytes)));
    }
    track.values.extend(byte_values);
}
