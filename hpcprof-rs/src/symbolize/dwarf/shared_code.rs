//! Finds all the functions that start at an address, where addr2line would pick one.

use super::{Debug, Reader};
use gimli::{UnitOffset, UnitRef};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Filled as it is needed, since most units have no samples.
#[derive(Default)]
pub struct Starts {
    /// The code of each unit, with its index.
    units: Option<Vec<(Range<u64>, usize)>>,
    functions: FxHashMap<usize, Vec<(u64, UnitOffset)>>,
}

impl Debug<'_> {
    /// Their symbols. An inline function that several units define is there several times.
    pub fn functions_starting_at(&self, address: u64) -> Vec<String> {
        let Starts { units, functions } = &mut *self.starts.borrow_mut();
        let units = units.get_or_insert_with(|| {
            let of_unit = |(index, unit)| ranges(unit).map(move |range| (range, index));
            self.units.all().flat_map(of_unit).collect()
        });
        let mut symbols = Vec::new();
        for &(_, index) in units.iter().filter(|(range, _)| range.contains(&address)) {
            let Some(unit) = self.units.get(index) else { continue };
            let starts = functions.entry(index).or_insert_with(|| starts(unit));
            let here = starts.iter().filter(|(start, _)| *start == address);
            symbols.extend(here.filter_map(|&(_, entry)| self.symbol(unit, entry)));
        }
        symbols
    }
}

fn ranges<'a>(unit: UnitRef<'_, Reader<'a>>) -> impl Iterator<Item = Range<u64>> + use<'a> {
    let mut ranges = unit.unit_ranges().ok();
    std::iter::from_fn(move || ranges.as_mut()?.next().ok()?.map(|it| it.begin..it.end))
}

fn starts(unit: UnitRef<'_, Reader<'_>>) -> Vec<(u64, UnitOffset)> {
    let (mut entries, mut starts) = (unit.entries(), Vec::new());
    while let Ok(Some(entry)) = entries.next_dfs() {
        if entry.tag() == gimli::DW_TAG_subprogram
            && let Ok(mut ranges) = unit.die_ranges(entry)
            && let Ok(Some(first)) = ranges.next()
        {
            starts.push((first.begin, entry.offset()));
        }
    }
    starts
}
