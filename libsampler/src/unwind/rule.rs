//! One rule for finding a caller, and how to apply it.

use crate::frame::Partial;
use crate::unwind::arch::{self, CALLEE_SAVED, REGISTERS, SP};

/// A rule and the addresses `start..end` for which it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    pub start: u64,
    pub end: u64,
    pub rule: Rule,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Rule {
    pub shape: Shape,
    pub cfa: Cfa,
    pub return_address: Place,
    /// `Same` means the CFA. Only code that switches stacks says otherwise.
    pub stack_pointer: Place,
    /// The caller's values of [`CALLEE_SAVED`].
    pub saved: [Place; CALLEE_SAVED.len()],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Shape {
    /// `CFA = base + index × scale + offset`
    Direct,
    /// As `Direct`, in a function that passes an exception on. Well before it jumps, it overwrites
    /// the registers that it saved with those of the frame where the exception lands.
    Throwing,
    /// `CFA = memory[base + index × scale + offset] + addend`, as in a realigned frame.
    Indirect,
    /// The kernel's signal frame lies at the stack pointer and holds every register.
    Signal,
    /// There is no caller.
    Outermost,
    /// A return address that no call pushed. Fibers start with one.
    WithoutCall,
    Missing,
    Unsupported,
}

/// The terms of the canonical frame address: the stack pointer just before the call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, packed)]
pub struct Cfa {
    pub base: u8,
    pub index: u8,
    /// 0 when there is no index.
    pub scale: u8,
    pub offset: i32,
    pub addend: i32,
}

/// Where the caller's value of a register is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Place {
    Same = 0,
    Unknown = 1,
    /// `memory[CFA + offset]`
    AtCfa(i16) = 2,
    /// `memory[register + offset]`
    AtRegister(u8, i16) = 3,
    InRegister(u8) = 4,
}

impl Place {
    /// Its own bytes, with zeros where a variant leaves some undefined.
    #[inline(always)]
    fn to_word(self) -> u32 {
        let (tag, register, offset) = match self {
            Self::Same => (0, 0, 0),
            Self::Unknown => (1, 0, 0),
            Self::AtCfa(offset) => (2, 0, offset),
            Self::AtRegister(register, offset) => (3, register, offset),
            Self::InRegister(register) => (4, register, 0),
        };
        let [first, second] = offset.to_ne_bytes();
        u32::from_ne_bytes([tag, register, first, second])
    }
}

/// A frame's general registers, by DWARF number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers {
    pub pc: u64,
    pub values: [u64; REGISTERS],
    /// One bit for each value that is known.
    pub known: u32,
}

impl Registers {
    /// A frame of which nothing else is known.
    pub fn at(pc: u64, sp: u64) -> Self {
        let mut registers = Self { pc, values: [0; REGISTERS], known: 0 };
        registers.set(SP, sp);
        registers
    }

    pub fn get(&self, register: u8) -> Result<u64, Partial> {
        let value = self.values.get(usize::from(register));
        value.filter(|_| self.known >> register & 1 != 0).copied().ok_or(Partial::UnknownRegister)
    }

    pub fn set(&mut self, register: u8, value: u64) {
        self.values[usize::from(register) % REGISTERS] = value;
        self.known |= 1 << register;
    }

    pub fn sp(&self) -> u64 {
        self.values[SP as usize]
    }
}

impl Rule {
    pub const WORDS: usize = size_of::<Self>() / size_of::<u32>();

    /// Its own bytes, all of them defined, so that threads can share it through atomic words.
    #[inline(always)]
    pub fn to_words(&self) -> [u32; Self::WORDS] {
        let Cfa { base, index, scale, offset, addend } = self.cfa;
        let mut words = [0; Self::WORDS];
        words[..5].copy_from_slice(&[
            u32::from_ne_bytes([self.shape as u8, base, index, scale]),
            offset as u32,
            addend as u32,
            self.return_address.to_word(),
            self.stack_pointer.to_word(),
        ]);
        for (word, place) in words[5..].iter_mut().zip(&self.saved) {
            *word = place.to_word();
        }
        words
    }

