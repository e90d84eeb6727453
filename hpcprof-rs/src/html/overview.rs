//! The overview: what heads the text report, in its words.

use super::profile::PageTree;
use crate::analysis::{phrases::percent, ratio};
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
    /// Each factor's name, value and meaning. A single thread has none.
    efficiency: Vec<(&'static str, f64, &'static str)>,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Share {
    label: &'static str,
    caption: String,
    share: f64,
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
            let share = ratio(seconds, summary.time.total());
            let remark = if label == "kernel" { " (estimated)" } else { "" };
            let caption = format!("{label} {}{remark}", percent(share));
            Share { label, caption, share, by_rank: summary.ranks.iter().map(of_rank).collect() }
        };
        let shares = summary.time.parts().into_iter().enumerate().map(share);
        let findings = summary.findings.iter().map(|finding| Finding {
            sentence: finding.sentence.clone(),
            seconds: finding.seconds,
            context: finding.context.map(|context| shown.position(context)),
        });
        let ranks = summary.ranks.iter().filter_map(|rank| rank.rank);
        Self {
            trust: header::trust_facts(&summary.trust),
            warnings: header::cautions(summary),
            system: header::system_facts(summary),
            elapsed: header::elapsed_facts(summary),
            run: run::facts(&summary.run),
            split: shares.filter(|it| it.share > LEAST_SHARE).collect(),
            ranks: ranks.map(|rank| format!("rank {rank}")).collect(),
            efficiency: efficiency(summary),
            findings: findings.collect(),
        }
    }
}

fn efficiency(summary: &Summary) -> Vec<(&'static str, f64, &'static str)> {
    let threads: usize = summary.ranks.iter().map(|rank| rank.working_threads).sum();
    let is_hybrid = summary.ranks.len() > 1 && threads > summary.ranks.len();
    let all = summary.efficiency;
    let if_hybrid = |factor| is_hybrid.then_some(factor);
    let if_mpi = |factor: Option<f64>| factor.filter(|_| summary.time.mpi > 0.0);
    let factors = [
        ("Parallel efficiency", Some(all.parallel), "load balance × communication"),
        (
            "Load balance",
            Some(all.load_balance),
            "the mean thread's useful time over the busiest's",
        ),
        ("Ranks", if_hybrid(all.rank_balance), "the part of that between ranks"),
        ("Threads", if_hybrid(all.thread_balance), "the part within ranks"),
        (
            "Communication",
            Some(all.communication),
            "the busiest thread's useful time over the elapsed",
        ),
        ("Serialisation", if_mpi(all.serialisation), "what an ideal network would leave of that"),
        ("Transfer", if_mpi(all.transfer), "the time on an ideal network over the real one"),
    ];
    let known =
        factors.into_iter().filter_map(|(name, value, meaning)| Some((name, value?, meaning)));
    known.filter(|_| threads > 1).collect()
}
