//! Asks an ELF file's dynamic symbols what it is, since its name proves nothing.

use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{NativeEndian, ReadCache, StringTable, elf};
use std::fs::File;
use std::path::Path;

/// `None` if the file cannot be read, or has no such symbols.
pub fn defines_any(file: &Path, names: &[&str]) -> Option<bool> {
    has_any(file, names, true)
}

pub fn imports_any(file: &Path, names: &[&str]) -> Option<bool> {
    has_any(file, names, false)
}

fn has_any(file: &Path, names: &[&str], defined: bool) -> Option<bool> {
    let data = &ReadCache::new(File::open(file).ok()?);
    let sections = elf::FileHeader64::parse(data).ok()?.sections(NativeEndian, data).ok()?;
    let symbols = sections.symbols(NativeEndian, data, elf::SHT_DYNSYM).ok()?;
    // In one piece, or else every name would be a read of its own.
    let text = sections.section(symbols.string_section()).ok()?.data(NativeEndian, data).ok()?;
    let strings = StringTable::new(text, 0, text.len() as u64);
    let of_kind = symbols.iter().filter(|symbol| symbol.is_undefined(NativeEndian) != defined);
    let mut found = of_kind.filter_map(|symbol| symbol.name(NativeEndian, strings).ok());
    Some(found.any(|name| names.iter().any(|wanted| wanted.as_bytes() == name)))
}
