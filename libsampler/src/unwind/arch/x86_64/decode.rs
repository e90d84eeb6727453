//! Decodes as much of an instruction as following the stack needs: its length, its operands and
//! the general registers that it overwrites. Registers have their hardware numbers here.

pub const LONGEST: usize = 15;

const RAX: u16 = 1;
const RCX: u16 = 2;
const RDX: u16 = 4;
const RBX: u16 = 8;
const RSI_RDI: u16 = 0xc0;
const R11: u16 = 0x800;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Map {
    Primary,
    /// After `0F`.
    Secondary,
    /// After `0F 38`, and EVEX's half-precision maps.
    Third,
    /// After `0F 3A`.
    ThirdWithImmediate,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    None,
    Register(u8),
    /// `offset(%base)`
    Memory {
        base: u8,
        offset: i32,
    },
    /// `offset(%rip)`
    Global,
    /// With an index or a segment.
    OtherMemory,
}

/// `offset(%base, %index, 1 << shift)`
#[derive(Clone, Copy)]
pub struct Address {
    pub base: Option<u8>,
    pub index: Option<u8>,
    pub shift: u8,
    pub offset: i32,
}

#[derive(Clone, Copy)]
pub struct Instruction {
    pub len: usize,
    pub map: Map,
    pub opcode: u8,
    /// The REX prefix, or its bits from VEX or EVEX; 0 if there is none.
    rex: u8,
    repeat: bool,
    vector: bool,
    /// ModRM's register or opcode extension, or else the register in the opcode.
    pub reg: u8,
    pub operand: Operand,
    /// Of an operand in memory that the general registers locate.
    pub address: Option<Address>,
    pub immediate: i64,
}

struct Bytes<'a>(&'a [u8]);

impl Bytes<'_> {
    fn next(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn signed(&mut self, len: usize) -> Option<i64> {
        let field = self.0.split_off(..len)?;
        let sign = field.last().map_or(0, |&top| i64::from(top as i8) >> 8);
        Some(field.iter().rev().fold(sign, |value, &byte| value << 8 | i64::from(byte)))
    }

    fn operand(&mut self, modrm: u8, rex: u8) -> Option<(Operand, Option<Address>)> {
        let (mode, mut low) = (modrm >> 6, modrm & 7);
        if mode == 3 {
            return Some((Operand::Register(low | (rex & 1) << 3), None));
        }
        let (has_sib, mut index, mut shift) = (low == 4, None, 0);
        if has_sib {
            let sib = self.next()?;
            index = Some(sib >> 3 & 7 | (rex & 2) << 2).filter(|&it| it != 4);
            (low, shift) = (sib & 7, sib >> 6);
        }
        let base = (mode != 0 || low != 5).then_some(low | (rex & 1) << 3);
        let offset = self.signed(if base.is_none() || mode == 2 { 4 } else { mode.into() })? as i32;
        let address = Some(Address { base, index, shift, offset });
        Some(match (base, index) {
            (None, _) if !has_sib => (Operand::Global, None),
            (Some(base), None) => (Operand::Memory { base, offset }, address),
            _ => (Operand::OtherMemory, address),
        })
    }
}

