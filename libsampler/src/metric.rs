//! What a metric says about itself, and the descriptions of the built-in ones.
//!
//! Whatever copies, merges or shows values goes by these descriptions, and by no metric's name.

use crate::frame::coded_enum;

coded_enum! {
    /// Any other unit is a `Count` with a name of its own: see [`Descriptor::counted`].
    Unit {
        Nanoseconds => "nanoseconds",
        Count => "count",
        Bytes => "bytes",
    }
}

coded_enum! {
    /// What an analysis may conclude from a metric. Reports list metrics in this order, but for
    /// `Other`, which comes last.
    Role {
        /// Shown and exported, and part of no conclusion.
        Other => "other",
        CpuTime => "CPU time",
        /// A part of the CPU time.
        KernelTime => "kernel time",
        Faults => "page faults",
        ElapsedTime => "elapsed time",
        /// The idleness of a process's threads, charged to the code that kept them idle.
        IdleBlame => "idle blame",
        /// An event that takes samples of its own.
        Event => "event",
        CommunicationCalls => "communication calls",
        CommunicationBytes => "communication bytes",
        /// Any other waiting, charged to its cause.
        Blame => "blame",
        /// Two parts of the elapsed time. CPU time is the third.
        BlockedTime => "blocked time",
        CpuWait => "wait for a CPU",
        /// By [`PEER`]: what a rank has sent there, and what it has fetched from there.
        SentMessages => "messages sent",
        SentBytes => "bytes sent",
        FetchedMessages => "messages fetched",
        FetchedBytes => "bytes fetched",
        /// The part of the time in communication in which another rank had not come yet.
        RankWait => "wait for a rank",
        /// That time, charged to the code that made the other rank late.
        WaitBlame => "wait blame",
        SharedFaults => "page faults on shared mappings",
        /// The waiting for an interpreter's global lock, charged to the code that held it.
        GilBlame => "GIL blame",
        /// By [`DEVICE`]: kernels and copies, and a device's idleness charged to the host's code.
        DeviceTime => "device time",
        DeviceCalls => "device calls",
        DeviceBytes => "device bytes",
        DeviceIdleBlame => "device idle blame",
        /// By [`FILE`], on paths that end in the marker of an operation.
        ReadBytes => "bytes read",
        WrittenBytes => "bytes written",
        FileCalls => "calls on files",
        FileTime => "time in files",
        /// What was live at each process's own peak, and when it ended or was last seen.
        HeapPeak => "heap at the peak",
        HeapAtExit => "heap at the end",
        HeapAllocated => "bytes allocated",
        HeapAllocations => "allocations",
        /// What the paths have gained whose live bytes rose all through the run.
        HeapGrowth => "growth of the heap",
    }
}

impl Role {
    pub fn is_of_files(self) -> bool {
        OF_FILES.iter().any(|it| it.role == self)
    }

    pub fn is_of_heap(self) -> bool {
        OF_HEAP.iter().any(|it| it.role == self)
    }
}

coded_enum! {
    Accuracy {
        Estimated => "estimated",
        Exact => "exact",
    }
}

coded_enum! {
    /// How two values become one: across keys, threads and processes, and up the tree.
    #[derive(Default)]
    Combine {
        #[default]
        Sum => "sum",
        Max => "max",
    }
}

impl Combine {
    #[inline]
    pub fn of(self, a: u64, b: u64) -> u64 {
        match self {
            Self::Sum => a.saturating_add(b),
            Self::Max => a.max(b),
        }
    }

