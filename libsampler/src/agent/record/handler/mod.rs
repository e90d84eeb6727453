//! Records a sample: captures its path, and adds values there.
//!
//! Nothing in a `handler` folder allocates, locks, maps memory, does I/O or calls libc, and every loop
//! is bounded. The usual sample makes no system call and writes only its own thread's memory. It runs
//! too rarely to find the caches warm, so its cost is the number of cache lines that it touches.

pub mod memory;
mod pace;
pub(super) mod path;
mod recorder;
pub mod table;
pub(super) mod thread;
pub(super) mod tree;

pub use pace::Pace;
pub use recorder::{
    Counter, Metric, RING_ENTRIES, Recorder, STOPPED, Site, TRACES_SPANS, is_stopped,
};
pub use thread::{MOST_THREADS, PerThread, SIGNAL_STACK_BYTES, Thread};
