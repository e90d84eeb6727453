//! A made-up program, which lays out its frames as compiled code would and knows their rules.

use libsampler::frame::Partial;
use libsampler::unwind::arch::{CALLEE_SAVED, FP, REGISTERS, SP, interrupted_registers};
use libsampler::unwind::build::Source;
use libsampler::unwind::{
    Cfa, Interval, Key, Mapped, Path, Place, Registers, Rule, Rules, Shape, Stack, Step, Walker,
};
use std::cell::Cell;

pub const STACK: Stack = Stack { bottom: 0x7000_0000, top: 0x7001_0000 };
/// A callee-saved register that no compact rule follows.
pub const OTHER: u8 = CALLEE_SAVED[1];
const JUNK: u64 = 0x0bad_0bad_0bad;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    Start,
    Small,
    Large,
    /// It saves the frame pointer and [`OTHER`], and uses both for data.
    Saving,
    OnFramePointer,
    OnOtherRegister,
    Realigned,
    SignalReturn,
}

use Function::*;

pub const CALLED: [Function; 7] =
    [Small, Large, Saving, OnFramePointer, OnOtherRegister, Realigned, SignalReturn];

impl Function {
    /// Each function has one instruction that matters, which also names its frame.
    pub fn address(self) -> u64 {
        0x40_0010 + 0x1000 * self as u64
    }

    pub fn rule(self) -> Rule {
        let based = |shape, base, offset, saved: &[Place]| {
            let cfa = Cfa { base, offset, ..Cfa::default() };
            let mut rule = Rule { cfa, return_address: Place::AtCfa(-8), ..Rule::of(shape) };
            rule.saved[..saved.len()].copy_from_slice(saved);
            rule
        };
        match self {
            Start => Rule::of(Shape::Outermost),
            Small => based(Shape::Direct, SP, 16, &[]),
            Large => based(Shape::Direct, SP, 160, &[]),
            Saving => based(Shape::Direct, SP, 32, &[Place::AtCfa(-16), Place::AtCfa(-24)]),
            OnFramePointer => based(Shape::Direct, FP, 16, &[Place::AtCfa(-16)]),
            OnOtherRegister => based(Shape::Direct, OTHER, 16, &[Place::Same, Place::AtCfa(-16)]),
            Realigned => based(Shape::Indirect, FP, -8, &[Place::AtRegister(FP, 0)]),
            SignalReturn => Rule::of(Shape::Signal),
        }
    }
}

/// A function, and the units of 16 bytes by which its frame grows where its size can vary.
pub type Call = (Function, u64);

/// What earlier calls wrote stays in its stack, as in a real one.
pub struct Thread {
    bytes: Vec<u8>,
    pub registers: Registers,
    /// The true path, innermost first.
    pub frames: Vec<u64>,
    /// Where each frame keeps its caller's address.
    pub return_slots: Vec<u64>,
}

impl Thread {
    pub fn running(calls: &[Call]) -> Self {
        let bytes = vec![0; (STACK.top - STACK.bottom) as usize];
        let (frames, return_slots) = Default::default();
        let mut thread = Self { bytes, registers: Registers::at(0, 0), frames, return_slots };
        thread.run(calls);
        thread
    }

    /// Returns to its start, and makes these calls.
    pub fn run(&mut self, calls: &[Call]) {
        self.registers = Registers { pc: Start.address(), values: [JUNK; REGISTERS], known: !0 };
        self.registers.set(SP, STACK.top - 64);
        (self.frames, self.return_slots) = (vec![Start.address()], Vec::new());
        calls.iter().for_each(|&call| self.call(call));
    }

    fn call(&mut self, (function, growth): Call) {
        let old = self.registers;
        let (cfa, fp, other) = (old.sp(), old.get(FP).unwrap(), old.get(OTHER).unwrap());
        let (grown, mut return_slot) = (cfa - 64 - 16 * growth, cfa - 8);
        self.write(return_slot, old.pc + 1);
        let mut save = |slot, value, register, new| {
            self.write(slot, value);
            self.registers.set(register, new);
        };
        let sp = match function {
            Start | Small | Large => cfa - function.rule().cfa.offset as u64,
            Saving => {
                save(cfa - 16, fp, FP, JUNK);
                save(cfa - 24, other, OTHER, JUNK);
                cfa - 32
            }
            OnFramePointer => {
                save(cfa - 16, fp, FP, cfa - 16);
                grown
            }
            OnOtherRegister => {
                save(cfa - 16, other, OTHER, cfa - 16);
                grown
            }
            Realigned => {
                save(grown, fp, FP, grown);
                self.write(grown - 8, cfa);
                grown - 16
            }
            SignalReturn => {
                let sp = grown - 1024;
                let slots = interrupted_registers(sp, Ok).unwrap();
                slots.values.into_iter().zip(old.values).for_each(|(at, it)| self.write(at, it));
                return_slot = slots.pc;
                self.write(return_slot, old.pc);
                self.registers.values = [JUNK; REGISTERS];
                sp
            }
        };
        self.registers.pc = function.address();
        self.registers.set(SP, sp);
        self.frames.insert(0, function.address());
        self.return_slots.insert(0, return_slot);
    }

    pub fn write(&mut self, address: u64, word: u64) {
        self.bytes[(address - STACK.bottom) as usize..][..8].copy_from_slice(&word.to_ne_bytes());
    }

    pub fn walk(&self, rules: &impl Rules, path: &mut Path<Vec<Step>>) -> Walked {
        self.walk_within(STACK, rules, path)
    }

    pub fn walk_within(
        &self,
        stack: Stack,
        rules: &impl Rules,
        path: &mut Path<Vec<Step>>,
    ) -> Walked {
        let memory = &Mapped { address: STACK.bottom, bytes: &self.bytes };
        let ending = Walker { rules, memory, stack }.walk(path, &self.registers);
        (path.steps().map(|step| step.frame).collect(), ending)
    }
}

/// The frames, innermost first, and how the walk ended.
pub type Walked = (Vec<u64>, Result<(), Partial>);

pub fn path_for(frames: usize) -> Path<Vec<Step>> {
    Path::new(vec![Step::default(); frames], vec![Step::default(); frames])
}

/// The program's true rules. Any other address follows no call.
#[derive(Default)]
pub struct TrueRules {
    pub lookups: Cell<usize>,
}

impl Rules for TrueRules {
    fn find(&self, key: Key, _: Source) -> Result<Interval, Partial> {
        self.lookups.update(|count| count + 1);
        let function = CALLED.into_iter().chain([Start]).find(|it| it.address() == key.address());
        let rule = function.map_or(Rule::of(Shape::WithoutCall), Function::rule);
        Ok(Interval::single(key, key.address(), rule))
    }
}
