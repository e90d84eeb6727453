//! The collector's loop: processes arrive, are checkpointed, and end.

use super::daemon::{ENDING, STAYING};
use super::exit_watch::is_readable;
use super::jobs::Jobs;
use super::listener::{Listener, Message};
use super::processes::Processes;
use super::schedule::Looks;
use super::warnings::Warnings;
use super::writer::Writer;
use crate::snapshot::SnapshotContext;
use anyhow::{Context, Result};
use libsampler::settings::{self, Settings};
use nix::poll::{PollFd, PollFlags, ppoll};
use std::ffi::OsString;
use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

/// How often new contexts are read, so that their libraries can be opened while they still exist.
const SURVEY_PERIOD: Duration = Duration::from_secs(1);
/// How often to look for what no descriptor announces.
const POLLING_PERIOD: Duration = Duration::from_millis(100);
/// At most 5 s or 5% of a run may be lost. These leave time for the writing itself.
const FIRST_CHECKPOINT: Duration = Duration::from_secs(2);
const SHORTEST_CHECKPOINT_PERIOD: Duration = Duration::from_secs(4);
const CHECKPOINTS_PER_AGE: u32 = 25;
/// The agent that starts a collector may connect only afterwards.
const FIRST_HELLO_PATIENCE: Duration = Duration::from_secs(10);

pub struct Node {
    supervisor: Option<UnixStream>,
    processes: Processes,
    warnings: Warnings,
    awaits_first: bool,
    /// When the job last began afresh, which is what checkpoints are paced by.
    young_since: Instant,
    next_checkpoint: Instant,
}

impl Node {
    pub fn serve(
        listener: UnixListener,
        supervisor: Option<UnixStream>,
        settings: Settings,
    ) -> Result<()> {
        let setting = |key| {
            settings.get(key).map(Vec::from_iter).with_context(|| format!("no setting {key}"))
        };
        let (socket, job_key) =
            (setting(settings::SOCKET)?, String::from_utf8(setting(settings::JOB)?)?);
        let output = OsString::from_vec(setting(settings::OUTPUT)?);
        let warnings = Warnings::new(supervisor.is_some());
        let context = SnapshotContext::new(job_key.clone(), settings)?;
        let (mut listener, started) = (Listener::new(listener)?, Instant::now());
        let jobs = Jobs::new(output.into(), job_key, context.host.clone(), warnings.clone());
        let (writer, mut looks) =
            (Writer::start(jobs, warnings.clone())?, Looks::new(&context.plan));
        let mut node = Self {
            awaits_first: supervisor.is_none(),
            supervisor,
            processes: Processes::new(context, writer, warnings.clone()),
            warnings,
            young_since: started,
            next_checkpoint: started + FIRST_CHECKPOINT,
        };

        let (mut next_survey, mut next_poll) = (started + SURVEY_PERIOD, started);
        loop {
            let polls = !listener.is_open() || !node.processes.are_all_watched();
            let deadline = next_survey.min(node.next_checkpoint);
            let deadline = looks.as_ref().map_or(deadline, |looks| looks.next.min(deadline));
            let mut dead =
                node.wait(&listener, if polls { deadline.min(next_poll) } else { deadline });
            let command_ended =
                node.supervisor.as_ref().is_some_and(|line| is_readable(line.as_fd()));
            let now = Instant::now();
            if command_ended || polls && now >= next_poll {
                dead = node.processes.dead();
                next_poll = now + POLLING_PERIOD;
            }
            // After seeing deaths and before acting on them, so that no last image is missed.
            listener.admit(|message| node.receive(message));
            node.processes.release_exiting();
            dead.into_iter().for_each(|pid| node.processes.finish_if_dead(pid));
            if command_ended {
                node.processes
                    .dead()
                    .into_iter()
                    .for_each(|pid| node.processes.finish_if_dead(pid));
            }

            looks.iter_mut().for_each(|looks| looks.run(|writes| node.processes.look(writes)));

            node.awaits_first &= now < started + FIRST_HELLO_PATIENCE;
            let is_needed = node.awaits_first || node.supervisor.is_some() && !command_ended;
            if !is_needed && node.is_idle(&listener) {
                listener.close(|message| node.receive(message));
                if node.is_idle(&listener) {
                    node.processes.writer.close();
                    node.answer(ENDING);
                    return Ok(());
                }
                listener.reopen(&socket);
            }
            if command_ended {
                node.checkpoint();
                node.processes.writer.flush();
                node.answer(STAYING);
            } else if now >= node.next_checkpoint && !node.processes.writer.is_behind() {
                node.checkpoint();
            } else if now >= node.next_checkpoint {
                node.next_checkpoint = now + SURVEY_PERIOD;
            } else if now >= next_survey {
                node.processes.survey();
                next_survey = now + SURVEY_PERIOD;
            }
        }
    }

    /// Sleeps until something happens. Returns the processes whose descriptors say they died.
    fn wait(&self, listener: &Listener, deadline: Instant) -> Vec<u32> {
        let others = listener.descriptors().chain(self.supervisor.as_ref().map(AsFd::as_fd));
        let all = self.processes.watched().map(|(_, descriptor)| descriptor).chain(others);
        let mut all: Vec<_> =
            all.map(|descriptor| PollFd::new(descriptor, PollFlags::POLLIN)).collect();
        let left = deadline.saturating_duration_since(Instant::now());
        let _ = ppoll(&mut all, Some(left.into()), None);
        self.processes
            .watched()
            .zip(all)
            .filter(|(_, polled)| polled.any() == Some(true))
            .map(|((pid, _), _)| pid)
            .collect()
    }

    fn is_idle(&self, listener: &Listener) -> bool {
        self.processes.is_empty() && listener.is_quiet()
    }

    fn receive(&mut self, message: Message) {
        let Message::Hello { pid, memory } = message else { return };
        self.awaits_first = false;
        if self.processes.receive(pid, &memory) {
            self.young_since = Instant::now();
            self.next_checkpoint =
                self.next_checkpoint.min(self.young_since + SHORTEST_CHECKPOINT_PERIOD);
        }
    }

    fn checkpoint(&mut self) {
        let period =
            SHORTEST_CHECKPOINT_PERIOD.max(self.young_since.elapsed() / CHECKPOINTS_PER_AGE);
        self.next_checkpoint = Instant::now() + period;
        self.processes.checkpoint();
    }

    fn answer(&mut self, last_byte: u8) {
        if let Some(mut line) = self.supervisor.take() {
            let _ = line.write_all(&[self.warnings.hand_over().as_bytes(), &[last_byte]].concat());
        }
    }
}
