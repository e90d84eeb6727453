//! Reads loaded objects in place: their segments, build ID and dynamic symbols.

use crate::agent::system::recovery::guarded;
use crate::unwind::Mapped;
use core::ffi::{CStr, c_char, c_void};
use core::ops::{ControlFlow, Range};
use core::slice;
use libc::{Elf64_Phdr, Elf64_Sym, dl_phdr_info};

pub const DT_HASH: i64 = 4;
pub const DT_STRTAB: i64 = 5;
pub const DT_SYMTAB: i64 = 6;
pub const DT_STRSZ: i64 = 10;
pub const DT_GNU_HASH: i64 = 0x6fff_fef5;
pub const DT_VERSYM: i64 = 0x6fff_fff0;
const STT_GNU_IFUNC: u8 = 10;
const NT_GNU_BUILD_ID: u32 = 3;
/// Marks a version that only programs linked against an older library use.
const HIDDEN_VERSION: u16 = 0x8000;

/// A loaded object. Its references last until it is unloaded.
#[derive(Clone, Copy)]
pub struct Image<'a> {
    /// Null or the loader's string. Most visits do not need its length.
    pub raw_name: *const c_char,
    /// Run-time address less link-time address.
    pub bias: u64,
    pub headers: &'a [Elf64_Phdr],
    /// How many objects have been loaded or unloaded so far.
    pub changes: u64,
    /// How many of those were loads.
    pub loads: u64,
}

/// Visits the objects in the loader's order, under its list lock, which is recursive.
pub fn each_image<F: FnMut(Image) -> ControlFlow<()>>(mut visit: F) {
    unsafe extern "C" fn each<F: FnMut(Image) -> ControlFlow<()>>(
        info: *mut dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> i32 {
        // SAFETY: the loader describes a live object, and `visit` is the closure below.
        unsafe {
            let info = &*info;
            let image = Image {
                raw_name: info.dlpi_name,
                bias: info.dlpi_addr,
                headers: slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
                changes: info.dlpi_adds + info.dlpi_subs,
                loads: info.dlpi_adds,
            };
            // A panic must not leave the loader's lock held.
            guarded(|| (*visit.cast::<F>())(image)).is_none_or(|next| next.is_break()).into()
        }
    }
    // SAFETY: `each` gets the closure that it expects.
    unsafe { super::libc_originals::dl_iterate_phdr()(each::<F>, (&raw mut visit).cast()) };
}

impl<'a> Image<'a> {
    /// As the loader has it: empty for the executable, and possibly relative.
    pub fn name(self) -> &'a CStr {
        // SAFETY: the string lasts as long as the object.
        if self.raw_name.is_null() { c"" } else { unsafe { CStr::from_ptr(self.raw_name) } }
    }

    pub fn segments(self, kind: u32) -> impl Iterator<Item = &'a Elf64_Phdr> {
        self.headers.iter().filter(move |header| header.p_type == kind)
    }

    pub fn range(self, header: &Elf64_Phdr) -> Range<u64> {
        let start = self.bias.wrapping_add(header.p_vaddr);
        start..start + header.p_memsz
    }

    /// From the start of its first segment to the end of its last.
    pub fn extent(self) -> Option<Range<u64>> {
        let segments = self.segments(libc::PT_LOAD).map(|header| self.range(header));
        segments.reduce(|first, later| first.start..later.end)
    }

    pub fn contains(self, address: u64) -> bool {
        self.segments(libc::PT_LOAD).any(|header| self.range(header).contains(&address))
    }

    /// The readable bytes from `address` to the end of its segment, or at most `len` of them.
    pub fn mapped(self, address: u64, len: u64) -> Option<Mapped<'a>> {
        let readable =
            self.segments(libc::PT_LOAD).filter(|header| header.p_flags & libc::PF_R != 0);
        let segment =
            readable.map(|header| self.range(header)).find(|range| range.contains(&address))?;
        // SAFETY: the loader has mapped the whole segment.
        let bytes = unsafe {
            slice::from_raw_parts(address as *const u8, len.min(segment.end - address) as usize)
        };
        Some(Mapped { address, bytes })
    }

    pub fn contents(self, header: &Elf64_Phdr) -> Option<Mapped<'a>> {
        self.mapped(self.range(header).start, header.p_memsz)
    }

    pub fn build_id(self) -> Option<&'a [u8]> {
        self.segments(libc::PT_NOTE).find_map(|header| {
            let (mut notes, align) = (self.contents(header)?.bytes, header.p_align.max(4) as usize);
            loop {
                let word = |at: usize| Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?));
                let (name_len, len, kind) = (word(0)? as usize, word(4)? as usize, word(8)?);
                let start = (12 + name_len).next_multiple_of(align);
                if kind == NT_GNU_BUILD_ID && notes.get(12..12 + name_len)? == b"GNU\0" {
                    return notes.get(start..start + len);
                }
                notes = notes.get((start + len).next_multiple_of(align)..)?;
            }
        })
    }

    pub fn dynamic(self) -> Option<Dynamic> {
        Some(Dynamic {
            bias: self.bias,
            entries: self.range(self.segments(libc::PT_DYNAMIC).next()?).start,
        })
    }
}

