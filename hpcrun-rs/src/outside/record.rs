//! The records in a [`super::ring::Ring`], laid out as perf_event_open(2) says.

use super::address_space::{AddressSpace, Binaries, Mapping, Origin};
use super::arch::PERF_REGISTERS;
use super::memory::CopiedStack;
use super::ring::STACK_COPY_BYTES;
use super::unwinder::{Start, Unwinder};
use libsampler::frame::{Frame, Partial};
use libsampler::unwind::Registers;
use libsampler::unwind::arch::PC;
use std::cell::RefCell;

const LOST: u32 = 2;
const COMM: u32 = 3;
const EXIT: u32 = 4;
const FORK: u32 = 7;
const READ: u32 = 8;
const SAMPLE: u32 = 9;
const MMAP2: u32 = 10;

const MODE_MASK: u16 = 7;
const MODE_KERNEL: u16 = 1;
const COMM_EXEC: u16 = 1 << 13;
const REGISTERS_64_BIT: u64 = 2;

pub struct Record {
    pub pid: u32,
    pub tid: u32,
    /// On `CLOCK_MONOTONIC`.
    pub time_ns: u64,
    pub what: Content,
}

pub enum Content {
    Sample(Sample),
    Mapped(Mapping),
    Named {
        name: String,
        by_exec: bool,
    },
    Started {
        parent_pid: u32,
        parent_tid: u32,
    },
    Ended,
    /// The event's total for an ended thread on one CPU.
    Counted(u64),
    Lost(u64),
}

pub struct Sample {
    pub period: Option<u64>,
    pub in_kernel: bool,
    registers: Box<Registers>,
    stack: Vec<u8>,
}

impl Sample {
    pub fn path(&self, space: &AddressSpace, binaries: &mut Binaries) -> Vec<Frame> {
        let memory = &CopiedStack::new(self.registers.sp(), &self.stack);
        let binaries = &RefCell::new(binaries);
        let unwinder = Unwinder { space, binaries, memory, start: Start::Sampled };
        let mut path = unwinder.path(&self.registers);
        if let [Frame::Partial(reason @ Partial::UnreadableStack), ..] = &mut *path
            && self.stack.len() == STACK_COPY_BYTES
            && memory.was_outrun.get()
        {
            *reason = Partial::StackCopyEnded;
        }
        path
    }
}

impl Record {
    pub fn parse(bytes: &[u8], has_period: bool) -> Option<Self> {
        let mut fields = Fields(bytes);
        let (kind, flags) = (fields.u32()?, u16::from_ne_bytes(fields.take()?));
        fields.take::<2>()?;
        if kind == SAMPLE {
            let (pid, tid, time_ns) = (fields.u32()?, fields.u32()?, fields.u64()?);
            let sample = fields.sample(has_period, flags & MODE_MASK == MODE_KERNEL)?;
            return Some(Self { pid, tid, time_ns, what: Content::Sample(sample) });
        }
        let time_ns = u64::from_ne_bytes(*bytes.last_chunk()?);
        if kind == LOST {
            let (_id, count) = (fields.u64()?, fields.u64()?);
            return Some(Self {
                pid: fields.u32()?,
                tid: fields.u32()?,
                time_ns,
                what: Content::Lost(count),
            });
        }
        let (pid, mut tid) = (fields.u32()?, fields.u32()?);
        let what = match kind {
            COMM => {
                let name = String::from_utf8_lossy(fields.text()).into_owned();
                Content::Named { name, by_exec: flags & COMM_EXEC != 0 }
            }
            FORK | EXIT => {
                let parent_pid = std::mem::replace(&mut tid, fields.u32()?);
                let started = Content::Started { parent_pid, parent_tid: fields.u32()? };
                if kind == FORK { started } else { Content::Ended }
            }
            READ => Content::Counted(fields.u64()?),
            MMAP2 => Content::Mapped(fields.mapping()?),
            _ => return None,
        };
        Some(Self { pid, tid, time_ns, what })
    }
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn u32(&mut self) -> Option<u32> {
        self.take().map(u32::from_ne_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.take().map(u64::from_ne_bytes)
    }

    fn text(&self) -> &'a [u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    fn sample(&mut self, has_period: bool, in_kernel: bool) -> Option<Sample> {
        let period = if has_period { Some(self.u64()?) } else { None };
        self.u64().filter(|&abi| abi == REGISTERS_64_BIT)?;
        let mut registers = Box::new(Registers::at(0, 0));
        for register in PERF_REGISTERS {
            match self.u64()? {
                pc if u16::from(register) == PC => registers.pc = pc,
                value => registers.set(register, value),
            }
        }
        let reserved = self.u64()? as usize;
        let copy = self.0.split_off(..reserved)?;
        let stack = copy.get(..self.u64()? as usize)?.to_vec();
        Some(Sample { period, in_kernel, registers, stack })
    }

    fn mapping(&mut self) -> Option<Mapping> {
        let (start, length, file_offset) = (self.u64()?, self.u64()?, self.u64()?);
        let (_device, inode, _generation, _protection) =
            (self.u64(), self.u64()?, self.u64(), self.u64());
        Some(Mapping {
            addresses: start..start + length,
            origin: Origin::Mapped { file_offset, inode },
            path: self.text().to_vec(),
        })
    }
}
