//! Merging keeps every value on its path, whatever the order of the records.

use super::records::{PEAK, function_name, job, records_of};
use super::*;
use libsampler::metric::{CPU, Descriptor, MPI_BYTES, MPI_CALLS};
use libsampler::profile::{self as recorded, Frame, FrameKind};
use proptest::prelude::*;
use std::collections::BTreeMap;

/// The path of a node, worked out without the merge.
fn recorded_path(process: &recorded::Process, thread: &recorded::Track, node: u32) -> String {
    let recorded::Node { parent, frame } = &thread.nodes[node as usize];
    let name = match frame {
        &Frame::Code { module, address } => {
            function_name(&process.modules[usize::from(module)].path, address)
        }
        Frame::Named(frame) => match frame.kind {
            FrameKind::Partial => format!("[partial: {}]", frame.name),
            FrameKind::Marker => format!("[{}]", frame.name),
            FrameKind::Function | FrameKind::Operation | FrameKind::Kernel => {
                frame.name.to_string()
            }
        },
    };
    parent.map_or(name.clone(), |parent| {
        format!("{} > {name}", recorded_path(process, thread, parent))
    })
}

fn recorded_amounts(
    job: &[recorded::Process],
    metric: Descriptor,
    selection: Selection,
) -> BTreeMap<String, Vec<u64>> {
    let mut amounts = BTreeMap::<_, Vec<_>>::new();
    for process in job.iter().filter(|it| selection.rank.is_none() || it.rank == selection.rank) {
        for thread in
            process.tracks.iter().filter(|it| selection.thread.is_none_or(|n| n == it.index))
        {
            for value in thread.values.iter().filter(|value| value.amount > 0) {
                if process.metrics[usize::from(value.metric)].name == metric.name {
                    let path = recorded_path(process, thread, value.node);
                    amounts.entry(path).or_default().push(value.amount);
                }
            }
        }
    }
    amounts
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_path_keeps_its_total(job in job(), rank in prop::option::of(0..3u32), thread in prop::option::of(0..3u32)) {
        let profile = merged(&[file_of(&records_of(&job))], &Search::default()).unwrap();
        let selection = Selection { rank, thread };
        let sum: fn(Vec<u64>) -> u64 = |amounts| amounts.into_iter().sum();
        let most: fn(Vec<u64>) -> u64 = |amounts| amounts.into_iter().max().unwrap_or(0);
        for (metric, combined) in [(CPU, sum), (MPI_BYTES, sum), (PEAK, most)] {
            let totals = profile.totals(profile.metric_named(metric.name).unwrap(), selection).unwrap();
            let costs = totals.exclusive.entries().filter(|(_, cost)| cost.amount > 0);
            let found: BTreeMap<_, _> = costs.map(|(id, cost)| (path_of(&profile, id), cost.amount)).collect();
            let wanted = recorded_amounts(&job, metric, selection).into_iter();
            prop_assert_eq!(totals.total().amount, combined(found.values().copied().collect()));
            prop_assert_eq!(found, wanted.map(|(path, amounts)| (path, combined(amounts))).collect());
        }
        prop_assert!(profile.warnings.is_empty());
    }

    #[test]
    fn counts_and_traces_are_exact(job in job()) {
        let profile = merged(&[file_of(&records_of(&job))], &Search::default()).unwrap();
        for (id, process) in profile.processes.ids().zip(&job) {
            let own = Selection { rank: process.rank, thread: None };
            let calls: u64 = recorded_amounts(&job, MPI_CALLS, own).values().flatten().sum();
            let messages = profile.messages(id, Selection::default()).unwrap();
            let sum = |part: fn(&Messages) -> u64| messages.values().map(part).sum::<u64>();
            prop_assert_eq!([sum(|it| it.calls), sum(|it| it.sizes[&4]), sum(|it| it.bytes)], [calls, calls, 8 * calls]);

            // The nodes that hold counts come last, and a visit to one is a lost sample.
            let nodes = &process.tracks[0].nodes;
            let sampled = nodes.iter().take_while(|it| !it.frame.is(recorded::Marker::AnyCaller)).count();
            let trace = profile.trace(ThreadId { process: id, position: 0 }).unwrap();
            prop_assert_eq!((trace.samples.len(), trace.lost as usize), (sampled, nodes.len() - sampled));
            for (node, sample) in (0..).zip(trace.samples) {
                prop_assert_eq!(sample.time_ns, u64::from(node + 1) * 1_000_000);
                prop_assert_eq!(path_of(&profile, sample.context), recorded_path(process, &process.tracks[0], node));
            }
        }
    }

    #[test]
    fn order_and_repeats_do_not_matter(
        (records, shuffled) in job().prop_flat_map(|job| (Just(records_of(&job)), Just(records_of(&job)).prop_shuffle())),
        per_file in 1..5usize,
    ) {
        let mut files = Vec::from_iter(shuffled.chunks(per_file).map(file_of));
        files.push(files[0].clone());
        let databases = [&[file_of(&records)], &files[..]].map(|files| database_of(directory_of(files).path(), &Search::default()));
        prop_assert!(databases[0] == databases[1]);
    }
}
