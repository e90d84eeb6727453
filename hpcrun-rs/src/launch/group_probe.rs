//! Tells a signal sent to hpcrun-rs alone from one sent to its whole process group.
//!
//! The command already has the second kind, and must not get it twice: a second SIGINT makes
//! `mpirun` abandon its ranks. Nothing in a signal says which kind it is, so an idle process in the
//! group is asked whether it got one too.

use super::supervisor::{next_signal, only};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{ForkResult, Pid, fork};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

/// Batch systems signal a job's processes one by one.
const SPREAD: Duration = Duration::from_millis(20);
const ANSWER_PATIENCE: Duration = Duration::from_secs(2);

pub struct GroupProbe {
    pid: Pid,
    line: UnixStream,
}

impl GroupProbe {
    /// All signals must be blocked.
    pub fn start() -> io::Result<Self> {
        let (line, mut theirs) = UnixStream::pair()?;
        line.set_read_timeout(Some(ANSWER_PATIENCE))?;
        // SAFETY: the supervisor has one thread.
        if let ForkResult::Parent { child } = unsafe { fork() }? {
            return Ok(Self { pid: child, line });
        }
        // Under another name, `killall hpcrun-rs` does not look like a signal to the group.
        let _ = nix::sys::prctl::set_name(c"signal-probe");
        let _ = crate::descriptors::keep_only(&[theirs.as_raw_fd()]);
        let mut signal = [0];
        while theirs.read_exact(&mut signal).is_ok() {
            let got = next_signal(&only(signal[0].into()), Some(SPREAD)).is_some();
            let _ = theirs.write_all(&[got.into()]);
        }
        // SAFETY: ends the process without running the parent's destructors.
        unsafe { libc::_exit(0) }
    }

    pub fn also_got(&mut self, signal: i32) -> bool {
        let mut answer = [0];
        let asked =
            self.line.write_all(&[signal as u8]).and_then(|()| self.line.read_exact(&mut answer));
        asked.is_ok() && answer == [1]
    }
}

impl Drop for GroupProbe {
    fn drop(&mut self) {
        let _ = kill(self.pid, Signal::SIGKILL);
        let _ = nix::sys::wait::waitpid(self.pid, None);
    }
}
