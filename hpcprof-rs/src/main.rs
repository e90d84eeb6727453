//! Merges the profiles of `hpcrun-rs` and says what is slow and why.

mod analysis;
mod commands;
mod database;
mod diff;
mod export;
mod findings;
mod html;
mod merge;
mod messages;
mod model;
mod printable;
mod progress;
mod read;
mod report;
mod summary;
mod symbolize;
#[cfg(test)]
mod tests;
mod window;

use messages::{TROUBLE, tell};
use std::io;
use std::process::ExitCode;

fn main() -> ExitCode {
    commands::run().unwrap_or_else(|error| {
        if error.chain().any(is_closed_pipe) {
            return ExitCode::SUCCESS;
        }
        tell(&format!("error: {error:#}"));
        ExitCode::from(TROUBLE)
    })
}

/// A reader that has seen enough, as `head` has, is not an error.
fn is_closed_pipe(error: &(dyn std::error::Error + 'static)) -> bool {
    let direct = error.downcast_ref().map(io::Error::kind);
    let in_json = || error.downcast_ref().and_then(serde_json::Error::io_error_kind);
    direct.or_else(in_json) == Some(io::ErrorKind::BrokenPipe)
}
