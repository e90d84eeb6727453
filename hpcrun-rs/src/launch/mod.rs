//! Starts the user's command with the agent preloaded, or without it if profiling cannot work.
//!
//! As one of a launcher's many ranks, hpcrun-rs becomes the program. Otherwise, and for a static
//! program, it stays as the parent, so that the profile is complete when it returns.

mod agent;
mod cupti;
mod destination;
mod environment;
mod executable;
mod group_probe;
mod inherited;
mod limits;
mod sandbox;
mod supervisor;

use crate::arguments::Arguments;
use crate::events::Plan;
use crate::job::Placement;
use crate::messages::say;
use crate::preload::{self, Obstacle};
use crate::static_program::StaticProgram;
use crate::{collector, directory, names};
use anyhow::{Context, Result};
use destination::{Destination, reader};
use libsampler::settings::{self, Field};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

pub use executable::{Refusal, find, place};

/// Fails only for a request that is mistyped.
pub fn profile(arguments: &Arguments) -> Result<ExitCode> {
    let name = &arguments.command[0];
    let program = executable::find(name)?;
    let (plan, notices) = Plan::new(&arguments.events)?;
    let launch = Launch { arguments, placement: place(&program), program, plan };
    notices.iter().for_each(|notice| launch.say_once(notice));
    let reason = match launch.profiled() {
        Err(reason) if !reason.is::<Refusal>() => reason,
        ending => return ending,
    };
    // A job that has waited in a queue is worth more than its profile. The cause may be on one node
    // only, so each node tells its own.
    if launch.placement.as_ref().is_none_or(|placement| placement.leads_node) {
        say(&format!("{name:?} runs unprofiled: {reason:#}"));
    }
    Err(Refusal::new(name, launch.command().exec()).into())
}

struct Launch<'a> {
    arguments: &'a Arguments,
    program: PathBuf,
    placement: Option<Placement>,
    plan: Plan,
}

