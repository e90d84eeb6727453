//! Starts the user's command with the agent preloaded.
//!
//! As one of a launcher's many ranks, hpcrun-rs becomes the program. Otherwise, and for a static
//! program, it stays as the parent, so that the profile is complete when it returns.

mod agent;
mod environment;
mod executable;
mod inherited;
mod supervisor;
mod witness;

use crate::arguments::Arguments;
use crate::events::Plan;
use crate::job::Placement;
use crate::messages::{say, shell_word};
use crate::outside::StaticProgram;
use crate::preload::{self, Obstacle};
use crate::{collector, directory, names};
use anyhow::{Context, Result};
use libsampler::settings::{self, Field};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, parent_id};
use std::path::Path;
use std::process::{Command, ExitCode};

pub use executable::{Refusal, is_launcher};

pub fn profile(arguments: &Arguments) -> Result<ExitCode> {
    let words = &arguments.command;
    let program = executable::find(&words[0])?;
    let placement = Placement::find(|name| std::env::var(name).ok(), parent_id())
        .filter(|placement| placement.ranks != Some(1) && !executable::is_launcher(&program));
    let speaks = placement.as_ref().is_none_or(|placement| placement.rank == 0);
    let application = executable::application(&program, words);
    let (plan, mut notices) = Plan::new(&arguments.events)?;
    let is_chosen = placement.as_ref().is_none_or(|placement| plan.includes(placement.rank));
    let obstacle = preload::obstacle(&application);
    let outside = (obstacle == Some(Obstacle::Static)).then(|| StaticProgram::prepare(&plan));
    let outcome =
        outside.as_ref().map_or(", so it runs unprofiled".into(), StaticProgram::prospect);
    notices.extend(obstacle.map(|obstacle| format!("{application:?} {obstacle}{outcome}")));
    notices.iter().filter(|_| speaks).for_each(|notice| say(notice));
    let outside = outside.and_then(Result::ok).filter(|_| is_chosen);

    let agent = match agent::unpack() {
        Err(reason) if !agent::has_chosen_folder() => return unprofiled(&program, words, &reason),
        unpacked => unpacked?,
    };
    let job_key = names::job_key(placement.as_ref(), arguments.output.as_deref())?;
    // The ranks of one job may run different programs, and must still agree on the name.
    let namesake = if placement.is_some() { Path::new("job") } else { &application };
    let shown = arguments.output.clone().unwrap_or_else(|| names::directory(namesake, &job_key));
    let output = std::path::absolute(&shown).context("name the profile's directory with -o")?;
    directory::claim(&output, &job_key)?;
    if placement.is_some() && speaks {
        directory::claim_for_first_rank(&output, &job_key, &names::parent_identity())?;
    }

    let socket = names::socket(&job_key, &output);
    let collector =
        std::env::current_exe().context("cannot find hpcrun-rs itself; is /proc mounted?")?;
    let fields = [
        Field(settings::SOCKET, socket.as_bytes()),
        Field(settings::COLLECTOR, collector.as_os_str().as_bytes()),
        Field(settings::OUTPUT, output.as_os_str().as_bytes()),
        Field(settings::JOB, job_key.as_bytes()),
    ];
    let settings = [&fields.map(|field| field.to_string())[..], &plan.fields()].concat().join(",");
    let mut command = environment::command(&program, words, &agent, &settings);
    inherited::hand_down(&mut command);

    if placement.is_some() {
        if speaks {
            say(&format!("profiling; when the job has ended, run: {}", reader(&shown)));
        }
        if outside.is_none() {
            return Err(Refusal::new(&words[0], command.exec()).into());
        }
        return Ok(supervisor::end_like(run(command, &words[0], outside, &settings)?));
    }
    let collector = match collector::Companion::start(&socket, &settings) {
        Ok(collector) => collector,
        Err(reason) => {
            directory::abandon(&output, &job_key);
            let advice = "cannot start a collector; check ulimit -n and ulimit -u";
            return unprofiled(&program, words, &reason.context(advice));
        }
    };
    let ending = run(command, &words[0], outside, &settings);
    collector.finish().lines().for_each(say);
    if directory::holds_profile(&output) && directory::is_claimed_by(&output, &job_key) {
        say(&format!("profile written; to read it, run: {}", reader(&shown)));
        for later in directory::later_jobs(&shown) {
            say(&format!("a further parallel job was kept apart: {}", reader(&later)));
        }
    } else {
        directory::abandon(&output, &job_key);
        if ending.is_ok() {
            let hint = if plan.includes(0) { "" } else { "; does the job have the chosen ranks?" };
            say(&format!("no profile was written to {shown:?}{hint}"));
        }
    }
    Ok(supervisor::end_like(ending?))
}

/// The command that reads a profile.
fn reader(profile: &Path) -> String {
    let name = profile.as_os_str().as_bytes();
    let is_misread = name.starts_with(b"-")
        || ["report", "diff", "html", "export", "merge", "help"].map(str::as_bytes).contains(&name);
    let prefix = if is_misread { "./" } else { "" };
    format!("hpcprof-rs {prefix}{}", shell_word(profile))
}

/// A job that has waited in a queue is worth more than its profile.
fn unprofiled(program: &Path, words: &[OsString], reason: &anyhow::Error) -> Result<ExitCode> {
    say(&format!("{:?} runs unprofiled: {reason:#}", words[0]));
    let mut command = Command::new(program);
    inherited::hand_down(command.arg0(&words[0]).args(&words[1..]));
    Err(Refusal::new(&words[0], command.exec()).into())
}

fn run(
    command: Command,
    name: &OsString,
    outside: Option<StaticProgram>,
    settings: &str,
) -> Result<std::process::ExitStatus> {
    let following = outside.map(|program| program.follow(settings)).transpose()?;
    let ending = supervisor::run(command);
    following.into_iter().for_each(|following| following.finish().lines().for_each(say));
    Ok(ending.map_err(|error| Refusal::new(name, error))?)
}
