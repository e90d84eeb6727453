//! One process image, followed from its hello to its end.

mod devices;
mod positions;
mod reading;
mod record;
mod rounds;

use super::children::Children;
use super::clocks::monotonic_ns;
use super::devices::Devices;
use super::generated::GeneratedCode;
use super::memory::{Memory, bytes, text};
use super::metrics::Metrics;
use super::modules::Modules;
use super::thread::ThreadState;
use super::timeline::Sizes;
use super::trace::Traces;
use super::watch::Watch;
use super::{SnapshotContext, words};
use crate::job::Placement;
use crate::outside::Task;
use crate::{limits, procfs};
use anyhow::{Result, ensure};
use libsampler::profile::{Ending, Process, TraceChunk};
use libsampler::shared::{Header, Region, ThreadRecord};
use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// An image that still runs this long after calling `exec` has failed to be replaced.
const LONGEST_EXEC_NS: u64 = 500_000_000;

/// A process's name, arguments and variables lie within this many bytes.
const FACTS_BYTES: usize = 256 << 10;
/// Kept free for everything else.
const SPARE_BYTES: usize = 8 << 20;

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
    totals: procfs::Totals,
    /// The newest of the agent's metrics when they were read, and all of them.
    metrics: Option<(u32, Metrics)>,
    /// What the process was seen to run after `exec`, with no agent in it.
    silent_successor: Option<PathBuf>,
    children: Children,
    /// How much of the memory was in use when the trees were last read.
    read_bytes: usize,
    /// Whether they have outgrown the room that the collector has.
    is_cut_short: bool,
    /// The newest thread and module that are known.
    newest: [u32; 2],
    module_paths: Vec<PathBuf>,
    /// For the first so many modules, their files where those are held open.
    held_files: Vec<Option<Rc<File>>>,
    /// By the offset of their records.
    threads: BTreeMap<u32, ThreadState>,
    chunks: HashSet<u32>,
    modules: Modules,
    generated: GeneratedCode,
    watch: Watch,
    traces: Traces,
    sizes: Sizes,
    devices: Devices,
}

