//! What the live records of a running job say: who has reported, and where the time goes now.

use super::calls::{CallTree, Loops};
use super::folding::Folding;
use super::patterns::Patterns;
use super::whereabouts::{Code, Sighting, Whereabouts};
use super::{ratio, seconds};
use crate::model::{ContextId, Profile, file_name};
use crate::printable::printable;
use libsampler::profile::{LIVE_PERIOD_NS, Process};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// A node that has missed a write has stopped writing.
const FRESH_NS: u64 = 2 * LIVE_PERIOD_NS;
const MOST_HOT_SPOTS: usize = 8;
const LEAST_HOT_SHARE: f64 = 0.02;

/// One parallel job, of those that a script may have started.
#[derive(Debug, Serialize)]
pub struct Step {
    pub program: String,
    /// How many the launcher started, where it said.
    pub launched_ranks: Option<u32>,
    /// Those whose data are shown, and the age of the oldest.
    pub nodes: usize,
    pub age_seconds: f64,
    pub silent_nodes: Vec<SilentNode>,
    /// Inclusive ranges of the ranks that no node has reported.
    pub missing_ranks: Vec<(u32, u32)>,
    #[serde(flatten)]
    pub whereabouts: Whereabouts,
    pub hot_spots: Vec<HotSpot>,
}

#[derive(Debug, Serialize)]
pub struct SilentNode {
    pub host: String,
    pub ranks: BTreeSet<u32>,
    pub seconds: f64,
}

#[derive(Debug, Serialize)]
pub struct HotSpot {
    pub path: Vec<String>,
    pub place: Option<String>,
    /// Of the last few seconds of the main threads and of all busy ones.
    pub share: f64,
}

/// The largest first. `profile` names the records' code.
pub fn steps(
    profile: &Profile,
    patterns: &Patterns,
    records: &[Process],
    now_ns: u64,
) -> Vec<Step> {
    let folding = Folding::new(profile, patterns);
    let tree = CallTree::new(profile, &folding, Loops::Hidden);
    let code = Code { profile, folding: &folding, tree: &tree };
    let has_ranks = records.iter().any(|it| ranks(it).next().is_some());
    let mut jobs = BTreeMap::<_, Vec<&Process>>::new();
    for record in records.iter().filter(|it| !has_ranks || ranks(it).next().is_some()) {
        jobs.entry(&record.job.key).or_default().push(record);
    }
    let mut steps = Vec::from_iter(jobs.into_values().map(|it| Step::new(code, it, now_ns)));
    steps.sort_by_key(|it| (it.silent_nodes.len() >= it.nodes, Reverse(it.launched_ranks)));
    steps
}

fn ranks(record: &Process) -> impl Iterator<Item = u32> {
    record.positions.iter().filter_map(|it| it.owner.filter(|it| !it.helper)?.rank)
}

impl Step {
    /// There is at least one record.
    fn new(code: Code, mut records: Vec<&Process>, now_ns: u64) -> Self {
        records.sort_by_key(|it| &it.id.host);
        let time = |record: &Process| record.id.start_unix_ns;
        let age_ns = |record: &Process| now_ns.saturating_sub(time(record));
        let silent = records.iter().filter(|it| age_ns(it) > FRESH_NS).map(|it| SilentNode {
            host: printable(&it.id.host),
            ranks: ranks(it).collect(),
            seconds: seconds(age_ns(it)),
        });
        // If all have stopped, their last word is still worth showing.
        let newest_ns = records.iter().map(|it| time(it)).max().unwrap_or(0).min(now_ns);
        let is_silent = now_ns - newest_ns > FRESH_NS;
        let oldest_ns = if is_silent { newest_ns } else { now_ns }.saturating_sub(FRESH_NS);
        let shown = Vec::from_iter(records.iter().copied().filter(|it| time(it) >= oldest_ns));
        let sightings = shown.iter().flat_map(|record| {
            let (host, time_ns) = (&*record.id.host, time(record));
            let each = record.positions.iter();
            each.filter_map(move |it| {
                Some(Sighting { host, time_ns, owner: it.owner?, position: it })
            })
        });
        let launched_ranks = records.iter().filter_map(|it| it.job.ranks).max();
        let mut whereabouts = Whereabouts::new(code, &Vec::from_iter(sightings), launched_ranks);
        let reported = BTreeSet::from_iter(records.iter().flat_map(|it| ranks(it)));
        if shown.len() < records.len() {
            whereabouts.hung_seconds = None;
        }
        Self {
            program: printable(file_name(&String::from_utf8_lossy(&records[0].executable))),
            launched_ranks,
            nodes: BTreeSet::from_iter(shown.iter().map(|it| &it.id.host)).len(),
            age_seconds: seconds(shown.iter().map(|it| age_ns(it)).max().unwrap_or(0)),
            silent_nodes: silent.collect(),
            missing_ranks: gaps(&reported, launched_ranks.unwrap_or(0)),
            whereabouts,
            hot_spots: hot_spots(code, &shown),
        }
    }
}

fn gaps(ranks: &BTreeSet<u32>, size: u32) -> Vec<(u32, u32)> {
    let present = || ranks.range(..size).copied();
    let starts = [0].into_iter().chain(present().map(|rank| rank + 1));
    let gaps = starts.zip(present().chain([size])).filter(|(first, end)| first < end);
    gaps.map(|(first, end)| (first, end - 1)).collect()
}

fn hot_spots(code: Code, records: &[&Process]) -> Vec<HotSpot> {
    let mut costs = BTreeMap::<_, f64>::new();
    for value in records.iter().flat_map(|it| it.tracks.first()).flat_map(|it| &it.values) {
        *costs.entry(code.call(ContextId(value.node))).or_default() += value.amount as f64;
    }
    let total = costs.values().sum();
    let mut shares = Vec::from_iter(costs.into_iter().map(|(call, it)| (call, ratio(it, total))));
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    let hottest = shares.into_iter().take(MOST_HOT_SPOTS).filter(|it| it.1 >= LEAST_HOT_SHARE);
    let spot = |(call, share)| HotSpot {
        path: code.path(call),
        place: code.location(call).map(|it| code.profile.place(it)),
        share,
    };
    hottest.map(spot).collect()
}
