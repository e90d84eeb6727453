//! Finds the first instructions of a function that can run anywhere, so that a jump can replace them.

use super::decode::{Instruction, Map, Operand};
use super::returns::END_BRANCH;

pub const JUMP_BYTES: usize = 5;
type PlacedJump = (usize, [u8; JUMP_BYTES]);
pub const DETOUR_BYTES: usize = 64;
/// `jmp *0(%rip)`, which its target follows.
const FAR_JUMP: &[u8] = b"\xff\x25\0\0\0\0";

pub struct Prologue<'a> {
    /// An `endbr64` stays where it is.
    start: usize,
    moved: &'a [u8],
}

impl<'a> Prologue<'a> {
    /// `None` unless the instructions only move and compare values, whatever their address, and all the
    /// rest of `function` is seen not to jump among them.
    pub fn of(function: &'a [u8]) -> Option<Self> {
        let start = if function.starts_with(END_BRANCH) { END_BRANCH.len() } else { 0 };
        let (mut at, mut end) = (start, start);
        // Until the frame grows, this could be the head of a loop that a jump table leads to.
        let mut grows_frame = false;
        while at < function.len() {
            let instruction = Instruction::decode(function.get(at..)?)?;
            let is_moved = at < start + JUMP_BYTES;
            at += instruction.len;
            if is_moved {
                is_movable(&instruction).then_some(())?;
                (end, grows_frame) = (at, grows_frame || makes_room(&instruction));
            } else if is_jump(&instruction) {
                let target = at as i64 + instruction.immediate;
                (!(0..end as i64).contains(&target)).then_some(())?;
            } else if is_jump_through_table(&instruction) && !grows_frame {
                return None;
            }
        }
        Some(Self { start, moved: function.get(start..end).filter(|it| it.len() >= JUMP_BYTES)? })
    }

    /// The code to put at `detour`, which then does what the function did. Also a jump and its place,
    /// with which the function leads to `observer` instead. `None` if the two are too far apart.
    pub fn detour(
        &self,
        function: usize,
        detour: usize,
        observer: usize,
    ) -> Option<([u8; DETOUR_BYTES], PlacedJump)> {
        let place = function + self.start;
        let way_back = detour + END_BRANCH.len() + self.moved.len();
        let back = jump(way_back, place + self.moved.len())?;
        let parts = [END_BRANCH, self.moved, &back, FAR_JUMP, &observer.to_le_bytes()];
        let mut code = [0; DETOUR_BYTES];
        code.iter_mut().zip(parts.into_iter().flatten()).for_each(|(to, &byte)| *to = byte);
        Some((code, (place, jump(place, way_back + JUMP_BYTES)?)))
    }
}

fn jump(from: usize, to: usize) -> Option<[u8; JUMP_BYTES]> {
    let distance = i32::try_from(to.wrapping_sub(from + JUMP_BYTES) as isize).ok()?;
    let [a, b, c, d] = distance.to_le_bytes();
    Some([0xe9, a, b, c, d])
}

/// `push`, `mov`, `lea`, `movzx`, `movsx`, `test` and arithmetic.
fn is_movable(it: &Instruction) -> bool {
    let is_plain = match it.map {
        Map::Primary => matches!(it.opcode,
            ..0x40 | 0x50..=0x57 | 0x63 | 0x80..=0x85 | 0x88..=0x8b | 0x8d | 0xb0..=0xbf),
        Map::Secondary => matches!(it.opcode, 0xb6 | 0xb7 | 0xbe | 0xbf),
        _ => false,
    };
    is_plain && matches!(it.operand, Operand::None | Operand::Register(_) | Operand::Memory { .. })
}

/// `push`, or `sub $N, %rsp`.
fn makes_room(it: &Instruction) -> bool {
    let subtracts = matches!(it.opcode, 0x81 | 0x83) && it.reg & 7 == 5;
    matches!(it.opcode, 0x50..=0x57) || subtracts && it.operand == Operand::Register(4)
}

fn is_jump(it: &Instruction) -> bool {
    matches!(
        (it.map, it.opcode),
        (Map::Primary, 0x70..=0x7f | 0xe0..=0xe3 | 0xe9 | 0xeb) | (Map::Secondary, 0x80..=0x8f)
    )
}

fn is_jump_through_table(it: &Instruction) -> bool {
    (it.map, it.opcode, it.reg & 7) == (Map::Primary, 0xff, 4) && it.operand != Operand::Global
}
