//! Counts of the calls of MPI and its kin, which are exact for each call site.

use super::*;
use anyhow::Result;
use libsampler::metric::SIZE_CLASS;
use std::collections::BTreeMap;

const LARGEST_CLASS: u64 = u64::BITS as u64;

/// The calls of one MPI function from one line, by whatever path that line was reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallSite {
    /// As C spells it: `MPI_Send`.
    pub function: String,
    /// The innermost function around the call, which may be an inlined one.
    pub caller: Option<FunctionId>,
    pub location: Option<Location>,
    /// Its leaf under [`Scope::AnyCaller`](super::Scope), with the counts that have no whole path.
    pub counted: ContextId,
    /// The leaves of the whole paths among which its other counts are shared out.
    pub paths: Vec<ContextId>,
    /// The callee's context on each path where samples caught this call. Their inclusive costs are
    /// the call's time.
    pub sampled: Vec<ContextId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Messages {
    pub calls: u64,
    pub bytes: u64,
    /// Whether the calls came so fast that only some were looked at.
    pub is_estimate: bool,
    /// Calls by size class. Class 0 is no bytes; class `n` is `2^(n-1)` to `2^n - 1`.
    pub sizes: BTreeMap<u8, u64>,
    /// The same for bytes. It is empty in a profile of format 1.
    pub bytes_by_size: BTreeMap<u8, u64>,
}

impl std::ops::AddAssign<&Self> for Messages {
    fn add_assign(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.is_estimate = self.is_estimate || other.is_estimate;
        let pairs =
            [(&mut self.sizes, &other.sizes), (&mut self.bytes_by_size, &other.bytes_by_size)];
        for (sums, more) in pairs {
            for (&class, &amount) in more {
                let sum = sums.entry(class).or_default();
                *sum = sum.saturating_add(amount);
            }
        }
    }
}

impl CallSite {
    /// Whether its function can wait for other ranks, though it is no meeting of theirs.
    pub fn may_wait_untimed(&self) -> bool {
        const STARTS: [&str; 12] = [
            "File_",
            "Win_lock",
            "Win_unlock",
            "Win_flush",
            "Win_start",
            "Win_complete",
            "Win_wait",
            "Win_test",
            "Win_free",
            "Win_create_dynamic",
            "Intercomm_",
            "Comm_create_",
        ];
        let name = self.function.strip_prefix("MPI_").filter(|&name| name != "File_open");
        name.is_some_and(|name| STARTS.iter().any(|start| name.starts_with(start)))
    }

    /// The contexts that hold its counts.
    pub fn leaves(&self) -> impl Iterator<Item = ContextId> {
        self.paths.iter().copied().chain([self.counted])
    }
}

impl Profile {
    /// What the selected threads of a process did at each call site that they used.
    pub fn messages(
        &self,
        process: ProcessId,
        selection: Selection,
    ) -> Result<BTreeMap<CallSiteId, Messages>> {
        let mut sums = BTreeMap::<_, Messages>::new();
        let mut add = |context, more| {
            self.site_at(context).inspect(|&site| *sums.entry(site).or_default() += &more);
        };
        let roles = [Role::CommunicationBytes, Role::CommunicationCalls];
        for metric in roles.into_iter().flat_map(|role| self.metrics_for(role)) {
            let is_calls = self.metrics[metric].role == Role::CommunicationCalls;
            for (context, cost) in self.process_values(process, metric, selection)?.iter() {
                let (calls, bytes) = if is_calls { (cost.amount, 0) } else { (0, cost.amount) };
                let is_estimate = is_calls && cost.samples > 0;
                add(context, Messages { calls, bytes, is_estimate, ..Messages::default() });
            }
            let is_by_size = self.metrics[metric].keys.as_deref() == Some(SIZE_CLASS);
            for thread in self.threads_in(process, selection).filter(|_| is_by_size) {
                for KeyedCost { context, key, cost } in self.keyed_costs(thread, metric)? {
                    if let Key::Number(class @ ..=LARGEST_CLASS) = key {
                        let mut more = Messages::default();
                        let amounts =
                            if is_calls { &mut more.sizes } else { &mut more.bytes_by_size };
                        amounts.insert(class as u8, cost.amount);
                        add(context, more);
                    }
                }
            }
        }
        Ok(sums)
    }

    /// The site whose counts a context holds.
    pub fn site_at(&self, context: ContextId) -> Option<CallSiteId> {
        let index = self.details.sites_by_leaf.get_or_init(|| {
            let sites = self.call_sites.entries();
            sites.flat_map(|(id, site)| site.leaves().map(move |leaf| (leaf, id))).collect()
        });
        index.get(&context).copied()
    }
}
