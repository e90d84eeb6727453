//! An executable or library, as much of it as unwinding needs. Addresses are link-time ones.

use super::memory::Pages;
use gimli::{
    BaseAddresses, CieOrFde, EhFrame, EndianSlice, FrameDescriptionEntry, NativeEndian,
    UnwindSection,
};
use libsampler::profile::{Identity, Module, ModuleRole};
use libsampler::unwind::build::{self, Source};
use libsampler::unwind::{Key, Memory, Row, Rule};
use object::{Object, ObjectSection, ObjectSegment, ReadRef};
use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

type Bytes<'a> = EndianSlice<'a, NativeEndian>;
type Table<'a> = EhFrame<Bytes<'a>>;
/// Fills a page from an offset in the file, and says how far it got.
pub type Fetch = Box<dyn Fn(u64, &mut [u8]) -> Option<usize>>;

pub struct Binary {
    pub module: Module,
    /// The bytes of the file that each segment holds, and its address.
    segments: Vec<(Range<u64>, u64)>,
    fetch: Fetch,
    /// The pages of the file that rules have needed.
    pages: Pages,
    eh_frame: Vec<u8>,
    bases: BaseAddresses,
    /// Each function's start and its place in `eh_frame`, sorted. A static link has no such index.
    functions: Vec<(u64, usize)>,
    rules: RefCell<HashMap<(Key, Source), (u64, Rule)>>,
}

impl Binary {
    /// `fallback` identifies a file that has no build ID.
    pub fn parse<'a>(
        data: impl ReadRef<'a>,
        path: Vec<u8>,
        role: ModuleRole,
        fallback: Identity,
        fetch: Fetch,
    ) -> Option<Self> {
        let file = object::read::elf::ElfFile64::<object::Endianness, _>::parse(data).ok()?;
        let build_id = file.build_id().ok().flatten();
        let identity = build_id.map_or(fallback, |id| Identity::BuildId(id.to_vec()));
        let section = file.section_by_name(".eh_frame");
        let section = section.and_then(|section| Some((section.address(), section.data().ok()?)));
        let (address, eh_frame) = section.unwrap_or_default();
        let bases = BaseAddresses::default().set_eh_frame(address);
        let segments = file.segments().map(|segment| {
            let (offset, size) = segment.file_range();
            (offset..offset.saturating_add(size), segment.address())
        });

        Some(Self {
            module: Module { path, role, identity, symbols: Vec::new() },
            segments: segments.collect(),
            fetch,
            pages: Pages::default(),
            functions: index_functions(&table(eh_frame), &bases),
            eh_frame: eh_frame.to_vec(),
            bases,
            rules: RefCell::default(),
        })
    }

    pub fn address_of(&self, file_offset: u64) -> Option<u64> {
        let (bytes, address) = self.segments.iter().find(|(at, _)| at.contains(&file_offset))?;
        Some(address.wrapping_add(file_offset - bytes.start))
    }

    /// The address that names the key's frame, and its rule.
    pub fn rule(&self, key: Key, source: Source) -> (u64, Rule) {
        *self.rules.borrow_mut().entry((key, source)).or_insert_with(|| {
            let address = key.address();
            let interval = build::in_module(key, address, source, Some(self), || self.row(address));
            (interval.frame(key), interval.rule)
        })
    }

    /// The addresses of the function around one, according to the table.
    pub fn function(&self, address: u64) -> Option<Range<u64>> {
        self.entry(address).map(|entry| entry.initial_address()..entry.end_address())
    }

    fn row(&self, address: u64) -> Option<Row> {
        Some(Row::of_entry(&table(&self.eh_frame), &self.bases, &self.entry(address)?, address))
    }

    fn entry(&self, address: u64) -> Option<FrameDescriptionEntry<Bytes<'_>>> {
        let after = self.functions.partition_point(|&(start, _)| start <= address);
        let (_, offset) = self.functions[after.checked_sub(1)?];
        let table = table(&self.eh_frame);
        let entry = table.fde_from_offset(&self.bases, offset.into(), Table::cie_from_offset);
        entry.ok().filter(|entry| entry.contains(address))
    }
}

impl Memory for Binary {
    fn bytes<'a>(&'a self, address: u64, spare: &'a mut [u8]) -> &'a [u8] {
        let offset = self.segments.iter().find_map(|(bytes, start)| {
            let offset = bytes.start.checked_add(address.checked_sub(*start)?)?;
            bytes.contains(&offset).then_some(offset)
        });
        offset.map_or(&[], |offset| self.pages.bytes(offset, spare, &self.fetch))
    }
}

fn table(eh_frame: &[u8]) -> Table<'_> {
    let mut table = Table::new(eh_frame, NativeEndian);
    table.set_vendor(libsampler::unwind::arch::DWARF_VENDOR);
    table
}

fn index_functions(table: &Table, bases: &BaseAddresses) -> Vec<(u64, usize)> {
    let (mut functions, mut entries) = (Vec::new(), table.entries(bases));
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(entry) = partial.parse(Table::cie_from_offset)
        {
            functions.push((entry.initial_address(), entry.offset()));
        }
    }
    functions.sort_unstable();
    functions
}
