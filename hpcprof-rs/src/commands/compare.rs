//! `hpcprof-rs compare`.

use super::diff::{self, Options};
use crate::analysis::phrases::duration;
use crate::analysis::seconds;
use crate::database::Store;
use crate::diff::{Series, wall};
use crate::merge::{self, SingleWorker};
use crate::messages::tell;
use crate::printable::printable;
use anyhow::{Context, Result, bail, ensure};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const LAUNCHER: &str = "hpcrun-rs";
/// With fewer runs an outlier cannot be told from the others.
const LEAST_RUNS: u32 = 3;
/// To halve the interval once more would take forty.
const MOST_RUNS: u32 = 10;
/// Looking after every round gives chance several tries, so stopping takes more than the usual 5%.
const CLEAR: f64 = 0.01;
/// Without a limit from the user, commands this close are as good as equal.
const EQUAL: f64 = 0.02;
const LINES_SHOWN: usize = 10;
const BYTES_SHOWN: u64 = 4096;

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Ctrl-C ends the command as usual. This process outlives it, to remove the profiles.
fn note_interrupts() {
    extern "C" fn note(_: libc::c_int) {
        IS_INTERRUPTED.store(true, Relaxed);
    }
    let handler = note as extern "C" fn(libc::c_int) as libc::sighandler_t;
    // SAFETY: the handler only stores to an atomic.
    unsafe {
        if libc::signal(libc::SIGINT, handler) == libc::SIG_IGN {
            libc::signal(libc::SIGINT, libc::SIG_IGN);
        }
    }
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell command to compare against, in quotes and without hpcrun-rs
    #[arg(value_name = "BASE")]
    base: String,
    /// The shell command to explain
    #[arg(value_name = "NEW")]
    new: String,
    /// Run each command this often [default: 3 to 10, until the answer is clear]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    runs: Option<u32>,
    /// Keep the profiles and the commands' output in this new directory
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// Measure this too, as with hpcrun-rs
    #[arg(short, long = "event", value_name = "EVENT")]
    events: Vec<String>,
    #[command(flatten)]
    options: Options,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    arguments.options.check()?;
    let sides = [("base", &arguments.base), ("new", &arguments.new)];
    for (name, command) in sides {
        let program = command.split_whitespace().next();
        let program = program.with_context(|| format!("the {name} command is empty"))?;
        ensure!(
            !Path::new(program).ends_with(LAUNCHER),
            "compare starts {LAUNCHER} itself; leave it out of the {name} command"
        );
        ensure!(
            !Path::new(command).is_dir(),
            "{command:?} is a directory, and no command; profiles are compared by `hpcprof-rs diff`"
        );
    }
    note_interrupts();
    // The working directory is more likely than /tmp to be shared with a job's other nodes.
    let scratch;
    let folder = match &arguments.keep {
        Some(folder) => {
            std::fs::create_dir(folder).with_context(|| {
                format!("cannot create {}; --keep needs a new directory", folder.display())
            })?;
            folder.as_path()
        }
        None => {
            let made = tempfile::Builder::new().prefix("hpcprof-compare-").tempdir_in(".");
            scratch =
                made.context("cannot write here; name a place for the profiles with --keep")?;
            Path::new(scratch.path().file_name().unwrap_or_default())
        }
    };

    let (mut profiles, mut walls) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()]);
    for round in 1..=arguments.runs.unwrap_or(MOST_RUNS) {
        // Whichever goes second finds the caches warm, so they take turns at that too.
        for side in if round % 2 == 1 { [0, 1] } else { [1, 0] } {
            let (name, command) = sides[side];
            let path = folder.join(format!("{name}-{round}"));
            let wall = profile(&arguments, command, &path)
                .with_context(|| format!("run {round} of the {name} command failed"))?;
            tell(&format!("{name} {round}: {}", duration(wall)));
            profiles[side].push(path);
            walls[side].push(wall);
        }
        let [base, new] = walls.clone();
        let is_free_to_stop = arguments.runs.is_none() && round >= LEAST_RUNS;
        if is_free_to_stop && is_clear(&Series { base, new }, arguments.options.fail_above) {
            break;
        }
    }
    let labels = sides.map(|(_, command)| printable(command));
    diff::explain(&profiles[0], &profiles[1], arguments.options, Some(labels))
}

fn is_clear(walls: &Series, limit: Option<f64>) -> bool {
    let method = wall::Method::new(walls, true);
    // Only more runs can tell an accident from the first of a second kind of run.
    if method.outliers.iter().any(|side| !side.is_empty()) {
        return false;
    }
    let found = method.estimate(walls);
    match limit {
        Some(limit) => found.high < limit || found.low > limit && found.p_value <= CLEAR,
        None => found.p_value <= CLEAR || found.high.max(-found.low) <= EQUAL,
    }
}

/// Returns the wall time in seconds.
fn profile(arguments: &Arguments, command: &str, path: &Path) -> Result<f64> {
    let beside = std::env::current_exe().map(|own| own.with_file_name(LAUNCHER));
    let launcher = beside.ok().filter(|it| it.is_file()).unwrap_or_else(|| LAUNCHER.into());
    let log = path.with_extension("log");
    let output = File::create(&log)?;
    let status = Command::new(launcher)
        .args(arguments.events.iter().flat_map(|event| ["-e", event]))
        .arg("-o")
        .arg(path)
        .args(["sh", "-c", command])
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output)
        .status()
        .with_context(|| {
            format!("cannot start {LAUNCHER}; put it beside hpcprof-rs or on the PATH")
        })?;
    ensure!(!IS_INTERRUPTED.load(Relaxed), "it was interrupted");
    if !status.success() {
        bail!("it ended with {status}{}", last_lines(&log)?);
    }
    let search = arguments.options.input.search();
    Ok(seconds(merge::lead(path, &search, Store::default(), &SingleWorker)?.wall_ns()))
}

fn last_lines(log: &Path) -> Result<String> {
    let (mut file, mut end) = (File::open(log)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(BYTES_SHOWN)))?;
    file.read_to_end(&mut end)?;
    let lines = end.trim_ascii_end().rsplit(|&byte| byte == b'\n').take(LINES_SHOWN);
    Ok(lines.fold(String::new(), |later, line| format!("\n  | {}{later}", printable(line))))
}
