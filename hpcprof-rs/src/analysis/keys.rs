//! A metric's total for each of its keys, such as each peer or file.

use super::{Analysis, reported};
use crate::model::{Key, MetricId};
use anyhow::Result;
use libsampler::metric::SIZE_CLASS;
use serde::Serialize;
use std::cmp::Reverse;

#[derive(Debug, Serialize)]
pub struct ByKey {
    /// What the keys are: `peer`, `file`.
    pub keys: String,
    /// The costliest first.
    pub rows: Vec<KeyRow>,
}

#[derive(Debug, Serialize)]
pub struct KeyRow {
    pub key: String,
    pub amount: f64,
}

impl ByKey {
    /// Keys with less than `least` are left out. The sizes of calls have the communication view.
    pub fn new(analysis: &Analysis, metric: MetricId, least: u64) -> Result<Option<Self>> {
        let described = &analysis.profile.metrics[metric];
        let keys = described.keys.clone().filter(|_| described.keys.as_deref() != Some(SIZE_CLASS));
        let Some(keys) = keys else { return Ok(None) };
        let mut costs = Vec::from_iter(analysis.profile.costs_by_key(metric, analysis.selection)?);
        costs.retain(|(_, cost)| cost.amount >= least);
        costs.sort_by_key(|(_, cost)| Reverse(cost.amount));
        let rows = costs.into_iter().map(|(key, cost)| KeyRow {
            key: match key {
                Key::Number(number) => number.to_string(),
                Key::Text(text) => text.to_string(),
            },
            amount: reported(cost.amount, described.unit),
        });
        Ok(Some(Self { keys, rows: rows.collect() }))
    }
}
