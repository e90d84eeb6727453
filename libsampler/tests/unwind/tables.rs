//! Rules from `.eh_frame`, read in place and through copies.

use crate::window::copier;
use libsampler::unwind::arch::{FP, PC, SP};
use libsampler::unwind::{Cfa, Mapped, Place, Row, Shape, Tables, Window, copied_row_at};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

/// The index lies here, and the entries follow it.
const INDEX: u64 = 0x10_0000;
const FUNCTION: u64 = 0x4_0000;
const FUNCTION_BYTES: u64 = 0x8000;
const RETURN_COLUMN: u8 = if cfg!(target_arch = "x86_64") { 16 } else { 30 };

// Call frame instructions, by DWARF's names.
const ADVANCE_LOC: u8 = 0x40;
const OFFSET: u8 = 0x80;
const UNDEFINED: u8 = 0x07;
const DEF_CFA: u8 = 0x0c;
const DEF_CFA_OFFSET: u8 = 0x0e;
const DEF_CFA_EXPRESSION: u8 = 0x0f;
// Operations in expressions.
const DEREF: u8 = 0x06;
const AND: u8 = 0x1a;
const MUL: u8 = 0x1e;
const PLUS: u8 = 0x22;
const PLUS_UCONST: u8 = 0x23;
const SHL: u8 = 0x24;
const GE: u8 = 0x2a;
const LIT: u8 = 0x30;
const BREG: u8 = 0x70;
const BREGX: u8 = 0x92;

/// The tables of one function, which starts with its return address on top of the stack.
struct Module(Vec<u8>);

impl Module {
    const ENTRIES: usize = 20;

    fn of(instructions: &[u8]) -> Self {
        let word = |value: u64| (value as u32).to_ne_bytes();
        let record = |body: Vec<u8>| [&word(body.len() as u64)[..], &body].concat();
        // Addresses are relative, and slots are counted in units of -8.
        let header = [0, 0, 0, 0, 1, b'z', b'R', 0, 1, 0x78, RETURN_COLUMN, 1, 0x1b];
        let common = record([&header[..], &[DEF_CFA, SP, 8, OFFSET | RETURN_COLUMN, 1]].concat());
        let offset = (Self::ENTRIES + common.len()) as u64;
        let start = FUNCTION.wrapping_sub(INDEX + offset + 8);
        let fields = [common.len() as u64 + 4, start, FUNCTION_BYTES].map(word).concat();
        let entry = record([&fields[..], &[0], instructions].concat());
        let index = [16, 1, FUNCTION.wrapping_sub(INDEX), offset].map(word).concat();
        Self([vec![1, 0x1b, 0x03, 0x3b], index, common, entry, vec![0; 4]].concat())
    }

    fn in_place(&self, offset: u64) -> Option<Row> {
        let (index, entries) = self.0.split_at(Self::ENTRIES);
        let eh_frame = Mapped { address: INDEX + Self::ENTRIES as u64, bytes: entries };
        Tables { eh_frame_hdr: Mapped { address: INDEX, bytes: index }, eh_frame }
            .row_at(FUNCTION.wrapping_add(offset))
    }

    fn copied(&self, offset: u64) -> Option<Row> {
        let copy = copier(Mapped { address: INDEX, bytes: &self.0 });
        copied_row_at(&Window::<_, 512>::new(copy, u32::MAX), INDEX, FUNCTION.wrapping_add(offset))
    }

    #[track_caller]
    fn row(&self, offset: u64) -> Row {
        assert_eq!(self.in_place(offset), self.copied(offset));
        self.in_place(offset).unwrap()
    }
}

fn with_expression(operations: &[u8]) -> Module {
    Module::of(&[&[DEF_CFA_EXPRESSION, operations.len() as u8], operations].concat())
}

