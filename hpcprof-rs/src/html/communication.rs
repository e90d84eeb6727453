//! The communication view's rows.

use super::profile::PageTree;
use crate::analysis::communication::{Site, SizeClass};
use crate::model::{ContextId, Id, describe_numbers};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::collections::BTreeSet;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CallSite {
    function: String,
    /// The caller, and the place of the call.
    origin: String,
    /// These are `None` for a call that only samples saw.
    calls: Option<u64>,
    bytes: Option<u64>,
    typical_bytes: Option<u64>,
    seconds: f64,
    waiting_seconds: Option<f64>,
    ranks: String,
    /// Calls by the number of bits in their size.
    sizes: Vec<(u32, u64)>,
    context: usize,
    /// All that hold its time or its counts, so that the pane has the row's figures.
    contexts: BTreeSet<usize>,
}

pub fn sites(shown: &PageTree, sites: &[Site]) -> Vec<CallSite> {
    let (profile, calls) = (shown.analysis.profile, &shown.calls);
    let all_of = |site: &'_ crate::model::CallSite| {
        Vec::from_iter(site.leaves().chain(site.sampled.iter().copied()))
    };
    let mut counted = FxHashMap::default();
    for site in profile.call_sites.iter() {
        counted.extend(all_of(site).into_iter().map(|context| ((&site.function, context), site)));
    }
    // A call that only samples saw is known by its name, its line and its caller.
    let likeness = |context: ContextId| {
        let call = &calls.calls[calls.of_context[context]];
        (call.name, call.location, call.parent.map(|parent| calls.calls[parent].name))
    };
    let mut sampled =
        FxHashMap::from_iter(sites.iter().map(|it| (likeness(it.context), Vec::new())));
    for call in calls.calls.iter() {
        sampled.entry(likeness(call.context)).and_modify(|alike| alike.push(call.context));
    }
    let row = |site: &Site| {
        let contexts = match counted.get(&(&site.function, site.context)) {
            Some(counted) => all_of(counted),
            None => sampled[&likeness(site.context)].clone(),
        };
        let kept =
            contexts.into_iter().filter(|&it| shown.outline.kept[calls.of_context[it].index()]);
        CallSite::new(
            shown,
            site,
            kept.chain([site.context]).map(|it| shown.position(it)).collect(),
        )
    };
    sites.iter().map(row).collect()
}

impl CallSite {
    fn new(shown: &PageTree, site: &Site, contexts: BTreeSet<usize>) -> Self {
        let counts = site.counts.as_ref();
        let class = |size: &SizeClass| (u64::BITS - size.most_bytes.leading_zeros(), size.calls);
        let under = site.under.as_ref().map(|call| format!("under {call}"));
        let estimated = counts.filter(|it| it.estimated).map(|_| "~ estimated".into());
        let origin = [&site.caller, &site.place, &under, &estimated].into_iter().flatten();
        Self {
            function: site.function.clone(),
            origin: origin.map(String::as_str).collect::<Vec<_>>().join(" · "),
            calls: counts.map(|counts| counts.calls),
            bytes: counts.map(|counts| counts.bytes),
            typical_bytes: counts.map(|counts| counts.typical_bytes),
            seconds: site.seconds,
            waiting_seconds: site.waiting_seconds,
            ranks: describe_numbers(site.ranks.iter().copied()),
            sizes: counts.iter().flat_map(|counts| &counts.sizes).map(class).collect(),
            context: shown.position(site.context),
            contexts,
        }
    }
}
