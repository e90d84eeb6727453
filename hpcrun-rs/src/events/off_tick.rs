//! A perf clock on the user time of another process's thread. It signals that thread off the
//! kernel's tick, and never inside a system call. The program holds nothing of it.

use super::probe;
use super::table::TASK_CLOCK;
use libsampler::event::{PerfEvent, Rate, SAMPLING_SIGNAL};
use nix::errno::Errno;
use perf_event::Counter;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

const F_SETSIG: i32 = 10;
const F_SETOWN_EX: i32 = 15;
const F_OWNER_TID: u32 = 0;
const PERF_EVENT_IOC_PERIOD: libc::Ioctl = 0x4008_2404;

pub struct OffTickClock {
    counter: Counter,
}

fn build(tid: i32, period_ns: u64) -> io::Result<Counter> {
    let (class, config) = (TASK_CLOCK.class, TASK_CLOCK.config);
    let mut builder =
        probe::builder(PerfEvent { class, config, rate: Rate::Period(period_ns) }).observe_pid(tid);
    // The signal would kill the next program. Kernels before 5.13 refuse this, and so get no clock.
    builder.attrs_mut().set_remove_on_exec(1);
    builder.build()
}

impl OffTickClock {
    /// Asks for a thread that cannot exist, since a node's first real event takes milliseconds.
    pub fn is_allowed() -> bool {
        build(i32::MAX, 1).is_err_and(|error| error.raw_os_error() == Some(libc::ESRCH))
    }

    /// It does not run yet.
    pub fn open(tid: u32) -> io::Result<Self> {
        const ANY_PERIOD_NS: u64 = 1_000_000_000;
        let counter = build(tid as i32, ANY_PERIOD_NS)?;
        // SAFETY: the kernel reads the owner.
        unsafe {
            Errno::result(libc::fcntl(counter.as_raw_fd(), F_SETOWN_EX, &[F_OWNER_TID, tid]))?;
            Errno::result(libc::fcntl(counter.as_raw_fd(), F_SETSIG, SAMPLING_SIGNAL))?;
        }
        Ok(Self { counter })
    }

    /// Has it send signals. Returns the descriptor that they name, which is `least` or more.
    pub fn aim(&self, least: u32) -> io::Result<u32> {
        // SAFETY: these touch no memory, and the copy is a new descriptor.
        unsafe {
            let copy = libc::fcntl(self.counter.as_raw_fd(), libc::F_DUPFD_CLOEXEC, least);
            let copy = OwnedFd::from_raw_fd(Errno::result(copy)?);
            Errno::result(libc::fcntl(copy.as_raw_fd(), libc::F_SETFL, libc::O_ASYNC))?;
            Ok(copy.as_raw_fd() as u32)
        }
    }

    /// The period that has begun is dropped, and a whole new one starts.
    pub fn set_period(&self, period_ns: u64) -> io::Result<()> {
        // SAFETY: the kernel reads the period.
        let result = unsafe { libc::ioctl(self.as_raw_fd(), PERF_EVENT_IOC_PERIOD, &period_ns) };
        Ok(Errno::result(result).map(drop)?)
    }

    pub fn start(&mut self) -> io::Result<()> {
        self.counter.enable()
    }

    /// How long the thread has been on a CPU since the start, in the kernel too.
    pub fn read_ns(&mut self) -> io::Result<u64> {
        self.counter.read()
    }
}

impl AsRawFd for OffTickClock {
    fn as_raw_fd(&self) -> RawFd {
        self.counter.as_raw_fd()
    }
}
