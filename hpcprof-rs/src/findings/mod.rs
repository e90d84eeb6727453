//! The few sentences that head a report. Each kind comes from one rule in a file of its own.

mod evidence;
mod large_transfers;
mod late_ranks;
mod lock_contention;
mod lopsided_communication;
mod oversubscription;
mod page_faults;
mod rank_imbalance;
mod serial_section;
mod small_messages;
mod thread_imbalance;

use crate::analysis::Analysis;
use crate::analysis::communication::Site;
use crate::model::ContextId;
use anyhow::Result;
use evidence::Evidence;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Finding {
    pub kind: &'static str,
    /// The time at stake, summed over ranks and threads.
    pub seconds: f64,
    /// What happens, where, and the evidence.
    pub sentence: String,
    /// `cg.c:88`
    pub place: Option<String>,
    #[serde(skip)]
    pub context: Option<ContextId>,
}

type Rule = fn(&Evidence) -> Result<Vec<Finding>>;

/// Of two findings about one place and the same seconds, the earlier rule's is kept.
const RULES: &[Rule] = &[
    oversubscription::find,
    rank_imbalance::find,
    late_ranks::find,
    thread_imbalance::find,
    serial_section::find,
    lopsided_communication::find,
    small_messages::find,
    large_transfers::find,
    page_faults::find,
    lock_contention::find,
];

const MOST_OF_A_KIND: usize = 2;

/// The most seconds first.
pub fn find(analysis: &Analysis, sites: &[Site]) -> Result<Vec<Finding>> {
    let evidence = Evidence::new(analysis, sites)?;
    let by_stake = |a: &Finding, b: &Finding| b.seconds.total_cmp(&a.seconds);
    let mut findings: Vec<Finding> = Vec::new();
    for rule in RULES {
        let mut found = rule(&evidence)?;
        found.retain(|new| {
            !findings.iter().any(|old| old.place == new.place && old.seconds == new.seconds)
        });
        found.retain(|new| !findings.iter().any(|old| says_the_same(analysis, old, new)));
        found.sort_by(by_stake);
        findings.extend(found.into_iter().take(MOST_OF_A_KIND));
    }
    findings.sort_by(by_stake);
    Ok(findings)
}

/// A rank that always has more to compute is also the late one.
fn says_the_same(analysis: &Analysis, old: &Finding, new: &Finding) -> bool {
    let tree = &analysis.tree;
    let calls =
        old.context.zip(new.context).map(|(old, new)| [old, new].map(|it| tree.of_context[it]));
    (old.kind, new.kind) == (rank_imbalance::KIND, late_ranks::KIND)
        && calls.is_some_and(|[old, new]| tree.encloses(old, new) || tree.encloses(new, old))
}
