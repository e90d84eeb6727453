//! What a job's records leave out: ranks that are missing, and processes that never finished.

use crate::model::{Ending, Process, describe_numbers, describe_ranges};
use libsampler::profile::Job;

/// `processes` are in order of rank.
pub fn gaps(job: &Job, processes: &[Process]) -> impl Iterator<Item = String> + use<> {
    [missing_ranks(job, processes), checkpoints(processes)].into_iter().flatten()
}

/// Works on ranges, since a record may claim billions of ranks.
fn missing_ranks(job: &Job, processes: &[Process]) -> Option<String> {
    let present: Vec<u32> = processes.iter().filter_map(|process| process.rank).collect();
    let last_rank = job.ranks.map_or(present.last().copied(), |count| count.checked_sub(1))?;
    let mut wanted = job.chosen_ranks.clone();
    if wanted.is_empty() {
        wanted.push((0, last_rank));
    }
    wanted.sort_unstable();
    let (mut missing, mut next) = (Vec::new(), 0);
    let mut present = present.into_iter().map(u64::from).peekable();
    for (first, last) in wanted {
        next = u64::from(first).max(next);
        let end = u64::from(last.min(last_rank)) + 1;
        while next < end {
            let found = present.next_if(|&rank| rank < end).unwrap_or(end);
            if found > next {
                missing.push((next as u32, (found - 1) as u32));
            }
            next = next.max(end.min(found + 1));
        }
    }
    let noun = match missing[..] {
        [] => return None,
        [(first, last)] if first == last => "rank",
        _ => "ranks",
    };
    let (ranks, count) = (describe_ranges(missing), u64::from(last_rank) + 1);
    Some(format!("missing {noun} {ranks} of {count}: totals and balance cover only the others"))
}

fn checkpoints(processes: &[Process]) -> Option<String> {
    let running = processes.iter().filter(|process| process.ending == Ending::Running);
    let seconds = running.clone().map(Process::end_ns).max()? as f64 / 1e9;
    let who = match running.clone().all(|process| process.rank.is_some()) {
        true => format!("rank {}", describe_numbers(running.filter_map(|process| process.rank))),
        false => format!("pid {}", describe_numbers(running.map(|process| process.pid))),
    };
    Some(format!(
        "only a checkpoint of {who}, from {seconds:.1} s into the run: the job is still running, \
         or its final records were lost"
    ))
}
