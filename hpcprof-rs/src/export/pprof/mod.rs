//! pprof's gzipped protocol buffer, with lines, inlined frames, and labels for rank and thread.

mod messages;
mod tables;

use crate::model::{ContextId, MetricId, Profile, Selection, ThreadId};
use anyhow::Result;
use flate2::{Compression, write::GzEncoder};
use prost::Message;
use std::collections::BTreeMap;
use std::io::Write;
use tables::Tables;

pub fn write(
    profile: &Profile,
    metrics: &[MetricId],
    selection: Selection,
    out: &mut dyn Write,
) -> Result<()> {
    let mut out = GzEncoder::new(out, Compression::fast());
    let mut tables = Tables::new(profile);
    // Messages that follow one another read as one, so only one thread's samples are in memory.
    for thread in profile.selected_threads(selection) {
        let samples = samples(profile, metrics, (thread, selection), &mut tables)?;
        out.write_all(&messages::Profile { samples, ..Default::default() }.encode_to_vec())?;
    }
    let value_type = |&id: &MetricId| messages::ValueType {
        name: tables.string(&profile.metrics[id].name),
        unit: tables.string(profile.metrics[id].unit_name()),
    };
    let sample_types: Vec<_> = metrics.iter().map(value_type).collect();
    let rest = messages::Profile {
        default_sample_type: sample_types[0].name,
        sample_types,
        start_unix_ns: profile.start_unix_ns.saturating_add(profile.start_ns()),
        duration_ns: profile.wall_ns() - profile.start_ns(),
        ..tables.finish()
    };
    out.write_all(&rest.encode_to_vec())?;
    out.finish()?;
    Ok(())
}

fn samples(
    profile: &Profile,
    metrics: &[MetricId],
    (thread, selection): (ThreadId, Selection),
    tables: &mut Tables,
) -> Result<Vec<messages::Sample>> {
    let mut rows = BTreeMap::<ContextId, Vec<u64>>::new();
    for (column, &metric) in metrics.iter().enumerate() {
        for (context, cost) in profile.part_in_totals(thread, metric, selection)?.iter() {
            rows.entry(context).or_insert_with(|| vec![0; metrics.len()])[column] = cost.amount;
        }
    }
    let (process, track) = (&profile.processes[thread.process], profile.thread(thread));
    let numbers = [
        ("rank", process.rank),
        (track.kind.describe(), Some(track.number)),
        ("pid", Some(process.pid)),
    ];
    // As text, because pprof takes a numeric label of 0 for a missing one.
    let label = |(key, number): (&str, Option<u32>)| {
        let text = tables.string(&number?.to_string());
        Some(messages::Label { key: tables.string(key), text })
    };
    let labels: Vec<_> = numbers.into_iter().filter_map(label).collect();
    let sample = |(context, values)| messages::Sample {
        locations: tables.stack(context),
        values,
        labels: labels.clone(),
    };
    Ok(rows.into_iter().map(sample).collect())
}
