//! Runs a seccomp filter as the kernel would, to learn what it does to a system call.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use libc::{
    BPF_A, BPF_ABS, BPF_ADD, BPF_ALU, BPF_AND, BPF_DIV, BPF_IMM, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JGT,
    BPF_JMP, BPF_LD, BPF_LDX, BPF_LEN, BPF_LSH, BPF_MEM, BPF_MUL, BPF_NEG, BPF_OR, BPF_RET,
    BPF_RSH, BPF_ST, BPF_STX, BPF_SUB, BPF_TXA, BPF_X, BPF_XOR,
};

/// The kernel's bound.
pub const LONGEST_FILTER: usize = 4096;
/// A filter reads the call's number, the architecture, the calling address and the arguments.
const DATA_BYTES: u32 = size_of::<libc::seccomp_data>() as u32;
const AUDIT_ARCH: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Allowed,
    /// The call would fail.
    Refused,
    /// The call would kill the program, or involve its handler or its supervisor.
    Harmful,
}

impl Verdict {
    fn of(action: u32) -> Self {
        match action & libc::SECCOMP_RET_ACTION_FULL {
            libc::SECCOMP_RET_ALLOW | libc::SECCOMP_RET_LOG => Self::Allowed,
            libc::SECCOMP_RET_ERRNO => Self::Refused,
            _ => Self::Harmful,
        }
    }
}

/// Each word is a `sock_filter`. Jumps only go forward, so every run ends.
#[derive(Clone, Copy)]
pub struct Filter<'a>(pub &'a [AtomicU64]);

struct Instruction {
    code: u32,
    if_true: usize,
    if_false: usize,
    constant: u32,
}

impl Instruction {
    fn class(&self) -> u32 {
        self.code & 0x07
    }

    fn operation(&self) -> u32 {
        self.code & 0xf0
    }
}

impl Filter<'_> {
    /// For a call from `address`.
    pub fn verdict(self, number: i64, address: u64, arguments: &[usize; 6]) -> Verdict {
        let wide = |index: usize| match index.checked_sub(1) {
            None => Some(address),
            Some(argument) => arguments.get(argument).map(|&value| value as u64),
        };
        let word = |index: usize| Some((wide(index / 2)? >> (index % 2 * 32)) as u32);
        self.run(number, word).unwrap_or(Verdict::Harmful)
    }

    /// The worst over all arguments and addresses.
    pub fn worst_verdict(self, number: i64) -> Verdict {
        self.run(number, |_| None).unwrap_or_else(|undecided| self.worst_from(undecided))
    }

    fn instruction(self, at: usize) -> Option<Instruction> {
        let word = self.0.get(at)?.load(Relaxed);
        let (if_true, if_false) =
            (usize::from((word >> 16) as u8), usize::from((word >> 24) as u8));
        Some(Instruction {
            code: (word as u16).into(),
            if_true,
            if_false,
            constant: (word >> 32) as u32,
        })
    }

    /// `word` gives the data after the architecture. An error is the instruction that it stopped at.
    fn run(self, number: i64, word: impl Fn(usize) -> Option<u32>) -> Result<Verdict, usize> {
        let (mut a, mut x, mut scratch, mut at) = (0_u32, 0_u32, [0_u32; 16], 0);
        loop {
            let step = self.instruction(at).ok_or(at)?;
            let slot = step.constant as usize % scratch.len();
            let operand = if step.code & BPF_X == 0 { step.constant } else { x };
            match step.class() {
                BPF_LD | BPF_LDX => {
                    let value = match (step.code & 0xe0, step.constant as usize / 4) {
                        (BPF_ABS, 0) => number as u32,
                        (BPF_ABS, 1) => AUDIT_ARCH,
                        (BPF_ABS, index) => word(index - 2).ok_or(at)?,
                        (BPF_IMM, _) => step.constant,
                        (BPF_MEM, _) => scratch[slot],
                        (BPF_LEN, _) => DATA_BYTES,
                        _ => return Err(at),
                    };
                    *(if step.class() == BPF_LD { &mut a } else { &mut x }) = value;
                }
                BPF_ST => scratch[slot] = a,
                BPF_STX => scratch[slot] = x,
                BPF_ALU => a = calculate(step.operation(), a, operand).ok_or(at)?,
                BPF_JMP if step.operation() == BPF_JA => at += step.constant as usize,
                BPF_JMP if holds(step.operation(), a, operand) => at += step.if_true,
                BPF_JMP => at += step.if_false,
                BPF_RET if step.code & BPF_A != 0 => return Ok(Verdict::of(a)),
                BPF_RET => return Ok(Verdict::of(step.constant)),
                _ if step.code & BPF_TXA != 0 => a = x,
                _ => x = a,
            }
            at += 1;
        }
    }

    /// The worst that can be reached from an instruction, taking every branch both ways.
    fn worst_from(self, start: usize) -> Verdict {
        let (mut reached, mut worst) = ([false; LONGEST_FILTER], None);
        for at in start..LONGEST_FILTER {
            let Some(step) = self.instruction(at).filter(|_| at == start || reached[at]) else {
                continue;
            };
            let skips = match step.class() {
                BPF_RET => {
                    let is_constant = step.code & BPF_A == 0;
                    let found =
                        if is_constant { Verdict::of(step.constant) } else { Verdict::Harmful };
                    worst = worst.max(Some(found));
                    continue;
                }
                BPF_JMP if step.operation() == BPF_JA => [step.constant as usize; 2],
                BPF_JMP => [step.if_true, step.if_false],
                _ => [0; 2],
            };
            for skip in skips {
                reached.get_mut(at + 1 + skip).into_iter().for_each(|next| *next = true);
            }
        }
        worst.unwrap_or(Verdict::Harmful)
    }
}

