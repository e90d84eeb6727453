//! Finds the callers on a stack, with rules from `.eh_frame` or from the code itself.
//!
//! All of this runs in the signal handler, and the collector runs it too. It has no state and
//! touches only what it is handed, so tests can run it on files and on made-up stacks.

pub mod arch;
pub mod build;
mod compact;
mod copied_entry;
pub mod derive;
mod eh_frame;
mod expression;
mod interleave;
mod interval;
mod memory;
mod path;
mod plain_entry;
pub mod python;
mod rule;
mod walk;

use compact::CompactRule;
pub use copied_entry::{copied_row_at, search as search_index};
pub use eh_frame::Tables;
pub use interleave::{Interpreted, interleaved};
pub use interval::{Interval, Key};
pub use memory::{Mapped, Memory, Window};
pub use path::{Path, Step};
pub use rule::{Cfa, Place, Registers, Row, Rule, Shape};
pub use walk::{Detour, Rules, Stack, Walker};
