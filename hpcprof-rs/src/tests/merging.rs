//! Merging keeps every value on its path, whatever the order of the records.

use super::records::{function_name, job, records_of};
use super::*;
use libsampler::format::{self, Frame};
use proptest::prelude::*;
use std::collections::BTreeMap;

/// The path of a node, worked out without the merge.
fn recorded_path(process: &format::Process, thread: &format::Thread, node: u32) -> String {
    let format::Node { parent, frame } = thread.nodes[node as usize];
    let name = match frame {
        Frame::Code { module, address } => {
            function_name(&process.modules[usize::from(module)].path, address)
        }
        Frame::Partial(reason) => format!("[partial: {}]", reason.describe()),
        Frame::Marker(marker) => format!("[{}]", marker.describe()),
    };
    parent.map_or(name.clone(), |parent| {
        format!("{} > {name}", recorded_path(process, thread, parent))
    })
}

fn recorded_cpu(job: &[format::Process], selection: Selection) -> BTreeMap<String, u64> {
    let mut sums = BTreeMap::new();
    for process in job.iter().filter(|it| selection.rank.is_none() || it.rank == selection.rank) {
        for thread in
            process.threads.iter().filter(|it| selection.thread.is_none_or(|n| n == it.index))
        {
            for value in &thread.values {
                if process.metrics[usize::from(value.metric)].name == Metric::CPU
                    && value.amount > 0
                {
                    *sums.entry(recorded_path(process, thread, value.node)).or_default() +=
                        value.amount;
                }
            }
        }
    }
    sums
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_path_keeps_its_total(job in job(), rank in prop::option::of(0..3u32), thread in prop::option::of(0..3u32)) {
        let profile = merged(&[file_of(&records_of(&job))], &Search::default()).unwrap();
        let selection = Selection { rank, thread };
        let totals = profile.totals(MetricId::CPU, selection).unwrap();
        let costs = totals.exclusive.entries().filter(|(_, cost)| cost.amount > 0);
        let found: BTreeMap<_, _> = costs.map(|(id, cost)| (path_of(&profile, id), cost.amount)).collect();
        prop_assert_eq!(totals.total().amount, found.values().sum::<u64>());
        prop_assert_eq!(found, recorded_cpu(&job, selection));
        prop_assert!(profile.warnings.is_empty());
    }

    #[test]
    fn counts_and_traces_are_exact(job in job()) {
        let profile = merged(&[file_of(&records_of(&job))], &Search::default()).unwrap();
        for (id, process) in profile.processes.ids().zip(&job) {
            let sites = process.threads.iter().flat_map(|thread| &thread.mpi_sites);
            let calls: u64 = sites.map(|site| site.calls).sum();
            let messages = profile.messages(id, Selection::default()).unwrap();
            prop_assert_eq!(messages.values().map(|it| it.sizes[&4]).sum::<u64>(), calls);
            if let Some(bytes) = profile.metric_for(Metric::MPI_BYTES) {
                let values = profile.process_values(id, bytes, Selection::default()).unwrap();
                prop_assert_eq!(values.total().amount, 8 * calls);
            }
            let trace = profile.trace(ThreadId { process: id, position: 0 }).unwrap();
            prop_assert_eq!(trace.samples.len(), process.threads[0].nodes.len());
            for (node, sample) in (0..).zip(trace.samples) {
                prop_assert_eq!(sample.time_ns, u64::from(node + 1) * 1_000_000);
                prop_assert_eq!(path_of(&profile, sample.context), recorded_path(process, &process.threads[0], node));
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
