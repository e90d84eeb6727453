//! One job's collector on one node: it receives processes' memory and has their profiles written.
//!
//! It is always a process of its own, in its own session, so that it outlives whatever kills the
//! program and its own death harms nobody.

mod daemon;
mod exit_watch;
mod files;
mod jobs;
mod listener;
mod live_file;
mod node;
mod processes;
mod ranks;
mod schedule;
mod warnings;
mod writer;

pub use daemon::{LocalCollector, serve_node, was_started_by_agent};
pub use warnings::Warnings;
pub use {jobs::Jobs, writer::Writer};
