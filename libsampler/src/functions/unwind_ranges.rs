//! The bounds of functions, which `.eh_frame` has even in a stripped binary.

use super::{ElfFile, push};
use gimli::{BaseAddresses, CieOrFde, EhFrame, LittleEndian, UnwindSection};
use std::{io, ops::Range, vec::Vec};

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
    let mut entries = table.entries(&bases);
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(function) = partial.parse(EhFrame::cie_from_offset)
        {
            push(&mut ranges, function.initial_address()..function.end_address())?;
        }
    }
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| (range.start, range.end));
    Ok(ranges)
}
