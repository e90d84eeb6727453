//! Facts about processes and threads, as the kernel and the agent gave them.

use super::{Ending, KernelIo, ProcessId, Profile, Resident, Run, Sampling, TrackKind, Usage};
use crate::printable::printable;
use libsampler::profile as recorded;
use serde::{Deserialize, Serialize};

/// One process image: a pid that called `exec` is several of these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    /// `None` outside a parallel job. A helper has the rank whose variables it inherited.
    pub rank: Option<u32>,
    /// A wrapper script or a child of a rank, rather than the rank's own program.
    pub helper: bool,
    pub host: String,
    pub pid: u32,
    pub parent_pid: u32,
    pub executable: String,
    pub arguments: Vec<String>,
    /// [`Ending::Running`] means that this is only a checkpoint.
    pub ending: Ending,
    /// 0 also where it is not known.
    pub exit_status: u32,
    /// From the start of the profile.
    pub start_ns: u64,
    pub wall_ns: u64,
    /// The part of that in which the program had sampling stopped.
    pub stopped_ns: u64,
    /// What the kernel charged to it, including threads that were not sampled.
    pub cpu_ns: u64,
    pub peak_memory_bytes: u64,
    /// Threads that ended without a sample, and their usage summed.
    pub brief_threads: u64,
    pub brief_usage: Usage,
    /// The limits that were met: a sentence that follows its count, and that count.
    pub limits: Vec<(String, u64)>,
    /// Sentences for the report, such as why MPI calls were not counted.
    pub notes: Vec<String>,
    pub run: Run,
    /// In order of time, which counts from the process's own start.
    pub resident: Vec<Resident>,
    pub kernel_io: Option<KernelIo>,
    /// In order of `number`.
    pub threads: Vec<Thread>,
    /// Where they were at its end, if it was cut off. The nodes are contexts, but are not checked.
    pub positions: Vec<recorded::Position>,
}

/// A thread, or another track that is selected and shown like one, such as a device's stream.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thread {
    pub kind: TrackKind,
    /// What `--thread` takes: the order of creation, with the main thread 0. There may be gaps.
    pub number: u32,
    pub tid: u32,
    pub name: String,
    /// From the start of the profile.
    pub start_ns: u64,
    pub end_ns: u64,
    pub usage: Usage,
    /// Inclusive ranges of the CPUs that the thread was allowed, and the NUMA nodes of those.
    pub affinity: Vec<(u32, u32)>,
    pub numa_nodes: Vec<u32>,
    pub sampling: Sampling,
    /// It only waits for work, so sums over threads leave out its blocked time. It is not stored.
    pub is_idle: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ThreadId {
    pub process: ProcessId,
    /// The place in the process's `threads`.
    pub position: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rank {
    pub number: u32,
    /// Usually one. Helpers are included.
    pub processes: Vec<ProcessId>,
}

fn printable_tallies(tallies: Vec<(String, u64)>) -> Vec<(String, u64)> {
    tallies.into_iter().map(|(words, count)| (printable(words), count)).collect()
}

fn printable_run(run: Run) -> Run {
    Run {
        command: run.command.iter().map(printable).collect(),
        batch_job: printable(run.batch_job),
        cpu_model: printable(run.cpu_model),
        mpi_library: printable(run.mpi_library),
        variables: run.variables.iter().map(printable).collect(),
        ..run
    }
}

impl Thread {
    fn new(track: recorded::Track, process_start_ns: u64) -> Self {
        let partial = printable_tallies(track.sampling.partial);
        Self {
            kind: track.kind,
            number: track.index,
            tid: track.tid,
            name: printable(track.name),
            start_ns: process_start_ns.saturating_add(track.start_ns),
            end_ns: process_start_ns.saturating_add(track.end_ns.max(track.start_ns)),
            usage: track.usage,
            affinity: track.affinity,
            numa_nodes: track.numa_nodes,
            sampling: Sampling { partial, ..track.sampling },
            is_idle: false,
        }
    }

    /// Only such a track counts in a process's threads, balance and efficiency.
    pub fn is_on_cpu(&self) -> bool {
        self.kind == TrackKind::Thread
    }

    /// `thread 3`, or another track's own name.
    pub fn label(&self) -> String {
        match self.is_on_cpu() || self.name.is_empty() {
            true => format!("{} {}", self.kind.describe(), self.number),
            false => self.name.clone(),
        }
    }
}

impl Process {
    /// Takes a record's facts, and leaves its tables.
    pub fn new(record: recorded::Process, profile_start_unix_ns: u64) -> Self {
        let start_ns = record.id.start_unix_ns.saturating_sub(profile_start_unix_ns);
        let mut threads = Vec::with_capacity(record.tracks.len());
        threads.extend(record.tracks.into_iter().map(|track| Thread::new(track, start_ns)));
        Self {
            rank: record.rank,
            helper: record.helper,
            host: printable(record.id.host),
            pid: record.id.pid,
            parent_pid: record.parent_pid,
            executable: printable(record.executable),
            arguments: record.arguments.iter().map(printable).collect(),
            ending: record.ending,
            start_ns,
            wall_ns: record.wall_ns,
            stopped_ns: record.stopped_ns,
            cpu_ns: record.cpu_ns,
            peak_memory_bytes: record.peak_memory_bytes,
            exit_status: record.exit_status,
            brief_threads: record.brief_threads,
            brief_usage: record.brief_usage,
            limits: printable_tallies(record.limits),
            notes: record.notes.iter().map(printable).collect(),
            run: printable_run(record.run),
            resident: record.resident,
            kernel_io: record.kernel_io,
            threads,
            positions: record.positions,
        }
    }

    pub fn cpu_threads(&self) -> impl Iterator<Item = &Thread> {
        self.threads.iter().filter(|thread| thread.is_on_cpu())
    }

    /// Its resident size in bytes, each from a time of the profile on.
    pub fn sizes(&self) -> impl Iterator<Item = (u64, u64)> {
        self.resident.iter().map(|point| {
            let time_ns = self.start_ns.saturating_add(point.time_us.saturating_mul(1000));
            (time_ns, point.kibibytes.saturating_mul(1024))
        })
    }

    /// The largest of those within these times.
    pub fn largest_size(&self, times: &std::ops::Range<u64>) -> Option<u64> {
        let inherited = self.sizes().take_while(|it| it.0 <= times.start).last();
        let later = self.sizes().filter(|it| times.contains(&it.0));
        inherited
            .filter(|_| times.start < self.end_ns())
            .into_iter()
            .chain(later)
            .map(|it| it.1)
            .max()
    }

    pub fn end_ns(&self) -> u64 {
        self.start_ns.saturating_add(self.wall_ns)
    }
}

impl Profile {
    /// In order. Empty outside a parallel job.
    pub fn ranks(&self) -> Vec<Rank> {
        let ranked: Vec<_> =
            self.processes.entries().filter_map(|(id, it)| Some((it.rank?, id))).collect();
        let rank = |group: &[(u32, ProcessId)]| Rank {
            number: group[0].0,
            processes: group.iter().map(|&(_, id)| id).collect(),
        };
        ranked.chunk_by(|a, b| a.0 == b.0).map(rank).collect()
    }

    pub fn threads_of(&self, process: ProcessId) -> impl Iterator<Item = ThreadId> + use<> {
        let count = self.processes[process].threads.len();
        (0..count).map(move |position| ThreadId { process, position })
    }

    pub fn thread(&self, id: ThreadId) -> &Thread {
        &self.processes[id.process].threads[id.position]
    }
}
