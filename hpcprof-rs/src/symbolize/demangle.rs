//! From a symbol to the function that the user wrote.

use super::{Routine, shorten::shorten, skeleton::skeleton};
use crate::model::FunctionKind;
use crate::printable::printable;
use cpp_demangle::{BorrowedSymbol, DemangleOptions, ParseOptions};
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
/// Expression templates nest deeper than the demangler allows by default. A level takes a few
/// kilobytes of stack at most.
const MOST_LEVELS: u32 = 2048;
const STACK_BYTES: usize = 32 << 20;

pub fn routine(symbol: &[u8]) -> Routine {
    let symbol = printable(symbol);
    let outlined =
        OUTLINED.iter().find_map(|(mark, kind)| Some((symbol.split_once(mark)?.0, *kind)));
    let (symbol, kind) = outlined.unwrap_or((&symbol, FunctionKind::Named));
    let symbol = without_suffixes(symbol);
    if let Some(scalar) = vectorised(symbol) {
        let scalar = routine(scalar.as_bytes());
        let [name, full_name] =
            [&scalar.name, &scalar.full_name].map(|it| format!("{it} (vector)"));
        return Routine { name, full_name, ..scalar };
    }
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

/// The vector function ABI calls a copy of `exp` for four lanes `_ZGVdN4v_exp`.
fn vectorised(symbol: &str) -> Option<&str> {
    let (variant, scalar) = symbol.strip_prefix("_ZGV")?.split_once('_')?;
    let is_variant = matches!(variant.as_bytes(), [b'a'..=b'z', b'M' | b'N', ..]);
    (is_variant && !scalar.starts_with("_ZGV")).then_some(scalar)
}

/// Returns the name without and with its signature.
fn cpp(symbol: &str) -> Option<(String, String)> {
    // Without the prefix, the C function `f` would be the type `float`.
    symbol.strip_prefix("_Z")?;
    let deeply = || {
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
            thread.spawn_scoped(scope, || demangled(symbol, Some(MOST_LEVELS))).ok()?.join().ok()?
        })
    };
    // The checksum keeps the instances of a template apart.
    let in_outline = || {
        let (name, _) = demangled(&skeleton(symbol)?, None)?;
        Some((name.clone(), format!("{name} #{:08x}", crc32fast::hash(symbol.as_bytes()))))
    };
    demangled(symbol, None).or_else(deeply).or_else(in_outline)
}

fn demangled(symbol: &str, levels: Option<u32>) -> Option<(String, String)> {
    struct Bounded(String);
    impl Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(text);
            if self.0.len() > LONGEST_NAME { Err(fmt::Error) } else { Ok(()) }
        }
    }
    let parsing = levels.into_iter().fold(ParseOptions::default(), ParseOptions::recursion_limit);
    let parsed = BorrowedSymbol::new_with_options(symbol.as_bytes(), &parsing).ok()?;
    let write = |options| {
        let options = levels.into_iter().fold(options, DemangleOptions::recursion_limit);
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
            ("_ZGVdN4v_exp", "exp (vector)"),
            ("_ZGVnN2v__ZN4grid4fluxEd", "grid::flux (vector)"),
            ("_Z4axpyITkSt14floating_pointdET_S1_", "axpy<...>"),
            ("_ZN4Grid4fillIdQgtstT_Li2EEEvS1_Q8integralIS1_E", "Grid::fill<...>"),
            (
                "_ZN4GridIiEC2IdTnNSt9enable_ifIXsr3fitIT_EE5valueEbE4typeELb1EEES3_",
                "Grid<...>::Grid<...>",
            ),
            ("_ZZ4mainENKUlTyT_E_clITkSt8integraliEEDaS_", "main::{lambda}<...>"),
            ("_Zbroken", "_Zbroken"),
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
    fn templates_of_any_depth_have_a_name() {
        for depth in [10, 100, 300] {
            let symbol = format!("_Z4evalI{}d{}Evv", "3SumI".repeat(depth), "E".repeat(depth));
            let found = routine(symbol.as_bytes());
            assert_eq!(found.name, "eval<...>", "{depth}");
            assert!(depth > 100 || found.full_name.matches("Sum<").count() == depth);
        }
    }

    proptest::proptest! {
        #[test]
        fn no_symbol_is_fatal(rest in proptest::collection::vec(0..30_usize, 0..40)) {
            let letters = rest.iter().map(|&it| char::from(b"NIEXLJTnkQSZ_0123UlDtsrfpvciA."[it]));
            routine(String::from_iter("_Z".chars().chain(letters)).as_bytes());
        }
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
