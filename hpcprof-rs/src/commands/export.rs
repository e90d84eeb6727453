//! `hpcprof-rs export`.

use super::stretch::StretchFlags;
use super::{input::Input, output, selection::SelectionFlags};
use crate::export;
use anyhow::{Context, Result, ensure};
use std::{path::PathBuf, process::ExitCode};

#[derive(clap::Args)]
pub struct Arguments {
    /// A profile directory or a database
    #[arg(value_name = "DIR")]
    profile: PathBuf,
    #[arg(long, ignore_case = true)]
    format: Format,
    /// Where to write it [default: stdout for folded and csv, else a name from the profile's]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// With csv: one row for each context and rank
    #[arg(long)]
    by_rank: bool,
    /// With csv: one row for each metric, context and key, such as a peer or a file
    #[arg(long)]
    by_key: bool,
    #[command(flatten)]
    selection: SelectionFlags,
    #[command(flatten)]
    stretch: StretchFlags,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// One line for each call path, for flame graph tools
    Folded,
    /// A gzipped protocol buffer, for pprof
    Pprof,
    /// JSON for the Firefox Profiler, with a track for each thread
    Firefox,
    /// A trace for Perfetto, with each thread's call stack over time
    Perfetto,
    /// A directory in HPCToolkit's database format 4
    Hpctoolkit,
    /// One row for each context, for spreadsheets and data frames
    Csv,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { format, by_rank, by_key, .. } = arguments;
    ensure!(!by_rank || format == Format::Csv, "--by-rank needs --format csv");
    ensure!(!by_key || format == Format::Csv, "--by-key needs --format csv");
    let profile = arguments.stretch.narrow(arguments.input.open(&arguments.profile)?)?;
    let (metric, selection) = arguments.selection.resolve(&profile, &arguments.stretch)?;
    // A format that holds several metrics gets them all, unless one was asked for.
    let chosen = |&id: &_| arguments.selection.metric.is_none() || id == metric;
    let metrics: Vec<_> = profile.metrics.ids().filter(chosen).collect();
    let (given, source, profile) = (arguments.output, &arguments.profile, &profile);
    match format {
        Format::Folded => output::write(given.as_deref(), |out| {
            export::folded::write(profile, metric, selection, out)
        }),
        Format::Csv => output::write(given.as_deref(), |out| {
            export::csv::write(
                profile,
                &metrics,
                selection,
                export::csv::Rows { by_rank, by_key },
                out,
            )
        }),
        Format::Pprof => output::named(given, source, ".pb.gz", |path| {
            output::write(Some(path), |out| export::pprof::write(profile, &metrics, selection, out))
        }),
        Format::Firefox => output::named(given, source, ".firefox.json", |path| {
            output::write(Some(path), |out| export::firefox::write(profile, metric, selection, out))
        }),
        Format::Perfetto => output::named(given, source, ".pftrace", |path| {
            output::write(Some(path), |out| {
                export::perfetto::write(profile, &metrics, selection, out)
            })
        }),
        Format::Hpctoolkit => output::named(given, source, ".hpctoolkit", |path| {
            export::hpctoolkit::write(profile, &metrics, selection, path)
                .with_context(|| format!("cannot write {}", path.display()))
        }),
    }?;
    Ok(ExitCode::SUCCESS)
}
