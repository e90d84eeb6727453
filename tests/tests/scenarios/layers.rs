//! Imports point one way in every crate, and what runs for a sample uses nothing else.

use scenarios::repository;
use std::fs;
use std::path::Path;

/// A folder's modules from the lowest up. Each may use only those before it.
const LAYERS: [(&str, &str); 4] = [
    (
        "libsampler/src",
        "cycles bpf event file_names frame kernel room settings tuning launchers metric shared unwind profile functions agent",
    ),
    ("libsampler/src/agent", "system loader unwind record sources exports"),
    (
        "hpcrun-rs/src",
        "descriptors dynamic_symbols messages names procfs limits directory preload job events arguments \
         outside snapshot collector static_program launch overhead",
    ),
    (
        "hpcprof-rs/src",
        "messages printable progress model database window read symbolize merge analysis findings summary diff \
         export report html commands tests",
    ),
];

/// Code that has no state and makes no call, so that a sample can use it too.
const PLAIN_DATA: [&str; 7] = ["bpf", "cycles", "event", "frame", "metric", "shared", "unwind"];
/// What a sample may ask of the kernel. It also returns from the handler.
const CALLS_IN_A_SAMPLE: [&str; 4] =
    ["SYS_getrusage", "SYS_gettid", "SYS_process_vm_readv", "SYS_timer_settime"];

struct Module {
    file: String,
    /// From the crate's root.
    path: Vec<String>,
    /// Without comments and unit tests.
    code: String,
}

fn modules_in(folder: &Path, path: &[String]) -> Vec<Module> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let modules = entries.flat_map(|file| {
        let name = file.file_stem().unwrap().to_str().unwrap().to_owned();
        let is_root = ["mod", "lib", "main"].contains(&&*name);
        let path = [path, &Vec::from_iter((!is_root).then_some(name))].concat();
        if file.is_dir() {
            return modules_in(&file, &path);
        } else if file.extension().is_none_or(|ending| ending != "rs") {
            return Vec::new();
        }
        let text = fs::read_to_string(&file).unwrap();
        let text = text.replace("pub(in crate::", "pub(in ");
        let lines = text.lines().take_while(|line| *line != "mod tests {");
        let code = lines.map(|line| line.split("//").next().unwrap().to_owned() + "\n").collect();
        vec![Module { file: file.display().to_string(), path, code }]
    });
    modules.collect()
}

fn modules_of(folder: &str) -> Vec<Module> {
    let inner = folder.split('/').skip(2).map(String::from);
    modules_in(&repository().join(folder), &Vec::from_iter(inner))
}

/// Adds each path of a tree such as `a::{b, c::d}` to `found`. Returns what follows the tree.
fn expand<'a>(text: &'a str, mut path: Vec<String>, found: &mut Vec<Vec<String>>) -> &'a str {
    let text = text.trim_start();
    if let Some(mut rest) = text.strip_prefix('{') {
        while !rest.trim_start().starts_with('}') {
            rest = expand(rest, path.clone(), found);
            rest = rest[rest.find([',', '}']).unwrap()..].trim_start_matches(',');
        }
        return &rest.trim_start()[1..];
    }
    let (word, rest) = text.split_at(text.find(|it: char| !is_in_name(it)).unwrap());
    match word {
        "crate" => path.clear(),
        "super" => drop(path.pop()),
        "self" | "" => {}
        name => path.push(name.into()),
    }
    rest.strip_prefix("::").map(|rest| expand(rest, path.clone(), found)).unwrap_or_else(|| {
        found.push(path);
        rest
    })
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

impl Module {
    /// Every path within the crate that it names, from the crate's root.
    fn uses(&self) -> Vec<Vec<String>> {
        let mut found = Vec::new();
        for (at, _) in ["crate::", "super::"].iter().flat_map(|it| self.code.match_indices(it)) {
            if !self.code[..at].ends_with(|it| is_in_name(it) || it == ':') {
                expand(&self.code[at..], self.path.clone(), &mut found);
            }
        }
        found
    }
}

#[test]
fn every_spelling_of_an_import_is_seen() {
    let code = "use super::super::{a::{self, B as C}, d::*,};\nfn f() { $crate::e::g::<T>(); }\n";
    let path = ["x", "y", "z"].map(String::from).into();
    let uses = Module { file: String::new(), path, code: code.into() }.uses();
    let uses: Vec<_> = uses.iter().map(|path| path.join("::")).collect();
    assert_eq!(uses, ["e::g", "x::a", "x::a::B", "x::d"]);
}

#[test]
fn imports_point_one_way() {
    let mut faults = Vec::new();
    for (folder, layers) in LAYERS {
        let depth = folder.split('/').count() - 2;
        let height = |name: &str| layers.split_whitespace().position(|layer| layer == name);
        for module in modules_of(folder).iter().filter(|module| module.path.len() > depth) {
            let own = &module.path[depth];
            assert!(height(own).is_some(), "give {own} a place among the layers of {folder}");
            for used in module.uses().iter().filter(|it| it.starts_with(&module.path[..depth])) {
                // What a folder's root defines lies above all its layers.
                if used.get(depth).and_then(|it| height(it)).is_none_or(|it| Some(it) > height(own))
                {
                    faults.push(format!("{} uses {}", module.file, used.join("::")));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn no_source_knows_another() {
    let sources = modules_of("libsampler/src/agent/sources");
    let is_source =
        |name: &String| sources.iter().any(|it| it.path.len() > 3 && it.path[2] == *name);
    for module in sources.iter().filter(|module| module.path.len() > 2) {
        for used in module.uses().iter().filter(|used| used.starts_with(&module.path[..2])) {
            let is_shared = |name: &String| *name == module.path[2] || name == "calls";
            let other = used.get(2).filter(|name| !is_shared(name) && is_source(name));
            assert_eq!(other, None, "in {}", module.file);
        }
    }
}

#[test]
fn handler_code_uses_only_handler_code() {
    let is_handler = |path: &[String]| path.iter().any(|part| part == "handler");
    let modules = modules_of("libsampler/src/agent");
    // Registers, signal frames and the instruction that makes a system call.
    let machine = ["agent", "system", "machine"].map(String::from);
    let mut faults = Vec::new();
    assert!(modules.iter().filter(|module| is_handler(&module.path)).count() > 10);
    for module in modules.iter().filter(|module| is_handler(&module.path)) {
        let mut uses = module.uses();
        uses.retain(|used| {
            !is_handler(used) && !used.starts_with(&machine) && !PLAIN_DATA.contains(&&*used[0])
        });
        let calls = module.code.split("syscall!(").skip(1);
        let calls = calls.filter_map(|call| call.trim_start().split(|it| !is_in_name(it)).next());
        let calls = calls.filter(|name| !CALLS_IN_A_SAMPLE.contains(name)).map(String::from);
        let wrong = uses.iter().map(|used| used.join("::")).chain(calls);
        faults.extend(wrong.map(|what| format!("{} uses {what}", module.file)));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
