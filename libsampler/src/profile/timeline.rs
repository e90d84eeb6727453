//! What a thread did and how large its process was over time, in a bounded number of points.

use serde::{Deserialize, Serialize};

/// Some elapsed time, and one context that stands for all of it. That context was drawn from those
/// of the time, each with a chance in proportion to its part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// From the start of the process. It began no earlier than the one before it ended.
    pub end_us: u64,
    pub node: u32,
    /// How much of the time between the two was seen, running or blocked.
    pub weight_us: u64,
}

/// A process's resident size, until the next point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resident {
    /// From the start of the process.
    pub time_us: u64,
    pub kibibytes: u64,
}
