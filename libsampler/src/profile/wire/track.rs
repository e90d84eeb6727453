//! A track, with its nodes and values in columns.

use super::facts::{Awake, Tally, Usage, flattened, pairs};
use super::meetings::Meetings;
use super::tables::{Tables, TablesWriter};
use super::timeline::Timeline;
use crate::profile::column::{Column, pack, steps};
use crate::profile::{self, Damage, Frame, Key, Node, Sampling, TrackKind, Value};
use prost::{Message, bytes::Bytes};
use std::{string::String, vec::Vec};

const NO_KEY: u64 = 0;
const NUMBER_KEY: u64 = 1;
const TEXT_KEY: u64 = 2;

#[derive(Message)]
pub struct Track {
    #[prost(uint64, tag = 1)]
    kind: u64,
    #[prost(uint32, tag = 2)]
    index: u32,
    #[prost(uint32, tag = 3)]
    tid: u32,
    #[prost(string, tag = 4)]
    name: String,
    #[prost(uint64, tag = 5)]
    start_ns: u64,
    #[prost(uint64, tag = 6)]
    end_ns: u64,
    #[prost(message, required, tag = 7)]
    usage: Usage,
    #[prost(uint32, repeated, tag = 8)]
    affinity: Vec<u32>,
    #[prost(uint32, repeated, tag = 9)]
    numa_nodes: Vec<u32>,
    #[prost(message, required, tag = 10)]
    sampling: SamplingFields,
    #[prost(message, required, tag = 11)]
    nodes: Nodes,
    #[prost(message, required, tag = 12)]
    values: Values,
    #[prost(message, optional, tag = 13)]
    awake: Option<Awake>,
    #[prost(message, optional, tag = 14)]
    timeline: Option<Timeline>,
    #[prost(message, optional, tag = 15)]
    meetings: Option<Meetings>,
}

#[derive(Message)]
struct SamplingFields {
    #[prost(uint64, tag = 1)]
    samples: u64,
    #[prost(message, repeated, tag = 2)]
    partial: Vec<Tally>,
    #[prost(uint64, tag = 3)]
    dropped: u64,
    #[prost(uint64, tag = 4)]
    handler_ns: u64,
    #[prost(uint64, tag = 5)]
    worst_handler_ns: u64,
    #[prost(uint64, tag = 6)]
    rules_built: u64,
    #[prost(uint64, tag = 7)]
    handler_faults: u64,
    #[prost(uint64, tag = 8)]
    signals_ns: u64,
    #[prost(uint64, tag = 9)]
    on_tick_ns: u64,
    #[prost(uint64, tag = 10)]
    clock_signals: u64,
    #[prost(uint64, tag = 11)]
    timer_signals: u64,
}

#[derive(Message)]
struct Nodes {
    /// How many places before the node its parent is, or 0 for a root.
    #[prost(bytes = "bytes", tag = 1)]
    parents: Bytes,
    /// Two numbers for each node: its module plus one and its address, or 0 and its named frame.
    /// Side by side they compress better, since frames repeat.
    #[prost(bytes = "bytes", tag = 2)]
    frames: Bytes,
}

#[derive(Message)]
struct Values {
    #[prost(bytes = "bytes", tag = 1)]
    metrics: Bytes,
    #[prost(bytes = "bytes", tag = 2)]
    node_steps: Bytes,
    /// Two numbers for each value: its amount and its samples.
    #[prost(bytes = "bytes", tag = 3)]
    costs: Bytes,
    /// It may end early, after the last value that has a key.
    #[prost(bytes = "bytes", tag = 4)]
    key_types: Bytes,
    /// For each value that has a key: the number, or the index of the string.
    #[prost(bytes = "bytes", tag = 5)]
    keys: Bytes,
}

