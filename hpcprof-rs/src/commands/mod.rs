//! The command line: one file for each subcommand, and one for each group of flags they share.

mod common_names;
mod compare;
mod diff;
mod export;
mod html;
mod input;
mod merge;
mod now;
mod output;
mod patterns;
mod report;
mod selection;
mod steps;
mod stretch;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use std::process::ExitCode;

/// Merges the profiles of hpcrun-rs and says what is slow and why.
///
/// `hpcprof-rs DIR` is short for `hpcprof-rs report DIR`. Every command takes a database, as
/// written by `merge`, in place of DIR.
#[derive(Parser)]
#[command(version, arg_required_else_help = true)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Say where the time went and what to look at
    Report(report::Arguments),
    /// Say where each rank of a running job is, and whom it waits for
    Now(now::Arguments),
    /// Compare runs and name the cause of the difference
    Diff(diff::Arguments),
    /// Profile two commands in turns until it is clear which is slower, and say why
    Compare(compare::Arguments),
    /// Write a self-contained page for a browser
    Html(html::Arguments),
    /// Write the profile in another tool's format
    Export(export::Arguments),
    /// Write a database that opens at once, anywhere, without the binaries
    Merge(merge::Arguments),
}

pub fn run() -> Result<ExitCode> {
    if std::env::args_os().skip(1).eq(["--write-manuals"]) {
        return write_manuals();
    }
    match parse() {
        Command::Report(arguments) => report::run(arguments),
        Command::Now(arguments) => now::run(arguments),
        Command::Diff(arguments) => diff::run(arguments),
        Command::Compare(arguments) => compare::run(arguments),
        Command::Html(arguments) => html::run(arguments),
        Command::Export(arguments) => export::run(arguments),
        Command::Merge(arguments) => merge::run(arguments),
    }
}

/// Writes completions and a man page for each subcommand into the working directory, for
/// `scripts/release`.
fn write_manuals() -> Result<ExitCode> {
    clap_mangen::generate_to(CommandLine::command(), ".")?;
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        clap_complete::generate_to(shell, &mut CommandLine::command(), "hpcprof-rs", ".")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn parse() -> Command {
    let mut words: Vec<_> = std::env::args_os().collect();
    if words.get(1).is_some_and(|first| implies_report(first, words.len() == 2)) {
        words.insert(1, "report".into());
    }
    CommandLine::parse_from(words).command
}

/// Any other first word is left to clap, which suggests the subcommand that a typo is nearest to.
fn implies_report(first: &std::ffi::OsStr, alone: bool) -> bool {
    let word = first.to_string_lossy();
    let reserved = ["help", "-h", "--help", "-V", "--version"].contains(&&*word);
    let is_path = word.contains(['/', '.', '-']) || std::path::Path::new(first).exists();
    !reserved && !Command::has_subcommand(&word) && (alone || is_path)
}