fn calculate(operation: u32, left: u32, right: u32) -> Option<u32> {
    Some(match operation {
        BPF_ADD => left.wrapping_add(right),
        BPF_SUB => left.wrapping_sub(right),
        BPF_MUL => left.wrapping_mul(right),
        BPF_DIV => left.checked_div(right)?,
        BPF_OR => left | right,
        BPF_AND => left & right,
        BPF_XOR => left ^ right,
        BPF_LSH => left.wrapping_shl(right),
        BPF_RSH => left.wrapping_shr(right),
        BPF_NEG => left.wrapping_neg(),
        _ => return None,
    })
}

fn holds(comparison: u32, left: u32, right: u32) -> bool {
    match comparison {
        BPF_JEQ => left == right,
        BPF_JGT => left > right,
        BPF_JGE => left >= right,
        _ => left & right != 0,
    }
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};
    use libc::{SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO, SECCOMP_RET_KILL_PROCESS};
    use std::vec::Vec;

    /// Call 1 is allowed, call 2 only if bit 32 of its second argument is set, and call 3 fails if
    /// its first is above 7. All others kill.
    fn filter() -> Vec<AtomicU64> {
        let (load, equals) = (BPF_LD | BPF_ABS, BPF_JMP | BPF_JEQ);
        let instructions: [(u32, u8, u8, u32); _] = [
            (load, 0, 0, 4),
            (equals, 0, 11, AUDIT_ARCH),
            (load, 0, 0, 0),
            (equals, 7, 0, 1),
            (equals, 0, 3, 2),
            (load, 0, 0, 28),
            (BPF_ALU | BPF_AND, 0, 0, 1),
            (equals, 3, 5, 1),
            (equals, 0, 4, 3),
            (load, 0, 0, 16),
            (BPF_JMP | BPF_JGT, 1, 0, 7),
            (BPF_RET, 0, 0, SECCOMP_RET_ALLOW),
            (BPF_RET, 0, 0, SECCOMP_RET_ERRNO | 1),
            (BPF_RET, 0, 0, SECCOMP_RET_KILL_PROCESS),
        ];
        let word = |(code, yes, no, constant): (u32, u8, u8, u32)| {
            u64::from(code | u32::from(yes) << 16 | u32::from(no) << 24) | u64::from(constant) << 32
        };
        instructions.map(word).map(AtomicU64::new).into()
    }

    #[test]
    fn arguments_decide() {
        let words = filter();
        let verdict =
            |number, first, second| Filter(&words).verdict(number, 0, &[first, second, 0, 0, 0, 0]);
        assert_eq!([verdict(1, 0, 0), verdict(4, 0, 0)], [Allowed, Harmful]);
        assert_eq!([verdict(2, 0, 1 << 32), verdict(2, 1 << 32, 1)], [Allowed, Harmful]);
        assert_eq!([verdict(3, 7, 0), verdict(3, 8, 0)], [Allowed, Refused]);
    }

    #[test]
    fn unknown_arguments_give_the_worst_that_can_be_reached() {
        let words = filter();
        let worst = [1, 2, 3, 4].map(|number| Filter(&words).worst_verdict(number));
        assert_eq!(worst, [Allowed, Harmful, Refused, Harmful]);
    }
}
