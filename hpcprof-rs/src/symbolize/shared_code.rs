//! Names code that several functions share, because a compiler or linker found them identical.

use super::{Routine, demangle};
use crate::model::FunctionKind;
use libsampler::functions::{MOST_NAMES, same_function};

const SEPARATOR: &str = " or ";
const OTHERS: &str = "others";
const REMARK: &str = " (identical code)";

/// `None` unless the symbols are of several functions. Instances of one template, or overloads,
/// that read alike when shortened keep that one name, which is true of all of them.
pub fn routine(symbols: &[String]) -> Option<Routine> {
    symbols.get(1)?;
    let mut routines = Vec::from_iter(symbols.iter().map(|it| demangle::routine(it.as_bytes())));
    routines.sort_by(|a, b| (&a.name, &a.full_name).cmp(&(&b.name, &b.full_name)));
    routines.dedup_by(|a, b| a.name == b.name);
    let kind = routines.get(1)?.kind;
    let kind = if routines.iter().all(|it| it.kind == kind) { kind } else { FunctionKind::Named };
    let join = |name: fn(&Routine) -> &str| {
        let mut names = Vec::from_iter(routines.iter().map(name));
        if symbols.len() >= MOST_NAMES {
            names.truncate(MOST_NAMES - 1);
            names.push(OTHERS);
        }
        names.join(SEPARATOR) + REMARK
    };
    Some(Routine {
        full_name: join(|it| &it.full_name),
        ..Routine::plain(join(|it| &it.name), kind)
    })
}

/// The functions that a name stands for: one, unless their code is shared.
pub fn sharers(name: &str) -> Vec<&str> {
    name.strip_suffix(REMARK)
        .map_or(vec![name], |names| names.split(SEPARATOR).filter(|it| *it != OTHERS).collect())
}

/// The names from the symbol table, or those from the debug information if it knows of more.
pub fn most_complete(symbols: &[String], mut described: Vec<String>) -> Vec<String> {
    described.sort();
    described.dedup_by(|a, b| same_function(a, b));
    described.truncate(MOST_NAMES);
    if described.len() > symbols.len() { described } else { symbols.to_vec() }
}
