//! The two ways in which a collector starts: beside a supervised command, or from an agent.

use super::node::Node;
use anyhow::{Context, Result};
use libsampler::settings::{self, COLLECTOR_FLAG, COLLECTOR_SOCKET_FD, Settings};
use nix::sched::{CpuSet, sched_setaffinity};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{ForkResult, Pid, fork, setsid};
use std::io::{ErrorKind, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

/// The last byte of a collector's answer to its supervisor.
pub const ENDING: u8 = 0;
pub const STAYING: u8 = 1;

const WRITING_PATIENCE: Duration = Duration::from_secs(15);

/// The supervisor's handle on the collector of its own node.
pub struct LocalCollector {
    pid: Pid,
    line: UnixStream,
}

impl LocalCollector {
    /// The socket listens before this returns. The caller must have only one thread.
    pub fn start(socket: &str, settings: &str) -> Result<Self> {
        let listener = super::listener::listen(socket.as_bytes())?;
        let (line, theirs) = UnixStream::pair()?;
        // SAFETY: there is no other thread.
        if let ForkResult::Parent { child } = unsafe { fork() }? {
            return Ok(Self { pid: child, line });
        }
        detach();
        let _ = crate::descriptors::keep_only(&[listener.as_raw_fd(), theirs.as_raw_fd()]);
        let served = std::panic::catch_unwind(|| {
            Node::serve(listener, Some(theirs), Settings(settings.as_bytes()))
        });
        // SAFETY: ends the process without running the parent's destructors.
        unsafe { libc::_exit(if matches!(served, Ok(Ok(()))) { 0 } else { 1 }) }
    }

    /// Waits until all that has been measured is written. Returns the warnings, one a line.
    pub fn finish(mut self) -> String {
        let mut answer = Vec::new();
        let _ = self.line.shutdown(std::net::Shutdown::Write);
        let _ = self.line.set_read_timeout(Some(WRITING_PATIENCE));
        if self
            .line
            .read_to_end(&mut answer)
            .is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
        {
            crate::messages::say(
                "waiting for the file system; after Ctrl-C, writing goes on in the background",
            );
            let _ = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM]).thread_unblock();
            let _ =
                self.line.set_read_timeout(None).and_then(|()| self.line.read_to_end(&mut answer));
        }
        match answer.pop() {
            // Reaping it adds its CPU time to ours, where `time` and --overhead can see it.
            Some(ENDING) => drop(nix::sys::wait::waitpid(self.pid, None)),
            Some(STAYING) => {}
            _ => {
                return "the collector ended early, so the profile may stop at its last checkpoint"
                    .into();
            }
        }
        String::from_utf8_lossy(&answer).into_owned()
    }
}

pub fn was_started_by_agent() -> bool {
    std::env::args_os().nth(1).is_some_and(|word| word.as_bytes() == COLLECTOR_FLAG.to_bytes())
}

pub fn serve_node() -> Result<()> {
    let settings =
        std::env::var_os(settings::VARIABLE).context("only the agent may pass that flag")?;
    // SAFETY: the agent put the socket there, and nothing else here uses that number.
    let listener = unsafe { UnixListener::from_raw_fd(COLLECTOR_SOCKET_FD) };
    detach();
    Node::serve(listener, None, Settings(settings.as_bytes()))
}

/// Sheds what came from the rank or the shell. Each step is only an improvement.
fn detach() {
    // Batch systems signal every process of a job. A collector ends after the last of them anyway.
    let _ = SigSet::all().thread_block();
    let _ = setsid();
    let _ = std::env::set_current_dir("/");
    let mut everywhere = CpuSet::new();
    let _ = (0..CpuSet::count()).try_for_each(|cpu| everywhere.set(cpu));
    let _ = sched_setaffinity(Pid::from_raw(0), &everywhere);
    for resource in [Resource::RLIMIT_NOFILE, Resource::RLIMIT_AS, Resource::RLIMIT_CPU] {
        let _ = getrlimit(resource).and_then(|(_, most)| setrlimit(resource, most, most));
    }
}
