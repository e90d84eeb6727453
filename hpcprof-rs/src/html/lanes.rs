//! The bars of the plot across ranks and threads. They are the reports' ranks and working threads,
//! so that both give the same mean.

use crate::analysis::{Analysis, teams::Team};
use crate::model::{Profile, ThreadId, file_name};
use rustc_hash::FxHashSet;
use serde::Serialize;

/// Beyond this many working threads, those of a rank are summed.
const MOST_LANES: usize = 8192;

#[derive(Default, Serialize)]
pub struct Lanes {
    /// Outside a parallel job there is one.
    ranks: Vec<String>,
    /// An index into `ranks` and a label, which a rank's other threads do without.
    lanes: Vec<(usize, Option<String>)>,
    #[serde(skip)]
    pub threads: Vec<Vec<ThreadId>>,
    #[serde(skip)]
    pub note: Option<String>,
}

impl Lanes {
    pub fn new(Analysis { profile, teams, .. }: &Analysis) -> Self {
        let working: Vec<_> = teams.iter().flat_map(|team| &team.lanes).collect();
        let summed = working.len() > MOST_LANES.max(teams.len());
        let labels = Labels::new(profile, working.iter().flat_map(|lane| lane.threads.first()));
        let mut all = Self::default();
        for (index, team) in teams.iter().enumerate() {
            let lanes = if summed { &[][..] } else { &team.lanes };
            for lane in lanes.iter().filter(|lane| !lane.threads.is_empty()) {
                all.lanes.push((index, Some(labels.of_lane(&lane.threads))));
                all.threads.push(lane.threads.clone());
            }
            let placed: FxHashSet<_> = lanes.iter().flat_map(|lane| &lane.threads).collect();
            let threads = team.processes.iter().flat_map(|&id| profile.threads_of(id));
            all.lanes.push((index, None));
            all.threads.push(threads.filter(|id| !placed.contains(id)).collect());
        }
        let name = |team: &Team| format!("rank {}", team.rank.unwrap_or(0));
        let note = summed.then(|| "Values by thread are pruned to their sum in each rank.".into());
        Self { ranks: teams.iter().map(name).collect(), note, ..all }
    }
}

/// Names each of some threads by what tells it from the others.
pub struct Labels<'a> {
    profile: &'a Profile,
    several_processes: bool,
    threaded: bool,
}

impl<'a> Labels<'a> {
    pub fn new(profile: &'a Profile, threads: impl Iterator<Item = &'a ThreadId> + Clone) -> Self {
        let first = threads.clone().next().map(|id| id.process);
        Self {
            profile,
            several_processes: threads.clone().any(|id| Some(id.process) != first),
            threaded: threads
                .into_iter()
                .any(|&id| profile.thread(id).number > 0 || !profile.thread(id).is_on_cpu()),
        }
    }

    pub fn of(&self, id: ThreadId) -> String {
        let process = &self.profile.processes[id.process];
        let owner = match process.rank.filter(|_| !process.helper) {
            Some(rank) => format!("rank {rank}"),
            None => format!("{} {}", file_name(&process.executable), process.pid),
        };
        let thread = self.profile.thread(id).label();
        match (self.several_processes, self.threaded) {
            (false, _) => thread,
            (true, false) => owner,
            (true, true) => format!("{owner}, {thread}"),
        }
    }

    fn of_lane(&self, threads: &[ThreadId]) -> String {
        match threads {
            [] => String::new(),
            [only] => self.of(*only),
            [first, others @ ..] => format!("{} and {} more", self.of(*first), others.len()),
        }
    }
}
