//! Reduces a DWARF expression to a sum of registers, once, so that no sample has to interpret it.

use super::{Cfa, Place, Shape};
use crate::unwind::arch::{PC, REGISTERS, fixed_register};
use gimli::{Encoding, EndianSlice, Expression, Format, NativeEndian, Operation};

const STACK_DEPTH: usize = 6;
const MOST_OPERATIONS: usize = 32;

/// `Σ register × factor + constant`, or with `loaded`, `memory[that] + loaded`.
#[derive(Clone, Copy, Default)]
pub struct Sum {
    terms: [Option<(u8, i64)>; 2],
    constant: i64,
    loaded: Option<i64>,
}

impl Sum {
    fn number(constant: i64) -> Self {
        Self { constant, ..Self::default() }
    }

    fn as_number(self) -> Option<i64> {
        (self.terms[0].is_none() && self.loaded.is_none()).then_some(self.constant)
    }

    fn plus(self, other: Self) -> Option<Self> {
        match (self.loaded, other.loaded) {
            (Some(addend), _) => {
                Some(Self { loaded: Some(addend.checked_add(other.as_number()?)?), ..self })
            }
            (None, Some(_)) => other.plus(self),
            (None, None) => {
                let mut terms = self.terms.into_iter().chain(other.terms).flatten();
                let constant = self.constant.wrapping_add(other.constant);
                let sum = Self { terms: [terms.next(), terms.next()], constant, loaded: None };
                terms.next().is_none().then_some(sum)
            }
        }
    }

    fn times(self, factor: i64) -> Option<Self> {
        let terms =
            self.terms.map(|term| term.map(|(register, old)| (register, old.wrapping_mul(factor))));
        self.loaded.is_none().then(|| Self {
            terms,
            constant: self.constant.wrapping_mul(factor),
            loaded: None,
        })
    }

    pub fn as_cfa(self) -> Option<(Shape, Cfa)> {
        let (base, (index, scale)) = match self.terms {
            [Some((base, 1)), other] | [other, Some((base, 1))] => (base, other.unwrap_or((0, 0))),
            _ => return None,
        };
        let cfa = Cfa {
            base,
            index,
            scale: scale.try_into().ok()?,
            offset: self.constant.try_into().ok()?,
            addend: self.loaded.unwrap_or(0).try_into().ok()?,
        };
        Some((if self.loaded.is_some() { Shape::Indirect } else { Shape::Direct }, cfa))
    }

    /// The place whose address this is.
    pub fn as_place(self) -> Option<Place> {
        let Self { terms: [Some((base, 1)), None], constant, loaded: None } = self else {
            return None;
        };
        Some(Place::AtRegister(base, constant.try_into().ok()?))
    }
}

/// `None` if the expression is more than a [`Sum`] can say.
pub fn evaluate(
    expression: Expression<EndianSlice<NativeEndian>>,
    mut program_counter: impl FnMut() -> u64,
) -> Option<Sum> {
    let mut operations =
        expression.operations(Encoding { address_size: 8, format: Format::Dwarf32, version: 4 });
    let (mut stack, mut depth) = ([Sum::default(); STACK_DEPTH], 0_usize);
    for _ in 0..MOST_OPERATIONS {
        let mut pop = || {
            depth = depth.checked_sub(1)?;
            stack.get(depth).copied()
        };
        let Some(operation) = operations.next().ok()? else { return pop() };
        let result = match operation {
            Operation::UnsignedConstant { value } => Sum::number(value as i64),
            Operation::SignedConstant { value } => Sum::number(value),
            Operation::RegisterOffset { register, offset, .. } if register.0 == PC => {
                Sum::number((program_counter() as i64).wrapping_add(offset))
            }
            Operation::RegisterOffset { register, offset, .. }
                if usize::from(register.0) < REGISTERS =>
            {
                Sum { terms: [Some((register.0 as u8, 1)), None], ..Sum::number(offset) }
            }
            Operation::RegisterOffset { register, offset, .. } => {
                Sum::number(fixed_register(register.0)?.wrapping_add(offset))
            }
            Operation::Deref { size: 8, space: false, .. } => {
                Sum { loaded: Some(0), ..pop().filter(|address| address.loaded.is_none())? }
            }
            Operation::PlusConstant { value } => pop()?.plus(Sum::number(value as i64))?,
            binary => {
                let (right, left) = (pop()?, pop()?);
                combine(binary, left, right)?
            }
        };
        *stack.get_mut(depth)? = result;
        depth += 1;
    }
    None
}

fn combine(operation: Operation<EndianSlice<NativeEndian>>, left: Sum, right: Sum) -> Option<Sum> {
    match operation {
        Operation::Plus => left.plus(right),
        Operation::Minus => left.plus(right.times(-1)?),
        Operation::Mul => match right.as_number() {
            Some(factor) => left.times(factor),
            None => right.times(left.as_number()?),
        },
        Operation::Shl => left.times(1_i64.checked_shl(right.as_number()?.try_into().ok()?)?),
        Operation::And => Some(Sum::number(left.as_number()? & right.as_number()?)),
        Operation::Ge => Some(Sum::number((left.as_number()? >= right.as_number()?).into())),
        _ => None,
    }
}
