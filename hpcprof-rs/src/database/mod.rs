//! The database, which `docs/database.md` specifies.
//!
//! A profile directory is merged into the same form, in memory or in a temporary file, so that
//! every command has one way to read.

mod contexts;
mod file;
mod integrity;
mod summary;
mod version_1;
mod writer;

pub use crate::model::details::Store;
#[cfg(test)]
pub use file::VERSION;
pub use file::{Destination, identify, is_database, open};
pub use writer::{DerivedValues, DetailsWriter, ProcessBlocks, add_derived};
