//! PLT stubs, which have no symbols. Each jumps through a slot, whose relocation names its target.
//!
//! Their size varies with the linker and its flags, so they are found by that jump.

use super::{ElfFile, push};
use object::LittleEndian as LE;
use object::elf::{self, Rela64, Sym64};
use std::{io, ops::Range, vec::Vec};

const SECTIONS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];

pub struct Stub {
    pub code: Range<u64>,
    pub target: Target,
}

#[derive(Clone, Copy)]
pub enum Target {
    /// The name is an offset in the names of the dynamic symbols.
    Import {
        name: u32,
    },
    /// The IFUNC resolver at this address.
    ChosenBy(u64),
    Unknown,
}

/// Takes code and its address. If a stub starts there, returns its slot and its least size.
type Decoder = fn(&[u8], u64) -> Option<(u64, usize)>;

pub fn of(image: &ElfFile) -> io::Result<Vec<Stub>> {
    let (decode, alignment, by_resolver): (Decoder, usize, _) = match image.machine {
        elf::EM_X86_64 => (x86_64, 8, elf::R_X86_64_IRELATIVE),
        elf::EM_AARCH64 => (aarch64, 4, elf::R_AARCH64_IRELATIVE),
        _ => return Ok(Vec::new()),
    };
    let (mut stubs, mut by_slot) = (Vec::<Stub>::new(), Vec::new());
    for section in SECTIONS.iter().filter_map(|name| image.section_named(name)) {
        let (start, code, first) = (section.sh_addr.get(LE), image.contents(section)?, stubs.len());
        let Some(end) = start.checked_add(code.len() as u64) else { continue };
        let mut offset = 0;
        while offset < code.len() {
            let address = start + offset as u64;
            let Some((slot, size)) = decode(&code[offset..], address) else {
                offset += alignment;
                continue;
            };
            if let Some(previous) = stubs[first..].last_mut() {
                previous.code.end = address;
            }
            push(&mut by_slot, (slot, stubs.len()))?;
            push(&mut stubs, Stub { code: address..end, target: Target::Unknown })?;
            offset += size.next_multiple_of(alignment);
        }
    }

    by_slot.sort_unstable();
    let (Some(&(lowest, _)), Some(&(highest, _))) = (by_slot.first(), by_slot.last()) else {
        return Ok(stubs);
    };
    let mut names = Vec::new();
    if let Some(symbols) = image.section_of(elf::SHT_DYNSYM) {
        image.each_item(symbols, |symbol: &Sym64<LE>| push(&mut names, symbol.st_name.get(LE)))?;
    }
    let loaded =
        image.sections.iter().filter(|it| it.sh_flags.get(LE) & elf::SHF_ALLOC as u64 != 0);
    for relocations in loaded.filter(|section| section.sh_type.get(LE) == elf::SHT_RELA) {
        image.each_item(relocations, |it: &Rela64<LE>| {
            let slot = it.r_offset.get(LE);
            let target = match it.r_sym(LE, false) as usize {
                _ if !(lowest..=highest).contains(&slot) => return Ok(()),
                _ if it.r_type(LE, false) == by_resolver => {
                    Target::ChosenBy(it.r_addend.get(LE) as u64)
                }
                0 => return Ok(()),
                symbol => {
                    names.get(symbol).map_or(Target::Unknown, |&name| Target::Import { name })
                }
            };
            let from_here = &by_slot[by_slot.partition_point(|it| it.0 < slot)..];
            for &(_, index) in from_here.iter().take_while(|it| it.0 == slot) {
                stubs[index].target = target;
            }
            Ok(())
        })?;
    }
    Ok(stubs)
}

/// `[endbr64;] [mov $index, %r11d;] [bnd] jmp *slot(%rip)`.
fn x86_64(code: &[u8], address: u64) -> Option<(u64, usize)> {
    let rest = code.strip_prefix(b"\xf3\x0f\x1e\xfa").unwrap_or(code);
    let rest = rest.strip_prefix(b"\x41\xbb").map_or(Some(rest), |index| index.get(4..))?;
    let rest = rest.strip_prefix(b"\xf2").unwrap_or(rest);
    let (distance, rest) = rest.strip_prefix(b"\xff\x25")?.split_first_chunk()?;
    let size = code.len() - rest.len();
    let slot = (address + size as u64).wrapping_add_signed(i32::from_le_bytes(*distance).into());
    // What follows for lazy binding, `push $index; jmp`, holds numbers that could look like a stub.
    Some((slot, if rest.starts_with(b"\x68") { size + 10 } else { size }))
}

/// `[bti c;] adrp x16, page; ldr x17, [x16, offset]`, and then the jump.
fn aarch64(code: &[u8], address: u64) -> Option<(u64, usize)> {
    const BTI_C: u32 = 0xd503_245f;
    const PAGE_BITS: u32 = 12;
    let word = |at: usize| Some(u32::from_le_bytes(*code.get(at..)?.first_chunk()?));
    let at = if word(0)? == BTI_C { 4 } else { 0 };
    let adrp = word(at).filter(|word| word & 0x9f00_001f == 0x9000_0010)?;
    let ldr = word(at + 4).filter(|word| word & 0xffc0_03ff == 0xf940_0211)?;
    let pages = i64::from((adrp << 8) as i32 >> 13) << 2 | i64::from(adrp >> 29 & 3);
    let page = ((address + at as u64) >> PAGE_BITS).wrapping_add_signed(pages) << PAGE_BITS;
    Some((page.wrapping_add(u64::from(ldr >> 10 & 0xfff) * 8), at + 8))
}
