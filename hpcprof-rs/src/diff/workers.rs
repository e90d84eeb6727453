//! Tells the threads that share the program's work from those that do something else beside it.

use crate::analysis::Analysis;
use crate::analysis::teams::{Lane, Team};
use crate::model::ThreadId;

#[derive(Default)]
pub struct Workers {
    /// How many processors the work is divided among, over all ranks.
    pub count: usize,
    /// Such as a logger or a progress thread. A main thread is never one.
    pub helpers: Vec<ThreadId>,
}

impl Workers {
    pub fn of(analysis: &Analysis) -> Self {
        let (profile, mut workers) = (analysis.profile, Self::default());
        for team in &analysis.teams {
            let lanes = sharing(team);
            workers.count += lanes.len();
            let threads = |&process| profile.cpu_threads_in(process, analysis.selection);
            workers.helpers.extend(team.processes.iter().flat_map(threads).filter(|id| {
                profile.thread(*id).number != 0 && lanes.iter().all(|it| !it.threads.contains(id))
            }));
        }
        workers.helpers.sort_unstable();
        workers
    }
}

fn sharing(team: &Team) -> Vec<&Lane> {
    let kinds: [fn(&&Lane) -> bool; 3] = [|lane| lane.openmp, |lane| lane.shares_work, |_| true];
    let mut those = kinds.into_iter().map(|is_it| Vec::from_iter(team.lanes.iter().filter(is_it)));
    those.find(|lanes| !lanes.is_empty()).unwrap_or_default()
}
