//! The events that `-e` knows by name. Adding one means adding a line.

use libsampler::event::{CACHE, HARDWARE, SOFTWARE};

/// How an event is sampled, and what its period counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// The agent's CPU-time timer, in microseconds.
    Timer,
    /// Elapsed time, in microseconds.
    Elapsed,
    /// A perf clock, in nanoseconds.
    Clock,
    /// A hardware counter for which a clock is an honest substitute.
    Cycles,
    /// Any other hardware counter.
    Counter,
    /// A count that the kernel keeps of what user code did.
    Software,
    /// A count of what only ever happens inside the kernel.
    KernelOnly,
    /// Allocations, in bytes.
    Heap,
    /// Calls on files, which every run counts.
    Files,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Definition {
    /// perf's name first, then others, separated by spaces.
    pub names: &'static str,
    pub kind: EventKind,
    pub class: u32,
    pub config: u64,
}

impl Definition {
    pub fn name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or_default()
    }
}

const fn software(names: &'static str, kind: EventKind, config: u64) -> Definition {
    Definition { names, kind, class: SOFTWARE, config }
}

const fn hardware(names: &'static str, kind: EventKind, config: u64) -> Definition {
    Definition { names, kind, class: HARDWARE, config }
}

const fn cache(names: &'static str, config: u64) -> Definition {
    Definition { names, kind: EventKind::Counter, class: CACHE, config }
}

// A cache event's number is a cache, an operation and a result.
const L1_DATA: u64 = 0;
const L1_CODE: u64 = 1;
const LAST_LEVEL: u64 = 2;
const DATA_TLB: u64 = 3;
const CODE_TLB: u64 = 4;
const NODE: u64 = 6;
const STORE: u64 = 1 << 8;
const MISS: u64 = 1 << 16;

pub const CPU_CLOCK: Definition = software("cpu-clock", EventKind::Clock, 0);
pub const TASK_CLOCK: Definition = software("task-clock", EventKind::Clock, 1);
pub const PAGE_FAULTS: Definition = software("page-faults faults", EventKind::Software, 2);
pub const MINOR_FAULTS: Definition =
    software("minor-faults page-faults-min", EventKind::Software, 5);

pub const EVENTS: &[Definition] = &[
    software("CPUTIME", EventKind::Timer, 0),
    software("REALTIME WALLCLOCK", EventKind::Elapsed, 0),
    software("HEAP MEMLEAK", EventKind::Heap, 0),
    software("IO", EventKind::Files, 0),
    CPU_CLOCK,
    TASK_CLOCK,
    PAGE_FAULTS,
    MINOR_FAULTS,
    software("major-faults page-faults-maj", EventKind::Software, 6),
    software("context-switches cs", EventKind::KernelOnly, 3),
    software("cpu-migrations migrations", EventKind::KernelOnly, 4),
    hardware("cycles cpu-cycles PAPI_TOT_CYC", EventKind::Cycles, 0),
    hardware("ref-cycles ref-cpu-cycles PAPI_REF_CYC", EventKind::Cycles, 9),
    hardware("instructions PAPI_TOT_INS", EventKind::Counter, 1),
    hardware("cache-references PAPI_L3_TCA", EventKind::Counter, 2),
    hardware("cache-misses PAPI_L3_TCM", EventKind::Counter, 3),
    hardware("branches branch-instructions PAPI_BR_INS", EventKind::Counter, 4),
    hardware("branch-misses PAPI_BR_MSP", EventKind::Counter, 5),
    hardware("bus-cycles", EventKind::Counter, 6),
    hardware("stalled-cycles-frontend", EventKind::Counter, 7),
    hardware("stalled-cycles-backend PAPI_RES_STL", EventKind::Counter, 8),
    cache("L1-dcache-loads PAPI_L1_DCR PAPI_LD_INS", L1_DATA),
    cache("L1-dcache-load-misses PAPI_L1_DCM PAPI_L1_LDM", L1_DATA | MISS),
    cache("L1-dcache-stores PAPI_L1_DCW PAPI_SR_INS", L1_DATA | STORE),
    cache("L1-dcache-store-misses PAPI_L1_STM", L1_DATA | STORE | MISS),
    cache("L1-icache-loads PAPI_L1_ICA PAPI_L1_ICR", L1_CODE),
    cache("L1-icache-load-misses PAPI_L1_ICM", L1_CODE | MISS),
    cache("LLC-loads PAPI_L3_DCR", LAST_LEVEL),
    cache("LLC-load-misses PAPI_L3_LDM", LAST_LEVEL | MISS),
    cache("LLC-stores PAPI_L3_DCW", LAST_LEVEL | STORE),
    cache("LLC-store-misses PAPI_L3_STM", LAST_LEVEL | STORE | MISS),
    cache("dTLB-loads", DATA_TLB),
    cache("dTLB-load-misses PAPI_TLB_DM", DATA_TLB | MISS),
    cache("dTLB-stores", DATA_TLB | STORE),
    cache("dTLB-store-misses", DATA_TLB | STORE | MISS),
    cache("iTLB-loads", CODE_TLB),
    cache("iTLB-load-misses PAPI_TLB_IM", CODE_TLB | MISS),
    cache("node-loads", NODE),
    cache("node-load-misses", NODE | MISS),
];
