//! Turns the row of `.eh_frame` that covers an address into a rule, in fixed storage.

use super::copied_entry::{INDEX_FORMAT, INDEX_START};
use super::expression::{Sum, evaluate};
use super::plain_entry::plain_row_at;
use super::{Cfa, Mapped, Place, Row, Rule, Shape};
use crate::cycles::prefetch;
use crate::unwind::arch::{self, CALLEE_SAVED, REGISTERS, SP};
use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, NativeEndian, Register, RegisterRule,
    UnwindContext, UnwindContextStorage, UnwindExpression, UnwindSection, UnwindTableRow,
};

pub(super) type Section<'a> = EhFrame<EndianSlice<'a, NativeEndian>>;

/// Room for a signal trampoline's rules, or for a function that saves its vector registers too.
const RULES_PER_ROW: usize = if REGISTERS > 16 { 48 } else { 32 };

/// Into how many parts each step of a search divides the index.
const WAYS: usize = 8;

struct Storage;

impl UnwindContextStorage<usize> for Storage {
    type Rules = [(Register, RegisterRule<usize>); RULES_PER_ROW];
    type Stack = [UnwindTableRow<usize, Self>; 4];
}

/// A module's unwind tables.
#[derive(Clone, Copy)]
pub struct Tables<'a> {
    pub eh_frame_hdr: Mapped<'a>,
    /// It may run on past the section's end.
    pub eh_frame: Mapped<'a>,
}

impl Tables<'_> {
    /// Where `.eh_frame` begins and where its last entry does, according to `.eh_frame_hdr`.
    pub fn locate(eh_frame_hdr: Mapped) -> Option<(u64, u64)> {
        let bases = BaseAddresses::default().set_eh_frame_hdr(eh_frame_hdr.address);
        let header = EhFrameHdr::new(eh_frame_hdr.bytes, NativeEndian).parse(&bases, 8).ok()?;
        let start = header.eh_frame_ptr().direct().ok()?;
        // Every linker writes pairs of 32-bit offsets after 12 bytes. The result is only a hint.
        let (pairs, _) = eh_frame_hdr.bytes.get(INDEX_START..)?.as_chunks::<8>();
        let last = pairs.iter().map(|&[_, _, _, _, entry @ ..]| i32::from_ne_bytes(entry)).max()?;
        Some((start, eh_frame_hdr.address.wrapping_add_signed(last.into())))
    }

    /// Starts to fetch what any search needs: the index's header and first level, and the parts that
    /// entries have in common, which come early.
    #[inline(always)]
    pub fn prefetch(&self) {
        let index = self.eh_frame_hdr.bytes;
        let step = (index.len().saturating_sub(INDEX_START) / 8).div_ceil(WAYS) * 8;
        let first = index.as_ptr().wrapping_add(INDEX_START);
        (0..WAYS).for_each(|way| prefetch(first.wrapping_add(way * step)));
        (0..4).for_each(|line| prefetch(self.eh_frame.bytes.as_ptr().wrapping_add(64 * line)));
    }

    /// `None` if no entry covers the address.
    #[inline(always)]
    pub fn row_at(&self, address: u64) -> Option<Row> {
        self.plain_row_at(address).or_else(|| self.any_row_at(address))
    }

    /// Only for an ordinary function.
    #[inline(always)]
    pub fn plain_row_at(&self, address: u64) -> Option<Row> {
        let Self { eh_frame_hdr: index, eh_frame: section } = self;
        let (&[format, _, count], pairs) = index.bytes.as_chunks().0.split_first_chunk()?;
        let pairs = pairs.as_chunks().0.get(..u32::from_ne_bytes(count) as usize);
        let pointer = |field| index.address.wrapping_add_signed(i32::from_ne_bytes(field).into());
        let pairs = pairs.filter(|_| format == INDEX_FORMAT)?;
        let entry = pointer(last_of(pairs, |&[start, _]| pointer(start) <= address)?[1]);
        let from = |start: u64| section.bytes.get(start.wrapping_sub(section.address) as usize..);
        let distance = u32::from_ne_bytes(*from(entry)?.get(4..)?.first_chunk()?);
        let common = from(entry.wrapping_add(4).wrapping_sub(distance.into()))?;
        plain_row_at(common, from(entry)?, entry, address)
    }

    #[cold]
    #[inline(never)]
    pub fn any_row_at(&self, address: u64) -> Option<Row> {
        let bases = BaseAddresses::default()
            .set_eh_frame_hdr(self.eh_frame_hdr.address)
            .set_eh_frame(self.eh_frame.address);
        let header =
            EhFrameHdr::new(self.eh_frame_hdr.bytes, NativeEndian).parse(&bases, 8).ok()?;
        let mut section = EhFrame::new(self.eh_frame.bytes, NativeEndian);
        section.set_vendor(crate::unwind::arch::DWARF_VENDOR);
        let entry = header
            .table()?
            .fde_for_address(&section, &bases, address, Section::cie_from_offset)
            .ok()?;
        Some(Row::of_entry(&section, &bases, &entry, address))
    }
}

