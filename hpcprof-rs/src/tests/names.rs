//! What functions are called, with a sample on every byte of real compilers' and linkers' output.

use super::attribution::Build;
use super::*;
use libsampler::functions::{ElfFile, FunctionTable};
use libsampler::profile::Frame;
use std::collections::BTreeSet;

fn profile(build: &Build, search: &Search) -> Profile {
    merged(&[Record::Process(build.process.clone().into()).encode()], search).unwrap()
}

fn names(compiler: &str, source: &str) -> BTreeSet<String> {
    let profile = profile(&Build::new(compiler, source), &Search::default());
    profile.functions.iter().map(|it| it.name.clone()).collect()
}

/// The functions on each sampled path, with the samples.
fn calls(profile: &Profile) -> std::collections::BTreeMap<Vec<String>, u64> {
    let totals = profile.totals(MetricId::CPU, Selection::default()).unwrap();
    let mut calls = std::collections::BTreeMap::new();
    for (id, cost) in totals.exclusive.entries().filter(|(_, cost)| cost.amount > 0) {
        let path = profile.tree.ancestry(id).filter_map(|it| profile.tree[it].scope.function());
        let path = path.map(|it| profile.functions[it].full_name.clone()).collect();
        *calls.entry(path).or_default() += cost.amount;
    }
    calls
}

#[test]
fn saved_names_are_those_that_the_binary_gives() {
    for (compiler, source) in [
        ("gcc -g", "nest.c"),
        ("gcc -s", "stubs.c"),
        ("gcc -g", "identical.c"),
        ("gcc", "symbols.s"),
        ("g++ -g", "scopes.cc"),
        ("gfortran -g -fno-inline", "scopes.f90"),
        ("clang -g -fopenmp", "outlined.c"),
    ] {
        let mut build = Build::new(compiler, source);
        let library = build.folder.path().join("lib.so");
        let by_symbols_alone = [library.display().to_string()].into();
        let there = calls(&profile(&build, &Search { by_symbols_alone, ..Search::default() }));

        let sampled = build.process.tracks[0].nodes.iter().filter_map(|node| match node.frame {
            Frame::Code { address, .. } => Some(address),
            _ => None,
        });
        let table = FunctionTable::read(Some(&ElfFile::open(&library).unwrap()), None).unwrap();
        build.process.modules[0].symbols = table.symbols_at(&sampled.collect());
        std::fs::remove_file(library).unwrap();
        let gone = profile(&build, &Search::default());
        assert!(!there.is_empty(), "{compiler} {source}");
        assert_eq!(calls(&gone), there, "{compiler} {source}");
        let said = gone.warnings.concat();
        assert_eq!(said.contains("not found, so its functions are shown"), compiler.contains("-g"));
    }
}

#[test]
fn every_linkers_stubs_have_names() {
    const ARM: &str = "clang --target=aarch64-linux-gnu -fuse-ld=lld";
    for compiler in [
        "gcc",
        "gcc -Wl,-z,now",
        "gcc -fcf-protection -Wl,-z,ibtplt",
        "gcc -fuse-ld=gold",
        "gcc -fuse-ld=lld",
        "gcc -fuse-ld=lld -fcf-protection -Wl,-z,force-ibt",
        ARM,
        &format!("{ARM} -mbranch-protection=standard -Wl,-z,force-bti,-z,pac-plt"),
    ] {
        let names = names(compiler, "stubs.c");
        let stubs = Vec::from_iter(names.iter().filter_map(|name| name.strip_suffix("@plt")));
        assert_eq!(stubs, ["also_addressed", "chosen", "imported"], "{compiler}");
    }
}

#[test]
fn shared_code_says_so_and_an_alias_does_not() {
    for compiler in [
        "gcc",
        "gcc -g",
        "clang -ffunction-sections -fuse-ld=lld -Wl,--icf=all",
        "gcc -g -fno-ipa-icf -ffunction-sections -fuse-ld=gold -Wl,--icf=all",
    ] {
        let mut names = names(compiler, "identical.c");
        names.retain(|name| !name.starts_with("lib.so+"));
        assert_eq!(
            Vec::from_iter(names),
            ["checksum or decode (identical code)", "solve"],
            "{compiler}"
        );
    }
}

#[test]
fn inlined_functions_of_one_name_stay_apart() {
    let of_gcc =
        ["-g1", "-g", "-g3", "-g -gsplit-dwarf", "-g1 -gsplit-dwarf", "-g1 -flto", "-g -flto"];
    let of_clang = ["-gline-tables-only", "-g", "-g -gsplit-dwarf", "-g1 -flto -fuse-ld=lld"];
    let cases = (of_gcc.map(|flags| (format!("g++ {flags}"), "namesakes.cc")).into_iter())
        .chain(of_gcc.map(|flags| (format!("gfortran {flags}"), "namesakes.f90")))
        .chain(of_clang.map(|flags| (format!("clang++ {flags}"), "namesakes.cc")));
    for (compiler, source) in cases {
        let names = names(&compiler, source);
        let updates = names.iter().filter(|name| name.contains("update"));
        assert_eq!(updates.count(), 2, "{compiler}: {names:?}");
    }
}
