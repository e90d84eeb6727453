//! The units of one file of debug information, each parsed when an entry first refers to it.

use super::Reader;
use gimli::{DebugInfoOffset, Dwarf, DwoId, Unit, UnitHeader, UnitOffset, UnitRef, UnitType};
use std::cell::OnceCell;
use std::sync::Arc;

pub struct Units<'a> {
    dwarf: Arc<Dwarf<Reader<'a>>>,
    slots: Vec<Slot<'a>>,
}

struct Slot<'a> {
    header: UnitHeader<Reader<'a>>,
    unit: OnceCell<Option<Box<Unit<Reader<'a>>>>>,
}

impl<'a> Units<'a> {
    pub fn new(dwarf: Arc<Dwarf<Reader<'a>>>) -> Self {
        let mut headers = dwarf.units();
        let headers = std::iter::from_fn(|| headers.next().ok()?);
        Self {
            slots: headers.map(|header| Slot { header, unit: OnceCell::new() }).collect(),
            dwarf,
        }
    }

    pub fn holds(&self, unit: UnitRef<'_, Reader<'a>>) -> bool {
        std::ptr::eq(unit.dwarf, &*self.dwarf)
    }

    pub fn locate(&self, entry: DebugInfoOffset) -> Option<(UnitRef<'_, Reader<'a>>, UnitOffset)> {
        let (slot, offset) =
            self.slots.iter().find_map(|slot| Some((slot, entry.to_unit_offset(&slot.header)?)))?;
        Some((self.parsed(slot)?, offset))
    }

    /// What a split unit leaves behind in the binary.
    pub fn skeleton(&self, id: DwoId) -> Option<UnitRef<'_, Reader<'a>>> {
        let candidates = self.slots.iter().filter(|slot| {
            slot.header.version() < 5 || slot.header.type_() == UnitType::Skeleton(id)
        });
        candidates.filter_map(|slot| self.parsed(slot)).find(|unit| unit.dwo_id == Some(id))
    }

    pub fn all(&self) -> impl Iterator<Item = (usize, UnitRef<'_, Reader<'a>>)> {
        (0..self.slots.len()).filter_map(|index| Some((index, self.get(index)?)))
    }

    pub fn get(&self, index: usize) -> Option<UnitRef<'_, Reader<'a>>> {
        self.parsed(self.slots.get(index)?)
    }

    fn parsed<'u>(&'u self, slot: &'u Slot<'a>) -> Option<UnitRef<'u, Reader<'a>>> {
        let unit = slot.unit.get_or_init(|| self.dwarf.unit(slot.header).ok().map(Box::new));
        Some(unit.as_ref()?.unit_ref(&self.dwarf))
    }
}