/// A loaded object's dynamic section. It must not outlive the object.
#[derive(Clone, Copy)]
pub struct Dynamic {
    pub bias: u64,
    pub entries: u64,
}

impl Dynamic {
    /// Every tag with its value.
    pub fn entries(self) -> impl Iterator<Item = (i64, u64)> {
        // SAFETY: the section is mapped, and a zero tag ends it.
        let entry = move |index: usize| unsafe { *(self.entries as *const [u64; 2]).add(index) };
        (0..).map(entry).map(|[tag, value]| (tag as i64, value)).take_while(|&(tag, _)| tag != 0)
    }

    pub fn value(self, wanted: i64) -> Option<u64> {
        self.entries().find(|&(tag, _)| tag == wanted).map(|(_, value)| value)
    }

    /// The run-time address in an entry. The loader relocates some of them in place, but none in a
    /// read-only section such as the vDSO's.
    pub fn address<T>(self, tag: i64) -> Option<*const T> {
        let value = self.value(tag)?;
        let distance = |address: u64| address.abs_diff(self.entries);
        let moved = value.wrapping_add(self.bias);
        Some(if distance(moved) < distance(value) { moved } else { value } as *const T)
    }

    pub fn symbols(self) -> Option<Symbols> {
        let hash = match self.address(DT_GNU_HASH) {
            Some(table) => Hash::Gnu(table),
            None => Hash::Classic(self.address(DT_HASH)?),
        };
        Some(Symbols {
            bias: self.bias,
            table: self.address(DT_SYMTAB)?,
            names: self.address(DT_STRTAB)?,
            names_len: self.value(DT_STRSZ)? as usize,
            versions: self.address(DT_VERSYM),
            hash,
        })
    }
}

#[derive(Clone, Copy)]
enum Hash {
    Gnu(*const u32),
    Classic(*const u32),
}

/// A loaded object's dynamic symbols. They must not outlive the object.
#[derive(Clone, Copy)]
pub struct Symbols {
    bias: u64,
    table: *const Elf64_Sym,
    names: *const u8,
    names_len: usize,
    versions: Option<*const u16>,
    hash: Hash,
}

/// The buckets of a GNU hash table, the first hashed symbol, and that symbol's chain entry.
///
/// # Safety
/// The table must be mapped.
unsafe fn gnu_parts<'a>(table: *const u32) -> (&'a [u32], usize, *const u32) {
    // SAFETY: the caller's promise.
    unsafe {
        let [buckets, first, bloom_words, _] =
            (*table.cast::<[u32; 4]>()).map(|word| word as usize);
        let start = table.add(4 + 2 * bloom_words);
        (slice::from_raw_parts(start, buckets), first, start.add(buckets))
    }
}

