//! What profiling costs, beside gperftools and perf. `docs/performance.md` explains each table.
//!
//! Arguments choose tables by name. The machine should have nothing else to do.

#[allow(dead_code, unused_imports)]
#[path = "../../../hpcrun-rs/src/overhead/interval.rs"]
mod interval;

mod collector;
mod extremes;
mod files_and_heap;
mod gpu;
mod handler;
mod job;
mod prices;
mod python;
mod slow_mmap;
mod start_up;
mod tool;
mod trial;
mod whole_run;

use scenarios::Scratch;

type Table = fn(&Scratch);

const TABLES: [(&str, Table); 13] = [
    ("handler", handler::table),
    ("whole-run", whole_run::table),
    ("lengths", whole_run::lengths_table),
    ("collector", collector::table),
    ("long-run", whole_run::long_table),
    ("start-up", start_up::table),
    ("extremes", extremes::table),
    ("files", files_and_heap::files_table),
    ("heap", files_and_heap::heap_table),
    ("slow-mmap", slow_mmap::table),
    ("python", python::handler_table),
    ("py-spy", python::peer_table),
    ("gpu", gpu::table),
];

fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let names = TABLES.map(|(name, _)| name);
    if let Some(unknown) = chosen.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!("there is no table {unknown:?}; choose from {}", names.join(", "));
        std::process::exit(2);
    }
    for (name, table) in TABLES {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            println!("\n## {name}");
            table(&Scratch::default());
        }
    }
}

/// Starts a Markdown table with columns `a | b`.
fn heading(columns: &str) {
    println!("\n| {columns} |\n|{}", " --- |".repeat(columns.split('|').count()));
}

/// The number after each occurrence of `label`.
fn numbers_after(text: &str, label: &str) -> Vec<f64> {
    let number = |rest: &str| {
        let mut words = rest.trim_start().split(|c: char| !"0123456789.+-".contains(c));
        words.next()?.parse().ok()
    };
    let numbers: Vec<f64> = text.split(label).skip(1).filter_map(number).collect();
    assert!(!numbers.is_empty(), "no number follows {label:?} in:\n{text}");
    numbers
}

fn median_of<T>(items: &[T], value: impl Fn(&T) -> f64) -> f64 {
    interval::median(&items.iter().map(value).collect::<Vec<_>>())
}
