//! What the kernel counted: memory, faults, switches, and time off the CPU.

use super::{Analysis, ratio, seconds};
use crate::model::{ProcessId, Profile, Selection, Thread, Usage};
use serde::Serialize;

#[derive(Debug, Default, Serialize)]
pub struct Resources {
    /// Of the largest process.
    pub peak_memory_bytes: u64,
    pub peak_memory_rank: Option<u32>,
    /// Over all selected threads.
    #[serde(flatten)]
    pub counts: Counts,
    /// The shares of working threads' lives that they spent waiting for a CPU, and blocked.
    pub descheduled_share: f64,
    pub blocked_share: f64,
}

/// Exact, and summed over threads.
#[derive(Debug, Default, Serialize)]
pub struct Counts {
    pub kernel_seconds: f64,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub voluntary_switches: u64,
    pub involuntary_switches: u64,
    /// Time spent runnable but waiting for a CPU, where the kernel told.
    pub descheduled_seconds: Option<f64>,
}

impl<'a> FromIterator<&'a Usage> for Counts {
    fn from_iter<Usages: IntoIterator<Item = &'a Usage>>(usages: Usages) -> Self {
        let mut sum = Self::default();
        for usage in usages {
            sum.kernel_seconds += seconds(usage.kernel_ns);
            sum.minor_faults += usage.minor_faults;
            sum.major_faults += usage.major_faults;
            sum.voluntary_switches += usage.voluntary_switches;
            sum.involuntary_switches += usage.involuntary_switches;
            if let Some(nanoseconds) = usage.descheduled_ns {
                *sum.descheduled_seconds.get_or_insert(0.0) += seconds(nanoseconds);
            }
        }
        sum
    }
}

impl Counts {
    pub fn of_process(profile: &Profile, process: ProcessId, selection: Selection) -> Self {
        usages(profile, process, selection).collect()
    }
}

fn usages(profile: &Profile, id: ProcessId, selection: Selection) -> impl Iterator<Item = &Usage> {
    let brief = selection.thread.is_none().then_some(&profile.processes[id].brief_usage);
    profile.cpu_threads_in(id, selection).map(|thread| &profile.thread(thread).usage).chain(brief)
}

/// The seconds for which a thread was runnable but had no CPU.
pub fn descheduled(thread: &Thread) -> f64 {
    seconds(thread.usage.descheduled_ns.unwrap_or(0))
}

impl Resources {
    pub fn new(analysis: &Analysis) -> Self {
        let (profile, selection) = (analysis.profile, analysis.selection);
        let processes = || profile.selected_processes(selection).map(|id| &profile.processes[id]);
        let largest = processes().max_by_key(|process| process.peak_memory_bytes);
        let all =
            profile.selected_processes(selection).flat_map(|id| usages(profile, id, selection));

        let (mut life, mut running, mut descheduled) = (0.0, 0.0, 0.0);
        for team in &analysis.teams {
            for thread in team.accompanied().map(|id| profile.thread(id)) {
                life += seconds(thread.end_ns.saturating_sub(thread.start_ns));
                running += seconds(thread.usage.cpu_ns);
                descheduled += self::descheduled(thread);
            }
        }
        Self {
            peak_memory_bytes: largest.map_or(0, |process| process.peak_memory_bytes),
            peak_memory_rank: largest.and_then(|process| process.rank),
            counts: all.collect(),
            descheduled_share: ratio(descheduled, life).min(1.0),
            blocked_share: ratio(life - running - descheduled, life).max(0.0),
        }
    }
}
