//! `hpcprof-rs now`.

use super::{input::Input, output, patterns::PatternsFlag};
use crate::analysis::patterns::Patterns;
use crate::analysis::running::{self, Step};
use crate::messages::tell;
use crate::printable::printable_path;
use crate::read::{Live, Stage};
use crate::report::{json, now, page::Page};
use anyhow::{Result, bail};
use serde::Serialize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

/// Nodes write every 5 s, each at its own time.
const REFRESH: Duration = Duration::from_secs(3);
/// So many refreshes outlast the first write of a job, or of its next step.
const PATIENCE: u32 = 3;
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
pub struct Arguments {
    /// The profile directory of a running job
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Refresh every few seconds, until the job ends
    #[arg(long)]
    watch: bool,
    /// Write JSON in place of text; with --watch, one line for each refresh
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    patterns: PatternsFlag,
    #[command(flatten)]
    input: Input,
}

#[derive(Serialize)]
struct Answer<'a> {
    #[serde(flatten)]
    largest: Option<&'a Step>,
    other_steps: &'a [Step],
    unreadable_nodes: Vec<&'a str>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let (patterns, name) = (arguments.patterns.read()?, printable_path(&arguments.directory));
    let (mut has_shown, mut misses) = (false, 0);
    loop {
        let live = Live::read(&arguments.directory)?;
        if live.is_empty() {
            misses += 1;
            match Stage::of(&arguments.directory) {
                Stage::NoJob => bail!("{name} is not the directory of a job of hpcrun-rs"),
                Stage::Ended if arguments.watch && (has_shown || misses > PATIENCE) => {
                    tell(&format!("the job has ended; `hpcprof-rs {name}` gives its report"));
                    return Ok(ExitCode::SUCCESS);
                }
                _ if arguments.watch => (misses == 1).then(|| tell("waiting for a node to report")),
                Stage::Ended => {
                    bail!("no job is running in {name}; `hpcprof-rs {name}` gives its report")
                }
                Stage::Starting => bail!(
                    "no node has reported yet; they begin 5 s after the start, and --watch waits for \
                     that. A statically linked program never reports"
                ),
            };
        } else {
            show(&arguments, &patterns, live, has_shown)?;
            (has_shown, misses) = (true, 0);
        }
        if !arguments.watch {
            return Ok(ExitCode::SUCCESS);
        }
        std::thread::sleep(REFRESH);
    }
}

fn show(arguments: &Arguments, patterns: &Patterns, live: Live, has_shown: bool) -> Result<()> {
    let now_ns = SystemTime::UNIX_EPOCH.elapsed()?.as_nanos() as u64;
    let Live { mut records, unreadable } = live;
    let mut profile = crate::merge::live::name(&mut records, &arguments.input.search());
    if !has_shown {
        arguments.input.warn(&profile)?;
    }
    arguments.input.spell_names(&mut profile);
    let mut steps = running::steps(&profile, patterns, &records, now_ns);
    // A rank on such a node may be at work.
    if !unreadable.is_empty() {
        steps.iter_mut().for_each(|step| step.whereabouts.hung_seconds = None);
    }
    output::write(None, |out| {
        if arguments.json {
            let answer = Answer {
                largest: steps.first(),
                other_steps: steps.get(1..).unwrap_or_default(),
                unreadable_nodes: unreadable.iter().map(|(host, _)| &**host).collect(),
            };
            return match arguments.watch {
                true => Ok(writeln!(out, "{}", serde_json::to_string(&answer)?)?),
                false => json::write(out, &answer),
            };
        }
        let mut page = Page::for_stdout();
        now::write(&mut page, &steps, &unreadable);
        let text = page.to_string();
        match page.screen.filter(|_| arguments.watch) {
            // The first lines matter most, and must not scroll away.
            Some(screen) => {
                let lines = Vec::from_iter(text.lines().take(screen.rows.saturating_sub(1).max(1)));
                writeln!(out, "{CLEAR_SCREEN}{}", lines.join("\n"))?;
            }
            None => write!(out, "{}{text}", if has_shown { "\n" } else { "" })?,
        }
        Ok(())
    })
}