impl Image {
    /// `relative` finds the live image of a pid.
    pub fn new<'a>(
        pid: u32,
        mut memory: Memory,
        context: &SnapshotContext,
        relative: impl Fn(u32) -> Option<&'a Image>,
    ) -> Result<Self> {
        let read_bytes = memory.used().min(FACTS_BYTES);
        ensure!(
            limits::memory_left() > SPARE_BYTES / 2 && memory.resize(read_bytes),
            "the collector has no memory left; raise ulimit -v"
        );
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
        memory.acknowledge(Task { pid, tid: pid }.is_open());
        let mut facts = Process {
            parent_pid,
            executable: bytes(region, &header.executable),
            ..context.identify(pid, start_ns, placement.as_ref(), &text(region, &header.arguments))
        };
        facts.run.variables = words(&text(region, &header.tuning));
        facts.run.rate_falls = context.rates.falls;
        let mut image = Self {
            cpu_seen_ns: header.cpu_at_start_ns.load(Relaxed),
            children: Children::new(header),
            read_bytes,
            is_cut_short: false,
            newest: [0; 2],
            module_paths: Vec::new(),
            held_files: Vec::new(),
            memory,
            facts,
            variables,
            placement,
            start_ns,
            outlived_end_ns: 0,
            cpu_before_ns: 0,
            observed: false,
            totals: Default::default(),
            metrics: None,
            silent_successor: None,
            threads: BTreeMap::new(),
            chunks: HashSet::new(),
            modules: Modules::default(),
            generated: GeneratedCode::default(),
            watch: Watch::default(),
            traces: Traces::default(),
            sizes: Sizes::default(),
            devices: Devices::default(),
        };
        image.read_lists();
        Ok(image)
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// Just enough of it to let the process exit.
    pub fn into_memory(mut self) -> Memory {
        self.memory.resize(0);
        self.memory
    }

    pub fn children(&mut self) -> &mut Children {
        &mut self.children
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

    pub fn placement(&self) -> Option<&Placement> {
        self.placement.as_ref()
    }

    pub fn module_paths(&self) -> Vec<PathBuf> {
        self.module_paths.clone()
    }

    /// Takes over from the last image with this pid. Returns false if that was another process.
    pub fn follow(&mut self, earlier: &Image) -> bool {
        let same_process = !self.is_forked() && self.cpu_seen_ns >= earlier.cpu_seen_ns;
        if same_process {
            self.facts.id.exec = earlier.facts.id.exec + 1;
            // A bare system call can `exec` without the agent noting the time.
            let noted = earlier.header().cpu_at_end_ns.load(Relaxed);
            self.cpu_before_ns = if noted == 0 { self.cpu_seen_ns } else { noted };
        }
        same_process
    }

    /// Call this after the last snapshot of the image that this one follows.
    pub fn inherit_children(&mut self, earlier: &mut Image) {
        self.children = std::mem::take(&mut earlier.children);
        self.children.end_image(earlier.facts.cpu_ns);
    }

    fn noted_end_ns(&self) -> Option<u64> {
        Some(self.header().end_ns.load(Acquire)).filter(|&end| end != self.outlived_end_ns)
    }

    /// How the image ended, now that its process is gone.
    pub fn last_ending(&self) -> Ending {
        match self.facts.ending {
            _ if self.memory.is_exiting() => Ending::Exited,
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
        let rest = now.as_os_str().as_bytes().strip_prefix(&*self.facts.executable);
        (!matches!(rest, Some(b"" | b" (deleted)"))).then_some(now)
    }

    /// Notes the CPU time of a program without an agent that the process has become.
    pub fn observe_successor(&mut self) {
        if self.memory.is_exiting() || self.noted_end_ns().is_none() {
            return;
        }
        self.silent_successor = self.successor().or(self.silent_successor.take());
        let is_replaced = self.silent_successor.is_some() || self.facts.ending != Ending::Running;
        if let Some(cpu_ns) = procfs::cpu_ns(self.facts.id.pid).filter(|_| is_replaced) {
            let at_exec_ns = self.header().cpu_at_end_ns.load(Relaxed);
            self.children.successor_ns = cpu_ns.saturating_sub(at_exec_ns);
        }
    }

    /// Keeps up with the trees between snapshots. The first time, it also asks the kernel, so that
    /// something is known of a process that is killed early.
    pub fn survey(&mut self, context: &mut SnapshotContext) {
        self.observe_successor();
        let ending = (!self.observed).then(|| self.present_ending());
        self.reading(context, |image, context| {
            ending.into_iter().for_each(|ending| image.observe(ending, context));
            image.threads.values_mut().for_each(ThreadState::let_age);
            let trees = image.threads.values().map(|state| &state.tree);
            image.generated.learn(&image.facts.id, &mut context.numba, trees);
        });
    }

    /// Learns of new threads and modules. It costs next to nothing if there are none.
    pub fn catch_up(&mut self, context: &mut SnapshotContext) {
        if self.newest != newest(self.header()) && !self.is_cut_short {
            self.reading(context, |_, _| ());
        }
    }

    pub fn take_trace(&mut self, context: &SnapshotContext) -> Vec<TraceChunk> {
        self.traces.take_chunks(&self.facts.id, &context.clocks)
    }

    fn outlive_failed_exec(&mut self) {
        let is_old = |&end: &u64| monotonic_ns().saturating_sub(end) > LONGEST_EXEC_NS;
        self.outlived_end_ns = self.noted_end_ns().filter(is_old).unwrap_or(self.outlived_end_ns);
    }

    /// Reads what only the kernel knows, and only while the image lives.
    fn observe(&mut self, ending: Ending, context: &mut SnapshotContext) {
        let is_exiting = self.memory.is_exiting();
        if ending == Ending::Running && !is_exiting {
            self.outlive_failed_exec();
        } else if !is_exiting {
            self.facts.ending = ending;
            return;
        }
        let pid = self.facts.id.pid;
        let mut totals = None;
        for (_, state, record) in in_use(&mut self.threads, self.memory.region()) {
            totals = state.observe(pid, record, is_exiting).or(totals);
        }
        let cpu_ns = procfs::cpu_ns(pid).unwrap_or(self.cpu_seen_ns);
        let has_run = std::mem::replace(&mut self.cpu_seen_ns, cpu_ns) != cpu_ns;
        let of_main = || Some(procfs::Task::of(pid, pid, None)?.process);
        let totals = totals.or_else(|| (has_run || !self.observed).then(of_main)?);
        self.totals = totals.unwrap_or(self.totals);
        let totals = self.totals;
        self.facts.peak_memory_bytes =
            totals.peak_memory_bytes.unwrap_or(self.facts.peak_memory_bytes);
        if self.header().children_cpu_at_end_ns.load(Relaxed) == 0 || !is_exiting {
            self.children.observe(totals.children_cpu_ns);
        }
        if self.placement.is_none()
            && let Some((rank, ranks)) = context.gasnet.place(pid, &self.variables)
        {
            (self.facts.rank, self.facts.job.ranks) = (Some(rank), Some(ranks));
        }
        self.observed = true;
    }

    pub fn snapshot(&mut self, ending: Ending, context: &mut SnapshotContext) -> Process {
        self.reading(context, |image, context| {
            // In this order, no child's bytes are taken for its own.
            let pid = image.facts.id.pid;
            let with_children = procfs::io_bytes(pid);
            image.observe(ending, context);
            let had_children = image.totals.had_children;
            let io_bytes =
                || if had_children { procfs::threads_io_bytes(pid) } else { with_children };
            image.record(ending, io_bytes, context)
        })
    }

    /// The process's account of its descendants, once no further image can come.
    pub fn take_children(&mut self) -> Children {
        let mut children = std::mem::take(&mut self.children);
        let successor = self.silent_successor.take().filter(|it| !crate::job::is_launcher(it));
        successor.into_iter().for_each(|program| children.add_silent_successor(program));
        children
    }
}

fn newest(header: &Header) -> [u32; 2] {
    [&header.threads, &header.modules].map(|head| head.load(Acquire))
}

/// The threads whose records are in use, with the offsets of those.
fn in_use<'a>(
    threads: &'a mut BTreeMap<u32, ThreadState>,
    region: Region<'a>,
) -> impl Iterator<Item = (u32, &'a mut ThreadState, &'a ThreadRecord)> {
    threads.iter_mut().filter_map(move |(&offset, state)| {
        let record = region.get::<ThreadRecord>(offset)?;
        (record.state.load(Acquire) != 0).then_some((offset, state, record))
    })
}
