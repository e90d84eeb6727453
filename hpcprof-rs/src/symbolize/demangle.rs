//! From a symbol to the function that the user wrote.

use super::{Routine, shorten::shorten};
use crate::model::FunctionKind;
use crate::printable::printable;
use cpp_demangle::{BorrowedSymbol, DemangleOptions};
use std::fmt::{self, Write};

/// What compilers append, after a dot, to a copy or a piece of a function. Numbers also occur.
const CLONE_SUFFIXES: [&str; 10] = [
    "cold",
    "part",
    "constprop",
    "isra",
    "clone",
    "lto_priv",
    "localalias",
    "llvm",
    "__uniq",
    "specialized",
];
/// What follows the host's symbol, if any, in the symbol of an outlined function.
const OUTLINED: [(&str, FunctionKind); 4] = [
    ("._omp_fn.", FunctionKind::ParallelRegion),
    (".omp_outlined", FunctionKind::ParallelRegion),
    ("..omp_par", FunctionKind::ParallelRegion),
    (".omp_task_entry.", FunctionKind::Task),
];
/// Substitutions let a short symbol stand for a name of any length.
const LONGEST_NAME: usize = 1 << 16;

pub fn routine(symbol: &[u8]) -> Routine {
    let symbol = printable(symbol);
    let outlined =
        OUTLINED.iter().find_map(|(mark, kind)| Some((symbol.split_once(mark)?.0, *kind)));
    let (symbol, kind) = outlined.unwrap_or((&symbol, FunctionKind::Named));
    let symbol = without_suffixes(symbol);
    let fortran = || fortran(symbol).map(|name| (name.clone(), name));
    let (name, full_name) = (rust(symbol).or_else(|| cpp(symbol)).or_else(fortran))
        .unwrap_or_else(|| (symbol.into(), symbol.into()));
    Routine {
        name: shorten(&printable(name)),
        full_name: printable(full_name),
        kind,
        definition: None,
        origin: None,
    }
}

/// Whether the symbol is the body of a function whose first lines stayed behind and call it.
pub fn is_split_off(symbol: &str) -> bool {
    symbol.contains(".part.") || symbol.contains(".omp_outlined") && symbol.contains("_debug__")
}

fn without_suffixes(symbol: &str) -> &str {
    let mut rest = symbol.split_once('@').map_or(symbol, |(name, _version)| name);
    while let Some((stem, last)) = rest.rsplit_once('.')
        && !stem.is_empty()
        && (CLONE_SUFFIXES.contains(&last) || last.bytes().all(|byte| byte.is_ascii_digit()))
    {
        rest = stem;
    }
    rest
}

/// Rust's older scheme is C++'s with a hash as the last part.
fn rust(symbol: &str) -> Option<(String, String)> {
    let demangled = rustc_demangle::try_demangle(symbol).ok()?;
    let name = format!("{demangled:#}");
    let had_hash = name != demangled.to_string();
    (had_hash || symbol.starts_with("_R")).then(|| (name.clone(), name))
}

/// Returns the name without and with its signature.
fn cpp(symbol: &str) -> Option<(String, String)> {
    struct Bounded(String);
    impl Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(text);
            if self.0.len() > LONGEST_NAME { Err(fmt::Error) } else { Ok(()) }
        }
    }
    // Without the prefix, the C function `f` would be the type `float`.
    let parsed = symbol.starts_with("_Z").then(|| BorrowedSymbol::new(symbol.as_bytes()))?.ok()?;
    let write = |options| {
        let mut out = Bounded(String::new());
        parsed.structured_demangle(&mut out, &options).ok().map(|()| out.0)
    };
    let name = write(DemangleOptions::new().no_params().no_return_type())?;
    Some((name.clone(), write(DemangleOptions::new()).unwrap_or(name)))
}

/// A module's procedure is `__m_MOD_p` for gfortran, `m_mp_p_` for Intel and `_QMmPp` for flang.
fn fortran(symbol: &str) -> Option<String> {
    if let Some(parts) = symbol.strip_prefix("_Q") {
        let is_procedure = parts.starts_with(['M', 'F', 'P']) && parts.contains('P');
        let names = parts.split(|c: char| c.is_ascii_uppercase()).filter(|name| !name.is_empty());
        return is_procedure.then(|| Vec::from_iter(names).join("::"));
    }
    let gnu = symbol.strip_prefix("__").and_then(|rest| rest.split_once("_MOD_"));
    let intel = || symbol.strip_suffix('_')?.split_once("_mp_");
    gnu.or_else(intel).map(|(module, procedure)| format!("{module}::{procedure}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_read_as_their_functions() {
        for (symbol, name) in [
            ("f", "f"),
            ("solve.cold", "solve"),
            ("solve.constprop.0.isra.0", "solve"),
            ("solve.part.3.cold", "solve"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("main.main", "main.main"),
            ("_ZN9LAMMPS_NS9PairLJCut7computeEii.cold", "LAMMPS_NS::PairLJCut::compute"),
            ("_ZN12_GLOBAL__N_14workEv", "work"),
            ("_Z3maxIiET_S0_S0_", "max<int>"),
            ("_ZNSt6vectorIdSaIdEE9push_backERKd", "std::vector<...>::push_back"),
            ("_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write"),
            ("_RNvCs1234_7mycrate4work", "mycrate::work"),
            ("__solver_MOD_smooth", "solver::smooth"),
            ("solver_mp_smooth_", "solver::smooth"),
            ("_QMsolverPsmooth", "solver::smooth"),
            ("_QFsmoothPinner", "smooth::inner"),
            ("bad\x1b[2Jname", "bad\u{fffd}[2Jname"),
        ] {
            assert_eq!(routine(symbol.as_bytes()).name, name);
        }
        assert_eq!(routine(b"_Z3maxIiET_S0_S0_").full_name, "int max<int>(int, int)");
    }

    #[test]
    fn outlined_functions_name_their_hosts() {
        for (symbol, host, kind) in [
            ("smooth._omp_fn.0", "smooth", FunctionKind::ParallelRegion),
            ("_Z6smoothi._omp_fn.12.cold", "smooth", FunctionKind::ParallelRegion),
            ("smooth.omp_outlined_debug__", "smooth", FunctionKind::ParallelRegion),
            ("_QMgridPsmooth..omp_par.1", "grid::smooth", FunctionKind::ParallelRegion),
            (".omp_outlined..3", "", FunctionKind::ParallelRegion),
            (".omp_task_entry.", "", FunctionKind::Task),
        ] {
            let found = routine(symbol.as_bytes());
            assert_eq!((&*found.name, found.kind), (host, kind), "{symbol}");
        }
    }
}
