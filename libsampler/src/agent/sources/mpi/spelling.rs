//! Reads a symbol's name as one of the table's functions in one language's binding.

use super::row::Row;
use super::table::TABLE;
use core::ffi::CStr;

#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    C,
    /// `mpif.h`, `use mpi`, and an `mpi_f08` whose buffers are plain addresses.
    Fortran,
    /// An `mpi_f08` whose buffers are array descriptors.
    FortranDescriptors,
}

#[derive(Clone, Copy)]
pub struct Function {
    /// As in the table, so that its address identifies the function.
    pub name: &'static str,
    pub row: &'static Row,
    pub binding: Binding,
    /// Whether counts have 64 bits, as in MPI 4's `_c` functions.
    pub large: bool,
    pub is_f08: bool,
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        let fields = |it: &Self| (it.name, it.binding, it.large, it.is_f08);
        fields(self) == fields(other)
    }
}

/// The name that a tool wraps, given its twin in MPI's profiling interface.
pub fn without_profiling_prefix(symbol: &CStr) -> Option<&CStr> {
    let (b'P' | b'p', public) = symbol.to_bytes().split_first()? else { return None };
    without_namespace(public).map(|_| &symbol[1..])
}

/// Open MPI 4 has the persistent collectives as `MPIX_` extensions.
fn without_namespace(symbol: &[u8]) -> Option<&[u8]> {
    let rest = symbol.strip_prefix(b"MPI").or_else(|| symbol.strip_prefix(b"mpi"))?;
    [&b"_"[..], b"X_", b"x_"].iter().find_map(|separator| rest.strip_prefix(*separator))
}

fn take_suffix(name: &mut &[u8], suffix: &[u8]) -> bool {
    name.strip_suffix(suffix).map(|rest| *name = rest).is_some()
}

impl Function {
    pub fn named(symbol: &CStr) -> Option<Self> {
        let symbol = symbol.to_bytes();
        let mut stem = without_namespace(symbol)?;
        let mixed_case = symbol.starts_with(b"M") && stem.iter().any(u8::is_ascii_lowercase);
        let is_f08 = stem.windows(4).any(|it| it == b"_f08");
        let (binding, large) = if mixed_case {
            (Binding::C, take_suffix(&mut stem, b"_c"))
        } else {
            while take_suffix(&mut stem, b"_") {}
            let large = take_suffix(&mut stem, b"_large");
            let descriptors = take_suffix(&mut stem, b"_f08ts");
            take_suffix(&mut stem, b"_f08");
            take_suffix(&mut stem, b"_cptr");
            (if descriptors { Binding::FortranDescriptors } else { Binding::Fortran }, large)
        };
        TABLE.iter().find_map(|row| {
            let mut names = row.names.split_ascii_whitespace();
            let name = names.find(|name| name.as_bytes().eq_ignore_ascii_case(stem))?;
            Some(Self { name, row, binding, large, is_f08 })
        })
    }
}
