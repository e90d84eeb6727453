//! An executable or library, as much of it as unwinding needs. Addresses are link-time ones.

use super::memory::Pages;
use gimli::{
    BaseAddresses, CieOrFde, EhFrame, EndianSlice, FrameDescriptionEntry, NativeEndian,
    UnwindSection,
};
use libsampler::profile::{Identity, Module, ModuleRole};
use libsampler::unwind::build::{self, Source};
use libsampler::unwind::{Key, Memory, Row, Rule, search_index};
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
    /// The addresses of `.eh_frame`, of which only the entries that are needed are read.
    eh_frame: Range<u64>,
    index: Index,
    rules: RefCell<HashMap<(Key, Source), (u64, Rule)>>,
}

/// Finds a function's entry.
enum Index {
    /// The address of `.eh_frame_hdr`.
    InFile(u64),
    /// Each function's start and the address of its entry, sorted. A static link needs this.
    Built(Vec<(u64, u64)>),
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
        let (start, size) = section.as_ref().map_or((0, 0), |it| (it.address(), it.size()));
        let index = match file.section_by_name(".eh_frame_hdr") {
            Some(index) => Index::InFile(index.address()),
            None => {
                let eh_frame = section.and_then(|section| section.data().ok());
                Index::Built(index_functions(eh_frame.unwrap_or_default(), start))
            }
        };
        let segments = file.segments().map(|segment| {
            let (offset, size) = segment.file_range();
            (offset..offset.saturating_add(size), segment.address())
        });

        Some(Self {
            module: Module { path, role, identity, symbols: Vec::new() },
            segments: segments.collect(),
            fetch,
            pages: Pages::default(),
            eh_frame: start..start.saturating_add(size),
            index,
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
        self.with_entry(address, |_, _, entry| entry.initial_address()..entry.end_address())
    }

    fn row(&self, address: u64) -> Option<Row> {
        self.with_entry(address, |table, bases, entry| Row::of_entry(table, bases, entry, address))
    }

    /// Makes a table of just the function's entry and the part that it has in common with others.
    fn with_entry<T>(
        &self,
        address: u64,
        read: impl for<'a> FnOnce(&Table<'a>, &BaseAddresses, &FrameDescriptionEntry<Bytes<'a>>) -> T,
    ) -> Option<T> {
        let place = match &self.index {
            Index::InFile(index) => search_index(self, *index, address)?,
            Index::Built(functions) => {
                functions[functions.partition_point(|it| it.0 <= address).checked_sub(1)?].1
            }
        };
        let mut own = self.record_at(place)?;
        let ([_, distance, ..], _) = own.as_chunks_mut::<4>() else { return None };
        let common =
            self.record_at((place + 4).checked_sub(u32::from_ne_bytes(*distance).into())?)?;
        *distance = (common.len() as u32 + 4).to_ne_bytes();
        let bases = BaseAddresses::default().set_eh_frame(place.wrapping_sub(common.len() as u64));
        let bytes = [&common[..], &own].concat();
        let table = table(&bytes);
        let entry = table.fde_from_offset(&bases, common.len().into(), Table::cie_from_offset);
        entry.ok().filter(|it| it.contains(address)).map(|entry| read(&table, &bases, &entry))
    }

    /// One record of `.eh_frame`, with its length.
    fn record_at(&self, address: u64) -> Option<Vec<u8>> {
        let len = 4 + u64::from(u32::from_ne_bytes(self.array(address)?));
        let fits = self.eh_frame.contains(&address) && len <= self.eh_frame.end - address;
        fits.then(|| self.bytes(address, &mut vec![0; len as usize]).to_vec())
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

fn index_functions(eh_frame: &[u8], start: u64) -> Vec<(u64, u64)> {
    let (table, bases) = (table(eh_frame), BaseAddresses::default().set_eh_frame(start));
    let (mut functions, mut entries) = (Vec::new(), table.entries(&bases));
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(entry) = partial.parse(Table::cie_from_offset)
        {
            functions.push((entry.initial_address(), start.wrapping_add(entry.offset() as u64)));
        }
    }
    functions.sort_unstable();
    functions
}
