//! Which function an address is in, by a binary's symbols, PLT stubs and unwind table.
//!
//! The collector saves the answers in the profile, and `hpcprof-rs` asks again if the binary is
//! still there. Both use this code, so that a name does not depend on which of them found it.

mod aliases;
mod elf;
mod runtimes;
mod stubs;
mod unwind_ranges;

pub use aliases::{MOST_NAMES, same_function};
pub use elf::{ElfFile, debug_file_by_id, debug_files_by_link};
pub use runtimes::{RUNTIMES, Runtime};

use crate::profile::Symbol;
use aliases::Alias;
use elf::Strings;
use object::elf::{SHT_DYNSYM, SHT_SYMTAB, STB_LOCAL, STB_WEAK, STT_FUNC, STT_GNU_IFUNC};
use object::{LittleEndian as LE, elf::STT_NOTYPE, elf::Sym64};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::{io, string::String, vec::Vec};

/// Ends the name of a PLT stub. It is the whole name if the stub's target has none.
pub const STUB_SUFFIX: &str = "@plt";

/// Saved like a landmark if the binary had debug information, which the profile does not keep.
pub const HAD_DEBUG_INFORMATION: &str = ".debug_info";

/// How many symbols that start after another, and end before an address in it, are looked past.
const MOST_NESTED: usize = 8;

#[derive(Default)]
pub struct FunctionTable {
    /// By start.
    entries: Vec<Entry>,
    strings: Vec<Strings>,
    /// The code that has an unwind entry, and no symbol with the same bounds. By start.
    unnamed: Vec<Range<u64>>,
    landmarks: Vec<&'static str>,
    /// By their bounds, the functions that have been saved. Each process and checkpoint asks again.
    known: Mutex<BTreeMap<(u64, u64), Vec<Symbol>>>,
    has_dwarf: bool,
    linker_may_fold: bool,
}

#[derive(Clone, Copy)]
struct Entry {
    start: u64,
    size: u32,
    /// An offset in the string table with the index `strings`.
    name: u32,
    strings: u8,
    binding: u8,
    /// Its code only chooses the function that has its name.
    is_ifunc: bool,
    is_stub: bool,
}

impl Entry {
    fn of(symbol: &Sym64<LE>, strings: usize) -> Self {
        Self {
            start: symbol.st_value.get(LE),
            size: symbol.st_size.get(LE).try_into().unwrap_or(u32::MAX),
            name: symbol.st_name.get(LE),
            strings: strings as u8,
            binding: symbol.st_bind(),
            is_ifunc: symbol.st_type() == STT_GNU_IFUNC,
            is_stub: false,
        }
    }

    fn end(&self) -> u64 {
        self.start.saturating_add(self.size.into())
    }
}

impl FunctionTable {
    /// From a binary and its separate debug file. Damage in either only leaves code without names.
    pub fn read(image: Option<&ElfFile>, debug: Option<&ElfFile>) -> io::Result<Self> {
        let mut table = Self::default();
        // For each symbol with no size, the end of its section if its table lists local functions.
        let mut sizeless = Vec::new();
        let mut imports = None;
        for (file, kind) in [(image, SHT_DYNSYM), (image, SHT_SYMTAB), (debug, SHT_SYMTAB)] {
            let Some((file, section)) = file.and_then(|it| Some((it, it.section_of(kind)?))) else {
                continue;
            };
            let (strings, first) = (table.strings.len(), table.entries.len());
            imports = imports.or((kind == SHT_DYNSYM).then_some(strings));
            table.strings.push(file.strings_of(section)?);
            file.each_item(section, |symbol: &Sym64<LE>| {
                let is_code = matches!(symbol.st_type(), STT_FUNC | STT_GNU_IFUNC | STT_NOTYPE);
                let Some(end) = file.end_of_code(symbol.st_shndx.get(LE)).filter(|_| is_code)
                else {
                    return Ok(());
                };
                match Entry::of(symbol, strings) {
                    it if it.size == 0 => {
                        push(&mut sizeless, (it, (kind == SHT_SYMTAB).then_some(end)))
                    }
                    it => push(&mut table.entries, it),
                }
            })?;
            let names = table.entries[first..].iter().map(|entry| entry.name).collect();
            table.landmarks.extend(runtimes::landmarks(&table.strings[strings], names));
        }
        table.entries.sort_unstable_by_key(|entry| entry.start);
        let ranges = image.map(unwind_ranges::of).transpose()?.unwrap_or_default();
        table.add_sizeless(sizeless, &ranges);
        table.unnamed = ranges;
        if let Some(image) = image {
            table.add_stubs(image, imports)?;
        }
        let mut unnamed = std::mem::take(&mut table.unnamed);
        let mut entries = table.entries.iter().peekable();
        unnamed.retain(|range| {
            while entries.next_if(|entry| entry.start < range.start).is_some() {}
            entries.peek().is_none_or(|entry| (entry.start..entry.end()) != *range)
        });
        table.unnamed = unnamed;
        table.unnamed.shrink_to_fit();
        table.entries.shrink_to_fit();
        table.has_dwarf = image.into_iter().chain(debug).any(ElfFile::has_dwarf);
        table.linker_may_fold = image.or(debug).is_some_and(ElfFile::linker_may_fold);
        Ok(table)
    }

