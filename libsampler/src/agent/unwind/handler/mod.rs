//! Finds the path of a sample, with the walker of `crate::unwind`.

pub mod rule_cache;
mod rules;
mod stack;
mod walk;

pub use stack::CopiedStack;
pub use walk::{InterpretedFrames, Links, Walked, prefetch, walk};
