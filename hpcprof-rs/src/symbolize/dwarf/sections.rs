//! The bytes of a module's debug information, wherever the toolchain put them.

use super::{Debug, Reader, Units};
use crate::symbolize::elf::{Elf, path_of};
use crate::symbolize::{Search, binary::Binary, debuginfod};
use addr2line::SplitDwarfLoad;
use elsa::sync::FrozenVec;
use gimli::{Dwarf, DwarfPackage, DwarfSections, EndianSlice, LittleEndian, SectionId};
use object::Object;
use std::borrow::Cow;
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Large, and about variables and types only.
const UNUSED: [SectionId; 6] = [
    SectionId::DebugLoc,
    SectionId::DebugLocLists,
    SectionId::DebugMacinfo,
    SectionId::DebugMacro,
    SectionId::DebugNames,
    SectionId::DebugTypes,
];

pub struct Sections<'a> {
    binary: &'a Binary,
    main: DwarfSections<Cow<'a, [u8]>>,
    /// What `dwz` moved to a file that several binaries share.
    shared: Option<DwarfSections<Vec<u8>>>,
    /// A `.dwp` file, which holds all the split units.
    package: Option<Elf>,
    /// Where one was looked for.
    pub(super) packages: Vec<PathBuf>,
    /// Keeps what is loaded during lookups for as long as the rest.
    split_files: FrozenVec<Box<Elf>>,
    inflated: FrozenVec<Vec<u8>>,
}

fn load<'f, T>(file: &'f Elf, keep: impl Fn(Cow<'f, [u8]>) -> T) -> DwarfSections<T> {
    let bytes = |id: SectionId| (!UNUSED.contains(&id)).then(|| file.section(id.name())).flatten();
    let Ok(sections) =
        DwarfSections::load(|id| Ok::<_, Infallible>(keep(bytes(id).unwrap_or_default())));
    sections
}

fn reader(bytes: &[u8]) -> Reader<'_> {
    EndianSlice::new(bytes, LittleEndian)
}

fn shared_file(file: &Elf, search: &Search) -> Option<Elf> {
    let (name, id) = file.parsed().gnu_debugaltlink().ok()??;
    let named = file.path.canonicalize().ok()?.with_file_name(path_of(name));
    let first = |paths: &[PathBuf]| Elf::first(paths, |it| it.has_build_id(id));
    first(&[search.candidates(&named), search.by_build_id(id)].concat())
        .or_else(|| first(&[debuginfod::debug_file(id)?]))
}

impl<'a> Sections<'a> {
    pub fn load(binary: &'a Binary, search: &Search) -> Option<Self> {
        let file = binary.files().find(|file| file.has_dwarf())?;
        let packages =
            binary.files().flat_map(|it| search.candidates(&it.path.with_added_extension("dwp")));
        let packages = Vec::from_iter(packages);
        Some(Self {
            binary,
            main: load(file, |bytes| bytes),
            shared: shared_file(file, search).map(|shared| load(&shared, Cow::into_owned)),
            package: Elf::first(&packages, |_| true),
            packages,
            split_files: FrozenVec::new(),
            inflated: FrozenVec::new(),
        })
    }

    pub fn open(&'a self, search: &'a Search) -> Option<Debug<'a>> {
        let mut dwarf = self.main.borrow(|bytes| reader(bytes));
        if let Some(shared) = &self.shared {
            dwarf.set_sup(shared.borrow(|bytes| reader(bytes)));
        }
        let dwarf = Arc::new(dwarf);
        let context = addr2line::Context::from_arc_dwarf(dwarf.clone()).ok()?;
        let (files, missing, starts) = Default::default();
        let (shared_units, units) = (dwarf.sup.clone().map(Units::new), Units::new(dwarf));
        Some(Debug { sections: self, search, units, shared_units, context, files, missing, starts })
    }

    /// The split unit that a lookup needs, or else the path at which it should have been.
    pub(super) fn split(
        &'a self,
        wanted: &SplitDwarfLoad<Reader<'a>>,
        search: &Search,
    ) -> Result<Dwarf<Reader<'a>>, PathBuf> {
        let packaged = self.package.as_ref().and_then(|file| {
            let package =
                DwarfPackage::load(|id| self.split_section(file, id), reader(&[])).ok()?;
            package.find_cu(wanted.dwo_id, &wanted.parent).ok()?
        });
        let parts = [wanted.comp_dir, wanted.path];
        let path: PathBuf = parts.iter().flatten().map(|part| path_of(part.slice())).collect();
        let beside = |file: &Elf| Some(file.path.with_file_name(path.file_name()?));
        let candidates =
            search.candidates(&path).into_iter().chain(self.binary.files().filter_map(beside));
        packaged
            .or_else(|| candidates.into_iter().find_map(|it| self.split_file(&it, wanted)))
            .ok_or(path)
    }

    fn split_file(
        &'a self,
        path: &Path,
        wanted: &SplitDwarfLoad<Reader<'a>>,
    ) -> Option<Dwarf<Reader<'a>>> {
        let file = self.split_files.push_get(Box::new(Elf::open(path)?));
        let mut dwarf = Dwarf::load(|id| self.split_section(file, id)).ok()?;
        dwarf.make_dwo(&wanted.parent);
        let mut headers = dwarf.units();
        let is_wanted = std::iter::from_fn(|| headers.next().ok()?)
            .any(|header| dwarf.unit(header).is_ok_and(|unit| unit.dwo_id == Some(wanted.dwo_id)));
        is_wanted.then_some(dwarf)
    }

    fn split_section(&'a self, file: &'a Elf, id: SectionId) -> gimli::Result<Reader<'a>> {
        Ok(reader(match id.dwo_name().and_then(|name| file.section(name)).unwrap_or_default() {
            Cow::Borrowed(bytes) => bytes,
            Cow::Owned(bytes) => self.inflated.push_get(bytes),
        }))
    }
}
