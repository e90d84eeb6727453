//! Which function an address is in, by what the profile saved and what the binary says.

use super::{Recorded, binary::Binary};
use libsampler::functions::{FunctionTable, STUB_SUFFIX};
use std::collections::BTreeSet;
use std::ops::Range;

/// How many functions that start after another, and end before an address in it, are looked past.
const MOST_NESTED: usize = 8;

pub struct Symbols<'a> {
    module: &'a Recorded,
    table: &'a FunctionTable,
    /// gold drops the local symbols of the functions that it folds into another.
    pub may_lack_sharers: bool,
}

/// The code of one function, as far as it is known.
pub struct Span {
    pub range: Range<u64>,
    /// Several if functions share the code.
    pub names: Vec<String>,
}

impl Span {
    /// For a PLT stub, the symbol that it jumps to. It is empty if that has no name.
    pub fn stub_target(&self) -> Option<&str> {
        self.names.first()?.strip_suffix(STUB_SUFFIX)
    }
}

impl<'a> Symbols<'a> {
    pub fn new(binary: &'a Binary, module: &'a Recorded) -> Self {
        Self { module, table: &binary.functions, may_lack_sharers: binary.is_linked_by_gold }
    }

    /// A saved name comes first, so that it is the same with and without the binary. The binary
    /// may know more where none was saved, as when it has a debug file that the nodes lacked.
    pub fn span(&self, address: u64) -> Span {
        let has_name = |span: &Span| !span.names.is_empty() && span.stub_target() != Some("");
        match self.saved(address) {
            Some(saved) if has_name(&saved) => saved,
            saved => {
                let found = self.in_binary(address).filter(|it| has_name(it) || saved.is_none());
                found.or(saved).unwrap_or(Span { range: address..address, names: Vec::new() })
            }
        }
    }

    pub fn landmarks(&self) -> BTreeSet<String> {
        self.table.landmarks().map(String::from).chain(self.module.landmarks.clone()).collect()
    }

    fn saved(&self, address: u64) -> Option<Span> {
        let before = self.module.functions.range(..=(address, u64::MAX)).rev().take(MOST_NESTED);
        let around = before.filter(|((start, size), _)| address - start < *size);
        let (&(start, size), names) =
            around.min_by_key(|((_, size), names)| (names.is_empty(), *size))?;
        Some(Span { range: start..start.saturating_add(size), names: names.clone() })
    }

    fn in_binary(&self, address: u64) -> Option<Span> {
        let symbols = self.table.function_at(address);
        let range = symbols.first().map(|it| it.address..it.address + it.size)?;
        let names = symbols.into_iter().map(|symbol| symbol.name).filter(|name| !name.is_empty());
        Some(Span { range, names: names.collect() })
    }
}
