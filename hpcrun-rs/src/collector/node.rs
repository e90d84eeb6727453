//! The collector's loop: processes arrive, are checkpointed, and end.

use super::daemon::{ENDING, STAYING};
use super::exit_watch::is_readable;
use super::jobs::Jobs;
use super::listener::{Listener, Message};
use super::processes::Processes;
use super::schedule::Schedule;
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

/// How often to look for what no descriptor announces.
const POLLING_PERIOD: Duration = Duration::from_millis(100);
/// The agent that starts a collector may connect only afterwards.
const FIRST_HELLO_PATIENCE: Duration = Duration::from_secs(10);

pub struct Node {
    supervisor: Option<UnixStream>,
    processes: Processes,
    warnings: Warnings,
    awaits_first: bool,
    schedule: Schedule,
}

impl Node {
    pub fn serve(
        listener: UnixListener,
        supervisor: Option<UnixStream>,
        settings: Settings,
    ) -> Result<()> {
        crate::limits::economize();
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
        let writer = Writer::start(jobs, warnings.clone());
        let mut node = Self {
            awaits_first: supervisor.is_none(),
            supervisor,
            schedule: Schedule::new(&context.plan),
            processes: Processes::new(context, writer, warnings.clone()),
            warnings,
        };

        let mut next_poll = started;
        loop {
            let polls = !listener.is_open() || !node.processes.are_all_watched();
            // A process that began to exit during the last pass will not wake us again.
            let is_awaited = !node.processes.exiting().is_empty();
            let deadline = if is_awaited { started } else { node.schedule.deadline() };
            let (mut dead, has_news) =
                node.wait(&listener, if polls { deadline.min(next_poll) } else { deadline });
            let command_ended =
                has_news && node.supervisor.as_ref().is_some_and(|line| is_readable(line.as_fd()));
            let now = Instant::now();
            if command_ended || polls && now >= next_poll {
                dead = node.processes.dead();
                next_poll = now + POLLING_PERIOD;
            }
            let exiting = node.processes.exiting();
            // After seeing ends and before acting on them, so that no last image or child is missed.
            if has_news || polls || !exiting.is_empty() {
                listener.receive(|message| node.receive(message));
            }
            exiting.into_iter().chain(dead).for_each(|pid| node.processes.finish_if_ended(pid));
            if command_ended {
                let ended = node.processes.exiting().into_iter().chain(node.processes.dead());
                ended.for_each(|pid| node.processes.finish_if_ended(pid));
            }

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
                node.processes.checkpoint();
                node.processes.writer.flush();
                node.answer(STAYING);
            }
            node.schedule.run(&mut node.processes);
        }
    }

    /// Sleeps until something happens. Returns the processes whose descriptors say they died, and
    /// whether any descriptor has news.
    fn wait(&self, listener: &Listener, deadline: Instant) -> (Vec<u32>, bool) {
        let others = listener.descriptors().chain(self.supervisor.as_ref().map(AsFd::as_fd));
        let all = self.processes.watched().map(|(_, descriptor)| descriptor).chain(others);
        let mut all: Vec<_> =
            all.map(|descriptor| PollFd::new(descriptor, PollFlags::POLLIN)).collect();
        let left = deadline.saturating_duration_since(Instant::now());
        let has_news = ppoll(&mut all, Some(left.into()), None) != Ok(0);
        let dead =
            self.processes.watched().zip(all).filter(|(_, polled)| polled.any() == Some(true));
        (dead.map(|((pid, _), _)| pid).collect(), has_news)
    }

    fn is_idle(&self, listener: &Listener) -> bool {
        self.processes.is_empty() && listener.is_quiet()
    }

    fn receive(&mut self, message: Message) {
        let Message::Hello { pid, memory } = message else { return };
        self.awaits_first = false;
        self.schedule.begin_process();
        if self.processes.receive(pid, memory) {
            self.schedule.begin_job();
        }
    }

    fn answer(&mut self, last_byte: u8) {
        if let Some(mut line) = self.supervisor.take() {
            let _ = line.write_all(&[self.warnings.hand_over().as_bytes(), &[last_byte]].concat());
        }
    }
}
