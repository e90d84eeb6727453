//! `hpcprof-rs diff`.

use super::patterns::{PatternsFlag, share};
use super::{input::Input, output};
use crate::analysis::{Analysis, phrases::percent};
use crate::diff::{self, Diff, Gate, Replicate, ScalingKind};
use crate::model::Selection;
use crate::printable::printable_path;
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
    #[command(flatten)]
    options: Options,
}

/// The flags that `compare` has too.
#[derive(clap::Args)]
pub struct Options {
    /// Exit with 1 if the wall time grew by more than this, and with 3 if the runs cannot tell
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    pub fail_above: Option<f64>,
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
    pub input: Input,
}

/// The status of a gate whose runs are too few, too noisy or unfinished.
const CANNOT_TELL: u8 = 3;

impl Options {
    /// What can be refused before any profile exists.
    pub fn check(&self) -> Result<()> {
        if let (Some(Some(_)), Some(_)) = (&self.html, &self.output) {
            bail!("--html and -o both name the page; give one name");
        }
        self.patterns.read().map(drop)
    }
}

pub fn run(Arguments { base, new, options }: Arguments) -> Result<ExitCode> {
    options.check()?;
    explain(&base, &new, options, None)
}

/// `labels` stand for the sides in place of the commands that their profiles give.
pub fn explain(
    base: &[PathBuf],
    new: &[PathBuf],
    arguments: Options,
    labels: Option<[String; 2]>,
) -> Result<ExitCode> {
    let patterns = arguments.patterns.read()?;
    let paths = base.iter().chain(new);
    let profiles = arguments.input.open_alike(paths.clone())?;
    for side in [base, new] {
        let mut seen = BTreeSet::new();
        for path in side {
            ensure!(
                seen.insert(path.canonicalize()?),
                "{} is given twice on one side, which would hide the noise; give each run once",
                path.display()
            );
        }
    }
    let analyse = |(path, profile): (&PathBuf, _)| {
        let analysis = Analysis::new(profile, &patterns, Selection::default())?;
        let analysis = if arguments.unfold { analysis.unfolded() } else { analysis };
        Ok(Replicate { name: printable_path(path), analysis })
    };
    let runs: Vec<_> = paths.zip(&profiles).map(analyse).collect::<Result<_>>()?;
    let (base_runs, new_runs) = runs.split_at(base.len());
    let mut diff = diff::compare(base_runs, new_runs, arguments.scaling)?;
    if let Some(labels) = labels {
        [diff.base.label, diff.new.label] = labels;
    }
    if let Some(path) = arguments.html {
        output::named(path.or(arguments.output), &new[0], ".diff.html", |path| {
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
    match arguments.fail_above.map(|limit| gate(&diff, limit)) {
        Some(status @ 1..) => Ok(status.into()),
        _ => written.map(|()| ExitCode::SUCCESS),
    }
}

/// Returns the exit status, and gives the reason for it.
fn gate(diff: &Diff, limit: f64) -> u8 {
    let [found, most] = [diff.wall.delta_seconds, diff.wall.high].map(|it| percent(diff.share(it)));
    let allowed = percent(limit);
    let (status, reason) = match diff.gate(limit) {
        Gate::Fails => {
            (1, format!("the new runs are {found} slower, above the limit of {allowed}"))
        }
        Gate::TooNoisy => (
            CANNOT_TELL,
            format!(
                "the new runs seem {found} slower, above the limit of {allowed}, but they are too \
                 few or too noisy to tell; give more runs"
            ),
        ),
        Gate::Unfinished => {
            let names = [&diff.base.unfinished[..], &diff.new.unfinished].concat().join(", ");
            (CANNOT_TELL, format!("cannot tell, since {names} did not finish; run that again"))
        }
        Gate::Passes if diff.share(diff.wall.high) > limit => {
            (0, format!("within the limit of {allowed}, though the noise could hide up to {most}"))
        }
        Gate::Passes => return 0,
    };
    crate::messages::tell(&reason);
    status
}
