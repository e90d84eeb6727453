//! Finds rbp for a blocked thread, in the first frame that needs it.
//!
//! rbp points at a frame record: the caller's rbp, then the return address. The function's
//! prologue says how far above rsp that is, unless the function has moved rsp since, as `alloca`
//! does. Old records linger on a stack, so a search further up accepts only an unambiguous one.

use crate::outside::unwinder::{Start, Unwinder};
use libsampler::unwind::arch::FP;
use libsampler::unwind::{Key, Memory, Place, Registers, Rule, Shape};

const PROLOGUE_BYTES: u64 = 96;
const SEARCHED_BYTES: u64 = 1 << 20;
const RECORD_ALIGNMENT: u64 = 16;
const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Call {
    ToThisFunction,
    ThroughRegister,
    /// Which may have jumped to this function.
    ToAnother,
}

/// The function whose record is sought.
#[derive(Clone, Copy)]
struct Owner {
    start: u64,
    /// The bytes of registers that it pushes below its record.
    pushed: u64,
    /// If it realigns the stack, where it keeps its caller's rsp, from the record.
    saved_sp: Option<i64>,
}

impl<M: Memory> Unwinder<'_, M> {
    pub fn search_for_register(&self, key: Key, rule: &Rule, at: &Registers) -> Option<(u8, u64)> {
        let place = self.place(key.address()).filter(|_| rule.cfa.base == FP)?;
        let start = key.address() - (place.address - place.binary.function(place.address)?.start);
        let offset = i64::from(rule.cfa.offset);
        let below_record = rule.saved.iter().filter_map(|place| match *place {
            Place::AtCfa(slot) => u64::try_from(-offset - i64::from(slot)).ok(),
            _ => None,
        });
        let owner = match rule.shape {
            Shape::Indirect => Owner { start, pushed: 0, saved_sp: Some(offset) },
            _ => Owner { start, pushed: below_record.max().unwrap_or(0), saved_sp: None },
        };
        Some((FP, self.find_frame_pointer(at, owner)?))
    }

    fn find_frame_pointer(&self, at: &Registers, owner: Owner) -> Option<u64> {
        // A compiler may keep the stack aligned by pushing a register that it never restores.
        let reserved = owner.pushed + self.reserved_by_prologue(owner.start, at.pc);
        let expected = (at.sp() + reserved).next_multiple_of(RECORD_ALIGNMENT);
        let call = self.call_in(expected, owner.start);
        let call = call.filter(|_| self.callers(expected, owner).is_some());
        match call {
            Some(Call::ToThisFunction | Call::ThroughRegister) => Some(expected),
            _ => self.search(expected, owner).or(call.and(Some(expected))),
        }
    }

    /// The lowest record of a call to the owner, if every other such record is one of its callers.
    fn search(&self, from: u64, owner: Owner) -> Option<u64> {
        let mut lowest: Option<(u64, Vec<u64>)> = None;
        for record in (from..from + SEARCHED_BYTES).step_by(8) {
            if self.memory.word(record + 8).is_none() {
                break;
            }
            if self.call_in(record, owner.start) != Some(Call::ToThisFunction) {
                continue;
            }
            match (&lowest, self.callers(record, owner)) {
                (None, Some(callers)) => lowest = Some((record, callers)),
                // The stacks of threads adjoin, so what lies above the outermost frame is not ours.
                (Some((_, callers)), _) if callers.iter().all(|&sp| sp < record) => break,
                (Some((_, callers)), Some(own)) if !callers.ends_with(&own) => return None,
                _ => {}
            }
        }
        lowest.map(|(record, _)| record)
    }

    /// The stack pointers of the frames above a record, if they lead to the thread's start.
    fn callers(&self, record: u64, owner: Owner) -> Option<Vec<u64>> {
        let (rbp, pc) = (self.memory.word(record)?, self.memory.word(record + 8)?);
        let sp = match owner.saved_sp {
            None => record + 16,
            // Such a record holds a copy of the return address, which lies further up.
            Some(offset) => {
                let sp = self.memory.word(record.wrapping_add_signed(offset))?;
                (sp > record + 16 && self.memory.word(sp - 8) == Some(pc)).then_some(sp)?
            }
        };
        let mut caller = Registers::at(pc, sp);
        caller.set(FP, rbp);
        let trial = Unwinder { start: Start::Guessed, ..*self };
        let (path, ending) = trial.with_enough_room(|walker, path| {
            walker.walk_once(path, Key::returning_to(pc), &caller)
        });
        let whole_sp =
            |low: u32| sp.wrapping_add_signed((low.wrapping_sub(sp as u32) as i32).into());
        ending.ok().map(|()| path.steps().map(|step| whole_sp(step.sp)).collect())
    }

    /// The constant of the function's first `sub $N, %rsp`.
    fn reserved_by_prologue(&self, function: u64, pc: u64) -> u64 {
        let constant = |address| match self.code(address)? {
            [0x48, 0x83, 0xec, size @ 0..0x80, ..] => Some(size.into()),
            [0x48, 0x83, 0xc4, 0x80, ..] => Some(0x80),
            [0x48, 0x81, 0xec, a, b, c, d, _] => Some(u32::from_le_bytes([a, b, c, d]).into()),
            _ => None,
        };
        (function..pc.min(function + PROLOGUE_BYTES)).find_map(constant).unwrap_or_default()
    }

    /// The call that a record's return address follows.
    fn call_in(&self, record: u64, function: u64) -> Option<Call> {
        let pc = self.memory.word(record + 8).filter(|&pc| self.space.is_code(pc))?;
        let target = match self.code(pc - 8)? {
            [.., 0xe8, a, b, c, d] => relative(pc, [a, b, c, d]),
            [.., 0xff, 0x15, a, b, c, d] => self.memory.word(relative(pc, [a, b, c, d]))?,
            before => {
                let is_call = |pair: &[u8]| pair[0] == 0xff && pair[1] & 0x38 == 0x10;
                return before.windows(2).any(is_call).then_some(Call::ThroughRegister);
            }
        };
        let arrives = target == function || self.behind_stub(target) == Some(function);
        Some(if arrives { Call::ToThisFunction } else { Call::ToAnother })
    }

    /// Where a PLT entry jumps to.
    fn behind_stub(&self, stub: u64) -> Option<u64> {
        let jump = stub + if self.code(stub)?.starts_with(&ENDBR64) { 4 } else { 0 };
        let slot = match self.code(jump)? {
            [0xff, 0x25, a, b, c, d, ..] => relative(jump + 6, [a, b, c, d]),
            [0xf2, 0xff, 0x25, a, b, c, d, _] => relative(jump + 7, [a, b, c, d]),
            _ => return None,
        };
        self.memory.word(slot)
    }

    fn code(&self, address: u64) -> Option<[u8; 8]> {
        self.memory.array(address)
    }
}

fn relative(next_instruction: u64, displacement: [u8; 4]) -> u64 {
    next_instruction.wrapping_add_signed(i32::from_le_bytes(displacement).into())
}
