//! The bounds of functions, which `.eh_frame` has even in a stripped binary.

use super::{ElfFile, push};
use gimli::{BaseAddresses, CieOrFde, EhFrame, EhFrameOffset, LittleEndian, UnwindSection};
use std::{collections::BTreeMap, io, ops::Range, vec::Vec};

/// Beside a full symbol table the bounds add little, so a table larger than this is not read.
const LARGEST_OPTIONAL_BYTES: u64 = 4 << 20;

/// By start.
pub fn of(image: &ElfFile) -> io::Result<Vec<Range<u64>>> {
    let mut ranges = Vec::new();
    let Some(section) = image.section_named(".eh_frame").filter(|section| {
        section.sh_size.get(object::LittleEndian) <= LARGEST_OPTIONAL_BYTES
            || !image.has_all_symbols()
    }) else {
        return Ok(ranges);
    };
    let bases = BaseAddresses::default().set_eh_frame(section.sh_addr.get(object::LittleEndian));
    let bytes = image.contents(section)?;
    let table = EhFrame::new(&bytes, LittleEndian);
    // Nearly all functions share one of two common parts.
    let (mut entries, mut commons) = (table.entries(&bases), BTreeMap::new());
    let mut common = |table: &EhFrame<_>, bases: &BaseAddresses, offset: EhFrameOffset| {
        commons.entry(offset.0).or_insert_with(|| table.cie_from_offset(bases, offset)).clone()
    };
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(function) = partial.parse(&mut common)
        {
            push(&mut ranges, function.initial_address()..function.end_address())?;
        }
    }
    ranges.retain(|range| !range.is_empty());
    // They come in a few long runs, which this sort merges.
    ranges.sort_by_key(|range| (range.start, range.end));
    Ok(ranges)
}
