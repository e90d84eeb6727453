//! Turns addresses in one module into functions, inlined calls, loops and lines.

mod anchor;
mod binary;
mod debuginfod;
mod demangle;
mod dwarf;
mod elf;
mod machine;
mod missing;
mod namesakes;
mod place;
mod recorded;
mod resolver;
mod search;
mod shared_code;
mod shorten;
mod skeleton;
mod symbols;

pub use demangle::routine as demangle;
pub use missing::{HOW_TO_GET_DEBUG_INFORMATION, Missing};
pub use place::{Level, Place, Routine, SourceLine};
pub use recorded::Recorded;
pub use search::{Replacement, Search};
pub use shared_code::sharers;

use crate::model::{FunctionKind, ModuleRole};
use binary::Binary;
use rayon::prelude::*;
use resolver::Resolver;
use std::collections::BTreeSet;
use std::sync::Arc;

/// Each core that helps with a module must first index its debug information for itself.
const LEAST_ADDRESSES_PER_CORE: usize = 2048;

#[derive(Clone, Copy)]
pub struct Request {
    pub address: u64,
    /// MPI calls were counted from here, or OpenMP regions opened.
    pub calls_runtime: bool,
}

#[derive(Default)]
pub struct Symbolized {
    /// One for each request.
    pub places: Vec<Place>,
    /// Functions that show which runtimes are linked into the module, sampled or not.
    pub landmarks: BTreeSet<String>,
    pub missing: Option<Missing>,
    pub warnings: BTreeSet<String>,
}

/// The requests ascend.
pub fn symbolize(module: &Recorded, requests: &[Request], search: &Search) -> Symbolized {
    let described = module.describe();
    if module.role == ModuleRole::MappedFile {
        let name = format!("[mapped file {}]", described.path);
        let file = Arc::new(Routine::plain(name, FunctionKind::Named));
        let place = |_| Place { levels: vec![Level::Function(file.clone())], ..Place::default() };
        return Symbolized {
            places: requests.iter().map(place).collect(),
            ..Symbolized::default()
        };
    }
    let binary = Binary::find(module, search);
    let symbols = symbols::Symbols::new(&binary, module);
    let code = binary.image.as_ref().and_then(machine::Code::new);
    let sections = dwarf::Sections::load(&binary, search);
    let by_symbols_alone = search.by_symbols_alone.contains(&described.path);
    let share = requests.len().div_ceil(rayon::current_num_threads());
    let parts = requests.par_chunks(share.max(LEAST_ADDRESSES_PER_CORE)).map(|requests| {
        let debug = sections.as_ref().and_then(|sections| sections.open(search));
        let mut resolver =
            Resolver::new(described.name(), &symbols, code.as_ref(), debug, by_symbols_alone);
        let places: Vec<_> = requests.iter().map(|&request| resolver.place(request)).collect();
        (places, resolver.warnings())
    });
    let (places, warnings): (Vec<_>, Vec<_>) = parts.unzip();
    let mut places = Vec::from_iter(places.into_iter().flatten());
    namesakes::tell_apart(&mut places);
    let warnings = warnings.into_iter().flatten().collect();
    Symbolized { places, landmarks: symbols.landmarks(), missing: binary.missing.clone(), warnings }
}
