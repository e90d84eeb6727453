//! The few sentences that head a report. Each kind comes from one rule in a file of its own.

mod communication_bound;
mod devices;
mod evidence;
mod files;
mod gil_contention;
mod hang;
mod heap;
mod hidden_accesses;
mod imports;
mod large_transfers;
mod late_ranks;
mod lock_contention;
mod lopsided_communication;
mod oversubscription;
mod page_faults;
mod rank_imbalance;
mod serial_section;
mod small_messages;
mod spinning;
mod system_calls;
mod thread_imbalance;

pub use system_calls::BLOCKED;

use crate::analysis::Analysis;
use crate::analysis::communication::Site;
use crate::analysis::culprits::Culprit;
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

impl Finding {
    fn blaming(
        analysis: &Analysis,
        kind: &'static str,
        seconds: f64,
        culprit: Option<Culprit>,
        sentence: String,
    ) -> Self {
        let context = culprit.as_ref().map(|it| analysis.tree.calls[it.call].context);
        Self { kind, seconds, sentence, place: culprit.and_then(|it| it.place), context }
    }
}

type Rule = fn(&Evidence) -> Result<Vec<Finding>>;
type LastRule = fn(&Evidence, &[Finding]) -> Result<Vec<Finding>>;

/// Of two findings about one place and the same seconds, the earlier rule's is kept.
const RULES: &[Rule] = &[
    oversubscription::find,
    heap::killed::find,
    files::lone_rank::find,
    hidden_accesses::find,
    rank_imbalance::find,
    late_ranks::find,
    thread_imbalance::find,
    serial_section::find,
    lopsided_communication::find,
    small_messages::find,
    large_transfers::find,
    page_faults::find,
    lock_contention::find,
    gil_contention::find,
    imports::find,
    devices::find,
    files::small_calls::find,
    files::shared_opens::find,
    heap::hot_loop::find,
    heap::growth::find,
    heap::uneven::find,
];

/// These say only where time goes, so each speaks of what the findings before it have left unexplained.
const LAST_RULES: &[LastRule] = &[spinning::find, system_calls::find, communication_bound::find];

const MOST_OF_A_KIND: usize = 2;

/// A hang first, and then the most seconds.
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
    for rule in LAST_RULES {
        let mut found = rule(&evidence, &findings)?;
        found.sort_by(by_stake);
        findings.extend(found.into_iter().take(MOST_OF_A_KIND));
    }
    findings.sort_by(by_stake);
    findings.splice(..0, hang::find(analysis));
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

/// Those that give a reason why threads wait for one another.
const OF_THREADS: [&str; 5] = [
    hidden_accesses::KIND,
    thread_imbalance::KIND,
    serial_section::KIND,
    lock_contention::KIND,
    oversubscription::KIND,
];

/// Whether such findings account for most of these seconds.
fn explain<'a>(findings: impl Iterator<Item = &'a Finding>, seconds: f64) -> bool {
    2.0 * findings.map(|it| it.seconds).sum::<f64>() >= seconds
}
