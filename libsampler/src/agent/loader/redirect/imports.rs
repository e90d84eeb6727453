//! The slots in which the loader stores the addresses of the functions that an object imports.

use super::Object;
use crate::agent::loader::elf::{DT_STRTAB, DT_SYMTAB, DT_VERSYM};
use crate::agent::system::machine::stubs::{ADDRESS_RELOCATIONS, PLT_RELOCATION};
use core::ffi::{CStr, c_char};
use libc::Elf64_Sym;

const DT_PLTRELSZ: i64 = 2;
const DT_RELA: i64 = 7;
const DT_RELASZ: i64 = 8;
const DT_JMPREL: i64 = 23;
const DT_RELACOUNT: i64 = 0x6fff_fff9;
const DT_VERDEF: i64 = 0x6fff_fffc;
const DT_VERNEED: i64 = 0x6fff_fffe;
const STT_FUNC: u8 = 2;
const VERSION_INDEX_MASK: u16 = 0x7fff;

#[repr(C)]
struct Relocation {
    offset: u64,
    kind: u32,
    symbol: u32,
    addend: i64,
}

pub struct Import {
    name: *const c_char,
    symbol: u32,
    pub(super) slot: u64,
    /// Only these may still be waiting for their first call.
    pub is_for_plt: bool,
    /// Whether the linker knew that it is one.
    pub(super) is_function: bool,
}

impl Import {
    /// An entry in an object's own table of functions.
    pub fn in_table(name: &'static CStr, entry: *const usize) -> Self {
        let (name, slot) = (name.as_ptr(), entry as u64);
        Self { name, symbol: 0, slot, is_for_plt: false, is_function: true }
    }

    /// What its slot holds now.
    pub(super) fn bound(&self) -> usize {
        // SAFETY: the loader has written the slot. One in packed data may be unaligned.
        unsafe { (self.slot as *const usize).read_unaligned() }
    }

    /// Most of a C++ library's are, and this tells without reading a long name to its end.
    pub fn is_mangled(&self) -> bool {
        // SAFETY: a second byte follows one that is not NUL.
        unsafe { *self.name as u8 == b'_' && *self.name.add(1) as u8 == b'Z' }
    }

    pub fn name(&self) -> &CStr {
        // SAFETY: it points into the object's string table.
        unsafe { CStr::from_ptr(self.name) }
    }
}

/// `Elf64_Verneed`, `Elf64_Vernaux` and `Elf64_Verdef`. Each `next` is a distance, or 0 at the end.
#[repr(C)]
struct NeededFile {
    _version_count_and_file: [u32; 2],
    first: u32,
    next: u32,
}

#[repr(C)]
struct NeededVersion {
    hash: u32,
    _flags: u16,
    index: u16,
    _name: u32,
    next: u32,
}

#[repr(C)]
struct DefinedVersion {
    _version_flags_index_and_count: [u16; 4],
    hash: u32,
    _names: u32,
    next: u32,
}

/// # Safety
/// `first` must start such a list in a loaded object.
unsafe fn chain<'a, T: 'a>(first: *const T, next: fn(&T) -> u32) -> impl Iterator<Item = &'a T> {
    // SAFETY: the caller's promise.
    let at = |entry: *const T| unsafe { &*entry };
    let follow = move |&entry: &*const T| {
        Some(next(at(entry)) as usize)
            .filter(|&step| step != 0)
            .map(|step| entry.wrapping_byte_add(step))
    };
    core::iter::successors(Some(first), follow).map(at)
}

impl Object {
    /// One for each slot, so a function may occur several times.
    pub fn imports(self) -> impl Iterator<Item = Import> {
        self.slots(false)
    }

    /// The same, with the slots for what it defines itself and lets others replace.
    pub fn references(self) -> impl Iterator<Item = Import> {
        self.slots(true)
    }

    fn slots(self, with_own: bool) -> impl Iterator<Item = Import> {
        let dynamic = self.dynamic();
        let relocations = move |start, size, skipped| {
            let len = dynamic.value(size)? as usize / size_of::<Relocation>();
            // SAFETY: the loader has applied the same table.
            unsafe { core::slice::from_raw_parts(dynamic.address::<Relocation>(start)?, len) }
                .get(skipped..)
        };
        // Most relocations name no symbol. They come first, and their pages stay untouched.
        let relative = dynamic.value(DT_RELACOUNT).unwrap_or(0) as usize;
        let all =
            [relocations(DT_JMPREL, DT_PLTRELSZ, 0), relocations(DT_RELA, DT_RELASZ, relative)];
        let tables =
            dynamic.address::<Elf64_Sym>(DT_SYMTAB).zip(dynamic.address::<c_char>(DT_STRTAB));
        all.into_iter().flatten().flatten().filter_map(move |relocation| {
            let (symbols, names) = tables?;
            if !ADDRESS_RELOCATIONS.contains(&relocation.kind) || relocation.addend != 0 {
                return None;
            }
            // SAFETY: a relocation's symbol is in the table.
            let symbol = unsafe { &*symbols.add(relocation.symbol as usize) };
            (with_own || symbol.st_shndx == 0).then(|| Import {
                name: names.wrapping_add(symbol.st_name as usize),
                symbol: relocation.symbol,
                slot: dynamic.bias.wrapping_add(relocation.offset),
                is_for_plt: relocation.kind == PLT_RELOCATION,
                is_function: symbol.st_info & 0xf == STT_FUNC,
            })
        })
    }

    /// Whether `definer` has the symbol version that the import asks for, if both have versions.
    pub(super) fn accepts_version_of(self, import: &Import, definer: Object) -> bool {
        // SAFETY: the loader has checked versions with the same tables.
        let has_version = || unsafe {
            let indices = self.dynamic().address::<u16>(DT_VERSYM)?;
            let index = *indices.add(import.symbol as usize) & VERSION_INDEX_MASK;
            let files = chain::<NeededFile>(self.dynamic().address(DT_VERNEED)?, |file| file.next);
            let mut needed = files.flat_map(|file| {
                let first = core::ptr::from_ref(file).byte_add(file.first as usize);
                chain::<NeededVersion>(first.cast(), |version| version.next)
            });
            let hash = needed.find(|version| version.index & VERSION_INDEX_MASK == index)?.hash;
            let first = definer.dynamic().address(DT_VERDEF)?;
            Some(chain::<DefinedVersion>(first, |version| version.next).any(|v| v.hash == hash))
        };
        has_version().unwrap_or(true)
    }
}
