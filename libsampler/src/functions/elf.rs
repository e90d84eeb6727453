//! An ELF file that is read in pieces. Mapping it would take address space for all its debug
//! information, and would crash the reader if the file were overwritten.

use crate::profile::Identity;
use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, Pod, ReadCache};
use std::collections::{HashMap, hash_map::Entry};
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{borrow::Cow, format, io, string::String, vec::Vec};

const SYSTEM_DEBUG_FILES: &str = "/usr/lib/debug";

/// Names of up to this size are copied, and so outlast anything that happens to the file. That is
/// enough for tens of thousands of C++ functions.
const LARGEST_HELD_STRINGS: u64 = 4 << 20;
const ITEMS_PER_READ: u64 = 2048;
const NANOSECONDS_PER_SECOND: u64 = 1_000_000_000;

pub(super) type Section = SectionHeader64<LE>;

pub struct ElfFile {
    file: File,
    version: Version,
    pub(super) machine: u16,
    pub(super) sections: Vec<Section>,
    section_names: Strings,
    build_id: Option<Vec<u8>>,
}

/// Changes when the file is written to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Version {
    size: u64,
    modified_unix_ns: u64,
}

pub(super) enum Strings {
    Held(Vec<u8>),
    InFile(StringsInFile),
}

pub(super) struct StringsInFile {
    file: File,
    version: Version,
    offset: u64,
    size: u64,
    /// Those that have been asked for, by offset.
    known: Mutex<HashMap<u32, Vec<u8>>>,
}

impl Version {
    fn of(file: &File) -> io::Result<Self> {
        let found = file.metadata()?;
        let whole = (found.mtime() as u64).wrapping_mul(NANOSECONDS_PER_SECOND);
        Ok(Self {
            size: found.len(),
            modified_unix_ns: whole.wrapping_add(found.mtime_nsec() as u64),
        })
    }
}

impl ElfFile {
    /// Fails with `InvalidData` if the path leads to anything but a 64-bit ELF file.
    pub fn open(path: &Path) -> io::Result<Self> {
        let not_elf = || io::Error::new(io::ErrorKind::InvalidData, "not a 64-bit ELF file");
        // Opening a device or a pipe could have effects, or hang.
        path.metadata()?.is_file().then_some(()).ok_or_else(not_elf)?;
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        let version = Version::of(&file)?;
        let data = &ReadCache::new(&file);
        let header = FileHeader64::<LE>::parse(data).map_err(|_| not_elf())?;
        let sections = header.section_headers(LE, data).unwrap_or_default().to_vec();
        let names =
            header.shstrndx(LE, data).ok().and_then(|it| sections.get(it as usize)).copied();
        let segments = header.program_headers(LE, data).unwrap_or_default().iter();
        let notes = segments.filter_map(|segment| segment.notes(LE, data).ok()?);
        // The segments of a separate debug file may not tell where its notes are.
        let notes = notes.chain(sections.iter().filter_map(|it| it.notes(LE, data).ok()?));
        let build_id = (notes.flat_map(|notes| notes.map_while(Result::ok)))
            .find(|it| it.name() == elf::ELF_NOTE_GNU && it.n_type(LE) == elf::NT_GNU_BUILD_ID)
            .map(|note| note.desc().to_vec());
        let (machine, section_names) = (header.e_machine(LE), Strings::Held(Vec::new()));
        let mut elf = Self { file, version, machine, sections, section_names, build_id };
        if let Some(names) = names {
            elf.section_names = Strings::Held(elf.contents(&names)?);
        }
        Ok(elf)
    }

    /// Whether it is the file that ran, or a copy of it.
    pub fn has_identity(&self, identity: &Identity) -> bool {
        match *identity {
            Identity::BuildId(ref id) => self.build_id.as_ref() == Some(id),
            Identity::File { size, modified_unix_ns: time } => {
                // `tar` and `scp -p` keep only whole seconds.
                let times = [time, time - time % NANOSECONDS_PER_SECOND];
                self.version.size == size && times.contains(&self.version.modified_unix_ns)
            }
            Identity::Unknown => false,
        }
    }

    /// Whether it has been written to since it was opened.
    pub fn has_changed(&self) -> bool {
        Version::of(&self.file).is_ok_and(|now| now != self.version)
    }

    pub fn has_all_symbols(&self) -> bool {
        self.section_of(elf::SHT_SYMTAB).is_some()
    }

    pub fn has_dwarf(&self) -> bool {
        let sections = [".debug_info", ".zdebug_info"].map(|name| self.section_named(name));
        sections.iter().flatten().any(|it| it.file_range(LE).is_some_and(|(_, size)| size > 0))
    }

    /// The name and the checksum of its separate debug file.
    pub fn debug_link(&self) -> Option<(PathBuf, u32)> {
        let link = self.contents(self.section_named(".gnu_debuglink")?).ok()?;
        let name = OsStr::from_bytes(until_nul(&link)?);
        Some((name.into(), u32::from_le_bytes(*link.last_chunk()?)))
    }

    pub fn is_linked_by_gold(&self) -> bool {
        self.section_named(".note.gnu.gold-version").is_some()
    }

    /// GNU ld never keeps identical functions once. The linkers that can leave their names behind.
    pub(super) fn linker_may_fold(&self) -> bool {
        let comments = self.section_named(".comment").and_then(|it| self.contents(it).ok());
        let comments = String::from_utf8_lossy(comments.as_deref().unwrap_or_default());
        self.is_linked_by_gold() || comments.contains("Linker: ") || comments.contains("mold ")
    }

