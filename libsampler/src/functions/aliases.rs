//! Tells the aliases of one function from different functions whose identical code was kept once.

use std::{string::String, vec::Vec};

/// Thousands of small functions may share their code. A few names are enough to say so.
pub const MOST_NAMES: usize = 4;

/// One of the symbols at an address.
pub struct Alias {
    name: String,
    is_weak: bool,
    is_local: bool,
}

impl Alias {
    pub fn new(symbol: &[u8], is_weak: bool, is_local: bool) -> Self {
        let without_version = symbol.split(|&byte| byte == b'@').next().unwrap_or_default();
        Self { name: String::from_utf8_lossy(without_version).into(), is_weak, is_local }
    }

    /// Least for the name that a user would have written: `MPI_Send`, `malloc`.
    fn rank(&self) -> (usize, bool, usize, bool, String) {
        let underscores = self.name.bytes().take_while(|&byte| byte == b'_').count();
        let is_shouted = !self.name.bytes().any(|byte| byte.is_ascii_lowercase());
        (underscores, is_shouted, self.name.len(), self.is_local, self.name.clone())
    }

    fn is_mangled(&self) -> bool {
        ["_Z", "_R", "_Q"].iter().any(|it| self.name.starts_with(it)) || self.name.contains("_MOD_")
    }

    /// C libraries give their functions second names that are weak or start with an underscore.
    /// In C++, every inline function and template is weak.
    fn is_second_name(&self) -> bool {
        !self.is_mangled() && (self.is_weak || self.name.starts_with('_'))
    }
}

/// A name for each function that these symbols stand for, the best first.
///
/// Unless the linker may fold, only the compiler did. It keeps an exported C function apart from
/// any other, because their addresses must differ.
pub fn functions(mut aliases: Vec<Alias>, linker_may_fold: bool) -> Vec<String> {
    aliases.retain(|alias| !alias.name.is_empty());
    aliases.sort_by_cached_key(Alias::rank);
    let mut distinct: Vec<&Alias> = Vec::new();
    for alias in aliases.iter().filter(|alias| !alias.is_second_name()) {
        let is_alias_of = |known: &&Alias| {
            let are_exported = !known.is_local && !alias.is_local && !alias.is_mangled();
            let is_internal = !known.is_local && is_internal_name(&alias.name, &known.name);
            same_function(&known.name, &alias.name)
                || are_exported && !linker_may_fold
                || is_internal
        };
        if distinct.len() < MOST_NAMES && !distinct.iter().any(is_alias_of) {
            distinct.push(alias);
        }
    }
    if distinct.len() < 2 {
        distinct = aliases.first().into_iter().collect();
    }
    distinct.into_iter().map(|alias| alias.name.clone()).collect()
}

/// As libgomp's `gomp_ialias_omp_in_parallel` and glibc's `strlen_ifunc` are.
fn is_internal_name(name: &str, exported: &str) -> bool {
    name.strip_suffix(exported).is_some_and(|prefix| prefix.ends_with("alias_"))
        || matches!(name.strip_prefix(exported), Some("_ifunc" | "_internal"))
}

/// Whether two symbols differ only as a compiler's or a library's names for one function do.
pub fn same_function(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(stem);
    // The constructors `C1` and `C2`, or the destructors `D1` and `D2`.
    let mut differences = a.bytes().zip(b.bytes()).enumerate().filter(|(_, (a, b))| a != b);
    let is_variant = |(at, (one, other)): (usize, (u8, u8))| {
        let before = a.as_bytes()[..at].last();
        matches!(before, Some(b'C' | b'D')) && one.is_ascii_digit() && other.is_ascii_digit()
    };
    match a.starts_with("_Z") {
        true => {
            a.len() == b.len()
                && differences.next().is_none_or(is_variant)
                && differences.next().is_none()
        }
        // Fortran's spellings, and MPI's profiling interface.
        false => {
            let [a, b] = [a, b].map(|name| name.trim_matches('_').to_ascii_lowercase());
            let plain = |name: &str| name.replacen("pmpi", "mpi", 1);
            plain(&a) == plain(&b)
        }
    }
}

/// Without what a compiler appends to a copy of a function, such as `.isra.0`. The number of an
/// outlined function stays, and so do the dots in Go's names.
fn stem(symbol: &str) -> &str {
    const COPIES: [&str; 7] =
        [".localalias", ".constprop", ".isra", ".part", ".cold", ".lto_priv", ".llvm"];
    let end = COPIES.iter().filter_map(|suffix| symbol.find(suffix)).min();
    &symbol[..end.unwrap_or(symbol.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each symbol has `nm`'s letter before it.
    fn named(symbols: &str, linker_may_fold: bool) -> String {
        let alias =
            |it: &str| Alias::new(&it.as_bytes()[2..], it.starts_with('W'), it.starts_with('t'));
        functions(symbols.split(", ").map(alias).collect(), linker_may_fold).join(" ")
    }

    #[test]
    fn aliases_have_one_name() {
        for (symbols, name) in [
            ("T __libc_malloc, T malloc, t __GI___libc_malloc", "malloc"),
            ("T PMPI_Send, W MPI_Send", "MPI_Send"),
            ("T PMPI_Send, T MPI_Send", "MPI_Send"),
            ("T ompi_send_f, W MPI_SEND, W mpi_send_, W pmpi_send_", "mpi_send_"),
            ("T _ZN4GridC2Ei, T _ZN4GridC1Ei", "_ZN4GridC1Ei"),
            ("W _ZN4GridD1Ev, W _ZN4GridD2Ev, t _ZN4GridD2Ev.localalias", "_ZN4GridD1Ev"),
            ("T strlen, t strlen_ifunc", "strlen"),
            ("T exp@@GLIBC_2.29, W expf64, W expf32x", "exp"),
            ("T omp_in_parallel, t gomp_ialias_omp_in_parallel", "omp_in_parallel"),
        ] {
            assert_eq!([named(symbols, false), named(symbols, true)], [name; 2]);
        }
        assert_eq!(named("T cfree@GLIBC_2.2.5, T free", false), "free");
    }

    #[test]
    fn functions_that_share_code_keep_their_names() {
        assert_eq!(named("t checksum, t decode.isra.0", false), "checksum decode.isra.0");
        assert_eq!(named("T sum, t sum2", false), "sum sum2");
        assert_eq!(named("T sum_x, T sum_y", true), "sum_x sum_y");
        assert_eq!(named("W _Z1fIlEvv, W _Z1fIxEvv", true), "_Z1fIlEvv _Z1fIxEvv");
        assert_eq!(named("t a, t b, t c, t d, t e", false), "a b c d");
    }
}
