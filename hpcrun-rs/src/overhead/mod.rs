//! `--overhead`: what profiling costs one command on this machine.

mod account;
mod comparison;
mod interval;
mod text;
mod trial;

use crate::arguments::Arguments;
use crate::events::Plan;
use crate::launch;
use crate::messages::say;
use account::Account;
use anyhow::{Context, Result, ensure};
use comparison::Comparison;
use indicatif::{ProgressBar, ProgressStyle};
use nix::sys::signal::{SigHandler, Signal, signal};
use std::ffi::OsString;
use std::fs::File;
use std::io::{ErrorKind, IsTerminal, Write};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use trial::Cost;

/// Set by a signal that asks us to end.
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub fn run(arguments: &Arguments) -> Result<()> {
    let (flags, command) = (&arguments.overhead, &arguments.command);
    ensure!(
        launch::find(&command[0]).ok().and_then(|program| launch::place(&program)).is_none(),
        "--overhead runs a whole job many times, so put it before the launcher: \
         hpcrun-rs --overhead mpirun ..."
    );
    let (_, notices) = Plan::new(&arguments.events)?;
    notices.iter().for_each(|notice| say(notice));
    let unwritable = |path: &Path| format!("cannot write {path:?}; give --json another path");
    if let Some(path) = &flags.json {
        check_writable(path).with_context(|| unwritable(path))?;
    }
    if trial::standard_input()?.metadata()?.file_type().is_fifo() {
        say("a pipe cannot be read twice, so the runs get no input; use < FILE");
    }
    outlive_interrupts()?;

    let comparison = compare(command, &profiling_flags(command), flags.runs)?;
    let shown = write!(std::io::stdout(), "{comparison}");
    if let Some(path) = &flags.json {
        let json = serde_json::to_string_pretty(&comparison)? + "\n";
        std::fs::write(path, json).with_context(|| unwritable(path))?;
    }
    Ok(shown?)
}

/// So that a bad path costs no runs. It changes nothing, since there may never be a result.
fn check_writable(path: &Path) -> std::io::Result<()> {
    match File::options().append(true).open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            File::create_new(path).and_then(|_| std::fs::remove_file(path))
        }
        opened => opened.map(drop),
    }
}

/// What was typed before the command, less the [`Flags`].
fn profiling_flags(command: &[OsString]) -> Vec<OsString> {
    let mut typed = std::env::args_os().take(std::env::args_os().len() - command.len()).skip(1);
    let mut kept = Vec::new();
    while let Some(word) = typed.next() {
        match &*word.to_string_lossy() {
            "--" | "--overhead" => {}
            "--runs" | "--json" => drop(typed.next()),
            joined if joined.starts_with("--runs=") || joined.starts_with("--json=") => {}
            _ => kept.push(word),
        }
    }
    kept
}

fn compare(command: &[OsString], flags: &[OsString], runs: u16) -> Result<Comparison> {
    let progress = ProgressBar::new(2 * (u64::from(runs) + 1))
        .with_style(ProgressStyle::with_template("{bar:30} {msg}, {eta} left")?);
    let (mut native, mut profiled, mut account) = (Vec::new(), Vec::new(), Account::default());
    for round in 0..=runs {
        let name = if round == 0 { "warm-up".into() } else { format!("run {round} of {runs}") };
        // Taking turns to go first cancels a steady drift in the machine's speed.
        for with_profiler in [round % 2 == 1, round % 2 == 0] {
            let name = format!("{} {name}", if with_profiler { "profiled" } else { "native" });
            progress.set_message(name.clone());
            let (cost, costs) = match (with_profiler, round) {
                (false, _) => {
                    (trial::measure(Command::new(&command[0]).args(&command[1..])), &mut native)
                }
                (true, 0) => (profile(command, flags, &mut Account::default()), &mut profiled),
                (true, _) => (profile(command, flags, &mut account), &mut profiled),
            };
            // A program that stops early in good order exits with 0.
            ensure!(!INTERRUPTED.load(Relaxed), "no result, because the {name} was interrupted");
            let cost = cost.with_context(|| format!("no result, because the {name} failed"))?;
            if !std::io::stderr().is_terminal() {
                say(&format!("{name}: {:.3} s", cost.wall_seconds));
            }
            progress.inc(1);
            costs.extend((round > 0).then_some(cost));
        }
    }
    progress.finish_and_clear();
    Ok(Comparison::new(&native, &profiled, &account))
}

fn profile(command: &[OsString], flags: &[OsString], account: &mut Account) -> Result<Cost> {
    // Where a real profile would go, since other nodes must reach it and its speed is a cost.
    let folder = tempfile::Builder::new().prefix(".hpcrun-rs-overhead-").tempdir_in(".");
    let folder = folder.context("cannot write a profile here; change to a folder of your own")?;
    let profile = folder.path().join("profile");
    let mut hpcrun = Command::new(std::env::current_exe()?);
    let cost = trial::measure(hpcrun.arg("-o").arg(&profile).args(flags).arg("--").args(command))?;
    let before = account.processes;
    account.add(&profile)?;
    ensure!(
        account.processes > before,
        "nothing was profiled; run it without --overhead to see why"
    );
    Ok(cost)
}

/// Ctrl-C then reaches the command, and we end after it, having removed our temporary profile.
fn outlive_interrupts() -> Result<()> {
    extern "C" fn note(_: i32) {
        INTERRUPTED.store(true, Relaxed);
    }
    // SAFETY: the handler only sets a flag. Unlike `SigIgn`, it does not pass to the command.
    unsafe { signal(Signal::SIGINT, SigHandler::Handler(note)) }?;
    Ok(())
}