impl Instruction {
    pub fn decode(code: &[u8]) -> Option<Self> {
        let mut bytes = Bytes(code);
        let (mut rex, mut narrow, mut repeat, mut segment) = (0, false, false, false);
        let first = loop {
            match bytes.next()? {
                0x66 => narrow = true,
                0xf3 => repeat = true,
                0x64 | 0x65 => segment = true,
                0x26 | 0x2e | 0x36 | 0x3e | 0x67 | 0xf0 | 0xf2 => {}
                prefix @ 0x40..=0x4f => rex = prefix,
                first => break first,
            }
        };
        let vector = matches!(first, 0x62 | 0xc4 | 0xc5);
        let (map, opcode) = match first {
            0x0f => match bytes.next()? {
                0x38 => (Map::Third, bytes.next()?),
                0x3a => (Map::ThirdWithImmediate, bytes.next()?),
                opcode => (Map::Secondary, opcode),
            },
            _ if vector => {
                let fields = bytes.next()?;
                let (map, inverted, last) = match first {
                    0xc5 => (1, fields | 0x60, fields & 0x7f),
                    _ => (fields & 7, fields, bytes.next()?),
                };
                bytes.signed(usize::from(first == 0x62))?;
                (rex, repeat) = (0x40 | last >> 7 << 3 | !inverted >> 5, last & 3 == 2);
                let map = match map {
                    1 => Map::Secondary,
                    2 | 5 | 6 => Map::Third,
                    3 => Map::ThirdWithImmediate,
                    _ => return None,
                };
                (map, bytes.next()?)
            }
            // Invalid in 64-bit mode, or APX's prefix.
            0x06
            | 0x07
            | 0x0e
            | 0x16
            | 0x17
            | 0x1e
            | 0x1f
            | 0x27
            | 0x2f
            | 0x37
            | 0x3f
            | 0x60
            | 0x61
            | 0x82
            | 0x9a
            | 0xce
            | 0xd4..=0xd6
            | 0xea => return None,
            _ => (Map::Primary, first),
        };
        let (reg, operand, address) = if has_modrm(map, opcode) {
            let modrm = bytes.next()?;
            let (operand, address) = bytes.operand(modrm, rex)?;
            let in_segment = segment && !matches!(operand, Operand::Register(_));
            (
                modrm >> 3 & 7 | (rex & 4) << 1,
                if in_segment { Operand::OtherMemory } else { operand },
                address.filter(|_| !in_segment),
            )
        } else {
            (opcode & 7 | (rex & 1) << 3, Operand::None, None)
        };
        let mut decoded =
            Self { len: 0, map, opcode, rex, repeat, vector, reg, operand, address, immediate: 0 };
        decoded.immediate = bytes.signed(decoded.immediate_len(narrow))?;
        decoded.len = code.len() - bytes.0.len();
        Some(decoded)
    }

    /// Whether its operands have 64 bits.
    pub fn is_wide(&self) -> bool {
        self.rex & 8 != 0
    }

    fn immediate_len(&self, narrow: bool) -> usize {
        let full = if narrow && !self.is_wide() { 2 } else { 4 };
        match (self.map, self.opcode) {
            (Map::Primary, opcode @ ..0x40) => [0, 0, 0, 0, 1, full, 0, 0][usize::from(opcode & 7)],
            (Map::Primary, 0xb8..=0xbf) if self.is_wide() => 8,
            (Map::Primary, 0xa0..=0xa3) => 8,
            (Map::Primary, 0x68 | 0x69 | 0x81 | 0xa9 | 0xb8..=0xbf | 0xc7) => full,
            (
                Map::Primary,
                0x6a | 0x6b | 0x70..=0x80 | 0x83 | 0xa8 | 0xb0..=0xb7 | 0xc0 | 0xc1 | 0xc6,
            ) => 1,
            (Map::Primary, 0xcd | 0xe0..=0xe7 | 0xeb) => 1,
            (Map::Primary, 0xc2 | 0xca) => 2,
            (Map::Primary, 0xc8) => 3,
            (Map::Primary, 0xf6) if self.reg & 7 < 2 => 1,
            (Map::Primary, 0xf7) if self.reg & 7 < 2 => full,
            (Map::Primary, 0xe8 | 0xe9) | (Map::Secondary, 0x80..=0x8f) => 4,
            (Map::Secondary, 0x0f | 0x70..=0x73 | 0xa4 | 0xac | 0xba | 0xc2 | 0xc4..=0xc6) => 1,
            (Map::ThirdWithImmediate, _) => 1,
            _ => 0,
        }
    }