/// The last item that is early, or else the first. Each step reads several, so that their cache
/// misses overlap.
#[inline(always)]
fn last_of<T>(mut items: &[T], is_early: impl Fn(&T) -> bool) -> Option<&T> {
    while items.len() > 1 {
        let step = items.len().div_ceil(WAYS);
        let passed = items.iter().step_by(step).skip(1).filter(|it| is_early(it)).count();
        items = items.chunks(step).nth(passed)?;
    }
    items.first()
}

impl Row {
    /// The entry must cover the address.
    #[inline(always)]
    pub fn of_entry<'a>(
        section: &Section<'a>,
        bases: &BaseAddresses,
        entry: &gimli::FrameDescriptionEntry<EndianSlice<'a, NativeEndian>>,
        address: u64,
    ) -> Self {
        let mut context = UnwindContext::<usize, Storage>::new_in();
        let Ok(row) = entry.unwind_info_for_address(section, bases, &mut context, address) else {
            return Row { start: address, end: address + 1, rule: Rule::of(Shape::Unsupported) };
        };
        let mut translator = Translator { section, row, address, depends_on_pc: false };
        let rule = match row.cfa() {
            CfaRule::Expression(_) if entry.is_signal_trampoline() => Some(Rule::of(Shape::Signal)),
            _ => translator.rule(entry.cie().return_address_register()),
        };
        let (start, end) = match translator.depends_on_pc {
            true => (address, address + 1),
            false => (row.start_address(), row.end_address().min(entry.end_address())),
        };
        Row { start, end, rule: rule.unwrap_or(Rule::of(Shape::Unsupported)) }
    }
}

struct Translator<'a> {
    section: &'a Section<'a>,
    row: &'a UnwindTableRow<usize, Storage>,
    address: u64,
    /// A PLT's one rule works out the CFA from the program counter.
    depends_on_pc: bool,
}

impl Translator<'_> {
    fn rule(&mut self, return_column: Register) -> Option<Rule> {
        if self.row.register(return_column) == Some(RegisterRule::Undefined) {
            return Some(Rule::of(Shape::Outermost));
        }
        let (shape, cfa) = match *self.row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                let (base, offset) = (general(register)?, offset.try_into().ok()?);
                (Shape::Direct, Cfa { base, offset, ..Cfa::default() })
            }
            CfaRule::Expression(expression) => self.evaluate(expression)?.as_cfa()?,
        };
        let mut rule = Rule { cfa, ..Rule::of(shape) };
        rule.return_address = match self.place(&rule, return_column) {
            // Where there is a link register, the return address starts out in it.
            Place::Same => Place::InRegister(general(return_column)?),
            Place::Unknown => return None,
            place => place,
        };
        rule.stack_pointer = self.place(&rule, Register(SP.into()));
        rule.saved = CALLEE_SAVED.map(|register| self.place(&rule, Register(register.into())));
        let is_saved = |number| self.row.register(Register(number)).is_some();
        if shape == Shape::Direct && arch::overwrites_saved_registers(is_saved) {
            rule.shape = Shape::Throwing;
        }
        Some(rule)
    }

    fn place(&mut self, rule: &Rule, register: Register) -> Place {
        match self.row.register(register) {
            None | Some(RegisterRule::SameValue) => Some(Place::Same),
            Some(RegisterRule::ValOffset(0)) if register.0 == SP.into() => Some(Place::Same),
            Some(RegisterRule::Offset(offset)) => Some(rule.place_at(offset)),
            Some(RegisterRule::Register(other)) => general(other).map(Place::InRegister),
            Some(RegisterRule::Expression(address)) => {
                self.evaluate(address).and_then(Sum::as_place)
            }
            Some(_) => None,
        }
        .unwrap_or(Place::Unknown)
    }

    fn evaluate(&mut self, expression: UnwindExpression<usize>) -> Option<Sum> {
        evaluate(expression.get(self.section).ok()?, || {
            self.depends_on_pc = true;
            self.address
        })
    }
}

fn general(register: Register) -> Option<u8> {
    (usize::from(register.0) < REGISTERS).then_some(register.0 as u8)
}
