//! Sees where a thread is blocked without waking it, so that no wait is ever cut short.

use super::address_space::{AddressSpace, Binaries};
use super::memory::LiveMemory;
use super::unwinder::{Start, Unwinder};
use crate::procfs;
use libsampler::frame::Frame;
use libsampler::unwind::Registers;
use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;
use std::cell::RefCell;
use std::io;

pub struct Task {
    pub pid: u32,
    pub tid: u32,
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
    pub fn blocked_at(&self) -> io::Result<Option<Registers>> {
        let line = self.read("syscall")?;
        let mut words = str::from_utf8(&line).unwrap_or_default().split_whitespace().rev();
        let mut number = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
        let registers = number().zip(number()).filter(|&(pc, _)| pc != 0);
        Ok(registers.map(|(pc, sp)| Registers::at(pc, sp)))
    }

    pub fn path(&self, at: Registers, space: &AddressSpace, binaries: &mut Binaries) -> Vec<Frame> {
        let (binaries, memory) = (&RefCell::new(binaries), &LiveMemory::new(self.tid));
        Unwinder { space, binaries, memory, start: Start::Blocked }.path(&at)
    }
}
