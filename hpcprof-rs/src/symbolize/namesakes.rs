//! Keeps apart inlined functions that have one name.
//!
//! `-g1` and `-gline-tables-only` leave out classes and modules, so that `Grid::get` and `Cell::get`
//! are both `get`. Such functions are told apart by their place: `get (grid.h)`, `get (cell.h:12)`.

use super::{Level, Place, Routine, SourceLine};
use crate::model::file_name;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The first and last line at which a function was seen.
type Extent = (SourceLine, SourceLine);

pub fn tell_apart(places: &mut [Place]) {
    let mut renamed = FxHashMap::<(u64, String), Arc<Routine>>::default();
    for (name, copies) in extents(places) {
        let functions = join_overlapping(copies);
        for ((first, _), origins) in functions.iter().filter(|_| functions.len() > 1) {
            let file = file_name(&first.file);
            let in_file = functions.iter().filter(|((other, _), _)| file_name(&other.file) == file);
            // A line makes the name change with most edits, so it is the last resort.
            let name_with_place = match in_file.count() {
                1 => format!("{name} ({file})"),
                _ => format!("{name} ({file}:{})", first.line),
            };
            let plain = Routine::plain(name_with_place, crate::model::FunctionKind::Named);
            let routine = Arc::new(Routine { definition: Some(first.clone()), ..plain });
            renamed.extend(origins.iter().map(|&it| ((it, name.clone()), routine.clone())));
        }
    }
    for level in places.iter_mut().filter(|_| !renamed.is_empty()).flat_map(|it| &mut it.levels) {
        if let Level::Inlined(routine) = level
            && let Some(new) =
                routine.origin.and_then(|it| renamed.get(&(it, routine.name.clone())))
        {
            *routine = new.clone();
        }
    }
}

/// By name and origin. Where a function's definition is not recorded, its sampled lines stand in.
fn extents(places: &[Place]) -> BTreeMap<String, BTreeMap<u64, Extent>> {
    let mut extents = BTreeMap::<&str, BTreeMap<u64, Extent>>::new();
    for levels in places.iter().map(|place| &place.levels) {
        for (depth, level) in levels.iter().enumerate() {
            let Level::Inlined(routine) = level else { continue };
            let running =
                match levels[depth + 1..].iter().find(|it| !matches!(it, Level::LoopAt(_))) {
                    Some(Level::Line(line)) => Some(line),
                    _ => None,
                };
            if let (Some(origin), Some(line)) =
                (routine.origin, routine.definition.as_ref().or(running))
                && !routine.is_outlined()
            {
                let copies = extents.entry(&routine.name).or_default();
                let (first, last) = copies.entry(origin).or_insert((line.clone(), line.clone()));
                if line.file == first.file {
                    (first.line, last.line) = (first.line.min(line.line), last.line.max(line.line));
                }
            }
        }
    }
    extents.into_iter().map(|(name, copies)| (name.into(), copies)).collect()
}

/// Each compilation unit has its own origin for a function from a header.
fn join_overlapping(copies: BTreeMap<u64, Extent>) -> Vec<(Extent, Vec<u64>)> {
    let mut copies = Vec::from_iter(copies.into_iter().map(|(origin, extent)| (extent, origin)));
    copies.sort();
    let mut functions: Vec<(Extent, Vec<u64>)> = Vec::new();
    for ((first, last), origin) in copies {
        match functions.last_mut() {
            Some(((_, end), origins)) if first <= *end => {
                *end = last.max(end.clone());
                origins.push(origin);
            }
            _ => functions.push(((first, last), vec![origin])),
        }
    }
    functions
}
