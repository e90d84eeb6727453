//! Inlined calls and lines, from DWARF.

mod declaration;
mod sections;
mod shared_code;
mod units;

pub use sections::Sections;

use super::{Search, SourceLine, missing::Obstacle};
use crate::printable::printable_path;
use addr2line::{LookupContinuation, LookupResult};
use gimli::{EndianSlice, LittleEndian, UnitOffset};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use units::Units;

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// One core's view of a module's debug information.
pub struct Debug<'a> {
    sections: &'a Sections<'a>,
    search: &'a Search,
    units: Units<'a>,
    /// Those that `dwz` moved to another file.
    shared_units: Option<Units<'a>>,
    context: addr2line::Context<Reader<'a>>,
    files: RefCell<FxHashMap<String, Arc<str>>>,
    /// The first file of split debug information that was not found.
    missing: RefCell<Option<PathBuf>>,
    starts: RefCell<shared_code::Starts>,
}

/// A function, or an inlined call, that is active at an address.
pub struct Frame<'a> {
    /// Tells this function or call from others in its compilation unit.
    pub entry: Option<UnitOffset>,
    pub symbol: Option<&'a [u8]>,
    pub language: Language,
    /// The line that is running, or that makes the next inlined call.
    pub line: Option<SourceLine>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Cpp,
    Fortran,
    Other,
}

impl Language {
    fn of(code: Option<gimli::DwLang>) -> Self {
        match code.and_then(|code| code.static_string()) {
            Some(name) if name.starts_with("DW_LANG_C_plus_plus") => Self::Cpp,
            Some(name) if name.starts_with("DW_LANG_Fortran") => Self::Fortran,
            _ => Self::Other,
        }
    }
}

impl<'a> Debug<'a> {
    /// From the outermost.
    pub fn frames(&self, address: u64) -> Vec<Frame<'a>> {
        let mut frames = Vec::new();
        // addr2line looks up the range that ends at `address + 1`.
        let address = address.min(u64::MAX - 1);
        let Ok(mut found) = self.complete(self.context.find_frames(address)) else { return frames };
        while let Ok(Some(frame)) = found.next() {
            let language = frame.function.as_ref().and_then(|function| function.language);
            frames.push(Frame {
                entry: frame.dw_die_offset,
                symbol: frame.function.map(|function| function.name.slice()),
                language: Language::of(language.or_else(|| self.language_of_unit(address))),
                line: frame.location.and_then(|it| self.source_line(it.file?, it.line?)),
            });
        }
        frames.reverse();
        frames
    }

    /// GCC leaves the language out of a split unit's skeleton, where addr2line looks for it.
    fn language_of_unit(&self, address: u64) -> Option<gimli::DwLang> {
        let unit = self.complete(self.context.find_dwarf_and_unit(address))?;
        let mut entries = unit.entries();
        match entries.next_dfs().ok()??.attr_value(gimli::DW_AT_language)? {
            gimli::AttributeValue::Language(language) => Some(language),
            _ => None,
        }
    }

    pub fn warning(&self) -> Option<String> {
        let path = self.missing.borrow().clone()?;
        let tried = [self.search.candidates(&path), self.sections.packages.clone()].concat();
        Some(match Obstacle::among(&tried) {
            Some((path, obstacle)) => {
                let (path, fix) = (printable_path(path), obstacle.fix());
                format!("{path} {obstacle}, so inlined calls are missing; {fix}")
            }
            None => format!(
                "{} was not found or is from another build, so inlined calls are missing; name \
                 the directory of the .dwo files with --search-path",
                printable_path(&path)
            ),
        })
    }

    /// Finishes a lookup, loading the split debug information that it asks for.
    fn complete<L: LookupContinuation<Buf = Reader<'a>>>(
        &self,
        mut lookup: LookupResult<L>,
    ) -> L::Output {
        loop {
            match lookup {
                LookupResult::Output(output) => return output,
                LookupResult::Load { load, continuation } => {
                    let split = self.sections.split(&load, self.search);
                    let split =
                        split.map_err(|path| self.missing.borrow_mut().get_or_insert(path).clone());
                    lookup = continuation.resume(split.ok().map(Arc::new));
                }
            }
        }
    }

    /// Line 0 stands for code that comes from no line.
    fn source_line(&self, file: &str, line: u32) -> Option<SourceLine> {
        let mut files = self.files.borrow_mut();
        if !files.contains_key(file) {
            files.insert(file.to_owned(), printable_path(&normalized(Path::new(file))).into());
        }
        (line > 0).then(|| SourceLine { file: files[file].clone(), line })
    }
}

/// Without `.` and `..`, so that a header has one name in all the units that include it.
fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => drop(normal.pop()),
            _ => normal.push(component),
        }
    }
    normal
}
