//! A panic in the agent cannot abort the program: in the built library, every call chain that leads
//! to one passes a guard.

use scenarios::Scratch;
use std::collections::{BTreeMap, BTreeSet};

/// The body of a guard, and the signal handler, which drops its sample.
const GUARDED: [&str; 2] = ["::run_guarded", "::on_signal"];
/// The handler calls it for the program's own signals, when no sample is being taken.
const OUTSIDE_A_SAMPLE: &str = "::forward";

#[derive(Default)]
struct CallGraph {
    names: BTreeMap<u64, String>,
    callees: BTreeMap<u64, BTreeSet<u64>>,
    /// What is exported or has its address taken, and so may be called from anywhere.
    entries: BTreeSet<u64>,
}

impl CallGraph {
    fn of_agent() -> Self {
        let scratch = Scratch::default();
        let dump = |flags: &[&str]| {
            scratch.command("objdump").args(flags).arg(scratch.agent()).succeed().stdout
        };
        let hex = |word: &str| u64::from_str_radix(word, 16).ok();
        let (mut graph, mut function) = (Self::default(), 0);
        for line in dump(&["-dC", "--no-show-raw-insn"]).lines() {
            let Some((before, name)) = line.split_once(" <") else { continue };
            let Some(address) = before.split_whitespace().last().and_then(hex) else { continue };
            if let Some(name) = name.strip_suffix(">:") {
                function = address;
                graph.names.insert(address, name.into());
            } else if before.contains('#') {
                graph.entries.insert(address);
            } else {
                graph.callees.entry(function).or_default().insert(address);
            }
        }
        let (relocations, exports) = (dump(&["-R"]), dump(&["-T"]));
        graph.entries.extend(relocations.lines().filter_map(|it| hex(it.split_once("*+0x")?.1)));
        graph.entries.extend(exports.lines().filter_map(|it| hex(it.split(' ').next()?)));
        graph
    }

    fn path_to_panic(&self, from: u64, seen: &mut BTreeSet<u64>) -> Option<String> {
        let name = self.names.get(&from).filter(|_| seen.insert(from))?;
        if name.starts_with("core::panicking") {
            return Some(name.clone());
        }
        let mut callees = self.callees.get(&from)?.iter();
        Some(format!("{name} > {}", callees.find_map(|&next| self.path_to_panic(next, seen))?))
    }
}

#[test]
fn no_entry_point_reaches_a_panic_without_a_guard() {
    let graph = CallGraph::of_agent();
    let is_entry = |(address, name): &(&u64, &String)| {
        graph.entries.contains(address) || name.ends_with(OUTSIDE_A_SAMPLE)
    };
    let (guarded, unguarded): (Vec<_>, Vec<_>) = (graph.names.iter().filter(is_entry))
        .filter_map(|(&address, _)| graph.path_to_panic(address, &mut BTreeSet::new()))
        .partition(|path| GUARDED.iter().any(|it| path.split(" > ").next().unwrap().ends_with(it)));
    assert!(!guarded.is_empty(), "the search finds no panic at all");
    assert!(unguarded.is_empty(), "{unguarded:#?}");
}
