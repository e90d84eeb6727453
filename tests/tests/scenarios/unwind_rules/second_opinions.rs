//! Whole walks against framehop's, and the decoder against objdump's, on x86-64.

use super::{each_row, library, library_path, section, tables};
use framehop::Unwinder;
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use gimli::{CfaRule, RegisterRule, X86_64};
use libsampler::frame::Partial;
use libsampler::unwind::arch::{self, FP};
use libsampler::unwind::build::{self, Source};
use libsampler::unwind::derive::Simulation;
use libsampler::unwind::{
    Interval, Key, Mapped, Memory, Path, Registers, Rules, Stack, Step, Tables, Walker,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use scenarios::Scratch;

const STACK: Stack = Stack { bottom: 0x7000_0000, top: 0x7004_0000 };
const LARGEST_FRAME: i64 = 4096;
const DEEPEST: usize = 40;

/// A real call, and its frame as gimli describes it.
#[derive(Clone, Debug)]
struct Call {
    returns_to: u64,
    /// `None` where the frame pointer holds the frame.
    frame_bytes: Option<u64>,
    fp_slot: Option<i64>,
}

fn calls(file: &object::File) -> Vec<Call> {
    let (code, mut calls) = (section(file, ".text"), Vec::new());
    each_row(file, |reference| {
        let row = reference.row;
        let fp_slot = match row.register(X86_64::RBP) {
            Some(RegisterRule::Offset(slot)) => Some(slot),
            None => None,
            Some(_) => return,
        };
        let frame_bytes = match (row.cfa(), fp_slot) {
            (&CfaRule::RegisterAndOffset { register: X86_64::RSP, offset }, _)
                if (16..LARGEST_FRAME).contains(&offset) =>
            {
                Some(offset as u64)
            }
            (CfaRule::RegisterAndOffset { register: X86_64::RBP, offset: 16 }, Some(-16)) => None,
            _ => return,
        };
        // A function that passes an exception on saves rax, and has a rule of its own.
        if row.register(X86_64::RA) == Some(RegisterRule::Offset(-8))
            && row.register(X86_64::RAX).is_none()
        {
            let mut starts = row.start_address()..row.end_address().saturating_sub(5);
            let call = starts.find(|&start| code.array(start) == Some([0xe8]));
            calls.extend(call.map(|start| Call { returns_to: start + 5, frame_bytes, fp_slot }));
        }
    });
    calls
}

/// The stack of a fiber that has made these calls, outermost first, and its last registers.
fn lay_out(calls: &[Call]) -> (Vec<u8>, Registers) {
    let mut stack = vec![0x5a; (STACK.top - STACK.bottom) as usize];
    let mut write = |address: u64, word: u64| {
        stack[(address - STACK.bottom) as usize..][..8].copy_from_slice(&word.to_ne_bytes())
    };
    let (mut pc, mut sp, mut fp) = (0, STACK.top - 64, STACK.top - 32);
    for call in calls {
        write(sp - 8, pc);
        if let Some(slot) = call.fp_slot {
            write(sp.wrapping_add_signed(slot), fp);
            fp = if call.frame_bytes.is_some() { 0xbad } else { sp - 16 };
        }
        (pc, sp) = (call.returns_to, sp - call.frame_bytes.unwrap_or(256));
    }
    let mut registers = Registers::at(pc, sp);
    registers.set(FP, fp);
    (stack, registers)
}

struct Library<'a> {
    code: Mapped<'a>,
    tables: Tables<'a>,
}

impl Rules for Library<'_> {
    fn find(&self, key: Key, source: Source) -> Result<Interval, Partial> {
        let row = || self.tables.row_at(key.address());
        Ok(build::in_module(key, key.address(), source, Some(&self.code), row))
    }
}

fn framehop_for(eh_frame: Mapped) -> UnwinderX86_64<Vec<u8>> {
    let sections = framehop::ExplicitModuleSectionInfo {
        eh_frame_svma: Some(eh_frame.address..eh_frame.address + eh_frame.bytes.len() as u64),
        eh_frame: Some(eh_frame.bytes.to_vec()),
        ..Default::default()
    };
    let mut unwinder = UnwinderX86_64::new();
    unwinder.add_module(framehop::Module::new(String::new(), 0..u64::MAX, 0, sections));
    unwinder
}

#[test]
fn walks_through_real_functions_agree_with_framehop() {
    for name in ["libc.so.6", "libstdc++.so.6"] {
        let bytes = library(name);
        let file = object::File::parse(&*bytes).unwrap();
        let rules = &Library { code: section(&file, ".text"), tables: tables(&file) };
        let (framehop, calls) = (framehop_for(rules.tables.eh_frame), calls(&file));
        assert!(calls.len() > 1000 && calls.iter().any(|call| call.frame_bytes.is_none()));

        let config = Config { rng_seed: RngSeed::Fixed(1), source_file: None, ..Config::default() };
        let outcome = TestRunner::new(config).run(&vec(select(calls), 2..DEEPEST), |calls| {
            let (stack, top) = lay_out(&calls);
            let memory = &Mapped { address: STACK.bottom, bytes: &stack };
            let expected = Vec::from_iter(calls.iter().rev().skip(1).map(|call| call.returns_to));

            let mut path = Path::new(vec![Step::default(); DEEPEST], Vec::new());
            let ending = Walker { rules, memory, stack: Stack::default() }.walk(&mut path, &top);
            let ours = Vec::from_iter(path.steps().skip(1).map(|step| step.frame + 1));
            prop_assert_eq!((&ours, ending), (&expected, Ok(())));

            let registers = UnwindRegsX86_64::new(top.pc, top.sp(), top.get(FP).unwrap());
            let (mut cache, mut read) = (CacheX86_64::new(), |at| memory.word(at).ok_or(()));
            let mut frames = framehop.iter_frames(top.pc, registers, &mut cache, &mut read);
            let theirs = std::iter::from_fn(|| Some(frames.next().ok()??.address()));
            prop_assert_eq!(ours, Vec::from_iter(theirs.skip(1)));
            Ok(())
        });
        outcome.unwrap_or_else(|failure| panic!("{name}: {failure}"));
    }
}

/// libc has routines for every generation of vector instructions.
#[test]
fn instructions_have_the_lengths_that_objdump_finds() {
    let objdump = Scratch::default();
    let objdump = objdump.command("objdump").args(["-d", "-j", ".text", "--insn-width=15"]);
    let listing = objdump.arg(library_path("libc.so.6")).succeed().stdout;
    let mut compared = 0;
    for line in listing.lines() {
        let [_, hex, text] = *Vec::from_iter(line.split('\t')) else { continue };
        let bytes = hex.split_whitespace().map(|byte| u8::from_str_radix(byte, 16).unwrap());
        let bytes = Vec::from_iter(bytes);
        // objdump joins `fwait` to the instruction after it.
        if bytes[0] != 0x9b {
            let code = Mapped { address: 0, bytes: &[&bytes[..], &[0; 15]].concat() };
            let next = arch::simulate(&code, 0, &mut Simulation::default()).map(|(next, _)| next);
            assert_eq!(next, Some(bytes.len() as u64), "{hex} {text}");
            compared += 1;
        }
    }
    assert!(compared > 100_000, "only {compared} instructions");
}
