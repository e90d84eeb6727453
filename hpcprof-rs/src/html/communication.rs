//! The communication view's rows.

use super::profile::PageTree;
use crate::analysis::communication::{Site, SizeClass};
use crate::model::describe_numbers;
use serde::Serialize;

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
    ranks: String,
    /// Calls by the number of bits in their size.
    sizes: Vec<(u32, u64)>,
    context: usize,
}

impl CallSite {
    pub fn new(shown: &PageTree, site: &Site) -> Self {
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
            ranks: describe_numbers(site.ranks.iter().copied()),
            sizes: counts.iter().flat_map(|counts| &counts.sizes).map(class).collect(),
            context: shown.position(site.context),
        }
    }
}
