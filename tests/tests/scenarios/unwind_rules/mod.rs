//! Our rules and our walker against gimli, framehop and objdump, on real libraries.

#[cfg(target_arch = "x86_64")]
mod second_opinions;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, EhFrame, EvaluationResult, NativeEndian, Register,
    RegisterRule, UnwindSection,
};
use libsampler::unwind::arch::{CALLEE_SAVED, PC, REGISTERS, SP};
use libsampler::unwind::derive::derive_row;
use libsampler::unwind::{Mapped, Registers, Shape, Tables, copied_row_at};
use object::{Object, ObjectSection};
use scenarios::Scratch;

type Reader<'a> = gimli::EndianSlice<'a, NativeEndian>;
type TableRow = gimli::UnwindTableRow<usize>;

fn library_path(name: &str) -> String {
    let found = Scratch::default().command("cc").arg(format!("-print-file-name={name}")).succeed();
    found.stdout.trim().to_owned()
}

fn library(name: &str) -> Vec<u8> {
    std::fs::read(library_path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

fn tables<'a>(file: &object::File<'a>) -> Tables<'a> {
    Tables { eh_frame_hdr: section(file, ".eh_frame_hdr"), eh_frame: section(file, ".eh_frame") }
}

fn section<'a>(file: &object::File<'a>, name: &str) -> Mapped<'a> {
    let section = file.section_by_name(name).unwrap();
    Mapped { address: section.address(), bytes: section.data().unwrap() }
}

/// Every address and every register has a value of its own, so a wrong rule cannot give the right caller.
fn memory(address: u64) -> u64 {
    address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24
}

fn registers(pc: u64) -> Registers {
    Registers {
        pc,
        values: std::array::from_fn(|register| memory(register as u64 + 1)),
        known: u32::MAX,
    }
}

struct Reference<'a> {
    section: &'a EhFrame<Reader<'a>>,
    entry: &'a gimli::FrameDescriptionEntry<Reader<'a>>,
    row: &'a TableRow,
}

impl Reference<'_> {
    fn register(pc: u64, register: Register) -> Option<u64> {
        if register.0 == PC {
            Some(pc)
        } else {
            registers(pc).values.get(usize::from(register.0)).copied()
        }
    }

    fn evaluate(
        &self,
        pc: u64,
        expression: gimli::UnwindExpression<usize>,
        cfa: Option<u64>,
    ) -> u64 {
        let mut evaluation =
            expression.get(self.section).unwrap().evaluation(self.entry.cie().encoding());
        cfa.inspect(|&cfa| evaluation.set_initial_value(cfa));
        let mut state = evaluation.evaluate().unwrap();
        loop {
            state = match state {
                EvaluationResult::Complete => {
                    return evaluation.value_result().unwrap().to_u64(u64::MAX).unwrap();
                }
                EvaluationResult::RequiresMemory { address, .. } => {
                    evaluation.resume_with_memory(gimli::Value::Generic(memory(address)))
                }
                EvaluationResult::RequiresRegister { register, .. } => evaluation
                    .resume_with_register(gimli::Value::Generic(
                        Self::register(pc, register).unwrap(),
                    )),
                other => panic!("{other:?}"),
            }
            .unwrap();
        }
    }

    fn cfa(&self, pc: u64) -> u64 {
        match *self.row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                Self::register(pc, register).unwrap().wrapping_add_signed(offset)
            }
            CfaRule::Expression(expression) => self.evaluate(pc, expression, None),
        }
    }

    fn callers(&self, pc: u64, register: Register) -> Option<u64> {
        let cfa = self.cfa(pc);
        match self.row.register(register) {
            None if register.0 == u16::from(SP) => Some(cfa),
            None | Some(RegisterRule::SameValue) => Self::register(pc, register),
            Some(RegisterRule::Offset(offset)) => Some(memory(cfa.wrapping_add_signed(offset))),
            Some(RegisterRule::ValOffset(offset)) => Some(cfa.wrapping_add_signed(offset)),
            Some(RegisterRule::Register(other)) => {
                Self::register(pc, other).filter(|_| usize::from(other.0) < REGISTERS)
            }
            Some(RegisterRule::Expression(address)) => {
                Some(memory(self.evaluate(pc, address, Some(cfa))))
            }
            Some(_) => None,
        }
    }

    fn return_address(&self, pc: u64) -> Option<u64> {
        self.callers(pc, self.entry.cie().return_address_register())
    }
}

