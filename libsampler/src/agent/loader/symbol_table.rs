//! The executable's full symbol table, which is in its file but not in memory.

use super::elf::Image;
use crate::agent::system::{self, Descriptor, syscall};
use core::ops::Range;
use core::slice;
use libc::{Elf64_Ehdr, Elf64_Phdr, Elf64_Shdr, Elf64_Sym};

const SHT_SYMTAB: u32 = 2;
const STB_LOCAL: u8 = 0;
/// A larger table is not worth the memory and the wait.
const MOST_BYTES: u64 = 256 << 20;

/// A copy, since reading a mapped file is fatal if another host shortens it.
pub struct SymbolTable<'a> {
    image: Image<'a>,
    symbols: Copied,
    names: Copied,
}

/// Bytes of a file, in memory of their own.
struct Copied {
    start: usize,
    len: usize,
}

impl Copied {
    fn of(file: &Descriptor, offset: u64, len: u64) -> Option<Self> {
        let len = Some(len).filter(|&len| len <= MOST_BYTES)? as usize;
        let copy = Self { start: system::map(len, None).ok()?, len };
        // SAFETY: the kernel writes within the new memory.
        let read = unsafe { syscall!(SYS_pread64, file.0, copy.start, len, offset) };
        (read == Ok(len)).then_some(copy)
    }

    /// # Safety
    /// Any bytes must be a valid `T`.
    unsafe fn items<T>(&self) -> &[T] {
        // SAFETY: the memory starts on a page.
        unsafe { slice::from_raw_parts(self.start as *const T, self.len / size_of::<T>()) }
    }
}

impl Drop for Copied {
    fn drop(&mut self) {
        // SAFETY: every reference to it has ended.
        unsafe { system::unmap(self.start, self.len) };
    }
}

impl<'a> SymbolTable<'a> {
    /// `None` if it is stripped or unreadable, or if the loader was run in its place.
    pub fn of_executable(image: Image<'a>) -> Option<Self> {
        let file = &Descriptor::open(c"/proc/self/exe", libc::O_RDONLY).ok()?;
        let table =
            |offset, count: u16, size| Copied::of(file, offset, u64::from(count) * size as u64);
        // SAFETY: ELF's records consist of integers.
        unsafe {
            let header = *table(0, 1, size_of::<Elf64_Ehdr>())?.items::<Elf64_Ehdr>().first()?;
            let segments = table(header.e_phoff, header.e_phnum, size_of::<Elf64_Phdr>())?;
            let loaded =
                slice::from_raw_parts(image.headers.as_ptr().cast(), size_of_val(image.headers));
            if segments.items::<u8>() != loaded {
                return None;
            }
            let sections = table(header.e_shoff, header.e_shnum, size_of::<Elf64_Shdr>())?;
            let sections = sections.items::<Elf64_Shdr>();
            let symbols = sections.iter().find(|it| it.sh_type == SHT_SYMTAB)?;
            let contents = |it: &Elf64_Shdr| Copied::of(file, it.sh_offset, it.sh_size);
            let names = contents(sections.get(symbols.sh_link as usize)?)?;
            Some(Self { image, symbols: contents(symbols)?, names })
        }
    }

    /// The addresses of global functions and variables. A local one is left out, since the compiler
    /// may have changed how it is called.
    pub fn find<const N: usize>(&self, wanted: [&str; N]) -> [Option<Range<usize>>; N] {
        // SAFETY: ELF's records consist of integers.
        let (symbols, names) = unsafe { (self.symbols.items::<Elf64_Sym>(), self.names.items()) };
        let mut found = [const { None }; N];
        for symbol in symbols.iter().filter(|it| it.st_shndx != 0 && it.st_info >> 4 != STB_LOCAL) {
            let name: &[u8] = names.get(symbol.st_name as usize..).unwrap_or_default();
            let is_it =
                |it: &&str| name.get(it.len()) == Some(&0) && name.starts_with(it.as_bytes());
            let start = self.image.bias.wrapping_add(symbol.st_value);
            if let Some(index) = wanted.iter().position(is_it)
                && self.image.contains(start)
            {
                found[index] = Some(start as usize..start.saturating_add(symbol.st_size) as usize);
            }
        }
        found
    }
}
