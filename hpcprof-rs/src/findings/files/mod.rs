//! Findings on files.

pub mod lone_rank;
pub mod shared_opens;
pub mod small_calls;

use super::Evidence;
use crate::analysis::culprits::Culprit;

/// Calls on files are timed rather than sampled, so less time than elsewhere is sure enough.
const LEAST_SHARE: f64 = 0.05;
const LEAST_SECONDS: f64 = 0.02;

fn matters(evidence: &Evidence, seconds: f64) -> bool {
    seconds >= LEAST_SECONDS.max(LEAST_SHARE * evidence.lives)
}

fn subject(culprit: Option<&Culprit>) -> String {
    culprit.map_or("the program".into(), Culprit::to_string)
}
