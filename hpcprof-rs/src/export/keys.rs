//! The keys of a metric's values, such as peers and files, for the formats that can hold them.

use crate::model::{ContextId, Key, KeyedCost, MetricId, Profile, ThreadId};
use anyhow::Result;
use libsampler::metric::SIZE_CLASS;
use std::collections::BTreeMap;

/// What a metric's keys are. Classes of sizes are left to the communication view.
pub fn kind(profile: &Profile, metric: MetricId) -> Option<&str> {
    profile.metrics[metric].keys.as_deref().filter(|&it| it != SIZE_CLASS)
}

/// The amount of these threads in each context and under each key.
pub fn amounts(
    profile: &Profile,
    threads: impl IntoIterator<Item = ThreadId>,
    metric: MetricId,
) -> Result<BTreeMap<(ContextId, Key), u64>> {
    let mut amounts = BTreeMap::new();
    for thread in threads.into_iter().filter(|_| kind(profile, metric).is_some()) {
        for KeyedCost { context, key, cost } in profile.keyed_costs(thread, metric)? {
            let sum = amounts.entry((context, key)).or_default();
            *sum = profile.metrics[metric].combine.of(*sum, cost.amount);
        }
    }
    Ok(amounts)
}

pub fn text(key: &Key) -> String {
    match key {
        Key::Number(number) => number.to_string(),
        Key::Text(text) => text.to_string(),
    }
}
