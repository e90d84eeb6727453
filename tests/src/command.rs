//! Runs a command with a time limit, since a fault in a profiler is often a hang.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

/// Keeps both MPIs on shared memory and loopback, and the analyser off the network.
const ENVIRONMENT: [(&str, &str); 7] = [
    ("DEBUGINFOD_URLS", ""),
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("UCX_TLS", "self,sm"),
    ("OPENBLAS_NUM_THREADS", "1"),
];

const TIME_LIMIT: Duration = Duration::from_secs(240);

pub struct Run(Command);

#[derive(Debug, PartialEq, Eq)]
pub struct Outcome {
    /// As a shell reports it: 128 plus the number of a fatal signal.
    pub status: i32,
    pub signal: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A command in a process group of its own, which is killed if the scenario does not wait for it.
pub struct Running {
    description: String,
    child: Child,
    streams: [File; 2],
}

impl Run {
    pub(crate) fn new(program: &OsStr, folder: &Path) -> Self {
        let mut command = Command::new(program);
        command.current_dir(folder).envs(ENVIRONMENT).stdin(Stdio::null()).process_group(0);
        Self(command)
    }

    pub fn arg(self, word: impl AsRef<OsStr>) -> Self {
        self.args([word])
    }

    pub fn args(mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.0.args(words);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    /// For whatever else `Command` offers.
    pub fn with(mut self, change: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        change(&mut self.0);
        self
    }

    pub fn start(mut self) -> Running {
        let streams = [(); 2].map(|()| tempfile::tempfile().unwrap());
        self.0.stdout(streams[0].try_clone().unwrap()).stderr(streams[1].try_clone().unwrap());
        let description = format!("{:?} {:?}", self.0.get_program(), self.0.get_args());
        let child = self.0.spawn().unwrap_or_else(|error| panic!("{description}: {error}"));
        Running { description, child, streams }
    }

    pub fn finish(self) -> Outcome {
        self.start().finish()
    }

    #[track_caller]
    pub fn succeed(self) -> Outcome {
        let running = self.start();
        let description = running.description.clone();
        let outcome = running.finish();
        assert_eq!(outcome.status, 0, "{description}\n{}\n{}", outcome.stdout, outcome.stderr);
        outcome
    }
}

impl Running {
    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    pub fn finish(self) -> Outcome {
        self.finish_within(TIME_LIMIT)
    }

    pub fn finish_within(mut self, limit: Duration) -> Outcome {
        let (ended, ending) = mpsc::channel();
        let group = -self.pid();
        let watchdog = std::thread::spawn(move || {
            // SAFETY: `kill` touches no memory, and the group is our own child's.
            ending.recv_timeout(limit).map_err(|_| unsafe { libc::kill(group, libc::SIGKILL) })
        });
        let status = self.child.wait().unwrap();
        let _ = ended.send(());
        assert!(watchdog.join().unwrap().is_ok(), "no end: {}", self.description);
        let [stdout, stderr] = self.streams.each_mut().map(|stream| {
            let mut bytes = Vec::new();
            stream.rewind().and_then(|()| stream.read_to_end(&mut bytes)).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        });
        let signal = status.signal();
        Outcome {
            status: status.code().unwrap_or(128 + signal.unwrap_or(0)),
            signal,
            stdout,
            stderr,
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            // SAFETY: `kill` touches no memory, and the group is our own unreaped child's.
            unsafe { libc::kill(-self.pid(), libc::SIGKILL) };
            let _ = self.child.wait();
        }
    }
}

impl Outcome {
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