#[test]
fn a_prologue_has_a_row_for_each_step() {
    let push = [ADVANCE_LOC | 1, DEF_CFA_OFFSET, 16, OFFSET | FP, 2];
    let module = Module::of(&[&push[..], &[ADVANCE_LOC | 3, DEF_CFA, FP, 16]].concat());
    for (at, offsets, cfa, saved) in [
        (0, 0..1, (SP, 8), Place::Same),
        (3, 1..4, (SP, 16), Place::AtCfa(-16)),
        (4, 4..FUNCTION_BYTES, (FP, 16), Place::AtCfa(-16)),
    ] {
        let Row { start, end, rule } = module.row(at);
        assert_eq!(start - FUNCTION..end - FUNCTION, offsets);
        assert_eq!((rule.shape, (rule.cfa.base, rule.cfa.offset)), (Shape::Direct, cfa));
        assert_eq!((rule.return_address, rule.saved[0]), (Place::AtCfa(-8), saved));
    }
    for outside in [u64::MAX, FUNCTION_BYTES] {
        assert_eq!((module.in_place(outside), module.copied(outside)), (None, None));
    }
}

#[test]
fn an_undefined_return_address_is_the_outermost_frame() {
    assert_eq!(Module::of(&[UNDEFINED, RETURN_COLUMN]).row(0).rule.shape, Shape::Outermost);
}

#[test]
fn expressions_become_sums_of_registers() {
    let rule = with_expression(&[BREG + SP, 8, DEREF, PLUS_UCONST, 24]).row(0).rule;
    let loaded = Cfa { base: SP, offset: 8, addend: 24, ..Cfa::default() };
    assert_eq!((rule.shape, rule.cfa), (Shape::Indirect, loaded));
    let rule = with_expression(&[BREG + SP, 8, BREG + 9, 2, LIT + 8, MUL, PLUS]).row(0).rule;
    let indexed = Cfa { base: SP, index: 9, scale: 8, offset: 24, addend: 0 };
    assert_eq!((rule.shape, rule.cfa), (Shape::Direct, indexed));
    for too_much in [&[BREG + SP, 0, DEREF, DEREF][..], &[BREG + SP, 0, LIT + 15, AND], &[PLUS]] {
        assert_eq!(with_expression(too_much).row(0).rule.shape, Shape::Unsupported);
    }
}

#[test]
fn a_plts_rule_holds_for_one_address() {
    let has_pushed = [BREGX, PC as u8, 0, LIT + 15, AND, LIT + 11, GE];
    let module =
        with_expression(&[&[BREG + SP, 8], &has_pushed[..], &[LIT + 3, SHL, PLUS]].concat());
    for (at, height) in [(10, 8), (11, 16), (16, 8)] {
        let row = module.row(at);
        assert_eq!((row.end - row.start, row.rule.cfa.offset), (1, height));
    }
}

#[test]
fn an_entry_too_long_to_copy_gives_its_first_rows_and_no_wrong_one() {
    let rows =
        (0..4000).flat_map(|row| [ADVANCE_LOC | 1, DEF_CFA_OFFSET, 16 + 8 * (row % 7) as u8]);
    let module = Module::of(&Vec::from_iter(rows));
    for at in [1, 100, 200, 2700] {
        assert_eq!(module.row(at).rule.cfa.offset as u64, 16 + 8 * ((at - 1) % 7));
    }
    for at in (2700..2740).chain([3999]) {
        assert!(module.copied(at).is_none_or(|row| Some(row) == module.in_place(at)), "{at}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_instructions_give_the_same_row_both_ways(instructions in vec(any::<u8>(), 0..12), at in 0..40_u64) {
        let row = Module::of(&instructions).row(at);
        prop_assert!((row.start..row.end).contains(&(FUNCTION + at)));
    }

    #[test]
    fn damaged_tables_give_no_row_for_other_addresses(damage in vec(any::<(Index, u8)>(), 1..4)) {
        let mut module = with_expression(&[BREG + SP, 8, DEREF, PLUS_UCONST, 24]);
        damage.into_iter().for_each(|(place, byte)| *place.get_mut(&mut module.0) = byte);
        let row = module.copied(5);
        prop_assert!(row.is_none_or(|row| (row.start..row.end).contains(&(FUNCTION + 5))));
    }
}
