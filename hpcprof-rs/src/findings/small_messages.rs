//! Time goes to the fixed cost of many calls that each move little.

use super::evidence::MOST_SMALL_BYTES;
use super::{Evidence, Finding};
use crate::analysis::phrases::duration;
use anyhow::Result;

pub const KIND: &str = "small-messages";

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let callers = evidence.busy_callers();
    let small = callers.iter().filter(|caller| caller.counts.typical_bytes <= MOST_SMALL_BYTES);
    let findings = small.map(|caller| {
        let (calls, time) = (caller.describe(), duration(caller.seconds));
        caller.finding(KIND, format!("Many small messages: {calls}, and communicates for {time}"))
    });
    Ok(findings.collect())
}
