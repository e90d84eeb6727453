//! Launches a command with the agent preloaded, and collects its profile.

mod arguments;
mod collector;
mod descriptors;
mod directory;
mod dynamic_symbols;
mod events;
mod job;
mod launch;
mod limits;
mod messages;
mod names;
mod outside;
mod overhead;
mod preload;
mod procfs;
mod snapshot;
mod static_program;

use arguments::Arguments;
use clap::Parser;
use std::process::ExitCode;

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        messages::say(&format!("{error:#}"));
        error.downcast_ref().map_or(ExitCode::FAILURE, launch::Refusal::status)
    })
}

fn run() -> anyhow::Result<ExitCode> {
    if collector::was_started_by_agent() {
        return collector::serve_node().map(|()| ExitCode::SUCCESS);
    }
    if std::env::args_os().skip(1).eq(["--write-manuals"]) {
        return Ok(arguments::write_manuals().map(|()| ExitCode::SUCCESS)?);
    }
    let arguments = Arguments::parse_from(arguments::respell(std::env::args_os()));
    if arguments.events.list_events {
        return Ok(
            events::list(&mut std::io::stdout()).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
        );
    }
    if arguments.overhead.overhead {
        return overhead::run(&arguments).map(|()| ExitCode::SUCCESS);
    }
    launch::profile(&arguments)
}