    /// # Safety
    /// The words must be a result of [`Self::to_words`].
    #[inline(always)]
    pub unsafe fn from_words(words: [u32; Self::WORDS]) -> Self {
        // SAFETY: the caller's promise, and the `repr` of every part.
        unsafe { core::mem::transmute(words) }
    }

    /// A rule that has nothing but its shape.
    pub const fn of(shape: Shape) -> Self {
        Self {
            shape,
            cfa: Cfa { base: SP, index: 0, scale: 0, offset: 0, addend: 0 },
            return_address: Place::Unknown,
            stack_pointer: Place::Same,
            saved: [Place::Same; CALLEE_SAVED.len()],
        }
    }

    /// The place `offset` bytes from the CFA. In a huge frame it is near the base register instead.
    pub fn place_at(&self, offset: i64) -> Place {
        if let Ok(near) = offset.try_into() {
            return Place::AtCfa(near);
        }
        match offset.wrapping_add(self.cfa.offset.into()).try_into() {
            Ok(near) if self.shape == Shape::Direct && self.cfa.scale == 0 => {
                Place::AtRegister(self.cfa.base, near)
            }
            _ => Place::Unknown,
        }
    }

    pub fn saves_registers(&self) -> bool {
        self.saved.iter().any(|place| matches!(place, Place::AtCfa(_)))
    }

    /// How far above the stack pointer the frame pointer and the return address are saved as a pair.
    pub fn frame_record(&self) -> Option<i64> {
        let (Shape::Direct, SP, [Place::AtCfa(slot), ..]) = (self.shape, self.cfa.base, self.saved)
        else {
            return None;
        };
        (self.cfa.scale == 0 && self.return_address == Place::AtCfa(slot.wrapping_add(8)))
            .then_some(i64::from(self.cfa.offset) + i64::from(slot))
    }

    /// The caller's registers. `read` gives the word at an address, if that is safe to read.
    pub fn apply(
        &self,
        frame: &Registers,
        mut read: impl FnMut(u64) -> Option<u64>,
    ) -> Result<Registers, Partial> {
        let mut load = |address: u64| read(address).ok_or(Partial::UnreadableStack);
        let Cfa { base, index, scale, offset, addend } = self.cfa;
        let sum = || -> Result<u64, Partial> {
            let scaled = if scale == 0 { 0 } else { frame.get(index)?.wrapping_mul(scale.into()) };
            Ok(frame.get(base)?.wrapping_add(scaled).wrapping_add_signed(offset.into()))
        };
        let cfa = match self.shape {
            Shape::Direct | Shape::Throwing => sum()?,
            Shape::Indirect => load(sum()?)?.wrapping_add_signed(addend.into()),
            Shape::Signal => return arch::interrupted_registers(frame.sp(), load),
            Shape::Unsupported => return Err(Partial::UnsupportedRule),
            Shape::Outermost | Shape::WithoutCall | Shape::Missing => return Err(Partial::NoRule),
        };
        let mut fetch = |place: Place, same: Result<u64, Partial>| match place {
            Place::Same => same,
            Place::Unknown => Err(Partial::UnknownRegister),
            Place::AtCfa(offset) => load(cfa.wrapping_add_signed(offset.into())),
            Place::AtRegister(base, offset) => {
                load(frame.get(base)?.wrapping_add_signed(offset.into()))
            }
            Place::InRegister(register) => frame.get(register),
        };
        let pc = arch::plain_address(fetch(self.return_address, Err(Partial::NoProgress))?);
        let mut caller = Registers::at(pc, fetch(self.stack_pointer, Ok(cfa))?);
        for (register, place) in CALLEE_SAVED.into_iter().zip(self.saved) {
            if let Ok(value) = fetch(place, frame.get(register)) {
                caller.set(register, value);
            }
        }
        Ok(caller)
    }
}
