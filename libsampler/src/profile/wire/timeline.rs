//! Timelines in columns. Their numbers are multiples of a step, so that most take one byte.

use crate::profile::column::{Column, pack};
use crate::profile::{Damage, Moment, Resident};
use prost::{Message, bytes::Bytes};
use std::vec::Vec;

#[derive(Message)]
pub struct Timeline {
    #[prost(uint64, tag = 1)]
    step_us: u64,
    #[prost(bytes = "bytes", tag = 2)]
    gaps: Bytes,
    #[prost(bytes = "bytes", tag = 3)]
    nodes: Bytes,
    #[prost(bytes = "bytes", tag = 4)]
    weights: Bytes,
}

fn gaps(times: impl Iterator<Item = u64>) -> impl Iterator<Item = u64> {
    let mut last = 0;
    times.map(move |time| time.wrapping_sub(core::mem::replace(&mut last, time)))
}

fn common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

impl Timeline {
    pub fn new(moments: &[Moment]) -> Option<Self> {
        let numbers = moments.iter().flat_map(|it| [it.end_us, it.weight_us]);
        let step_us = numbers.reduce(common_divisor)?.max(1);
        Some(Self {
            step_us,
            gaps: pack(gaps(moments.iter().map(|it| it.end_us / step_us))),
            nodes: pack(moments.iter().map(|it| it.node)),
            weights: pack(moments.iter().map(|it| it.weight_us / step_us)),
        })
    }

    pub fn read(&self) -> Result<Vec<Moment>, Damage> {
        let [mut gaps, mut nodes, mut weights] =
            [&self.gaps, &self.nodes, &self.weights].map(|it| Column::new(it));
        let (mut moments, mut end) = (Vec::with_capacity(gaps.len()), 0_u64);
        while !gaps.is_empty() {
            end = end.wrapping_add(gaps.take()?);
            moments.push(Moment {
                end_us: end.saturating_mul(self.step_us),
                node: nodes.take()?,
                weight_us: weights.take::<u64>()?.saturating_mul(self.step_us),
            });
        }
        Ok(moments)
    }
}

/// Two numbers for each point: the microseconds since the one before, and its size.
pub fn pack_resident(points: &[Resident]) -> Bytes {
    let gaps = gaps(points.iter().map(|it| it.time_us));
    pack(gaps.zip(points).flat_map(|(gap, point)| [gap, point.kibibytes]))
}

pub fn read_resident(bytes: &[u8]) -> Result<Vec<Resident>, Damage> {
    let (mut numbers, mut points, mut time_us) = (Column::new(bytes), Vec::new(), 0_u64);
    while !numbers.is_empty() {
        time_us = time_us.wrapping_add(numbers.take()?);
        points.push(Resident { time_us, kibibytes: numbers.take()? });
    }
    Ok(points)
}
