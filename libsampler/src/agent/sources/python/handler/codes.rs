//! Copies each code object when a sample first meets it, while its frame keeps it alive.

use crate::agent::record::handler::memory::{self, allocate_bytes};
use crate::agent::record::handler::table::{Table, mix};
use crate::agent::system::handler::hash;
use crate::agent::system::handler::seqlock::{SeqLock, Words};
use crate::frame::{Frame, Marker};
use crate::shared::{CodeRecord, Label, Limit, Span, plain};
use crate::unwind::python::{Code, Interpreter, Text};
use crate::unwind::{Interpreted, Memory};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU32};

/// Counts the code objects that have been freed, in all and by a hash of their addresses.
#[unsafe(link_section = ".bss.sample")]
static FREED: AtomicU32 = AtomicU32::new(0);
#[unsafe(link_section = ".bss.sample")]
static FREED_NEAR: [AtomicU32; 1 << FREED_BITS] = [const { AtomicU32::new(0) }; _];
const FREED_BITS: u32 = 6;

/// A cache, so that a program which keeps making code at new addresses takes no more memory.
static BY_ADDRESS: [[SeqLock<Known, 3>; 2]; 1 << SET_BITS] =
    [const { [const { SeqLock::new() }; 2] }; _];
const SET_BITS: u32 = 10;
/// Code that is compiled again and again has one record.
static BY_CONTENTS: Table<Saved, 256> = Table::new();

/// In place of a record's offset.
const ARTIFICIAL: u32 = 1;
const NO_ROOM: u32 = 2;

#[derive(Clone, Copy)]
struct Known {
    /// The code's address, and which copy of the bytecode.
    key: u64,
    /// Its count in [`FREED_NEAR`] before it was read.
    freed: u32,
    record: u32,
    bytecode: u64,
    instructions: u32,
}

impl Words<3> for Known {
    fn to_words(self) -> (u32, [u64; 3]) {
        let pair = u64::from(self.record) << 32 | u64::from(self.instructions);
        (self.freed, [self.key, self.bytecode, pair])
    }

    #[inline(always)]
    unsafe fn from_words(freed: u32, [key, bytecode, pair]: [u64; 3]) -> Self {
        Self { key, freed, record: (pair >> 32) as u32, bytecode, instructions: pair as u32 }
    }
}

/// The offset of a [`CodeRecord`], once that is complete.
#[repr(C)]
struct Saved(AtomicU32);
plain!(Saved);

#[inline(always)]
fn freed_near(code: u64) -> &'static AtomicU32 {
    &FREED_NEAR[hash(code as usize, FREED_BITS) % FREED_NEAR.len()]
}

#[inline(always)]
pub fn note_freed(code: u64) {
    freed_near(code).fetch_add(1, Relaxed);
    FREED.fetch_add(1, Relaxed);
}

#[inline(always)]
pub fn freed() -> u32 {
    FREED.load(Relaxed)
}

/// For a forked child, which has shared memory of its own.
pub fn forget_all() {
    BY_CONTENTS.clear();
    if super::interpreter().is_some() {
        FREED_NEAR.iter().for_each(|count| _ = count.fetch_add(1, Relaxed));
    }
}

/// Turns each frame into its label. Returns how many are left, or `None` if they are torn.
#[inline(always)]
pub fn label(
    interpreter: &Interpreter,
    memory: &impl Memory,
    frames: &mut [Interpreted],
) -> Option<usize> {
    let mut kept = 0;
    for nth in 0..frames.len() {
        let frame = frames[nth];
        let found = find(interpreter, memory, &frame).and_then(|known| {
            let at = interpreter.instruction(frame.position, known.bytecode, known.instructions);
            Some((known.record, at?))
        });
        let label = match found {
            Some((ARTIFICIAL, _)) => continue,
            Some((NO_ROOM, _)) => Label::Frame(Frame::Marker(Marker::TreeFull)),
            Some((code, instruction)) => Label::Python { code, instruction },
            // It is being set up or taken down, so the time is its caller's.
            None if nth == 0 => continue,
            None => return None,
        };
        frames[kept] = Interpreted { frame: label.pack(), ..frame };
        kept += 1;
    }
    Some(kept)
}

#[inline(always)]
fn find(interpreter: &Interpreter, memory: &impl Memory, frame: &Interpreted) -> Option<Known> {
    let key = frame.frame ^ u64::from(frame.copy) << 48;
    let (set, freed) = (&BY_ADDRESS[hash(key as usize, SET_BITS)], freed_near(frame.frame));
    let freed = freed.load(Relaxed);
    let mut ways = set.iter().filter_map(SeqLock::read);
    let known = ways.find(|known| (known.key, known.freed) == (key, freed));
    known.or_else(|| learn(interpreter, memory, frame, (key, freed), set))
}

#[cold]
#[inline(never)]
fn learn(
    interpreter: &Interpreter,
    memory: &impl Memory,
    frame: &Interpreted,
    (key, freed): (u64, u32),
    [newer, older]: &[SeqLock<Known, 3>; 2],
) -> Option<Known> {
    let code = interpreter.code(memory, frame)?;
    let record = if code.is_artificial() { ARTIFICIAL } else { record_of(&code, memory)? };
    let Code { bytecode, instructions, .. } = code;
    let known = Known { key, freed, record, bytecode, instructions };
    if let Some(other) = newer.read().filter(|other| other.key != key) {
        older.try_write(other);
    }
    newer.try_write(known);
    Some(known)
}

fn record_of(code: &Code, memory: &impl Memory) -> Option<u32> {
    let (texts, mut key) = ([code.name, code.file, code.lines], [code.first_line.into(), 0]);
    for text in texts {
        key[0] = mix([key[0], u64::from(text.bytes) << 8 | u64::from(text.width)]);
        text.read(memory, |_, piece| {
            for bytes in piece.chunks(8) {
                let word = bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
                key = [mix([key[0], word]), key[1].rotate_left(7) ^ key[0]];
            }
        })?;
    }
    let saved = BY_CONTENTS.find_or_add(key).and_then(|Saved(offset)| {
        if offset.load(Acquire) == 0 {
            offset.store(save(code, texts, memory)?, Release);
        }
        Some(offset.load(Relaxed))
    });
    saved.or_else(|| {
        memory::reached(Limit::Contexts);
        Some(NO_ROOM)
    })
}

fn save(code: &Code, texts: [Text; 3], memory: &impl Memory) -> Option<u32> {
    let bytes = texts.iter().map(|text| text.bytes as usize).sum::<usize>();
    let offset = allocate_bytes(size_of::<CodeRecord>() + bytes)?;
    let record = memory::region().get::<CodeRecord>(offset)?;
    record.first_line.store(code.first_line, Relaxed);
    record.widths.iter().zip(texts).for_each(|(it, text)| it.store(text.width.into(), Relaxed));
    let mut start = offset + size_of::<CodeRecord>() as u32;
    for (Span { offset, len }, text) in record.texts.iter().zip(texts) {
        let room = memory::region().slice::<AtomicU8>(start, text.bytes as usize)?;
        text.read(memory, |done, piece| {
            let places = room.iter().skip(done);
            places.zip(piece).for_each(|(place, &byte)| place.store(byte, Relaxed));
        })?;
        offset.store(start, Relaxed);
        len.store(text.bytes, Relaxed);
        start += text.bytes;
    }
    Some(offset)
}
