//! Exact counts of MPI calls.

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
    /// The leaf under [`Scope::AnyCaller`](super::Scope) that holds its calls and bytes.
    pub counted: ContextId,
    /// The callee's context on each path where samples caught this call. Their inclusive costs are
    /// the call's time. Sharing the counts out among these paths is only an estimate.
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
}

impl std::ops::AddAssign<&Self> for Messages {
    fn add_assign(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.is_estimate = self.is_estimate || other.is_estimate;
        for (&class, &calls) in &other.sizes {
            let sum = self.sizes.entry(class).or_default();
            *sum = sum.saturating_add(calls);
        }
    }
}

impl Profile {
    /// What the selected threads of a process did at each call site that they used.
    pub fn messages(
        &self,
        process: ProcessId,
        selection: Selection,
    ) -> Result<BTreeMap<CallSiteId, Messages>> {
        let site_at = |context| {
            let found = self.call_sites.binary_search_by_key(&context, |site| site.counted);
            found.ok().map(CallSiteId::from_index)
        };
        let mut sums = BTreeMap::<_, Messages>::new();
        let mut add = |context, more| {
            site_at(context).into_iter().for_each(|site| *sums.entry(site).or_default() += &more)
        };
        for metric in self.metrics_for(Role::CommunicationBytes) {
            for (context, cost) in self.process_values(process, metric, selection)?.iter() {
                add(context, Messages { bytes: cost.amount, ..Messages::default() });
            }
        }
        for metric in self.metrics_for(Role::CommunicationCalls) {
            for (context, cost) in self.process_values(process, metric, selection)?.iter() {
                add(
                    context,
                    Messages {
                        calls: cost.amount,
                        is_estimate: cost.samples > 0,
                        ..Messages::default()
                    },
                );
            }
            let is_by_size = self.metrics[metric].keys.as_deref() == Some(SIZE_CLASS);
            for thread in self.threads_in(process, selection).filter(|_| is_by_size) {
                for KeyedCost { context, key, cost } in self.keyed_costs(thread, metric)? {
                    if let Key::Number(class @ ..=LARGEST_CLASS) = key {
                        let sizes = [(class as u8, cost.amount)].into();
                        add(context, Messages { sizes, ..Messages::default() });
                    }
                }
            }
        }
        Ok(sums)
    }
}