impl Symbols {
    /// The address of the default version of a symbol that the object defines.
    pub fn lookup(&self, name: &CStr) -> Option<usize> {
        // SAFETY: the loader relies on the same tables.
        unsafe {
            let symbol = &*self.table.add(self.find(name)?);
            let address = self.bias.wrapping_add(symbol.st_value) as usize;
            Some(match symbol.st_info & 0xf {
                STT_GNU_IFUNC => core::mem::transmute::<usize, extern "C" fn(u64) -> usize>(
                    address,
                )(libc::getauxval(libc::AT_HWCAP)),
                _ => address,
            })
        }
    }

    /// Where the value of a symbol that it defines is stored.
    pub fn place_of_value(&self, name: &CStr) -> Option<u64> {
        // SAFETY: it is in the table.
        Some(unsafe { &raw const (*self.table.add(self.find(name)?)).st_value } as u64)
    }

    /// The addresses that a symbol covers.
    pub fn extent(&self, name: &CStr) -> Option<Range<u64>> {
        // SAFETY: the loader relies on the same tables.
        let symbol = unsafe { &*self.table.add(self.find(name)?) };
        let start = self.bias.wrapping_add(symbol.st_value);
        Some(start..start.wrapping_add(symbol.st_size))
    }

    fn find(&self, name: &CStr) -> Option<usize> {
        // SAFETY: the loader relies on the same tables.
        unsafe {
            let defines = |index: &usize| {
                let symbol = &*self.table.add(*index);
                symbol.st_shndx != 0
                    && self
                        .versions
                        .is_none_or(|versions| *versions.add(*index) & HIDDEN_VERSION == 0)
                    && CStr::from_ptr(self.names.add(symbol.st_name as usize).cast()) == name
            };
            let Hash::Gnu(table) = self.hash else { return (0..self.count()).find(defines) };
            let hash = name
                .to_bytes()
                .iter()
                .fold(5381_u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
            let (buckets, first, chain) = gnu_parts(table);
            let mut index = buckets[(hash as usize).checked_rem(buckets.len())?] as usize;
            loop {
                let entry = *chain.add(index.checked_sub(first.max(1)).map(|_| index - first)?);
                if entry | 1 == hash | 1 && defines(&index) {
                    return Some(index);
                }
                index += (entry & 1 == 0).then_some(1)?;
            }
        }
    }

    fn count(&self) -> usize {
        // SAFETY: the loader relies on the same tables.
        unsafe {
            match self.hash {
                Hash::Classic(table) => *table.add(1) as usize,
                Hash::Gnu(table) => {
                    let (buckets, first, chain) = gnu_parts(table);
                    let last_bucket = buckets
                        .iter()
                        .max()
                        .map(|&index| index as usize)
                        .filter(|&index| index >= first.max(1));
                    last_bucket
                        .and_then(|start| {
                            (start..).find(|index| *chain.add(index - first) & 1 != 0)
                        })
                        .map_or(first, |last| last + 1)
                }
            }
        }
    }

    pub fn defined_names<'a>(self) -> impl Iterator<Item = &'a CStr> {
        // SAFETY: the loader relies on the same tables.
        (0..self.count()).filter_map(move |index| unsafe {
            let symbol = &*self.table.add(index);
            (symbol.st_shndx != 0)
                .then(|| CStr::from_ptr(self.names.add(symbol.st_name as usize).cast()))
        })
    }

    /// The bytes of `.dynsym` and `.dynstr`.
    pub fn sections(&self) -> (&[u8], &[u8]) {
        // SAFETY: the loader relies on the same tables.
        unsafe {
            let table =
                slice::from_raw_parts(self.table.cast(), self.count() * size_of::<Elf64_Sym>());
            (table, slice::from_raw_parts(self.names, self.names_len))
        }
    }
}
