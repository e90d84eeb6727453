//! Finds the records of a profile directory, and reads those that are intact.

mod catalog;
mod coverage;
mod elapsed;
mod files;
mod live;
mod plan;
mod validate;

pub use catalog::Catalog;
pub use coverage::gaps;
pub use files::{Files, map};
pub use live::{Live, Stage};
pub use plan::{Plan, Planned};
