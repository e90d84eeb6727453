//! `hpcprof-rs html`.

use super::stretch::StretchFlags;
use super::{input::Input, output, patterns::PatternsFlag};
use crate::analysis::Analysis;
use crate::html;
use crate::model::Selection;
use anyhow::Result;
use std::{path::PathBuf, process::ExitCode};

#[derive(clap::Args)]
pub struct Arguments {
    /// A profile directory or a database
    #[arg(value_name = "DIR")]
    profile: PathBuf,
    /// The page to write [default: the profile's name with .html, in the current directory]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Show the frames inside MPI, OpenMP and other runtimes
    #[arg(long)]
    unfold: bool,
    #[command(flatten)]
    patterns: PatternsFlag,
    #[command(flatten)]
    stretch: StretchFlags,
    #[command(flatten)]
    input: Input,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let patterns = arguments.patterns.read()?;
    let profile = arguments.stretch.narrow(arguments.input.open(&arguments.profile)?)?;
    let analysis = Analysis::new(&profile, &patterns, Selection::default())?;
    let unfolded = arguments.unfold.then(|| analysis.folding.unfolded());
    let folding = unfolded.as_ref().unwrap_or(&analysis.folding);
    output::named(arguments.output, &arguments.profile, ".html", |path| {
        output::write(Some(path), |out| html::write_profile(&analysis, folding, out))
    })?;
    Ok(ExitCode::SUCCESS)
}
