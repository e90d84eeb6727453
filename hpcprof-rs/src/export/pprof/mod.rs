//! pprof's gzipped protocol buffer, with lines, inlined frames, and labels for rank, thread and key.

mod messages;
mod tables;

use super::keys;
use crate::model::{Combine, ContextId, MetricId, Profile, Selection, ThreadId};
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
    // By context, and by the label of a key.
    let mut rows = BTreeMap::<(ContextId, Option<(u64, u64)>), Vec<u64>>::new();
    for (column, &metric) in metrics.iter().enumerate() {
        let mut set = |row, amount| {
            rows.entry(row).or_insert_with(|| vec![0; metrics.len()])[column] = amount
        };
        let values = profile.part_in_totals(thread, metric, selection)?;
        let mut rest =
            BTreeMap::from_iter(values.iter().map(|(context, cost)| (context, cost.amount)));
        // pprof adds the samples of a path, which would be wrong for the maxima of several keys.
        if let Some(kind) = keys::kind(profile, metric).filter(|_| values.combine == Combine::Sum) {
            for ((context, key), amount) in keys::amounts(profile, [thread], metric)? {
                let Some(rest) = rest.get_mut(&context) else { continue };
                let part = amount.min(*rest);
                *rest -= part;
                set((context, Some((tables.string(kind), tables.string(&keys::text(&key))))), part);
            }
        }
        rest.into_iter().filter(|it| it.1 > 0).for_each(|(context, it)| set((context, None), it));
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
    let sample = |((context, key), values): ((_, Option<(u64, u64)>), _)| messages::Sample {
        locations: tables.stack(context),
        values,
        labels: labels
            .iter()
            .cloned()
            .chain(key.map(|(key, text)| messages::Label { key, text }))
            .collect(),
    };
    Ok(rows.into_iter().map(sample).collect())
}
