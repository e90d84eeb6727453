//! `hpcprof-rs diff`.

use super::patterns::{PatternsFlag, share};
use super::{input::Input, output};
use crate::analysis::{Analysis, phrases::percent};
use crate::diff::{self, ScalingKind};
use crate::model::Selection;
use crate::report::{self, json, page::Page};
use anyhow::{Result, bail, ensure};
use std::{collections::BTreeSet, path::PathBuf, process::ExitCode};

#[derive(clap::Args)]
pub struct Arguments {
    /// One or more runs to compare against
    #[arg(long, value_name = "DIR", num_args = 1.., required = true)]
    base: Vec<PathBuf>,
    /// One or more runs to explain
    #[arg(long, value_name = "DIR", num_args = 1.., required = true)]
    new: Vec<PathBuf>,
    /// Exit with status 1 if the new runs are slower by more than this, beyond the noise
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    fail_above: Option<f64>,
    /// How runs of different sizes ought to scale [default: strong]
    #[arg(long, ignore_case = true)]
    scaling: Option<ScalingKind>,
    /// Compare the frames inside MPI, OpenMP and other runtimes too
    #[arg(long)]
    unfold: bool,
    /// Write JSON in place of text
    #[arg(long)]
    json: bool,
    /// Also write a page with the causes and a differential flame graph
    #[arg(long, value_name = "FILE")]
    html: Option<Option<PathBuf>>,
    /// Where `--html` writes [default: the first new run's name with .diff.html]
    #[arg(short, long, value_name = "FILE", requires = "html")]
    output: Option<PathBuf>,
    #[command(flatten)]
    patterns: PatternsFlag,
    #[command(flatten)]
    input: Input,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let patterns = arguments.patterns.read()?;
    let paths = arguments.base.iter().chain(&arguments.new);
    let profiles = arguments.input.open_alike(paths)?;
    for side in [&arguments.base, &arguments.new] {
        let mut seen = BTreeSet::new();
        for path in side {
            ensure!(
                seen.insert(path.canonicalize()?),
                "{} is given twice on one side, which would hide the noise; give each run once",
                path.display()
            );
        }
    }
    if let (Some(Some(_)), Some(_)) = (&arguments.html, &arguments.output) {
        bail!("--html and -o both name the page; give one name");
    }
    let analyse = |profile| {
        let analysis = Analysis::new(profile, &patterns, Selection::default())?;
        Ok(if arguments.unfold { analysis.unfolded() } else { analysis })
    };
    let runs: Vec<_> = profiles.iter().map(analyse).collect::<Result<_>>()?;
    let (base, new) = runs.split_at(arguments.base.len());
    let diff = diff::compare(base, new, arguments.scaling)?;
    if let Some(path) = arguments.html {
        output::named(path.or(arguments.output), &arguments.new[0], ".diff.html", |path| {
            output::write(Some(path), |out| crate::html::write_comparison(&diff, out))
        })?;
    }
    let written = output::write(None, |out| {
        if arguments.json {
            return json::write(out, &diff);
        }
        let mut page = Page::for_stdout();
        report::diff::write(&mut page, &diff);
        Ok(write!(out, "{page}")?)
    });
    // A reader that stops early, as `head` does, must not open the gate.
    match arguments.fail_above.filter(|&limit| diff.regression > limit) {
        Some(limit) => {
            let [found, limit] = [diff.regression, limit].map(percent);
            crate::messages::tell(&format!(
                "the new runs are {found} slower, above the limit of {limit}"
            ));
            Ok(ExitCode::FAILURE)
        }
        None => written.map(|()| ExitCode::SUCCESS),
    }
}
