//! Unwind rules: how to find a frame's caller, from `.eh_frame` or from the code itself.
//!
//! All of this runs in the signal handler. It has no state and touches only what it is handed, so
//! tests can also run it on files.

mod copied_entry;
pub mod derive;
mod eh_frame;
mod expression;
mod memory;
mod rule;

pub use copied_entry::copied_row_at;
pub use eh_frame::Tables;
pub use memory::{Mapped, Memory, Window};
pub use rule::{Cfa, Place, Registers, Row, Rule, Shape};
