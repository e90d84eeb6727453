//! One self-contained page: the front end from `viewer/`, and the data that it shows.
//!
//! `viewer/src/data/schema.ts` describes that data.

mod communication;
mod comparison;
mod document;
mod frames;
mod lanes;
mod matrix;
mod outline;
mod overview;
mod profile;
mod slices;
mod source;
mod spread;
mod tables;
mod timeline;

pub use comparison::write as write_comparison;
pub use profile::write as write_profile;

use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Page<'a> {
    title: String,
    facts: Vec<String>,
    /// Sentences on what was left out to keep the page fast.
    pruning: Vec<String>,
    #[serde(flatten)]
    outline: &'a outline::Outline,
    /// Those of the first screen. Any others are a part of their own.
    metrics: &'a [outline::Column],
    files: Vec<String>,
    #[serde(flatten)]
    lanes: &'a lanes::Lanes,
    overview: Option<overview::Overview>,
    communication: Vec<communication::CallSite>,
    tables: Vec<tables::Table>,
    comparison: Option<comparison::Comparison>,
    has_matrix: bool,
    times: Option<slices::Times>,
}
