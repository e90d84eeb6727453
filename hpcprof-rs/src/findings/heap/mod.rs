//! Findings on the heap. Those that are about memory alone have no seconds at stake.

pub mod growth;
pub mod hot_loop;
pub mod killed;
pub mod uneven;

/// Less is a few dozen samples, and no job's trouble.
const NOTABLE_BYTES: f64 = (8 << 20) as f64;