impl Track {
    pub fn new<'a>(it: &'a profile::Track, tables: &mut TablesWriter<'a>) -> Self {
        Self {
            kind: it.kind as u64,
            index: it.index,
            tid: it.tid,
            name: it.name.clone(),
            start_ns: it.start_ns,
            end_ns: it.end_ns,
            usage: it.usage.into(),
            affinity: flattened(&it.affinity),
            numa_nodes: it.numa_nodes.clone(),
            sampling: SamplingFields {
                samples: it.sampling.samples,
                partial: Tally::list(&it.sampling.partial),
                dropped: it.sampling.dropped,
                handler_ns: it.sampling.handler_ns,
                worst_handler_ns: it.sampling.worst_handler_ns,
                rules_built: it.sampling.rules_built,
                handler_faults: it.sampling.handler_faults,
                signals_ns: it.sampling.signals_ns,
                on_tick_ns: it.sampling.on_tick_ns,
                clock_signals: it.sampling.clock_signals,
                timer_signals: it.sampling.timer_signals,
            },
            nodes: Nodes::new(&it.nodes, tables),
            values: Values::new(&it.values, tables),
            awake: it.awake.map(Awake::from),
            timeline: Timeline::new(&it.timeline),
            meetings: it.meetings.as_ref().map(Meetings::new),
        }
    }

    pub fn read(self, tables: &Tables) -> Result<profile::Track, Damage> {
        Ok(profile::Track {
            kind: TrackKind::from_code(self.kind).unwrap_or(TrackKind::Other),
            index: self.index,
            tid: self.tid,
            name: self.name,
            start_ns: self.start_ns,
            end_ns: self.end_ns,
            usage: self.usage.into(),
            affinity: pairs(&self.affinity),
            numa_nodes: self.numa_nodes,
            sampling: Sampling {
                samples: self.sampling.samples,
                partial: Tally::read(self.sampling.partial),
                dropped: self.sampling.dropped,
                handler_ns: self.sampling.handler_ns,
                worst_handler_ns: self.sampling.worst_handler_ns,
                rules_built: self.sampling.rules_built,
                handler_faults: self.sampling.handler_faults,
                signals_ns: self.sampling.signals_ns,
                on_tick_ns: self.sampling.on_tick_ns,
                clock_signals: self.sampling.clock_signals,
                timer_signals: self.sampling.timer_signals,
            },
            nodes: self.nodes.read(tables)?,
            values: self.values.read(tables)?,
            awake: self.awake.map(Awake::into),
            timeline: self.timeline.unwrap_or_default().read()?,
            meetings: self.meetings.map(|it| it.read()).transpose()?,
        })
    }
}

impl Nodes {
    fn new<'a>(nodes: &'a [Node], tables: &mut TablesWriter<'a>) -> Self {
        let distance =
            |(index, node): (u32, &Node)| node.parent.map_or(0, |it| index.wrapping_sub(it));
        let frame = |node: &'a Node| match &node.frame {
            Frame::Code { module, address } => [u64::from(*module) + 1, *address],
            Frame::Named(frame) => [0, tables.frame(frame)],
        };
        Self {
            parents: pack((0..).zip(nodes).map(distance)),
            frames: pack(nodes.iter().flat_map(frame)),
        }
    }

    fn read(&self, tables: &Tables) -> Result<Vec<Node>, Damage> {
        let [mut parents, mut frames] = [&self.parents, &self.frames].map(|it| Column::new(it));
        let mut nodes = Vec::with_capacity(parents.len());
        while !parents.is_empty() {
            let distance: u32 = parents.take()?;
            let frame = match frames.take::<u64>()?.checked_sub(1).map(u16::try_from) {
                None => Frame::Named(tables.frame(frames.take()?)?),
                Some(Ok(module)) => Frame::Code { module, address: frames.take()? },
                Some(Err(_)) => return Err(Damage::Malformed),
            };
            let parent = (distance > 0).then(|| (nodes.len() as u32).wrapping_sub(distance));
            nodes.push(Node { parent, frame });
        }
        Ok(nodes)
    }
}

impl Values {
    fn new<'a>(values: &'a [Value], tables: &mut TablesWriter<'a>) -> Self {
        let keyed = values.iter().rposition(|value| value.key.is_some()).map_or(0, |last| last + 1);
        let key_type = |value: &Value| match value.key {
            None => NO_KEY,
            Some(Key::Number(_)) => NUMBER_KEY,
            Some(Key::Text(_)) => TEXT_KEY,
        };
        let key = |key: &'a Key| match key {
            Key::Number(number) => *number,
            Key::Text(text) => tables.string(text),
        };
        Self {
            metrics: pack(values.iter().map(|value| value.metric)),
            node_steps: pack(steps(values.iter().map(|value| value.node))),
            costs: pack(values.iter().flat_map(|value| [value.amount, value.samples])),
            key_types: pack(values[..keyed].iter().map(key_type)),
            keys: pack(values.iter().filter_map(|value| value.key.as_ref()).map(key)),
        }
    }

    fn read(&self, tables: &Tables) -> Result<Vec<Value>, Damage> {
        let columns = [&self.metrics, &self.node_steps, &self.costs, &self.key_types, &self.keys];
        let [mut metrics, mut nodes, mut costs, mut key_types, mut keys] =
            columns.map(|it| Column::new(it));
        let mut values = Vec::with_capacity(metrics.len());
        while !metrics.is_empty() {
            let key = match key_types.take_or_zero()? {
                NO_KEY => None,
                TEXT_KEY => Some(Key::Text(tables.string(keys.take()?)?)),
                _ => Some(Key::Number(keys.take()?)),
            };
            let (metric, node) = (metrics.take()?, nodes.take_step()?);
            values.push(Value { node, metric, key, amount: costs.take()?, samples: costs.take()? });
        }
        Ok(values)
    }
}
