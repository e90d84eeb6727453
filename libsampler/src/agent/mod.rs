//! The preloaded agent: a guest in someone else's process.
//!
//! It has no `std`, no allocator, no thread and no lasting descriptor. It asks the kernel directly,
//! so that it never changes `errno` or runs a function that the program has replaced.
//!
//! Each layer uses only those above it in this list. What runs for a sample is in the layers'
//! `handler` folders, and uses only other such code. `tests/tests/scenarios/layers.rs` checks both.

/// System calls, signals, and memory that can be read safely.
mod system;

/// The loaded objects, and their import slots.
mod loader;

/// The cache of unwind rules, and the walker's view of this process.
mod unwind;

/// The one way to record: capture a path, add a value, add under a key, note a span.
mod record;

/// What is measured, one folder each.
mod sources;

/// The symbols that the program calls, and the life of the process and its threads.
mod exports;