    /// From a copy of the dynamic symbols and their names, as they are in memory.
    pub fn of_exports(symbols: &[u8], names: Vec<u8>) -> Self {
        let symbols = elf::items::<Sym64<LE>>(symbols).iter();
        let functions = symbols.filter(|it| it.st_type() == STT_FUNC && it.st_shndx.get(LE) != 0);
        let mut entries = Vec::from_iter(functions.map(|symbol| Entry::of(symbol, 0)));
        entries.sort_unstable_by_key(|entry| entry.start);
        let strings = Strings::Held(names);
        let landmarks = runtimes::landmarks(&strings, entries.iter().map(|it| it.name).collect());
        Self { entries, strings: std::vec![strings], landmarks, ..Self::default() }
    }

    /// The function at an address: one symbol, or one for each function that shares the code. The
    /// name is empty if only the bounds are known.
    pub fn function_at(&self, address: u64) -> Vec<Symbol> {
        let Some((group, end)) = self.named(address) else {
            let before = &self.unnamed[..self.unnamed.partition_point(|it| it.start <= address)];
            let found = before.last().filter(|range| range.contains(&address));
            let unnamed = |it: &Range<u64>| symbol(it.clone(), String::new());
            return found.map(unnamed).into_iter().collect();
        };
        let range = group[0].start..end;
        let covering = group.iter().filter(|entry| address < entry.end());
        let aliases = covering.filter_map(|entry| {
            let name = self.strings[usize::from(entry.strings)].get(entry.name)?;
            let (is_weak, is_local) = (entry.binding == STB_WEAK, entry.binding == STB_LOCAL);
            Some(Alias::new(&name, is_weak, is_local))
        });
        let mut names = aliases::functions(aliases.collect(), self.linker_may_fold);
        if group.iter().any(|entry| entry.is_stub) {
            names = std::vec![names.into_iter().next().unwrap_or_default() + STUB_SUFFIX];
        } else if names.is_empty() {
            names.push(String::new());
        }
        names.into_iter().map(|name| symbol(range.clone(), name)).collect()
    }

