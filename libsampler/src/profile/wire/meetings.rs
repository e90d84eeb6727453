//! Meetings in columns. What need not be exact is stored as a logarithm.

use crate::profile::column::{Column, pack};
use crate::profile::{self, Damage, Meeting};
use prost::{Message, bytes::Bytes};
use std::vec::Vec;

const ID_BITS: u32 = 42;
const TIME_STEP_NS: u64 = 64;
const STEPS_PER_OCTAVE: f64 = 8.0;
/// Keeps the logarithms of the smallest chances above 0.
const CHANCE_SCALE: f64 = (1_u64 << 40) as f64;
const COLUMNS: usize = 14;

#[derive(Message)]
pub struct Meetings {
    #[prost(fixed64, tag = 1)]
    clock: u64,
    #[prost(uint64, tag = 2)]
    timed_ns: u64,
    #[prost(bytes = "bytes", repeated, tag = 3)]
    columns: Vec<Bytes>,
}

fn logarithm(number: f64) -> u64 {
    if number < 1.0 { 0 } else { 1 + (number.log2() * STEPS_PER_OCTAVE).round() as u64 }
}

fn power(logarithm: u64) -> f64 {
    logarithm.checked_sub(1).map_or(0.0, |steps| (steps as f64 / STEPS_PER_OCTAVE).exp2())
}

impl Meetings {
    pub fn new(it: &profile::Meetings) -> Self {
        let (place, mut reached) = (|node: Option<u32>| node.map_or(0, |it| u64::from(it) + 1), 0);
        let row = |it: &Meeting| -> [u64; COLUMNS] {
            let entered = it.entered_ns / TIME_STEP_NS;
            [
                it.id % (1 << ID_BITS),
                entered.wrapping_sub(core::mem::replace(&mut reached, entered)),
                it.duration_ns / TIME_STEP_NS,
                it.posted_before_ns / TIME_STEP_NS,
                logarithm(it.period_ns as f64),
                logarithm(it.stalled_before_ns as f64),
                logarithm(it.stalled_for_ns as f64),
                place(it.stall_site),
                place(it.site),
                place(it.sample),
                logarithm(f64::from(it.chance) * CHANCE_SCALE),
                logarithm(it.margin.into()),
                it.flags.into(),
                it.size_class.into(),
            ]
        };
        let rows = Vec::from_iter(it.kept.iter().map(row));
        let columns = (0..COLUMNS).map(|nth| pack(rows.iter().map(|row| row[nth]))).collect();
        Self { clock: it.clock, timed_ns: it.timed_ns, columns }
    }

    pub fn read(&self) -> Result<profile::Meetings, Damage> {
        let columns = self.columns.first_chunk::<COLUMNS>().ok_or(Damage::Malformed)?;
        let (mut columns, mut kept) = (columns.each_ref().map(|it| Column::new(it)), Vec::new());
        let mut reached = 0_u64;
        while !columns[0].is_empty() {
            let mut row = [0_u64; COLUMNS];
            for (number, column) in row.iter_mut().zip(&mut columns) {
                *number = column.take()?;
            }
            let place = |nth: usize| row[nth].checked_sub(1).map(|node| node as u32);
            reached = reached.wrapping_add(row[1]);
            kept.push(Meeting {
                id: row[0],
                entered_ns: reached.saturating_mul(TIME_STEP_NS),
                duration_ns: row[2].saturating_mul(TIME_STEP_NS),
                posted_before_ns: row[3].saturating_mul(TIME_STEP_NS),
                period_ns: power(row[4]) as u64,
                stalled_before_ns: power(row[5]) as u64,
                stalled_for_ns: power(row[6]) as u64,
                stall_site: place(7),
                site: place(8),
                sample: place(9),
                chance: (power(row[10].max(1)) / CHANCE_SCALE) as f32,
                margin: power(row[11]) as f32,
                flags: row[12] as u8,
                size_class: row[13] as u8,
            });
        }
        Ok(profile::Meetings { clock: self.clock, timed_ns: self.timed_ns, kept })
    }
}