    pub(super) fn section_of(&self, kind: u32) -> Option<&Section> {
        self.sections.iter().find(|section| section.sh_type(LE) == kind)
    }

    pub(super) fn section_named(&self, name: &str) -> Option<&Section> {
        let name_of = |section: &Section| self.section_names.get(section.sh_name(LE));
        self.sections.iter().find(|it| name_of(it).as_deref() == Some(name.as_bytes()))
    }

    /// The address at which a section ends, if it holds code.
    pub(super) fn end_of_code(&self, index: u16) -> Option<u64> {
        let section =
            self.sections.get(usize::from(index)).filter(|_| index < elf::SHN_LORESERVE)?;
        let is_code = section.sh_flags(LE) & u64::from(elf::SHF_EXECINSTR) != 0;
        is_code.then(|| section.sh_addr(LE).saturating_add(section.sh_size(LE)))
    }

    pub(super) fn contents(&self, section: &Section) -> io::Result<Vec<u8>> {
        let (offset, size) = self.extent(section);
        read(&self.file, offset, size)
    }

    /// Goes through a table without holding all of it.
    pub(super) fn each_item<T: Pod>(
        &self,
        section: &Section,
        mut visit: impl FnMut(&T) -> io::Result<()>,
    ) -> io::Result<()> {
        let ((offset, size), step) = (self.extent(section), ITEMS_PER_READ * size_of::<T>() as u64);
        let mut buffer = std::vec![0; step.min(size) as usize];
        (0..size).step_by(step as usize).try_for_each(|done| {
            let bytes = &mut buffer[..step.min(size - done) as usize];
            self.file.read_exact_at(bytes, offset + done)?;
            items(bytes).iter().try_for_each(&mut visit)
        })
    }

    /// The names of a table of symbols.
    pub(super) fn strings_of(&self, symbols: &Section) -> io::Result<Strings> {
        let section = self.sections.get(symbols.sh_link(LE) as usize);
        let (offset, size) = section.map_or((0, 0), |section| self.extent(section));
        if size <= LARGEST_HELD_STRINGS {
            return Ok(Strings::Held(read(&self.file, offset, size)?));
        }
        let (file, version, known) = (self.file.try_clone()?, self.version, Mutex::default());
        Ok(Strings::InFile(StringsInFile { file, version, offset, size, known }))
    }

    /// A section that claims to lie outside the file is empty.
    fn extent(&self, section: &Section) -> (u64, u64) {
        let fits = |&(offset, size): &(u64, u64)| offset.saturating_add(size) <= self.version.size;
        section.file_range(LE).filter(fits).unwrap_or_default()
    }
}

impl Strings {
    pub fn get(&self, offset: u32) -> Option<Cow<'_, [u8]>> {
        const LENGTHS_TRIED: [u64; 3] = [1 << 8, 1 << 12, 1 << 20];
        let mut known = match self {
            Self::Held(bytes) => return until_nul(bytes.get(offset as usize..)?).map(Cow::from),
            Self::InFile(strings) => strings.known.lock().ok()?,
        };
        let within = |length| Some(until_nul(&self.window(offset, length)?)?.to_vec());
        let name = match known.entry(offset) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(LENGTHS_TRIED.into_iter().find_map(within)?),
        };
        Some(name.clone().into())
    }

    /// Up to `length` bytes from an offset on.
    pub fn window(&self, from: u32, length: u64) -> Option<Cow<'_, [u8]>> {
        match self {
            Self::Held(bytes) => {
                let rest = bytes.get(from as usize..)?;
                Some(rest[..rest.len().min(length as usize)].into())
            }
            Self::InFile(StringsInFile { file, version, offset, size, .. }) => {
                let length = length.min(size.checked_sub(from.into())?);
                let bytes = read(file, offset + u64::from(from), length).ok()?;
                (Version::of(file).ok()? == *version).then(|| bytes.into())
            }
        }
    }

    pub fn bytes(&self) -> usize {
        if let Self::Held(bytes) = self { bytes.len() } else { 0 }
    }
}

fn read(file: &File, offset: u64, size: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size as usize)?;
    bytes.resize(size as usize, 0);
    file.read_exact_at(&mut bytes, offset)?;
    Ok(bytes)
}

fn until_nul(bytes: &[u8]) -> Option<&[u8]> {
    core::ffi::CStr::from_bytes_until_nul(bytes).ok().map(|text| text.to_bytes())
}

pub(super) fn items<T: Pod>(bytes: &[u8]) -> &[T] {
    object::pod::slice_from_bytes(bytes, bytes.len() / size_of::<T>()).map_or(&[], |(it, _)| it)
}

/// Where a distribution installs the debug file of a build.
pub fn debug_file_by_id(id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = id.split_first()?;
    let rest = String::from_iter(rest.iter().map(|byte| format!("{byte:02x}")));
    Some(format!("{SYSTEM_DEBUG_FILES}/.build-id/{first:02x}/{rest}.debug").into())
}

/// The places that GDB tries for a `.gnu_debuglink`.
pub fn debug_files_by_link(binary: &Path, name: &Path) -> [PathBuf; 3] {
    let binary = binary.canonicalize().unwrap_or_else(|_| binary.into());
    let folder = binary.parent().unwrap_or(&binary);
    let mirrored = Path::new(SYSTEM_DEBUG_FILES).join(folder.strip_prefix("/").unwrap_or(folder));
    [folder.into(), folder.join(".debug"), mirrored].map(|folder| folder.join(name))
}
