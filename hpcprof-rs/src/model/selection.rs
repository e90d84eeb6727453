//! The part of a profile that the user asked about.

use super::{ProcessId, Profile, ThreadId};

/// The default selects everything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// A rank with its helpers.
    pub rank: Option<u32>,
    /// The thread of this number in each selected process.
    pub thread: Option<u32>,
}

impl Profile {
    /// The selected threads of one process.
    pub fn threads_in(
        &self,
        process: ProcessId,
        selection: Selection,
    ) -> impl Iterator<Item = ThreadId> {
        self.threads_of(process).filter(move |&id| {
            selection.rank.is_none_or(|rank| self.processes[process].rank == Some(rank))
                && selection.thread.is_none_or(|number| self.thread(id).number == number)
        })
    }

    /// The same, without tracks such as a device's streams.
    pub fn cpu_threads_in(
        &self,
        process: ProcessId,
        selection: Selection,
    ) -> impl Iterator<Item = ThreadId> {
        self.threads_in(process, selection).filter(|&id| self.thread(id).is_on_cpu())
    }

    pub fn selected_threads(&self, selection: Selection) -> impl Iterator<Item = ThreadId> {
        self.processes.ids().flat_map(move |id| self.threads_in(id, selection))
    }

    /// The processes that have a selected thread.
    pub fn selected_processes(&self, selection: Selection) -> impl Iterator<Item = ProcessId> {
        self.processes.ids().filter(move |&id| self.threads_in(id, selection).next().is_some())
    }
}

/// Writes ascending inclusive ranges as `0-3, 7`, and only the first few of many.
pub fn describe_ranges(ranges: impl IntoIterator<Item = (u32, u32)>) -> String {
    const MOST_SHOWN: usize = 12;
    let mut joined: Vec<(u32, u32)> = Vec::new();
    for (first, last) in ranges {
        match joined.last_mut() {
            Some((_, end)) if first <= end.saturating_add(1) => *end = last.max(*end),
            _ => joined.push((first, last)),
        }
    }
    let describe = |&(first, last): &(u32, u32)| match first == last {
        true => first.to_string(),
        false => format!("{first}-{last}"),
    };
    let shown = joined.iter().take(MOST_SHOWN).map(describe).collect::<Vec<_>>().join(", ");
    if joined.len() > MOST_SHOWN { shown + " and more" } else { shown }
}

/// Writes numbers, in any order and with repeats, as `0-3, 7`.
pub fn describe_numbers(numbers: impl IntoIterator<Item = u32>) -> String {
    let sorted = std::collections::BTreeSet::from_iter(numbers);
    describe_ranges(sorted.into_iter().map(|number| (number, number)))
}
