//! Where a function is defined, and what the source calls it.

use super::{Debug, Frame, Reader};
use crate::printable::printable;
use crate::symbolize::{SourceLine, elf::path_of, shorten::LAMBDA};
use gimli::{AttributeValue, DebuggingInformationEntry, DwAt, UnitOffset, UnitRef};
use std::path::PathBuf;

/// An inlined copy refers to its origin, and that to a declaration. Damage could make a cycle.
const MOST_REFERENCES: usize = 5;
const MOST_SCOPES: usize = 32;

pub struct Declaration {
    pub definition: Option<SourceLine>,
    /// The namespaces, modules, classes and functions around the function, and then its own name.
    pub path: Vec<String>,
    /// The same for all inlined copies of a function in one compilation unit, and for no other.
    pub origin: u64,
}

struct Entry<'u, 'a> {
    unit: UnitRef<'u, Reader<'a>>,
    data: DebuggingInformationEntry<Reader<'a>>,
}

/// An entry, and those that it refers to for what it leaves out.
struct Item<'u, 'a>(Vec<Entry<'u, 'a>>);

impl<'a> Debug<'a> {
    /// `frame` is one of those at `address`. Finding the path takes a search through the unit.
    pub fn declaration(&self, address: u64, frame: &Frame, with_path: bool) -> Option<Declaration> {
        let unit = self.complete(self.context.find_dwarf_and_unit(address))?;
        let function = self.item(Entry::at(unit, frame.entry?)?);
        let (definition, origin) = (self.definition(&function), function.0.last()?.identity());
        let mut found = Declaration { definition, path: Vec::new(), origin };
        if !with_path {
            return Some(found);
        }
        let mut item = function;
        for _ in 0..MOST_SCOPES {
            let outer = item.0.last()?.parent().map(|entry| self.item(entry));
            match (item.name(), &outer) {
                (Some(name), Some(class))
                    if name.starts_with("operator()") && class.is_closure() =>
                {
                    found.definition = found.definition.or_else(|| self.definition(class));
                    found.path.push(name.replacen("operator()", LAMBDA, 1));
                }
                (name, _) => found.path.extend(name),
            }
            let Some(outer) = outer else { break };
            item = outer;
        }
        found.path.reverse();
        Some(found)
    }

    /// The symbol, or else the name, of the function that an entry describes.
    pub(super) fn symbol(&self, unit: UnitRef<'_, Reader<'a>>, at: UnitOffset) -> Option<String> {
        let function = self.item(Entry::at(unit, at)?);
        function.text(gimli::DW_AT_linkage_name).or_else(|| function.name())
    }

    fn item<'u>(&'u self, entry: Entry<'u, 'a>) -> Item<'u, 'a> {
        let entries = std::iter::successors(Some(entry), |entry| self.referent(entry));
        Item(entries.take(MOST_REFERENCES).collect())
    }

    fn referent<'u>(&'u self, Entry { unit, data }: &Entry<'u, 'a>) -> Option<Entry<'u, 'a>> {
        let origin = data.attr_value(gimli::DW_AT_abstract_origin);
        let (unit, offset) = match origin.or(data.attr_value(gimli::DW_AT_specification))? {
            AttributeValue::UnitRef(offset) => (*unit, offset),
            AttributeValue::DebugInfoRef(target) => {
                let mut files = self.shared_units.iter().chain([&self.units]);
                files.find(|units| units.holds(*unit))?.locate(target)?
            }
            AttributeValue::DebugInfoRefSup(target) => {
                self.shared_units.as_ref()?.locate(target)?
            }
            _ => return None,
        };
        Entry::at(unit, offset)
    }

    fn definition(&self, item: &Item<'_, 'a>) -> Option<SourceLine> {
        let line = item.value(gimli::DW_AT_decl_line)?.1.udata_value()?;
        let (unit, AttributeValue::FileIndex(index)) = item.value(gimli::DW_AT_decl_file)? else {
            return None;
        };
        self.source_line(&self.file(unit, index)?.to_string_lossy(), line.try_into().ok()?)
    }

    fn file(&self, unit: UnitRef<'_, Reader<'a>>, index: u64) -> Option<PathBuf> {
        // A split unit's files are listed in the line table of its skeleton in the binary.
        let is_split = unit.dwarf.file_type == gimli::DwarfFileType::Dwo;
        let unit = if is_split { self.units.skeleton(unit.dwo_id?)? } else { unit };
        let header = unit.line_program.as_ref()?.header();
        let file = header.file(index)?;
        let text = |value| unit.attr_string(value).ok();
        let directory = file.directory(header).filter(|_| file.directory_index() != 0);
        let parts = [unit.comp_dir, directory.and_then(text), Some(text(file.path_name())?)];
        Some(parts.iter().flatten().map(|part| path_of(part.slice())).collect())
    }
}

impl<'u, 'a> Entry<'u, 'a> {
    fn at(unit: UnitRef<'u, Reader<'a>>, offset: UnitOffset) -> Option<Self> {
        Some(Self { unit, data: unit.entry(offset).ok()? })
    }

    fn identity(&self) -> u64 {
        let offset = self.data.offset().to_unit_section_offset(&self.unit).0 as u64;
        offset ^ self.unit.dwo_id.map_or(0, |id| id.0)
    }

    /// `None` at the top of the unit. Entries point only downwards, so this descends from there.
    fn parent(&self) -> Option<Self> {
        let (wanted, mut parent) = (self.data.offset(), None);
        loop {
            let mut tree = self.unit.entries_tree(parent).ok()?;
            let (mut children, mut last) = (tree.root().ok()?.children(), None);
            while let Some(child) = children.next().ok()?
                && child.entry().offset() <= wanted
            {
                last = Some(child.entry().offset());
            }
            if last? == wanted {
                return Self::at(self.unit, parent?);
            }
            parent = last;
        }
    }
}

impl<'u, 'a> Item<'u, 'a> {
    fn value(&self, name: DwAt) -> Option<(UnitRef<'u, Reader<'a>>, AttributeValue<Reader<'a>>)> {
        self.0.iter().find_map(|entry| Some((entry.unit, entry.data.attr_value(name)?)))
    }

    fn name(&self) -> Option<String> {
        self.text(gimli::DW_AT_name)
    }

    fn text(&self, attribute: DwAt) -> Option<String> {
        let (unit, name) = self.value(attribute)?;
        Some(printable(unit.attr_string(name).ok()?.slice()))
    }

    fn is_closure(&self) -> bool {
        let classes = [gimli::DW_TAG_structure_type, gimli::DW_TAG_class_type];
        classes.contains(&self.0[0].data.tag()) && self.name().is_none()
    }
}