    pub fn all(self, amounts: impl IntoIterator<Item = u64>) -> u64 {
        amounts.into_iter().fold(0, |so_far, amount| self.of(so_far, amount))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    /// What `--metric` takes.
    pub name: &'static str,
    pub unit: Unit,
    /// The plural name of a unit that [`Unit`] lacks, such as `microjoules`.
    pub counted: Option<&'static str>,
    pub role: Role,
    pub accuracy: Accuracy,
    pub combine: Combine,
    /// What the keys of its values are, in the singular: [`SIZE_CLASS`], `peer`, `file`.
    pub keys: Option<&'static str>,
    /// Where the values usually come from.
    pub source: &'static str,
    /// What a reader must be told beside the values.
    pub caveat: Option<&'static str>,
    /// A few words. Every record of a process repeats them.
    pub description: &'static str,
}

/// Keys that are sizes. Class 0 is no bytes, and class `n` is from `2^(n-1)` to `2^n - 1` bytes.
pub const SIZE_CLASS: &str = "size class";

/// Keys that are ranks of the whole job.
pub const PEER: &str = "peer";

/// Keys that are paths of files, or names of groups of them: see [`crate::file_names`].
pub const FILE: &str = "file";

pub const CPU: Descriptor = Descriptor {
    name: "cpu",
    unit: Unit::Nanoseconds,
    counted: None,
    role: Role::CpuTime,
    accuracy: Accuracy::Estimated,
    combine: Combine::Sum,
    keys: None,
    source: "CPUTIME",
    caveat: None,
    description: "CPU time",
};

pub const KERNEL: Descriptor = Descriptor {
    name: "kernel",
    role: Role::KernelTime,
    description: "CPU time in the kernel",
    ..CPU
};

pub const FAULTS: Descriptor = Descriptor {
    name: "faults",
    unit: Unit::Count,
    role: Role::Faults,
    caveat: Some("exact per thread, estimated per context"),
    description: "Page faults",
    ..CPU
};

pub const SHARED_FAULTS: Descriptor = Descriptor {
    name: "shared-faults",
    role: Role::SharedFaults,
    caveat: None,
    description: "Page faults that were seen to be on shared mappings",
    ..FAULTS
};

pub const WALL: Descriptor = Descriptor {
    name: "wall",
    role: Role::ElapsedTime,
    source: "REALTIME",
    description: "Elapsed time, whether running or blocked",
    ..CPU
};

pub const BLOCKED: Descriptor = Descriptor {
    name: "blocked",
    role: Role::BlockedTime,
    description: "Time asleep or waiting in the kernel",
    ..WALL
};

pub const CPU_WAIT: Descriptor = Descriptor {
    name: "cpu-wait",
    role: Role::CpuWait,
    caveat: Some("measured per thread, and spread over the paths where it ran"),
    description: "Time waiting for a CPU",
    ..WALL
};

pub const IDLE_BLAME: Descriptor = Descriptor {
    name: "idle-blame",
    role: Role::IdleBlame,
    description: "Idle time of OpenMP threads, charged to the code that they waited for",
    ..CPU
};

pub const GIL_BLAME: Descriptor = Descriptor {
    name: "gil-blame",
    role: Role::GilBlame,
    description: "Waiting for Python's GIL, charged to the code that held it",
    ..CPU
};

/// The model for an event of `-e`, which has a name, a unit and a source of its own.
pub const EVENT: Descriptor = Descriptor {
    name: "",
    unit: Unit::Count,
    role: Role::Event,
    source: "",
    description: "A sampled event",
    ..CPU
};

pub const MPI_CALLS: Descriptor = Descriptor {
    name: "mpi-calls",
    unit: Unit::Count,
    counted: None,
    role: Role::CommunicationCalls,
    accuracy: Accuracy::Exact,
    combine: Combine::Sum,
    keys: Some(SIZE_CLASS),
    source: "MPI",
    caveat: Some("exact for each call site, estimated for each path"),
    description: "MPI calls",
};

pub const MPI_BYTES: Descriptor = Descriptor {
    name: "mpi-bytes",
    unit: Unit::Bytes,
    role: Role::CommunicationBytes,
    description: "Bytes of MPI calls",
    ..MPI_CALLS
};

pub const PGAS_CALLS: Descriptor = Descriptor {
    name: "pgas-calls",
    source: "PGAS",
    description: "Calls of OpenSHMEM, Chapel and GASNet",
    ..MPI_CALLS
};

pub const PGAS_BYTES: Descriptor = Descriptor {
    name: "pgas-bytes",
    source: "PGAS",
    description: "Bytes of the calls of OpenSHMEM, Chapel and GASNet",
    ..MPI_BYTES
};

pub const SENT_MESSAGES: Descriptor = Descriptor {
    name: "sent-messages",
    role: Role::SentMessages,
    keys: Some(PEER),
    caveat: None,
    description: "Messages and puts to each rank",
    ..MPI_CALLS
};

pub const SENT_BYTES: Descriptor = Descriptor {
    name: "sent-bytes",
    unit: Unit::Bytes,
    role: Role::SentBytes,
    description: "Bytes sent to each rank",
    ..SENT_MESSAGES
};

pub const FETCHED_MESSAGES: Descriptor = Descriptor {
    name: "fetched-messages",
    role: Role::FetchedMessages,
    description: "Gets from each rank",
    ..SENT_MESSAGES
};

pub const FETCHED_BYTES: Descriptor = Descriptor {
    name: "fetched-bytes",
    role: Role::FetchedBytes,
    description: "Bytes fetched from each rank",
    ..SENT_BYTES
};

pub const MPI_WAIT: Descriptor = Descriptor {
    name: "mpi-wait",
    role: Role::RankWait,
    keys: Some(PEER),
    source: "MPI",
    description: "Time in MPI spent waiting for a late rank",
    ..CPU
};

pub const WAIT_BLAME: Descriptor = Descriptor {
    name: "wait-blame",
    role: Role::WaitBlame,
    keys: None,
    description: "Waiting in MPI, charged to the code that made a rank late",
    ..MPI_WAIT
};

/// Keys that each name one device of the whole job.
pub const DEVICE: &str = "device";

pub const GPU: Descriptor = Descriptor {
    name: "gpu",
    role: Role::DeviceTime,
    accuracy: Accuracy::Exact,
    keys: Some(DEVICE),
    source: "GPU",
    description: "Time of kernels and copies on a device",
    ..CPU
};

pub const GPU_CALLS: Descriptor = Descriptor {
    name: "gpu-calls",
    unit: Unit::Count,
    role: Role::DeviceCalls,
    description: "Kernels and copies on a device",
    ..GPU
};

pub const GPU_BYTES: Descriptor = Descriptor {
    name: "gpu-bytes",
    unit: Unit::Bytes,
    role: Role::DeviceBytes,
    description: "Bytes copied to, from and on a device",
    ..GPU
};

pub const GPU_IDLE_BLAME: Descriptor = Descriptor {
    name: "gpu-idle-blame",
    role: Role::DeviceIdleBlame,
    accuracy: Accuracy::Estimated,
    description: "Idle time of devices, charged to the host code that ran meanwhile",
    ..GPU
};
pub const READ_BYTES: Descriptor = Descriptor {
    name: "read-bytes",
    role: Role::ReadBytes,
    keys: Some(FILE),
    source: "IO",
    caveat: Some("exact for each file, estimated for each path"),
    description: "Bytes read from files",
    ..MPI_BYTES
};

pub const WRITTEN_BYTES: Descriptor = Descriptor {
    name: "written-bytes",
    role: Role::WrittenBytes,
    description: "Bytes written to files",
    ..READ_BYTES
};

pub const IO_CALLS: Descriptor = Descriptor {
    name: "io-calls",
    unit: Unit::Count,
    role: Role::FileCalls,
    description: "Calls on files",
    ..READ_BYTES
};

pub const IO_TIME: Descriptor = Descriptor {
    name: "io-time",
    unit: Unit::Nanoseconds,
    role: Role::FileTime,
    description: "Elapsed time in calls on files",
    ..READ_BYTES
};

pub const OF_FILES: [Descriptor; 4] = [READ_BYTES, WRITTEN_BYTES, IO_CALLS, IO_TIME];

pub const HEAP_PEAK: Descriptor = Descriptor {
    name: "heap-peak",
    unit: Unit::Bytes,
    role: Role::HeapPeak,
    source: "HEAP",
    description: "Heap that was live at each process's peak",
    ..CPU
};

pub const HEAP_AT_EXIT: Descriptor = Descriptor {
    name: "heap-at-exit",
    role: Role::HeapAtExit,
    description: "Heap that was live at the end",
    ..HEAP_PEAK
};

pub const HEAP_ALLOCATED: Descriptor = Descriptor {
    name: "heap-allocated",
    role: Role::HeapAllocated,
    description: "Bytes ever allocated",
    ..HEAP_PEAK
};

pub const HEAP_ALLOCATIONS: Descriptor = Descriptor {
    name: "heap-allocations",
    unit: Unit::Count,
    role: Role::HeapAllocations,
    description: "Allocations",
    ..HEAP_PEAK
};

pub const HEAP_GROWTH: Descriptor = Descriptor {
    name: "heap-growth",
    role: Role::HeapGrowth,
    description: "Heap gained by paths that grew all through the run",
    ..HEAP_PEAK
};

pub const OF_HEAP: [Descriptor; 5] =
    [HEAP_PEAK, HEAP_AT_EXIT, HEAP_ALLOCATED, HEAP_ALLOCATIONS, HEAP_GROWTH];

/// Those that `--help` names.
pub const BUILT_IN: &[Descriptor] = &[
    CPU,
    KERNEL,
    FAULTS,
    WALL,
    BLOCKED,
    CPU_WAIT,
    IDLE_BLAME,
    WAIT_BLAME,
    MPI_WAIT,
    MPI_CALLS,
    MPI_BYTES,
    PGAS_CALLS,
    PGAS_BYTES,
    GPU,
    GPU_CALLS,
    GPU_BYTES,
    GPU_IDLE_BLAME,
    READ_BYTES,
    WRITTEN_BYTES,
    IO_CALLS,
    IO_TIME,
    HEAP_PEAK,
    HEAP_AT_EXIT,
    HEAP_ALLOCATED,
    HEAP_ALLOCATIONS,
    HEAP_GROWTH,
];
