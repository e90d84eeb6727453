//! Gets a collector's warnings to the user, even when the profile's disk is what failed.

use std::fs::File;
use std::io::{IsTerminal, Write};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const MOST_MESSAGES: usize = 16;
const MOST_STDERR_OWNERS: usize = 256;

#[derive(Clone)]
pub struct Warnings(Arc<Mutex<State>>);

struct State {
    /// Whether a supervisor will print the messages when the command has ended.
    supervised: bool,
    messages: Vec<String>,
    /// The first processes. A collector has no stderr, so without a supervisor it borrows theirs.
    stderr_owners: Vec<u32>,
}

impl Warnings {
    pub fn new(supervised: bool) -> Self {
        Self(Arc::new(Mutex::new(State {
            supervised,
            messages: Vec::new(),
            stderr_owners: Vec::new(),
        })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn offer_stderr(&self, pid: u32) {
        let stderr_owners = &mut self.state().stderr_owners;
        if stderr_owners.len() < MOST_STDERR_OWNERS {
            stderr_owners.push(pid);
        }
    }

    /// Returns whether the message is news.
    pub fn report(&self, message: &str) -> bool {
        let mut state = self.state();
        if state.messages.len() == MOST_MESSAGES
            || state.messages.iter().any(|known| known == message)
        {
            return false;
        }
        state.messages.push(message.into());
        if !state.supervised
            && let Some(mut stream) = state.stderr_owners.iter().find_map(|pid| stderr_of(*pid))
        {
            let _ = stream.write_all(format!("hpcrun-rs: {message}\n").as_bytes());
        }
        true
    }

    /// The messages for the supervisor, which then leaves.
    pub fn hand_over(&self) -> String {
        let mut state = self.state();
        state.supervised = false;
        state.messages.join("\n")
    }
}

/// Launchers give ranks a pipe or a terminal. Anything else may be the program's own data.
fn stderr_of(pid: u32) -> Option<File> {
    // The pid may have passed to a process outside the job.
    let environment = std::fs::read(format!("/proc/{pid}/environ")).ok()?;
    let variable = libsampler::settings::VARIABLE.as_bytes();
    environment.split(|&byte| byte == 0).find(|entry| entry.starts_with(variable))?;
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    let stream =
        File::options().append(true).custom_flags(flags).open(format!("/proc/{pid}/fd/2")).ok()?;
    (stream.is_terminal() || stream.metadata().ok()?.file_type().is_fifo()).then_some(stream)
}
