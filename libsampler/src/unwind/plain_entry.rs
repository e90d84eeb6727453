//! Reads the entries of `.eh_frame` that compilers write for ordinary functions.
//!
//! A sample that meets new code finds this code cold too, so its time goes with its size. The general
//! reader is many times larger. It gets every entry for which this gives `None`.

use super::{Cfa, Place, Row, Rule, Shape};
use crate::unwind::arch::{self, CALLEE_SAVED, REGISTERS, SP};

/// The encoding of an address as a signed 32-bit distance from its own place.
const RELATIVE: u8 = 0x1b;
/// One for each register, and one for a return address that has none.
const COLUMNS: usize = REGISTERS + 1;

/// The bytes from a record's length field on, which may run past its end.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    /// Of the contents after the field that tells the kind of record.
    fn of_record(bytes: &'a [u8]) -> Option<Self> {
        let (len, rest) = bytes.split_first_chunk()?;
        Some(Self(rest.get(4..u32::from_ne_bytes(*len) as usize)?))
    }

    fn array<const LEN: usize>(&mut self) -> Option<[u8; LEN]> {
        let (first, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*first)
    }

    fn byte(&mut self) -> Option<u8> {
        self.array().map(u8::from_ne_bytes)
    }

    /// An unsigned LEB128 number of up to 28 bits.
    #[inline(never)]
    #[unsafe(link_section = "sampler_rules")]
    fn number(&mut self) -> Option<u32> {
        let len = 1 + self.0.iter().take(4).position(|&byte| byte < 0x80)?;
        let digits = self.0.split_off(..len)?;
        Some(digits.iter().rfold(0, |high, &byte| high << 7 | u32::from(byte & 0x7f)))
    }

    /// Bytes that follow their count.
    fn block(&mut self) -> Option<&'a [u8]> {
        let len = self.number()?;
        self.0.split_off(..len as usize)
    }
}

#[derive(Clone, Copy)]
struct State {
    base: u8,
    offset: i32,
    /// How far from the CFA each register is saved, or 0 if it is not.
    slots: [i16; COLUMNS],
}

struct Table {
    code_factor: u8,
    data_factor: i8,
    /// The addresses for which `state` holds, as far as the instructions have been followed.
    start: u64,
    end: u64,
    state: State,
    initial: Option<State>,
    remembered: Option<State>,
}

/// The row for `address` in the entry at `entry_address`, whose common part is `common`.
#[inline(never)]
#[unsafe(link_section = "sampler_rules")]
pub fn plain_row_at(common: &[u8], entry: &[u8], entry_address: u64, address: u64) -> Option<Row> {
    let (mut common, mut entry) = (Reader::of_record(common)?, Reader::of_record(entry)?);
    let with = |letters: &[u8]| common.0.strip_prefix(letters);
    common.0 = with(b"\x01zR\0").or(with(b"\x01zPLR\0"))?;
    let [code_factor @ ..0x80, data_factor @ 0x40..0x80, return_column] = common.array()? else {
        return None;
    };
    common.block()?.last().filter(|&&encoding| encoding == RELATIVE)?;
    let distance = i32::from_ne_bytes(entry.array()?);
    let start = entry_address.wrapping_add(8).wrapping_add_signed(distance.into());
    let end = start.checked_add(u32::from_ne_bytes(entry.array()?).into())?;
    entry.block().filter(|_| (start..end).contains(&address))?;

    let state = State { base: u8::MAX, offset: 0, slots: [0; COLUMNS] };
    let data_factor = (data_factor | 0x80) as i8;
    let mut table =
        Table { code_factor, data_factor, start, end, state, initial: None, remembered: None };
    table.follow(common, address)?;
    table.initial = Some(table.state);
    table.follow(entry, address)?;
    Some(Row { start: table.start, end: table.end, rule: table.state.rule(return_column)? })
}

impl Table {
    /// Stops at the end of the row that holds the address. The numbers are those of `DW_CFA_*`.
    #[inline(never)]
    #[unsafe(link_section = "sampler_rules")]
    fn follow(&mut self, mut program: Reader, address: u64) -> Option<()> {
        while let Some(code) = program.byte() {
            let (low, state, mut advance) = (code & 0x3f, &mut self.state, 0);
            match code {
                0x00 => {}
                0x02 => advance = program.byte()?.into(),
                0x03 => advance = u16::from_ne_bytes(program.array()?).into(),
                0x0a => self.remembered.replace(*state).is_none().then_some(())?,
                0x0b => *state = self.remembered.take()?,
                0x0c => (state.base, state.offset) = (program.byte()?, program.number()? as i32),
                0x0d => state.base = program.byte()?,
                0x0e => state.offset = program.number()? as i32,
                // The size of the arguments that have been pushed, which only exceptions need.
                0x2e => _ = program.number()?,
                0x40..0x80 => advance = u64::from(low),
                0x80..0xc0 => {
                    let slot = i64::from(program.number()?) * i64::from(self.data_factor);
                    *state.slots.get_mut(usize::from(low))? =
                        slot.try_into().ok().filter(|&slot| slot != 0)?;
                }
                0xc0.. => {
                    let initial = self.initial.as_ref()?.slots.get(usize::from(low))?;
                    state.slots[usize::from(low)] = *initial;
                }
                _ => return None,
            }
            let next = self.start.checked_add(advance * u64::from(self.code_factor))?;
            if next > address {
                self.end = self.end.min(next);
                return self.initial.map(drop);
            }
            self.start = next;
        }
        Some(())
    }
}

impl State {
    #[inline(always)]
    fn rule(&self, return_column: u8) -> Option<Rule> {
        let general = |register: u8| (usize::from(register) < REGISTERS).then_some(register);
        let slot = |column: usize| self.slots.get(column).copied().filter(|&slot| slot != 0);
        let place = |column: u8| slot(column.into()).map_or(Place::Same, Place::AtCfa);
        let is_throwing = arch::overwrites_saved_registers(|column| slot(column.into()).is_some());
        let mut saved = [Place::Same; CALLEE_SAVED.len()];
        saved.iter_mut().zip(CALLEE_SAVED).for_each(|(it, register)| *it = place(register));
        Some(Rule {
            shape: if is_throwing { Shape::Throwing } else { Shape::Direct },
            cfa: Cfa { base: general(self.base)?, offset: self.offset, ..Cfa::default() },
            return_address: match place(return_column) {
                Place::Same => Place::InRegister(general(return_column)?),
                saved => saved,
            },
            stack_pointer: place(SP),
            saved,
        })
    }
}
