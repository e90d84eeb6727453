//! Sees where a thread is blocked without waking it, so that no wait is ever cut short.

use super::address_space::{AddressSpace, Binaries};
use super::memory::LiveMemory;
use super::python::{self, Level};
use super::unwinder::{Start, Unwinder};
use crate::procfs;
use libsampler::unwind::Registers;
use libsampler::unwind::python::Interpreter;
use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;
use std::cell::RefCell;
use std::ffi::c_long;
use std::io;

/// In place of a call's number, for a thread that waits for a page.
const NO_CALL: c_long = -1;
#[rustfmt::skip]
const MOVING_DATA: [c_long; 23] = {
    use libc::*;
    [
        NO_CALL, SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_write, SYS_writev, SYS_pwrite64,
        SYS_pwritev, SYS_fsync, SYS_fdatasync, SYS_msync, SYS_fallocate, SYS_copy_file_range,
        SYS_sendfile, SYS_splice, SYS_io_getevents, SYS_openat, SYS_close, SYS_recvfrom, SYS_recvmsg,
        SYS_sendto, SYS_sendmsg,
    ]
};

pub struct Task {
    pub pid: u32,
    pub tid: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Blocked {
    registers: Registers,
    /// The address on which it sleeps, if it does so in `futex`.
    futex: Option<u64>,
    /// Whether it reads or writes, rather than sleeps or waits for an event.
    pub moves_data: bool,
}

impl Task {
    pub fn read(&self, file: &str) -> io::Result<Vec<u8>> {
        procfs::read_bytes(format_args!("{}/task/{}", self.pid, self.tid), file)
    }

    /// Whether we may read the process's memory. The kernel asks that before it finds address 0 bad.
    pub fn is_open(&self) -> bool {
        let (mut byte, there) = ([0], [RemoteIoVec { base: 0, len: 1 }]);
        let pid = Pid::from_raw(self.pid as i32);
        process_vm_readv(pid, &mut [io::IoSliceMut::new(&mut byte)], &there) != Err(Errno::EPERM)
    }

    /// `None` if the thread is running or could run.
    pub fn blocked_at(&self) -> io::Result<Option<Blocked>> {
        let line = procfs::text(self.pid, self.tid, "syscall")?;
        let words = Vec::from_iter(line.split_whitespace());
        let number = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
        let [call, arguments @ .., sp, pc] = &words[..] else { return Ok(None) };
        let futex = arguments.first().filter(|_| call.parse() == Ok(libc::SYS_futex));
        let futex = futex.and_then(|address| number(address));
        let registers = number(pc).zip(number(sp)).filter(|&(pc, _)| pc != 0);
        let moves_data = call.parse().is_ok_and(|call| MOVING_DATA.contains(&call));
        Ok(registers.map(|(pc, sp)| Blocked {
            registers: Registers::at(pc, sp),
            futex,
            moves_data,
        }))
    }

    /// From the root to the leaf. `python` is the process's interpreter and the thread's `pthread_t`.
    pub fn path(
        &self,
        at: Blocked,
        python: Option<(Interpreter, u64)>,
        space: &AddressSpace,
        binaries: &mut Binaries,
    ) -> Vec<Level> {
        let (binaries, memory) = (&RefCell::new(binaries), &LiveMemory::new(self.tid));
        let unwinder = Unwinder { space, binaries, memory, start: Start::Blocked };
        let walked = unwinder.with_enough_room(|walker, path| walker.walk(path, &at.registers));
        python::path(walked, python, at.futex, memory)
    }
}