impl Launch<'_> {
    fn say_once(&self, message: &str) {
        if self.placement.as_ref().is_none_or(|placement| placement.rank == 0) {
            say(message);
        }
    }

    /// The command as the user gave it.
    fn command(&self) -> Command {
        let (mut command, words) = (Command::new(&self.program), &self.arguments.command);
        inherited::hand_down(command.arg0(&words[0]).args(&words[1..]));
        command
    }

    /// An error means that the command has not started.
    fn profiled(&self) -> Result<ExitCode> {
        limits::require_room()?;
        sandbox::require_harmless()?;
        let collector =
            std::env::current_exe().context("hpcrun-rs cannot find itself (is /proc mounted?)")?;
        let agent = agent::unpack()?;
        let application = executable::application(&self.program, &self.arguments.command);
        let (output, placement) = (self.arguments.output.as_deref(), self.placement.as_ref());
        let destination = Destination::claim(output, &application, placement)?;
        let socket = names::socket(&destination.job_key, &destination.path);
        let obstacle = preload::obstacle(&application);
        let outside = obstacle.and_then(|obstacle| self.work_around(obstacle, &application));
        let mut settings = self.settings(&socket, &collector, &destination);
        if outside.is_some() {
            settings += &format!(",{}", Field(settings::OUTSIDE, b"1"));
        }
        let mut command = self.command();
        if self.plan.gpus.iter().any(|it| it == "cuda") {
            self.say_once(settings::CUDA_IS_UNTRIED);
            cupti::inject(&mut command, &agent);
            settings = [vec![settings], cupti::fields(&self.arguments.command)].concat().join(",");
        }
        environment::add_agent(&mut command, &agent, &settings);

        if placement.is_some() {
            let (why, reader) = (destination.explain_other_name(), reader(&destination.shown));
            self.say_once(&format!("{why}profiling; when the job has ended, run: {reader}"));
            return match outside {
                None => Err(self.failed_start(command.exec())),
                outside => self.run(command, outside, &settings).map(supervisor::end_like),
            };
        }
        let collector = collector::LocalCollector::start(&socket, &settings);
        let ending = collector.context("cannot start a collector").and_then(|collector| {
            let ending = self.run(command, outside, &settings);
            let warnings = collector.finish();
            ending.inspect(|_| warnings.lines().for_each(say))
        });
        self.conclude(&destination, ending.is_ok() && obstacle.is_none());
        ending.map(supervisor::end_like)
    }

    fn settings(&self, socket: &str, collector: &Path, destination: &Destination) -> String {
        let (command, batch_job) = (self.recorded_command(), destination::batch_job());
        let fields = [
            Field(settings::COMMAND, &command),
            Field(settings::BATCH_JOB, batch_job.as_deref().unwrap_or_default().as_bytes()),
            Field(settings::SOCKET, socket.as_bytes()),
            Field(settings::COLLECTOR, collector.as_os_str().as_bytes()),
            Field(settings::OUTPUT, destination.path.as_os_str().as_bytes()),
            Field(settings::JOB, destination.job_key.as_bytes()),
        ];
        [&fields.map(|field| field.to_string())[..], &self.plan.fields()].concat().join(",")
    }

    /// Every process of the job carries it in its environment, so a long one is cut.
    fn recorded_command(&self) -> Vec<u8> {
        const MOST_BYTES: usize = 2048;
        let words = self.arguments.command.iter().flat_map(|word| [word.as_bytes(), b"\0"]);
        let mut bytes = Vec::from_iter(words.flatten().copied());
        if bytes.len() > MOST_BYTES {
            bytes.splice(MOST_BYTES.., "…\0".bytes());
        }
        bytes
    }

    /// Says what becomes of a program that takes no agent. A static one can be sampled from outside.
    fn work_around(&self, obstacle: Obstacle, application: &Path) -> Option<StaticProgram> {
        let outside = (obstacle == Obstacle::Static).then(|| StaticProgram::prepare(&self.plan));
        let outcome = outside
            .as_ref()
            .map_or(", so it runs unprofiled".into(), StaticProgram::what_to_expect);
        self.say_once(&format!("{application:?} {obstacle}{outcome}"));
        outside?
            .ok()
            .filter(|_| self.placement.as_ref().is_none_or(|it| self.plan.includes(it.rank)))
    }

    fn run(
        &self,
        command: Command,
        outside: Option<StaticProgram>,
        settings: &str,
    ) -> Result<ExitStatus> {
        let following = outside.map(|program| program.follow(settings)).transpose();
        let following = following.context("cannot start a thread")?;
        let ending = supervisor::run(command);
        following.into_iter().for_each(|following| following.finish().lines().for_each(say));
        ending.map_err(|error| self.failed_start(error))
    }

    /// The command may still start once it needs no process and no variables of ours.
    fn failed_start(&self, error: io::Error) -> anyhow::Error {
        match error.raw_os_error() {
            Some(libc::EAGAIN | libc::ENOMEM | libc::EMFILE | libc::ENFILE | libc::E2BIG) => {
                anyhow::Error::new(error).context("there is no room for a profiler beside it")
            }
            _ => Refusal::new(&self.arguments.command[0], error).into(),
        }
    }

    fn conclude(&self, destination: &Destination, expects_profile: bool) {
        let Destination { path, job_key, shown, .. } = destination;
        if directory::holds_profile(path) && directory::is_claimed_by(path, job_key) {
            let why = destination.explain_other_name();
            say(&format!("{why}profile written; to read it, run: {}", reader(shown)));
            for later in directory::later_jobs(shown) {
                say(&format!("a further parallel job was kept apart: {}", reader(&later)));
            }
            return;
        }
        directory::abandon(path, job_key);
        if expects_profile {
            let hint =
                if self.plan.includes(0) { "" } else { "; does the job have the chosen ranks?" };
            say(&format!("no profile was written to {shown:?}{hint}"));
        }
    }
}
