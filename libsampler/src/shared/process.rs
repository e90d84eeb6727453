//! What the agent tells the collector about a whole process.

use super::{Span, Usage, plain};
use crate::frame::coded_enum;
use core::sync::atomic::{AtomicU32, AtomicU64};

pub const MAGIC: u64 = u64::from_le_bytes(*b"hpcrunSM");

/// Values of [`Header::state`]. It starts as 0.
pub const EXITING: u32 = 1;
pub const RELEASED: u32 = 2;

pub const EXIT_WAIT_SECONDS: i64 = 3;

#[repr(C)]
pub struct Header {
    pub magic: AtomicU64,
    /// Bytes allocated so far.
    pub used: AtomicU32,
    /// Bytes that may be allocated. It can shrink.
    pub capacity: AtomicU32,
    pub state: AtomicU32,
    /// 0 until the collector has found the process's job. It then stores its pid, and wakes the word
    /// as a futex.
    pub collector_pid: AtomicU32,
    /// Set before that, if the collector may not read the process's memory.
    pub is_closed_to_collector: AtomicU32,
    pub parent_pid: AtomicU32,
    pub exit_status: AtomicU32,
    /// 1 in a child of `fork` that has not called `exec`.
    pub forked: AtomicU32,
    /// The newest [`ModuleRecord`].
    pub modules: AtomicU32,
    /// The newest [`super::ThreadRecord`].
    pub threads: AtomicU32,
    /// The newest [`super::MetricRecord`].
    pub metrics: AtomicU32,
    /// The newest [`NoteRecord`].
    pub notes: AtomicU32,
    /// Changes whenever a library is loaded or unloaded.
    pub loader_changes: AtomicU32,
    /// The newest [`super::TraceRing`].
    pub traces: AtomicU32,
    /// The [`super::DeviceLog`], if there is one.
    pub devices: AtomicU32,
    /// When the program stopped sampling, or 0 while it is on, and the length of earlier stops.
    pub stopped_since_ns: AtomicU64,
    pub stopped_ns: AtomicU64,
    /// When the agent started, on `CLOCK_MONOTONIC` like every time here.
    pub start_ns: AtomicU64,
    /// When the process began to exit or last tried to `exec`, or 0.
    pub end_ns: AtomicU64,
    /// The whole process's CPU time at `start_ns`. It includes earlier images of the same pid.
    pub cpu_at_start_ns: AtomicU64,
    /// The same at `end_ns`.
    pub cpu_at_end_ns: AtomicU64,
    /// The kernel's count of the CPU time of the children that were waited for, at those two times.
    pub children_cpu_at_start_ns: AtomicU64,
    pub children_cpu_at_end_ns: AtomicU64,
    /// The peak resident size at `end_ns`.
    pub peak_memory_bytes: AtomicU64,
    /// The target of `/proc/self/exe`.
    pub executable: Span,
    /// The command line, each word ended by NUL. Long ones are cut.
    pub arguments: Span,
    /// The `NAME=value` entries that [`crate::launchers::describes_job`] picks, each ended by NUL.
    pub variables: Span,
    /// The same of those that [`crate::tuning::is_listed`] picks.
    pub tuning: Span,
    /// What the MPI library says that it is.
    pub mpi_library: Span,
    /// Threads that ended without a sample. Their records are reused, so that churn costs nothing.
    pub brief_threads: AtomicU64,
    /// Their usage, summed.
    pub brief_usage: Usage,
    pub python: super::InterpreterRecord,
    /// How often each [`Limit`] was met.
    pub limits: [AtomicU64; Limit::ALL.len()],
    pub files: super::FileAccount,
    pub heap: super::HeapAccount,
    /// Last, since most of its pages are never touched.
    pub started: super::StartedPrograms,
}
plain!(Header);

coded_enum! {
    /// Something that the agent could not do in full.
    Limit {
        Contexts => "samples were charged to an ancestor because the memory for contexts was full",
        Threads => "threads were not sampled because no memory or timer could be had for them",
        Modules => "libraries were not recorded because the module table was full",
        SignalTaken => "times a thread went unsampled while the program had the sampling signal pending",
        Events => "times a thread could not open an event of -e, as when `ulimit -l` or `ulimit -n` is too low",
        Traces => "threads have no timeline or trace because the memory for contexts was full",
        Children => "forked children were not profiled because they could not share memory with the collector",
        Calls => "calls were not counted because their thread had no memory for counters",
        MpiRequests => "MPI requests count as 0 bytes because there was no memory to follow them",
        FrequentCalls => "of the threads made calls so often that only some calls were looked at, so the counts marked ~ are estimates",
        HeapBlocks => "sampled allocations do not count as live because there was no memory to follow them",
    }
}

coded_enum! {
    ModuleRole {
        Library => "library",
        Executable => "executable",
        Agent => "profiler",
        Vdso => "vDSO",
        MappedFile => "mapped file",
    }
}

/// An executable or library. Loading the same file again, at any address, reuses its record.
#[repr(C)]
pub struct ModuleRecord {
    pub older: AtomicU32,
    /// The number that frames use. They count up from 0 in the order of the list.
    pub index: AtomicU32,
    /// A [`ModuleRole`].
    pub role: AtomicU32,
    /// Absolute, but not canonical.
    pub path: Span,
    pub build_id: Span,
    /// From `stat`, for a module with no build ID; otherwise 0.
    pub file_size: AtomicU64,
    pub modified_ns: AtomicU64,
    /// Run-time address less link-time address, at the latest load.
    pub bias: AtomicU64,
    /// Where its code began and ended then, and the [`Header::loader_changes`] before it.
    pub code: [AtomicU64; 2],
    pub loaded_at: AtomicU32,
    /// A copy of `.dynsym` (`Elf64_Sym`s) and `.dynstr`, where the file may not last.
    pub symbols: Span,
    pub symbol_names: Span,
}
plain!(ModuleRecord, older);

/// A sentence for the report.
#[repr(C)]
pub struct NoteRecord {
    pub older: AtomicU32,
    pub text: Span,
}
plain!(NoteRecord, older);