fn each_row(file: &object::File, mut visit: impl FnMut(&Reference)) {
    let mapped = section(file, ".eh_frame");
    let mut section = EhFrame::new(mapped.bytes, NativeEndian);
    section.set_vendor(libsampler::unwind::arch::DWARF_VENDOR);
    let bases = BaseAddresses::default().set_eh_frame(mapped.address);
    let (mut entries, mut context) = (section.entries(&bases), gimli::UnwindContext::new());
    while let Some(entry) = entries.next().unwrap() {
        let CieOrFde::Fde(entry) = entry else { continue };
        let entry = entry.parse(EhFrame::cie_from_offset).unwrap();
        let mut rows = entry.rows(&section, &bases, &mut context).unwrap();
        while let Some(row) = rows.next_row().unwrap() {
            if row.start_address() < row.end_address().min(entry.end_address()) {
                visit(&Reference { section: &section, entry: &entry, row });
            }
        }
    }
}

fn agrees_with_gimli(name: &str) {
    let bytes = library(name);
    let file = object::File::parse(&*bytes).unwrap();
    let tables = tables(&file);
    // In these libraries, the segment that holds the tables has its offset in the file as its address.
    let image = Mapped { address: 0, bytes: &bytes };
    let mut compared = 0;
    each_row(&file, |reference| {
        let (start, end) = (
            reference.row.start_address(),
            reference.row.end_address().min(reference.entry.end_address()),
        );
        // An expression may depend on the address, as a PLT's does.
        let is_expression = matches!(reference.row.cfa(), CfaRule::Expression(_));
        let stride = if is_expression { 1 } else { (end - start - 1).max(1) as usize };
        for pc in (start..end).step_by(stride) {
            let row = tables.row_at(pc).unwrap_or_else(|| panic!("no row at {pc:#x}"));
            assert_eq!(tables.any_row_at(pc), Some(row), "{pc:#x}");
            if pc + 1 == reference.entry.end_address() {
                assert_eq!(copied_row_at(&image, tables.eh_frame_hdr.address, pc), Some(row));
            }
            assert!(
                start <= row.start && row.start <= pc && pc < row.end && row.end <= end,
                "{pc:#x}: {row:x?}"
            );
            let Some(return_address) = reference.return_address(pc) else {
                assert_eq!(row.rule.shape, Shape::Outermost, "{pc:#x}");
                continue;
            };
            let caller = row.rule.apply(&registers(pc), |address| Some(memory(address)));
            let caller =
                caller.unwrap_or_else(|reason| panic!("{pc:#x}: {reason:?} from {row:x?}"));
            assert_eq!(caller.pc, return_address, "{pc:#x}: {row:x?}");
            for register in CALLEE_SAVED.into_iter().chain([SP]) {
                assert_eq!(
                    caller.get(register).ok(),
                    reference.callers(pc, Register(register.into())),
                    "register {register} at {pc:#x}"
                );
            }
            compared += 1;
        }
    });
    assert!(compared > 10_000, "only {compared} addresses");
}

#[test]
fn libc_agrees_with_gimli() {
    agrees_with_gimli("libc.so.6");
}

#[test]
fn libstdcxx_agrees_with_gimli() {
    agrees_with_gimli("libstdc++.so.6");
}

/// Its assembly is full of rules that are expressions.
#[test]
fn libcrypto_agrees_with_gimli() {
    agrees_with_gimli("libcrypto.so");
}

/// Compiled code has tables to check against, though it is harder than assembly: much of it never
/// returns, or leaves through a switch.
#[test]
fn rules_derived_from_instructions_agree_with_tables() {
    for name in ["libc.so.6", "libm.so.6"] {
        let bytes = library(name);
        let file = object::File::parse(&*bytes).unwrap();
        let code = section(&file, ".text");
        let (mut rows, mut right, mut uncompared, mut wrong) = (0, 0, 0, Vec::new());
        each_row(&file, |reference| {
            let pc = reference.row.start_address();
            let CfaRule::RegisterAndOffset { register, .. } = *reference.row.cfa() else { return };
            if register.0 != u16::from(SP)
                || !(code.address..code.address + code.bytes.len() as u64).contains(&pc)
            {
                return;
            }
            rows += 1;
            let Some(row) = derive_row(&code, pc, false, 16_384) else { return };
            let caller = row.rule.apply(&registers(pc), |address| Some(memory(address))).unwrap();
            // A frame pointer's rule is as good, but cannot be compared on made-up registers.
            if row.rule.cfa.base != SP {
                uncompared += 1;
            } else if (caller.sp(), Some(caller.pc))
                == (reference.cfa(pc), reference.return_address(pc))
            {
                right += 1;
            } else {
                wrong.push(pc);
            }
        });
        println!(
            "{name}: {rows} rows, {right} right, {uncompared} uncompared, {} wrong",
            wrong.len()
        );
        assert!(right * 10 > rows * 9, "{name}: only {right} of {rows} derived");
        assert!(wrong.len() * 2000 < rows, "{name}: of {rows}, wrong at {wrong:x?}");
    }
}
