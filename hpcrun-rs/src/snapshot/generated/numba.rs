//! Reads the names of Numba's functions from the process. Its packages are built without LLVM's
//! support for jitdump, but LLVM keeps a list of its objects there for debuggers.

use crate::outside::{LiveMemory, Mapping, Memory, Origin};
use crate::procfs;
use object::{Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

/// A version, an action, the latest entry, and the first.
const LIST: &str = "__jit_debug_descriptor";
const LIST_BYTES: u64 = 24;
const MOST_OBJECTS: usize = 1 << 16;
const LARGEST_OBJECT: u64 = 16 << 20;

/// For each of llvmlite's libraries, by its path and inode, how far the list lies from where the
/// file's start would be mapped.
#[derive(Default)]
pub struct Libraries(HashMap<(Vec<u8>, u64), Option<u64>>);

impl Libraries {
    pub fn read(&mut self, pid: u32, mut name: impl FnMut(Range<u64>, &[u8])) -> Option<()> {
        let maps = procfs::read_bytes(format_args!("{pid}"), "maps").ok()?;
        let library =
            Mapping::all_executable(&maps).find(|it| it.path.ends_with(b"/libllvmlite.so"))?;
        let Origin::Mapped { file_offset, inode } = library.origin else { return None };
        let known = self.0.entry((library.path, inode));
        let distance = (*known.or_insert_with_key(|(path, _)| distance(path, inode)))?;
        let list = library.addresses.start.wrapping_sub(file_offset).wrapping_add(distance);
        let mut entry = LiveMemory::new(pid).word(list.wrapping_add(16))?;
        let mut bytes_left = super::files::MOST_BYTES;
        for _ in 0..MOST_OBJECTS {
            // An entry has the next, the previous, and its object's address and size.
            let memory = LiveMemory::new(pid);
            let [next, start, size] = [0, 16, 24].map(|at| memory.word(entry.wrapping_add(at)));
            let size = size?.min(LARGEST_OBJECT);
            bytes_left = bytes_left.checked_sub(size)?;
            functions(memory.bytes(start?, &mut vec![0; size as usize]), &mut name);
            entry = next.filter(|&next| next != 0)?;
        }
        Some(())
    }
}

fn distance(path: &[u8], inode: u64) -> Option<u64> {
    let file = File::open(OsStr::from_bytes(path)).ok()?;
    file.metadata().ok().filter(|status| status.ino() == inode)?;
    let data = ReadCache::new(file);
    let binary = object::File::parse(&data).ok()?;
    let list = binary.symbols().find(|it| it.size() == LIST_BYTES && it.name() == Ok(LIST))?;
    let text = binary.section_by_name(".text")?;
    Some(list.address().wrapping_sub(text.address()).wrapping_add(text.file_range()?.0))
}

/// Each of the object's sections has the address at which it was loaded.
fn functions(bytes: &[u8], name: &mut impl FnMut(Range<u64>, &[u8])) -> Option<()> {
    let object = object::File::parse(bytes).ok()?;
    for symbol in object.symbols().filter(|it| it.kind() == SymbolKind::Text) {
        let section = symbol.section_index().and_then(|it| object.section_by_index(it).ok());
        if let (Some(section), Ok(text)) = (section, symbol.name()) {
            let start = section.address().wrapping_add(symbol.address());
            name(start..start.saturating_add(symbol.size()), dotted(text).as_bytes());
        }
    }
    Some(())
}

/// `module.function` for `_ZN6module8function…`, whose rest tells versions and types apart.
fn dotted(symbol: &str) -> String {
    let mut rest = symbol.strip_prefix("_ZN").unwrap_or_default();
    let parts = Vec::from_iter(std::iter::from_fn(|| {
        let (digits, text) = rest.split_at(rest.find(|it: char| !it.is_ascii_digit())?);
        let part;
        (part, rest) = text.split_at_checked(digits.parse().ok()?)?;
        Some(part)
    }));
    if parts.is_empty() { symbol.into() } else { parts.join(".") }
}
