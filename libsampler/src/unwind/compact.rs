//! A rule in a form that is quick to apply and to remember.

use super::{Place, Rule, Shape};
use crate::unwind::arch::{FP, SP};

/// The part of a rule that nearly every frame needs, in one word:
/// `CFA = (sp or fp) + offset`, with the return address and the frame pointer saved near it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct CompactRule {
    /// A multiple of 4, plus one of the constants below.
    tagged_offset: i32,
    pub return_slot: i16,
    /// 0 if the frame pointer is unchanged.
    pub fp_slot: i16,
}

impl CompactRule {
    const FROM_SP: i32 = 1;
    const FROM_FP: i32 = 3;
    /// The rule needs more than this can say.
    pub const NONE: Self = Self { tagged_offset: 0, return_slot: 0, fp_slot: 0 };
    pub const OUTERMOST: Self = Self { tagged_offset: 2, ..Self::NONE };

    #[inline(always)]
    pub fn of(rule: &Rule) -> Self {
        let (cfa, [fp, ..]) = (rule.cfa, rule.saved);
        let fp_slot = match fp {
            Place::Same => Some(0),
            Place::AtCfa(slot) if slot != 0 => Some(slot),
            _ => None,
        };
        match (rule.shape, cfa.base, rule.return_address, rule.stack_pointer, fp_slot) {
            (Shape::Direct, SP | FP, Place::AtCfa(return_slot), Place::Same, Some(fp_slot))
                if cfa.scale == 0 && cfa.offset & 3 == 0 =>
            {
                let tag = if cfa.base == SP { Self::FROM_SP } else { Self::FROM_FP };
                Self { tagged_offset: cfa.offset | tag, return_slot, fp_slot }
            }
            (Shape::Outermost, ..) => Self::OUTERMOST,
            _ => Self::NONE,
        }
    }

    #[inline(always)]
    pub fn cfa(self, sp: u64, fp: u64) -> Option<u64> {
        let base = match self.tagged_offset & 3 {
            Self::FROM_SP => sp,
            Self::FROM_FP => fp,
            _ => return None,
        };
        Some(base.wrapping_add_signed((self.tagged_offset & !3).into()))
    }
}
