//! Columns of numbers, in the bytes of a packed field of protocol buffers.
//!
//! They are written from and read into the rows that they belong to, so that no large table is
//! held twice.

use super::Damage;
use prost::bytes::Bytes;
use std::vec::Vec;

const MORE: u8 = 0x80;

pub fn pack(numbers: impl IntoIterator<Item = impl Into<u64>>) -> Bytes {
    let mut bytes = Vec::new();
    for number in numbers {
        let mut rest: u64 = number.into();
        while rest >= u64::from(MORE) {
            bytes.push(rest as u8 | MORE);
            rest >>= 7;
        }
        bytes.push(rest as u8);
    }
    bytes.into()
}

/// Each number's distance from the one before, modulo 2³². It is small where they ascend.
pub fn steps(numbers: impl IntoIterator<Item = u32>) -> impl Iterator<Item = u32> {
    let mut last = 0;
    numbers
        .into_iter()
        .map(move |number| number.wrapping_sub(core::mem::replace(&mut last, number)))
}

pub struct Column<'a> {
    rest: &'a [u8],
    reached: u32,
}

impl<'a> Column<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, reached: 0 }
    }

    /// How many numbers are left.
    pub fn len(&self) -> usize {
        self.rest.iter().filter(|&&byte| byte < MORE).count()
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// Fails if the column has ended, or if the number does not fit.
    #[inline]
    pub fn take<T: TryFrom<u64>>(&mut self) -> Result<T, Damage> {
        let (mut number, mut shift) = (0, 0);
        while shift < u64::BITS {
            let &byte = self.rest.split_off_first().ok_or(Damage::Malformed)?;
            number |= u64::from(byte & !MORE) << shift;
            if byte < MORE {
                return T::try_from(number).map_err(|_| Damage::Malformed);
            }
            shift += 7;
        }
        Err(Damage::Malformed)
    }

    /// For a column that may be left out, which stands for all zeros.
    #[inline]
    pub fn take_or_zero(&mut self) -> Result<u64, Damage> {
        if self.is_empty() { Ok(0) } else { self.take() }
    }

    /// For a column of [`steps`].
    #[inline]
    pub fn take_step(&mut self) -> Result<u32, Damage> {
        self.reached = self.reached.wrapping_add(self.take()?);
        Ok(self.reached)
    }
}
