//! The overview: what heads the text report, in its words.

use super::profile::PageTree;
use crate::analysis::{phrases::percent, ratio};
use crate::report::{devices, files, header, run};
use crate::summary::Summary;
use serde::Serialize;

/// A smaller part of the time would read as 0.0%.
const LEAST_SHARE: f64 = 0.0005;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    trust: Vec<String>,
    warnings: Vec<String>,
    /// The header's lines that have no picture, each with its label.
    lines: Vec<(&'static str, Vec<String>)>,
    run: Vec<(&'static str, String)>,
    splits: Vec<(&'static str, Vec<Share>)>,
    ranks: Vec<String>,
    /// For each kind of time, the seconds of each rank.
    by_rank: Vec<(&'static str, Vec<f32>)>,
    /// Each factor's name, value and meaning. A single thread has none.
    efficiency: Vec<(&'static str, f64, &'static str)>,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Share {
    label: &'static str,
    caption: String,
    share: f64,
}

#[derive(Serialize)]
struct Finding {
    sentence: String,
    seconds: f64,
    context: Option<usize>,
}

impl Overview {
    pub fn new(shown: &PageTree, summary: &Summary) -> Self {
        let time = ("Time", shares(&summary.shown_time().parts()));
        let elapsed = summary.account.map(|account| ("Elapsed", shares(&account.parts())));
        let of_ranks =
            |part: usize| summary.ranks.iter().map(move |it| it.time.parts()[part].1 as f32);
        let by_rank = (summary.time.parts().into_iter().enumerate())
            .filter(|&(_, (_, seconds))| ratio(seconds, summary.time.total()) > LEAST_SHARE)
            .map(|(part, (label, _))| (label, of_ranks(part).collect()));
        let gpus = summary.gpus.as_ref().map(|it| ("GPU", devices::facts(it)));
        let system = ("System", header::system_facts(summary));
        let lines = [system].into_iter().chain(gpus).chain(files::header_lines(summary));
        let findings = summary.findings.iter().map(|finding| Finding {
            sentence: finding.sentence.clone(),
            seconds: finding.seconds,
            context: finding.context.map(|context| shown.position(context)),
        });
        let ranks = summary.ranks.iter().filter_map(|rank| rank.rank);
        Self {
            trust: header::trust_facts(&summary.trust),
            warnings: header::cautions(summary),
            lines: lines.collect(),
            run: run::facts(&summary.run),
            splits: [time].into_iter().chain(elapsed).collect(),
            by_rank: by_rank.collect(),
            ranks: ranks.map(|rank| format!("rank {rank}")).collect(),
            efficiency: efficiency(summary),
            findings: findings.collect(),
        }
    }
}

fn shares(parts: &[(&'static str, f64)]) -> Vec<Share> {
    let total = parts.iter().map(|(_, seconds)| seconds).sum();
    let share = |&(label, seconds)| {
        let share = ratio(seconds, total);
        let remark = if label == "kernel" { " (estimated)" } else { "" };
        Share { label, caption: format!("{label} {}{remark}", percent(share)), share }
    };
    parts.iter().map(share).filter(|it| it.share > LEAST_SHARE).collect()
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
