//! One process image, followed from its hello to its end.

use super::SnapshotContext;
use super::balance::{Account, Draft, balance};
use super::clocks::monotonic_ns;
use super::memory::{Memory, bytes, list, text};
use super::modules::{self, Modules};
use super::thread::{self, ImageSpan, ThreadState};
use super::trace::Traces;
use super::watch::{Look, Watch};
use super::weights::Metrics;
use crate::job::Placement;
use crate::outside::Task;
use crate::procfs;
use libsampler::format::{Ending, Limit, Process, Thread, TraceChunk};
use libsampler::shared::{Header, NoteRecord, Region, ThreadRecord};
use std::collections::{BTreeMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// An image that still runs this long after calling `exec` has failed to be replaced.
const LONGEST_EXEC_NS: u64 = 500_000_000;

const DAMAGE_NOTE: &str =
    "the program wrote over the profiler's memory, so some samples are missing";
const SILENT_SUCCESSOR_CAUSES: &str =
    "it is static or set-user-ID, or it was started without LD_PRELOAD and HPCRUN_RS_SETTINGS";

pub struct Image {
    memory: Memory,
    /// The parts of the record that are not threads or modules, as of the last snapshot.
    facts: Process,
    variables: String,
    placement: Option<Placement>,
    start_ns: u64,
    /// The pid's CPU time when its earlier profiled image ended, and when last seen.
    cpu_before_ns: u64,
    cpu_seen_ns: u64,
    /// An end that the agent noted, but that was only a failed `exec`.
    outlived_end_ns: u64,
    observed: bool,
    /// What the process was seen to run after `exec`, with no agent in it.
    silent_successor: Option<PathBuf>,
    /// By the offset of their records.
    threads: BTreeMap<u32, ThreadState>,
    chunks: HashSet<u32>,
    modules: Modules,
    watch: Watch,
    traces: Traces,
}

impl Image {
    /// `relative` finds the live image of a pid.
    pub fn new<'a>(
        pid: u32,
        memory: Memory,
        context: &SnapshotContext,
        relative: impl Fn(u32) -> Option<&'a Image>,
    ) -> Self {
        let (region, header) = (memory.region(), memory.region().header());
        let (start_ns, parent_pid) =
            (header.start_ns.load(Relaxed), header.parent_pid.load(Relaxed));
        let variables = text(region, &header.variables);
        // Finding it afresh needs ancestors, which a brief process may have outlived.
        let same_job = [pid, parent_pid]
            .into_iter()
            .filter_map(relative)
            .find(|other| other.variables == variables);
        let placement = same_job.map_or_else(
            || Placement::among(&variables, parent_pid),
            |other| other.placement.clone(),
        );
        let facts = Process {
            parent_pid,
            executable: bytes(region, &header.executable),
            ..context.identify(pid, start_ns, placement.as_ref(), &text(region, &header.arguments))
        };
        Self {
            cpu_seen_ns: header.cpu_at_start_ns.load(Relaxed),
            memory,
            facts,
            variables,
            placement,
            start_ns,
            outlived_end_ns: 0,
            cpu_before_ns: 0,
            observed: false,
            silent_successor: None,
            threads: BTreeMap::new(),
            chunks: HashSet::new(),
            modules: Modules::default(),
            watch: Watch::default(),
            traces: Traces::default(),
        }
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    pub fn facts(&self) -> &Process {
        &self.facts
    }

    fn header(&self) -> &Header {
        self.memory.region().header()
    }

    pub fn is_forked(&self) -> bool {
        self.header().forked.load(Relaxed) != 0
    }

    #[allow(dead_code)]
    pub fn placement(&self) -> Option<&Placement> {
        self.placement.as_ref()
    }

    #[allow(dead_code)]
    pub fn module_paths(&self) -> Vec<PathBuf> {
        let region = self.memory.region();
        let records = list::<libsampler::shared::ModuleRecord>(region, &region.header().modules);
        let path = |span| std::ffi::OsStr::from_bytes(&bytes(region, span)).into();
        records.into_iter().map(|(_, record)| path(&record.path)).collect()
    }

    pub fn has_library(&self, prefixes: &[&str]) -> bool {
        modules::any_named(self.memory.region(), prefixes)
    }

    /// Takes over from the last image with this pid. Returns false if that was another process.
    pub fn follow(&mut self, earlier: &mut Image) -> bool {
        let same_process = !self.is_forked() && self.cpu_seen_ns >= earlier.cpu_seen_ns;
        if same_process {
            earlier.silent_successor = None;
            self.facts.id.exec = earlier.facts.id.exec + 1;
            // A bare system call can `exec` without the agent noting the time.
            let noted = earlier.header().cpu_at_end_ns.load(Relaxed);
            self.cpu_before_ns = if noted == 0 { self.cpu_seen_ns } else { noted };
        }
        same_process
    }

    fn noted_end_ns(&self) -> Option<u64> {
        Some(self.header().end_ns.load(Acquire)).filter(|&end| end != self.outlived_end_ns)
    }

    /// How the image ended, now that its process is gone.
    pub fn last_ending(&self) -> Ending {
        match self.facts.ending {
            Ending::Running if self.memory.is_exiting() => Ending::Exited,
            Ending::Running if self.noted_end_ns().is_some() => Ending::Replaced,
            Ending::Running => Ending::Killed,
            known => known,
        }
    }

    /// Its process lives, but may have become a launcher or another program without an agent.
    pub fn present_ending(&self) -> Ending {
        let replaced = self.facts.ending == Ending::Replaced || self.successor().is_some();
        if replaced { Ending::Replaced } else { Ending::Running }
    }

    fn successor(&self) -> Option<PathBuf> {
        self.noted_end_ns()?;
        let now = std::fs::read_link(format!("/proc/{}/exe", self.facts.id.pid)).ok()?;
        (!now.as_os_str().as_bytes().starts_with(&self.facts.executable)).then_some(now)
    }

    /// Keeps up with the trees between snapshots. The first time, it also asks the kernel, so that
    /// something is known of a process that is killed early.
    pub fn survey(&mut self, context: &mut SnapshotContext) {
        self.grow(context);
        let pid = self.facts.id.pid;
        for (offset, record) in threads(self.memory.region()) {
            self.threads.entry(offset).and_modify(|it| it.observe_schedule(pid, record));
        }
        let successor = self.successor().filter(|program| !crate::launch::is_launcher(program));
        self.silent_successor = successor.or(self.silent_successor.take());
        if !self.observed {
            self.snapshot(self.present_ending(), context);
        }
    }

    /// Empties the trace rings, and takes the samples that are the collector's to take.
    pub fn look(&mut self, context: &mut SnapshotContext) {
        let traced = self.traces.drain(self.memory.region(), &context.clocks);
        self.grow(context);
        let (region, pid) = (self.memory.region(), self.facts.id.pid);
        self.traces.place(traced, region, &self.threads);
        for (offset, record) in threads(region).filter(|_| context.plan.watch_period().is_some()) {
            let Some(ThreadState { tree, .. }) = self.threads.get_mut(&offset) else { continue };
            let task = Task { pid, tid: record.tid.load(Relaxed) };
            let (binaries, traces) =
                (&mut context.binaries, context.plan.trace.then_some(&mut self.traces));
            self.watch.look(
                offset,
                Look { region, record, tree, task, binaries, traces },
                &context.plan,
            );
        }
    }

    pub fn take_trace(&mut self, context: &SnapshotContext) -> Vec<TraceChunk> {
        self.traces.take_chunks(&self.facts.id, &context.clocks)
    }

    fn grow(&mut self, context: &mut SnapshotContext) {
        let (region, pid) = (self.memory.region(), self.facts.id.pid);
        for (offset, record) in threads(region) {
            let state = self.threads.entry(offset).or_default();
            state.become_thread(record.index.load(Relaxed));
            let knows_module = |module| self.modules.note(module, region, pid, &mut context.files);
            state.tree.grow(region, record.tree.load(Acquire), &mut self.chunks, knows_module);
        }
    }

    /// Reads what only the kernel knows, and only while the image lives.
    fn observe(&mut self, context: &mut SnapshotContext) {
        let (region, pid) = (self.memory.region(), self.facts.id.pid);
        for (offset, record) in threads(region) {
            self.threads.entry(offset).and_modify(|state| state.observe(pid, record));
        }
        self.cpu_seen_ns = procfs::cpu_ns(pid).unwrap_or(self.cpu_seen_ns);
        self.facts.peak_memory_bytes =
            procfs::peak_memory_bytes(pid).unwrap_or(self.facts.peak_memory_bytes);
        if self.placement.is_none()
            && let Some((rank, ranks)) = context.gasnet.place(pid, &self.variables)
        {
            (self.facts.rank, self.facts.job.ranks) = (Some(rank), Some(ranks));
        }
        self.observed = true;
    }

    pub fn snapshot(&mut self, ending: Ending, context: &mut SnapshotContext) -> Process {
        self.grow(context);
        if ending == Ending::Running || ending == Ending::Exited && self.memory.is_exiting() {
            self.observe(context);
        }
        if ending == Ending::Running && !self.memory.is_exiting() {
            self.outlived_end_ns = self
                .noted_end_ns()
                .filter(|&end| monotonic_ns().saturating_sub(end) > LONGEST_EXEC_NS)
                .unwrap_or(self.outlived_end_ns);
        }
        let memory = self.memory.clone();
        let (region, header) = (memory.region(), memory.region().header());
        let noted_end = self.noted_end_ns().filter(|_| ending != Ending::Running);
        let span = ImageSpan {
            start_ns: self.start_ns,
            end_ns: noted_end.unwrap_or_else(monotonic_ns),
            end_was_noted: noted_end.is_some(),
        };

        let mut metrics = Metrics::new(context.period_ns, &context.plan);
        let mut drafts: Vec<Draft> = Vec::new();
        for (offset, record) in threads(region) {
            if let Some(state) = self.threads.get_mut(&offset) {
                let (mut thread, mut weights) =
                    state.snapshot(region, record, span, &mut metrics, &context.clocks);
                let parts = (&mut thread.sampling, &mut weights, &mut state.tree);
                self.watch.weigh(offset, parts, &mut metrics, &context.plan);
                drafts.push(Draft { offset, thread, weights });
            }
        }
        drafts.sort_by_key(|draft| draft.thread.index);
        drafts.dedup_by_key(|draft| draft.thread.index);
        let at_end = self.cpu_seen_ns.max(header.cpu_at_end_ns.load(Relaxed));
        let account = Account {
            cpu_ns: at_end.saturating_sub(self.cpu_before_ns),
            start_up_ns: header.cpu_at_start_ns.load(Relaxed).saturating_sub(self.cpu_before_ns),
        };
        self.facts.cpu_ns = balance(&mut drafts, &mut self.threads, account, context.period_ns);
        let mut threads: Vec<_> = drafts
            .into_iter()
            .map(|draft| Thread {
                nodes: self.threads[&draft.offset].tree.nodes.clone(),
                values: draft.weights.into_values(),
                ..draft.thread
            })
            .collect();

        self.facts.revision += 1;
        self.facts.ending = ending;
        let limits = Limit::ALL
            .iter()
            .zip(&header.limits)
            .map(|(limit, count)| (*limit, count.load(Relaxed)));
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
            brief_threads: header.brief_threads.load(Relaxed),
            brief_usage: thread::usage(&header.brief_usage),
            limits: limits.filter(|(_, count)| *count != 0).collect(),
            notes: notes
                .chain(damage)
                .chain(self.silent_successor.iter().map(|program| {
                    format!("{program:?} was not profiled: {SILENT_SUCCESSOR_CAUSES}")
                }))
                .chain(self.watch.notes.iter().map(|&note| note.into()))
                .collect(),
            metrics: metrics.0,
            modules: self.modules.table(
                &mut threads,
                region,
                self.facts.id.pid,
                &mut context.files,
            ),
            threads,
            ..self.facts.clone()
        };
        super::stopped::leave_out(&mut process, header, span.end_ns, context.plan.delay);
        process
    }
}

fn threads(region: Region<'_>) -> impl Iterator<Item = (u32, &ThreadRecord)> {
    let records = list::<ThreadRecord>(region, &region.header().threads);
    records.into_iter().filter(|(_, record)| record.state.load(Acquire) != 0)
}
