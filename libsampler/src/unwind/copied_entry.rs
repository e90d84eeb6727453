//! Finds a row in tables that cannot be read in place, by copying the one entry that holds it.

use super::eh_frame::Section;
use super::plain_entry::plain_row_at;
use super::{Memory, Row, Shape};
use gimli::{BaseAddresses, EhFrameOffset, NativeEndian, UnwindSection};

/// The start of `.eh_frame_hdr` as every linker writes it: version 1, with 32-bit fields.
pub(super) const INDEX_FORMAT: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
pub(super) const INDEX_START: usize = 12;
/// Few entries need the larger buffer, which reaches into cold pages of the signal stack.
const USUAL_BYTES: usize = 512;
const MOST_BYTES: usize = 8192;

/// As [`super::Tables::row_at`], for the tables whose `.eh_frame_hdr` is at `index`.
pub fn copied_row_at(memory: &impl Memory, index: u64, address: u64) -> Option<Row> {
    let entry = Record::at(memory, search(memory, index, address)?)?;
    let pointer = entry.address.wrapping_add(4);
    let distance = u32::from_ne_bytes(memory.array(pointer)?);
    let common = Record::at(memory, pointer.wrapping_sub(distance.into()))?;
    match common.len + entry.len {
        ..=USUAL_BYTES => row_in_copy::<USUAL_BYTES>(memory, common, entry, address),
        _ => row_in_copy::<MOST_BYTES>(memory, common, entry, address),
    }
}

/// The address of the last entry whose function does not start after `address`.
pub fn search(memory: &impl Memory, index: u64, address: u64) -> Option<u64> {
    memory.array(index).filter(|&format| format == INDEX_FORMAT)?;
    let field = |offset: u64| memory.array(index.wrapping_add(offset)).map(i32::from_ne_bytes);
    let pointer = |offset| Some(index.wrapping_add_signed(field(offset)?.into()));
    let (mut low, mut high) = (0, u64::try_from(field(8)?).ok().filter(|&count| count > 0)?);
    while high - low > 1 {
        let middle = low.midpoint(high);
        if pointer(INDEX_START as u64 + 8 * middle)? <= address {
            low = middle
        } else {
            high = middle
        }
    }
    pointer(INDEX_START as u64 + 8 * low + 4)
}

/// A function's entry (FDE), or the part that it has in common with others (CIE).
#[derive(Clone, Copy)]
struct Record {
    address: u64,
    /// With its own field.
    len: usize,
}

impl Record {
    fn at(memory: &impl Memory, address: u64) -> Option<Self> {
        Some(Self { address, len: 4 + u32::from_ne_bytes(memory.array(address)?) as usize })
    }

    fn copy(self, memory: &impl Memory, room: &mut [u8]) -> Option<()> {
        const PIECE: usize = 256;
        room.chunks_mut(PIECE).zip((0..).step_by(PIECE)).try_for_each(|(room, offset)| {
            let mut spare = [0; PIECE];
            let piece = memory.bytes(self.address.wrapping_add(offset), &mut spare[..room.len()]);
            (piece.len() == room.len()).then(|| room.copy_from_slice(piece))
        })
    }
}

/// Of an entry that is longer than the buffer, it takes the first rows.
#[inline(never)]
fn row_in_copy<const LEN: usize>(
    memory: &impl Memory,
    common: Record,
    entry: Record,
    address: u64,
) -> Option<Row> {
    let mut buffer = [0; LEN];
    let bytes = &mut buffer[..LEN.min(common.len + entry.len)];
    let (first, second) = bytes.split_at_mut_checked(common.len)?;
    common.copy(memory, first)?;
    entry.copy(memory, second)?;
    let plain = plain_row_at(first, second, entry.address, address);
    plain.or_else(|| any_row_in_copy(bytes, common, entry, address))
}

/// Makes a section of just these two records.
#[cold]
#[inline(never)]
fn any_row_in_copy(bytes: &mut [u8], common: Record, entry: Record, address: u64) -> Option<Row> {
    let second = bytes.get_mut(common.len..)?;
    let copied_len = second.len();
    let ([len, distance, ..], _) = second.as_chunks_mut() else { return None };
    *len = (copied_len as u32 - 4).to_ne_bytes();
    *distance = (common.len as u32 + 4).to_ne_bytes();

    let start = entry.address.wrapping_sub(common.len as u64);
    let bases = BaseAddresses::default().set_eh_frame(start);
    let mut section = Section::new(bytes, NativeEndian);
    section.set_vendor(crate::unwind::arch::DWARF_VENDOR);
    let parsed =
        section.fde_from_offset(&bases, EhFrameOffset(common.len), Section::cie_from_offset);
    let parsed = parsed.ok().filter(|parsed| parsed.contains(address))?;
    let row = Row::of_entry(&section, &bases, &parsed, address);
    // The last row of a shortened entry only seems to reach the function's end.
    let is_last = row.end == parsed.end_address() || row.rule.shape == Shape::Unsupported;
    (copied_len == entry.len || !is_last).then_some(row)
}
