//! How values, keyed values and traces are encoded.

use super::{DAMAGED, Encoding};
use crate::model::*;
use crate::printable::printable;
use anyhow::{Context, Result};
use libsampler::profile::Damage;
use libsampler::profile::column::{Column, pack, steps};
use prost::{Message, bytes::Bytes};

const NANOSECONDS_PER_MICROSECOND: u64 = 1000;

/// The values of each metric that has any.
pub type MetricValues = Vec<(MetricId, Values)>;

#[derive(Message)]
struct ValuesBlock {
    #[prost(message, repeated, tag = 1)]
    metrics: Vec<MetricColumns>,
}

#[derive(Message)]
struct MetricColumns {
    #[prost(uint32, tag = 1)]
    metric: u32,
    #[prost(bytes = "bytes", tag = 2)]
    context_steps: Bytes,
    /// Two numbers for each context: its amount and its samples.
    #[prost(bytes = "bytes", tag = 3)]
    costs: Bytes,
}

#[derive(Message)]
struct KeysBlock {
    #[prost(message, repeated, tag = 1)]
    values: Vec<KeyedValue>,
}

#[derive(Message)]
struct KeyedValue {
    #[prost(uint32, tag = 1)]
    metric: u32,
    #[prost(uint32, tag = 2)]
    context: u32,
    #[prost(uint64, tag = 3)]
    number: u64,
    #[prost(string, optional, tag = 4)]
    text: Option<String>,
    #[prost(uint64, tag = 5)]
    amount: u64,
    #[prost(uint64, tag = 6)]
    samples: u64,
}

#[derive(Message)]
struct TraceBlock {
    #[prost(uint64, tag = 1)]
    lost: u64,
    #[prost(bytes = "bytes", tag = 2)]
    gaps_us: Bytes,
    #[prost(bytes = "bytes", tag = 3)]
    contexts: Bytes,
    /// It may end early, after the last span.
    #[prost(bytes = "bytes", tag = 4)]
    durations_ns: Bytes,
    /// The same, after the last sample that has one.
    #[prost(bytes = "bytes", tag = 5)]
    weights_us: Bytes,
}

pub fn encode_values(values: &MetricValues) -> Vec<u8> {
    let columns = |(metric, values): &(MetricId, Values)| MetricColumns {
        metric: metric.0,
        context_steps: pack(steps(values.iter().map(|(context, _)| context.0))),
        costs: pack(values.iter().flat_map(|(_, cost)| [cost.amount, cost.samples])),
    };
    ValuesBlock { metrics: values.iter().map(columns).collect() }.encode_to_vec()
}

pub fn encode_keyed_costs(costs: &[(MetricId, KeyedCost)]) -> Vec<u8> {
    let value = |(metric, KeyedCost { context, key, cost }): &(MetricId, KeyedCost)| {
        let (number, text) = match key {
            Key::Number(number) => (*number, None),
            Key::Text(text) => (0, Some(text.to_string())),
        };
        let Cost { amount, samples } = *cost;
        KeyedValue { metric: metric.0, context: context.0, number, text, amount, samples }
    };
    KeysBlock { values: costs.iter().map(value).collect() }.encode_to_vec()
}

pub fn encode_trace(Trace { samples, lost }: &Trace) -> Vec<u8> {
    let mut last = 0;
    let gaps = samples.iter().map(|sample| {
        let time = sample.time_ns / NANOSECONDS_PER_MICROSECOND;
        time - std::mem::replace(&mut last, time)
    });
    let spans = samples.iter().rposition(|it| it.duration_ns > 0).map_or(0, |last| last + 1);
    let weighed = samples.iter().rposition(|it| it.weight_ns > 0).map_or(0, |last| last + 1);
    let block = TraceBlock {
        lost: *lost,
        gaps_us: pack(gaps),
        contexts: pack(samples.iter().map(|sample| sample.context.0)),
        durations_ns: pack(samples[..spans].iter().map(|sample| sample.duration_ns)),
        weights_us: pack(
            samples[..weighed].iter().map(|it| it.weight_ns / NANOSECONDS_PER_MICROSECOND),
        ),
    };
    block.encode_to_vec()
}

/// The encoding that this program writes.
#[derive(Debug)]
pub struct Tagged;

fn decoded<M: Message + Default, T>(
    block: Vec<u8>,
    read: impl FnOnce(M) -> Result<T, Damage>,
) -> Result<T> {
    M::decode(Bytes::from(block)).map_err(Damage::from).and_then(read).ok().context(DAMAGED)
}

impl Encoding for Tagged {
    fn costs(&self, block: Vec<u8>, metric: MetricId) -> Result<Vec<(ContextId, Cost)>> {
        decoded(block, |ValuesBlock { metrics }| {
            let found = metrics.into_iter().find(|it| it.metric == metric.0).unwrap_or_default();
            let mut contexts = Column::new(&found.context_steps);
            let (mut numbers, mut costs) = (Column::new(&found.costs), Vec::new());
            costs.reserve_exact(contexts.len());
            while !contexts.is_empty() {
                let cost = Cost { amount: numbers.take()?, samples: numbers.take()? };
                costs.push((ContextId(contexts.take_step()?), cost));
            }
            Ok(costs)
        })
    }

    fn keyed_costs(&self, block: Vec<u8>, metric: MetricId) -> Result<Vec<KeyedCost>> {
        let cost = |it: KeyedValue| KeyedCost {
            context: ContextId(it.context),
            key: it.text.map_or(Key::Number(it.number), |text| Key::Text(printable(text).into())),
            cost: Cost { amount: it.amount, samples: it.samples },
        };
        decoded(block, |KeysBlock { values }| {
            Ok(values.into_iter().filter(|it| it.metric == metric.0).map(cost).collect())
        })
    }

    fn trace(&self, block: Vec<u8>) -> Result<Trace> {
        decoded(block, |it: TraceBlock| {
            let [mut gaps, mut contexts, mut durations, mut weights] =
                [&it.gaps_us, &it.contexts, &it.durations_ns, &it.weights_us]
                    .map(|bytes| Column::new(bytes));
            let (mut samples, mut time_us) = (Vec::with_capacity(gaps.len()), 0_u64);
            while !gaps.is_empty() {
                time_us = time_us.saturating_add(gaps.take()?);
                samples.push(TraceSample {
                    time_ns: time_us.saturating_mul(NANOSECONDS_PER_MICROSECOND),
                    duration_ns: durations.take_or_zero()?,
                    weight_ns: weights.take_or_zero()?.saturating_mul(NANOSECONDS_PER_MICROSECOND),
                    context: ContextId(contexts.take()?),
                });
            }
            Ok(Trace { samples, lost: it.lost })
        })
    }
}
