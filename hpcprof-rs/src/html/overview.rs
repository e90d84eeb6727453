//! The overview: what heads the text report, in its words.

use super::profile::PageTree;
use crate::report::{header, run};
use crate::summary::{RankSummary, Summary};
use serde::Serialize;

/// A smaller part of the time would read as 0.0%.
const LEAST_SHARE: f64 = 0.0005;

#[derive(Serialize)]
pub struct Overview {
    trust: Vec<String>,
    warnings: Vec<String>,
    system: Vec<String>,
    elapsed: Option<Vec<String>>,
    run: Vec<(&'static str, String)>,
    split: Vec<Share>,
    ranks: Vec<String>,
    /// Parallel efficiency, load balance and communication; `None` for a single thread.
    efficiency: Option<[f64; 3]>,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Share {
    label: &'static str,
    seconds: f64,
    by_rank: Vec<f64>,
}

#[derive(Serialize)]
struct Finding {
    sentence: String,
    seconds: f64,
    context: Option<usize>,
}

impl Overview {
    pub fn new(shown: &PageTree, summary: &Summary) -> Self {
        let share = |(part, (label, seconds))| {
            let of_rank = |rank: &RankSummary| rank.time.parts().map(|(_, seconds)| seconds)[part];
            Share { label, seconds, by_rank: summary.ranks.iter().map(of_rank).collect() }
        };
        let shares = summary.time.parts().into_iter().enumerate().map(share);
        let findings = summary.findings.iter().map(|finding| Finding {
            sentence: finding.sentence.clone(),
            seconds: finding.seconds,
            context: finding.context.map(|context| shown.position(context)),
        });
        let ranks = summary.ranks.iter().filter_map(|rank| rank.rank);
        let threads: usize = summary.ranks.iter().map(|rank| rank.working_threads).sum();
        let factors = summary.efficiency;
        let factors = [factors.parallel, factors.load_balance, factors.communication];
        Self {
            trust: header::trust_facts(&summary.trust),
            warnings: header::cautions(summary),
            system: header::system_facts(summary),
            elapsed: header::elapsed_facts(summary),
            run: run::facts(&summary.run),
            split: shares
                .filter(|share| share.seconds > LEAST_SHARE * summary.time.total())
                .collect(),
            ranks: ranks.map(|rank| format!("rank {rank}")).collect(),
            efficiency: (threads > 1).then_some(factors),
            findings: findings.collect(),
        }
    }
}