    /// What a profile keeps of a binary: the functions at these addresses, and its landmarks.
    pub fn symbols_at(&self, addresses: &BTreeSet<u64>) -> Vec<Symbol> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let facts = self.landmarks().chain(self.has_dwarf.then_some(HAD_DEBUG_INFORMATION));
        let mut symbols = Vec::from_iter(facts.map(|name| symbol(0..0, name.into())));
        for &address in addresses {
            let unnamed;
            let found = match self.named(address) {
                Some((group, end)) => {
                    known.entry((group[0].start, end)).or_insert_with(|| self.function_at(address))
                }
                None => {
                    unnamed = self.function_at(address);
                    &unnamed
                }
            };
            if !symbols.ends_with(found) {
                symbols.extend_from_slice(found);
            }
        }
        // A name that could not be read may be there the next time.
        known.retain(|_, found| found.iter().all(|it| !it.name.is_empty()));
        symbols
    }

    /// For each of the [`RUNTIMES`] that is linked into the binary, a function that shows it.
    pub fn landmarks(&self) -> impl Iterator<Item = &'static str> {
        let found = |it: &Runtime| it.landmarks.iter().find(|it| self.landmarks.contains(it));
        RUNTIMES.iter().filter_map(found).copied()
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let strings: usize = self.strings.iter().map(Strings::bytes).sum();
        size_of_val(&*self.entries) + size_of_val(&*self.unnamed) + strings
    }

    /// Whether it keeps a file open, to read names when they are needed.
    pub fn holds_file(&self) -> bool {
        self.strings.iter().any(|strings| matches!(strings, Strings::InFile(_)))
    }

    /// The entries that start where the innermost function around an address does, and its end.
    fn named(&self, address: u64) -> Option<(&[Entry], u64)> {
        let before = &self.entries[..self.entries.partition_point(|it| it.start <= address)];
        before.chunk_by(|a, b| a.start == b.start).rev().take(MOST_NESTED).find_map(|group| {
            Some((group, group.iter().map(Entry::end).filter(|&end| address < end).min()?))
        })
    }

    /// A symbol with no size ends with its unwind entry. Without one, it reaches to the next code
    /// that is known, but only in a table that would list any function in between.
    fn add_sizeless(&mut self, mut sizeless: Vec<(Entry, Option<u64>)>, ranges: &[Range<u64>]) {
        // A label inside a function is none itself, and AArch64's `$x` marks a kind of contents.
        sizeless.retain(|(entry, _)| {
            let name = || self.strings[usize::from(entry.strings)].get(entry.name);
            self.named(entry.start).is_none()
                && name().is_some_and(|name| !matches!(name.first(), None | Some(b'$')))
        });
        let mut starts = Vec::from_iter(sizeless.iter().map(|(entry, _)| entry.start));
        starts.sort_unstable();
        let sized = sizeless.into_iter().filter_map(|(entry, limit)| {
            let start = entry.start;
            let (before, after) = ranges.split_at(ranges.partition_point(|it| it.start <= start));
            let end = match before.last().filter(|range| range.contains(&start)) {
                Some(range) => (range.start == start).then_some(range.end)?,
                None => limit?.min(after.first().map_or(u64::MAX, |range| range.start)),
            };
            let next = self.entries.get(self.entries.partition_point(|it| it.start <= start));
            let next_label = starts.get(starts.partition_point(|&it| it <= start)).copied();
            let end = next.map(|it| it.start).into_iter().chain(next_label).fold(end, u64::min);
            Some(Entry { size: end.checked_sub(start)?.try_into().ok()?, ..entry })
        });
        self.add(sized.collect());
    }

    /// `imports` is the index of the dynamic symbols' names.
    fn add_stubs(&mut self, image: &ElfFile, imports: Option<usize>) -> io::Result<()> {
        let mut entries = Vec::new();
        for stubs::Stub { code, target } in stubs::of(image)? {
            let stub = Entry {
                start: code.start,
                size: (code.end - code.start).try_into().unwrap_or(u32::MAX),
                name: 0,
                strings: imports.unwrap_or(0) as u8,
                binding: 0,
                is_ifunc: false,
                is_stub: true,
            };
            match target {
                stubs::Target::Import { name } if imports.is_some() => {
                    entries.push(Entry { name, ..stub })
                }
                stubs::Target::ChosenBy(resolver) if !self.strings.is_empty() => {
                    let names = self.named(resolver).map_or(&[][..], |(group, _)| group).iter();
                    let names = names.filter(|it| it.is_ifunc && it.start == resolver);
                    let named = |&Entry { name, strings, binding, .. }| Entry {
                        name,
                        strings,
                        binding,
                        ..stub
                    };
                    // Offset 0 holds the empty name, which any other outranks.
                    entries.extend(names.map(named).chain([stub]));
                }
                _ => {}
            }
        }
        self.add(entries);
        Ok(())
    }

    /// They are few, so they are merged in from the end.
    fn add(&mut self, mut more: Vec<Entry>) {
        more.sort_unstable_by_key(|entry| entry.start);
        let mut unmoved = self.entries.len();
        self.entries.reserve_exact(more.len());
        self.entries.extend(&more);
        for (earlier, &entry) in more.iter().enumerate().rev() {
            let place = self.entries[..unmoved].partition_point(|it| it.start <= entry.start);
            self.entries.copy_within(place..unmoved, place + earlier + 1);
            (self.entries[place + earlier], unmoved) = (entry, place);
        }
    }
}

fn symbol(range: Range<u64>, name: String) -> Symbol {
    Symbol { address: range.start, size: range.end - range.start, name }
}

/// A binary may have more functions than `ulimit -v` leaves room for.
fn push<T>(items: &mut Vec<T>, item: T) -> io::Result<()> {
    items.try_reserve(1)?;
    items.push(item);
    Ok(())
}
