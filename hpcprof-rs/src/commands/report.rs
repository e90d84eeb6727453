//! `hpcprof-rs report`.

use super::patterns::{PatternsFlag, share};
use super::stretch::StretchFlags;
use super::{input::Input, output, selection::SelectionFlags};
use crate::analysis::calls::{CallTree, Loops};
use crate::analysis::files::Files;
use crate::analysis::libraries::libraries;
use crate::analysis::views::{Order, View};
use crate::analysis::{Analysis, annotated, communication_paths, matrix::Matrix, timeline};
use crate::report::{first_screen, header, json, matrix, page::Page, run, source, tables, tree};
use crate::summary::Summary;
use anyhow::Result;
use std::{path::PathBuf, process::ExitCode};

#[derive(clap::Args)]
pub struct Arguments {
    /// A profile directory or a database
    #[arg(value_name = "DIR")]
    profile: PathBuf,
    /// Show one view in full, in place of the first screen
    #[arg(long, ignore_case = true)]
    view: Option<Shown>,
    /// Show this function's source, with the cost of each line
    #[arg(long, value_name = "FUNCTION", conflicts_with = "view")]
    source: Option<String>,
    /// Leave out rows with less than this share of the total
    #[arg(long, value_name = "PERCENT", default_value = "0.5", value_parser = share)]
    threshold: f64,
    /// Show the frames inside MPI, OpenMP and other runtimes
    #[arg(long)]
    unfold: bool,
    /// Write JSON in place of text
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    patterns: PatternsFlag,
    #[command(flatten)]
    selection: SelectionFlags,
    #[command(flatten)]
    stretch: StretchFlags,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Shown {
    /// Callers above their loops and callees
    TopDown,
    /// The costliest functions, each above its callers
    BottomUp,
    /// Each function once
    Flat,
    /// The executable and each library, and which of them lack debug information
    Libraries,
    /// Calls, bytes, time and waiting, by path and by call site
    Communication,
    /// What each rank sent to each other, and whom it waited for
    Matrix,
    /// Bytes, calls and time for each file
    Files,
    /// What was run and where, and each rank's time, memory, faults and CPUs
    Ranks,
    /// What threads did over time, and the memory
    Timeline,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let patterns = arguments.patterns.read()?;
    let profile = arguments.stretch.narrow(arguments.input.open(&arguments.profile)?)?;
    let (metric, selection) = arguments.selection.resolve(&profile, &arguments.stretch)?;
    let analysis = Analysis::new(&profile, &patterns, selection)?;
    let summary = Summary::new(&analysis)?;
    let listings = match &arguments.source {
        Some(function) => annotated::listings(&analysis, metric, function)?,
        None => Vec::new(),
    };
    let view = || {
        let (order, loops) = match arguments.view {
            Some(Shown::TopDown) => (Order::TopDown, Loops::Shown),
            Some(Shown::BottomUp) => (Order::BottomUp, Loops::Hidden),
            Some(Shown::Flat) => (Order::Flat, Loops::Hidden),
            _ => (Order::TopDown, Loops::Hidden),
        };
        let unfolded = arguments.unfold.then(|| analysis.folding.unfolded());
        let tree = CallTree::new(&profile, unfolded.as_ref().unwrap_or(&analysis.folding), loops);
        View::new(&analysis, &tree, order, metric, arguments.threshold)
    };
    let is_by_library = arguments.view == Some(Shown::Libraries);
    let libraries = is_by_library.then(|| libraries(&analysis, metric)).transpose()?;
    let is_timeline = arguments.view == Some(Shown::Timeline);
    let slices = if is_timeline { timeline::slices(&analysis)? } else { Vec::new() };
    let paths = match arguments.view {
        Some(Shown::Communication) => communication_paths::rows(&analysis, arguments.threshold)?,
        _ => Vec::new(),
    };
    let cells =
        (arguments.view == Some(Shown::Matrix)).then(|| Matrix::new(&analysis)).transpose()?;
    let files =
        (arguments.view == Some(Shown::Files)).then(|| Files::new(&analysis)).transpose()?;
    if arguments.json {
        let view = view()?;
        let mut report = json::Report::new(&analysis, &summary, &view, &listings, &slices)?;
        report.libraries = libraries.as_deref();
        (report.communication_paths, report.matrix) = (&paths, cells.as_ref());
        report.files = files.as_ref();
        return output::write(None, |out| json::write(out, &report)).map(|()| ExitCode::SUCCESS);
    }

    let mut page = Page::for_stdout();
    header::title(&mut page, &summary, selection);
    match arguments.view {
        None if listings.is_empty() => first_screen::write(&mut page, &summary, &view()?),
        None => listings.iter().for_each(|listing| source::write(&mut page, listing)),
        Some(shown) => {
            header::overview(&mut page, &summary);
            header::findings(&mut page, &summary, usize::MAX);
            match shown {
                Shown::Libraries => {
                    let (all, least) = (libraries.unwrap_or_default(), arguments.threshold);
                    crate::report::libraries::write(&mut page, &all, &view()?, least)
                }
                Shown::Communication => {
                    tables::communication_paths(&mut page, &paths);
                    tables::communication(&mut page, &summary.communication, arguments.threshold)
                }
                Shown::Matrix => cells.iter().for_each(|it| matrix::write(&mut page, it)),
                Shown::Files => files.iter().for_each(|it| {
                    crate::report::files::write(&mut page, it, &summary, arguments.threshold)
                }),
                Shown::Timeline => run::timeline(&mut page, &slices),
                Shown::Ranks => {
                    run::describe(&mut page, &summary.run);
                    tables::ranks(&mut page, &summary);
                    tables::processes(&mut page, &profile, selection);
                }
                _ => tree::whole(&mut page, &view()?),
            }
        }
    }
    output::write(None, |out| Ok(write!(out, "{page}")?))?;
    Ok(ExitCode::SUCCESS)
}