    /// One bit for each general register that it overwrites, pushing and popping aside.
    pub fn overwrites(&self) -> u16 {
        let bytewise = match (self.map, self.opcode) {
            (Map::Primary, ..0x40 | 0x80..=0x8b | 0xc0..=0xd3 | 0xf6 | 0xfe) => {
                self.opcode & 1 == 0
            }
            (Map::Primary, 0xb0..=0xb7) | (Map::Secondary, 0x90..=0x9f) => true,
            _ => false,
        };
        // Without REX, byte registers 4 to 7 are the second bytes of 0 to 3.
        let bit =
            |register: u8| 1 << if bytewise && self.rex == 0 { register & 3 } else { register };
        let reg = bit(self.reg);
        let rm = if let Operand::Register(register) = self.operand { bit(register) } else { 0 };
        match (self.map, self.opcode, self.reg & 7) {
            (Map::Primary, opcode @ ..0x38, _) => {
                [rm, rm, reg, reg, RAX, RAX, 0, 0][usize::from(opcode & 7)]
            }
            (
                Map::Primary,
                0x58..=0x5f | 0x63 | 0x69 | 0x6b | 0x8a | 0x8b | 0x8d | 0xb0..=0xbf,
                _,
            ) => reg,
            (Map::Primary, 0x80..=0x83, ..7) | (Map::Primary, 0xf6 | 0xf7, 2 | 3) => rm,
            (Map::Primary, 0x88 | 0x89 | 0x8f | 0xc0 | 0xc1 | 0xc6 | 0xc7 | 0xd0..=0xd3, _) => rm,
            (Map::Primary, 0xfe | 0xff, ..2) => rm,
            (Map::Primary, 0x86 | 0x87, _) | (Map::Secondary, 0xc0 | 0xc1, _) => reg | rm,
            (Map::Primary, 0x90..=0x97, _) if self.reg != 0 => reg | RAX,
            (Map::Primary, 0x98 | 0x99, _) | (Map::Primary, 0xf6 | 0xf7, 4..) => RAX | RDX,
            (Map::Primary, 0xa4..=0xa7 | 0xaa..=0xaf, _) => RAX | RCX | RSI_RDI,
            (Map::Secondary, 0x2c | 0x2d | 0x50 | 0xc5 | 0xd7, _) => reg,
            (Map::Secondary, 0x7e, _) if !self.repeat => rm,
            (Map::Secondary, 0x93, _) if self.vector => reg,
            (Map::Secondary, ..) if self.vector => 0,
            (Map::Secondary, 0x40..=0x4f | 0xaf | 0xb6..=0xb8 | 0xbc..=0xbf | 0xc8..=0xcf, _) => {
                reg
            }
            (Map::Secondary, 0x90..=0x9f | 0xa4 | 0xa5 | 0xab..=0xad | 0xb3 | 0xbb, _) => rm,
            (Map::Secondary, 0xba, 5..) => rm,
            (Map::Secondary, 0xb0 | 0xb1, _) => rm | RAX,
            (Map::Secondary, 0x05, _) => RAX | RCX | R11,
            (Map::Secondary, 0x01 | 0x31, _) => RAX | RCX | RDX,
            (Map::Secondary, 0xa2, _) => RAX | RBX | RCX | RDX,
            (Map::Third, 0xf0..=0xf2 | 0xf5..=0xf7, _) | (Map::ThirdWithImmediate, 0xf0, _) => reg,
            (Map::ThirdWithImmediate, 0x14..=0x17, _) => rm,
            _ => 0,
        }
    }
}

fn has_modrm(map: Map, opcode: u8) -> bool {
    match map {
        Map::Primary if opcode < 0x40 => opcode & 4 == 0,
        Map::Primary => matches!(opcode,
            0x63 | 0x69 | 0x6b | 0x80..=0x8f | 0xc0 | 0xc1 | 0xc6 | 0xc7 | 0xd0..=0xd3 | 0xd8..=0xdf
            | 0xf6 | 0xf7 | 0xfe | 0xff),
        Map::Secondary => !matches!(opcode,
            0x05..=0x09 | 0x0b | 0x0e | 0x30..=0x37 | 0x77 | 0x80..=0x8f | 0xa0..=0xa2 | 0xa8..=0xaa
            | 0xc8..=0xcf),
        Map::Third | Map::ThirdWithImmediate => true,
    }
}
