//! Puts together the record of an image from what has been read and observed.

use super::{Image, in_use};
use crate::snapshot::balance::{Account, Draft, balance};
use crate::snapshot::devices::Life;
use crate::snapshot::memory::{list, text};
use crate::snapshot::metrics::Metrics;
use crate::snapshot::thread::{self, ImageSpan};
use crate::snapshot::{
    SnapshotContext, files, heap, idle_blame, monotonic_ns, python, stopped, watch,
};
use libsampler::metric::IDLE_BLAME;
use libsampler::profile::{Ending, Process, Track};
use libsampler::shared::{Limit, NoteRecord};
use std::collections::BTreeSet;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

const DAMAGE_NOTE: &str =
    "the program wrote over the profiler's memory, so some samples are missing";
const NO_ROOM_NOTE: &str = "The collector ran short of memory under `ulimit -v` or `ulimit -d`, so \
                            the later call paths of a process are counted as not sampled";
const KERNEL_NOTE: &str = "Time in the kernel is under [not sampled], because this kernel's timer \
                           would interrupt system calls. It gets call paths where \
                           perf_event_paranoid is 1 or less";

impl Image {
    pub(super) fn record(
        &mut self,
        ending: Ending,
        io_bytes: impl FnOnce() -> Option<[u64; 2]>,
        context: &mut SnapshotContext,
    ) -> Process {
        let noted_end = self.noted_end_ns().filter(|_| ending != Ending::Running);
        let span = ImageSpan {
            start_ns: self.start_ns,
            end_ns: noted_end.unwrap_or_else(monotonic_ns),
            end_was_noted: noted_end.is_some(),
        };
        let positions = self.last_positions(ending, span.end_ns);

        let (region, header) = (self.memory.region(), self.memory.region().header());
        let newest = header.metrics.load(Acquire);
        self.metrics.take_if(|known| known.0 != newest);
        let mut metrics =
            self.metrics.get_or_insert_with(|| (newest, Metrics::read(region))).1.clone();
        let (mut drafts, mut in_pool) = (Vec::<Draft>::new(), BTreeSet::new());
        for (offset, state, record) in in_use(&mut self.threads, region) {
            let (mut thread, mut weights) =
                state.snapshot(region, record, span, &mut metrics, context);
            let parts = (&mut thread, &mut weights, &mut state.tree);
            watch::weigh(state.watched.as_deref(), parts, &mut metrics, &context.plan);
            in_pool.extend((record.is_in_pool.load(Relaxed) != 0).then_some(thread.index));
            drafts.push(Draft { offset, thread, weights });
        }
        drafts.sort_by_key(|draft| draft.thread.index);
        drafts.dedup_by_key(|draft| draft.thread.index);
        let is_there = matches!(ending, Ending::Running | Ending::Exited);
        let kernel_io = is_there.then(|| files::reconcile(region, io_bytes)).flatten();
        files::weigh(region, (&mut drafts, &mut self.threads), &mut metrics, &context.clocks);
        let end_cycles = context.clocks.cycles_at(span.end_ns);
        heap::weigh(region, (&mut drafts, &mut self.threads), &mut metrics, end_cycles);
        self.memory.drop_pages();
        let at_end = self.cpu_seen_ns.max(header.cpu_at_end_ns.load(Relaxed));
        let account = Account {
            cpu_ns: at_end.saturating_sub(self.cpu_before_ns),
            start_up_ns: header.cpu_at_start_ns.load(Relaxed).saturating_sub(self.cpu_before_ns),
        };
        let balanced = balance(&mut drafts, &mut self.threads, account, &context.plan);
        self.facts.cpu_ns = balanced.cpu_ns;
        let trees = self.threads.values().map(|state| &state.tree);
        self.generated.learn(&self.facts.id, &mut context.numba, trees);
        let mut threads: Vec<_> = drafts
            .into_iter()
            .map(|draft| Track {
                nodes: self.generated.nodes(&self.threads[&draft.offset].tree),
                values: draft.weights.into_values(),
                ..draft.thread
            })
            .collect();
        // Of a thread that has left no record, it is not known how long it waited.
        if let Some(blame) = metrics.listed.iter().position(|it| it.name == IDLE_BLAME.name)
            && self.memory.region().header().brief_threads.load(Relaxed) == 0
        {
            let mut pool =
                Vec::from_iter(threads.iter_mut().filter(|it| in_pool.contains(&it.index)));
            idle_blame::limit(&mut pool, blame as u16, context.plan.period_us() * 1000);
        }

        let life = Life { end_ns: span.end_ns, is_over: ending != Ending::Running };
        self.record_devices((&mut threads, &mut metrics), life, context);
        let (region, header) = (self.memory.region(), self.memory.region().header());
        if python::interpreter(region).is_some_and(|it| it.layout().minor < 11) {
            context.qualified_names.apply(&mut threads, self.facts.id.start_unix_ns);
        }

        self.facts.revision += 1;
        self.facts.ending = ending;
        self.facts.run.collector_ns += context.bill_ns();
        self.facts.run.mpi_library = library_name(&text(region, &header.mpi_library));
        let limits = Limit::ALL
            .iter()
            .zip(&header.limits)
            .map(|(limit, count)| (limit.describe().into(), count.load(Relaxed)))
            .chain(self.devices.limits(region, life.is_over));
        let notes = list::<NoteRecord>(region, &header.notes)
            .into_iter()
            .map(|(_, note)| text(region, &note.text));
        let damage =
            self.threads.values().any(|state| state.tree.damaged).then(|| DAMAGE_NOTE.into());
        let mut process = Process {
            wall_ns: span.end_ns.saturating_sub(span.start_ns),
            // The agent's figure may be that of whatever ran in this pid before `exec`.
            peak_memory_bytes: match self.facts.peak_memory_bytes {
                seen if seen != 0 && ending != Ending::Replaced => seen,
                seen => seen.max(header.peak_memory_bytes.load(Relaxed)),
            },
            exit_status: header.exit_status.load(Relaxed),
            brief_threads: header.brief_threads.load(Relaxed),
            brief_usage: thread::usage(&header.brief_usage),
            limits: limits.filter(|(_, count)| *count != 0).collect(),
            notes: notes
                .chain(damage)
                .chain(self.generated.note.clone())
                .chain(self.is_cut_short.then(|| NO_ROOM_NOTE.into()))
                .chain(balanced.lacks_kernel_paths.then(|| KERNEL_NOTE.into()))
                .chain(self.watch.notes.iter().map(|&note| note.into()))
                .collect(),
            kernel_io,
            resident: self.sizes.points.clone(),
            metrics: metrics.listed,
            modules: self.modules.table(
                &mut threads,
                region,
                self.facts.id.pid,
                &mut context.files,
            ),
            tracks: threads,
            positions,
            ..self.facts.clone()
        };
        process.notes.extend(python::note_if_unseen(region, &process));
        stopped::leave_out(&mut process, header, span.end_ns, context.plan.delay);
        process
    }
}

/// The start of what an MPI says of itself. The rest tells who built it, and where.
fn library_name(version: &str) -> String {
    const MOST_CHARACTERS: usize = 100;
    let start = version.trim_start().split(['\n', '\0', ',']).next().unwrap_or_default();
    Vec::from_iter(start.split_whitespace()).join(" ").chars().take(MOST_CHARACTERS).collect()
}
