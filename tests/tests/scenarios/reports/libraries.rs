//! Libraries without symbols in the tree, the view of libraries, and sources with OpenMP.

use super::synthetic::{Program, write};
use super::{assert_near, diff, text};
use scenarios::Scratch;
use std::path::PathBuf;

/// A library that exports its interface and is otherwise stripped, as distributions build them.
fn stripped_solver(scratch: &Scratch, sweep: f64) -> PathBuf {
    let inner =
        |name: &str| (0..6).map(|it| format!("libs.so!hidden_{name}{it};")).collect::<String>();
    let solve = format!("main;libs.so!Step;{}libs.so!Solve;{}", inner("step"), inner("solve"));
    let mut program = Program::new(None).spend(&format!("{solve}libs.so!hidden_sweep"), sweep);
    for kernel in 0..20 {
        let name = format!("kernel{kernel}");
        let path = format!("{solve}libs.so!{name};{}libs.so!hidden_{name}", inner(&name));
        program = program.spend(&path, 0.25);
    }
    program = program.spend(&format!("{solve}callback;libs.so!Again"), 1.0);
    program = program.spend("[not sampled]", 1.0);
    let modules = program.0.modules.iter_mut();
    modules.for_each(|it| it.symbols.retain(|symbol| !symbol.name.starts_with("hidden")));
    write(scratch, [program])
}

#[test]
fn the_first_screen_keeps_names_and_drops_addresses() {
    let scratch = Scratch::default();
    let screen = text(&scratch, &stripped_solver(&scratch, 3.0), &[]);
    for name in [" Step ", " Solve ", " kernel0 ", " kernel19 ", "Unnamed code in libs.so has 80%"]
    {
        assert!(screen.contains(name), "{name} in\n{screen}");
    }
    let addresses = Vec::from_iter(screen.lines().filter(|line| line.contains("+0x")));
    assert!(matches!(addresses[..], [hot] if hot.starts_with("30.0%  30.0%")), "{screen}");
}

#[test]
fn a_cause_is_told_by_the_names_around_it() {
    let scratch = Scratch::default();
    let [base, new] = [3.0, 9.0].map(|sweep| [(); 3].map(|()| stripped_solver(&scratch, sweep)));
    let found = diff(&scratch, &base, &new).succeed().stdout;
    assert!(found.contains("main > Step > … Solve > … libs.so+0x"), "{found}");
}

#[test]
fn the_libraries_share_all_the_time_and_a_second_entry_counts_once() {
    let scratch = Scratch::default();
    let profile = stripped_solver(&scratch, 3.0);
    let report = scratch.hpcprof().arg(&profile).args(["--view", "libraries", "--json"]);
    let report = report.succeed().json();
    let wanted =
        [("libs.so", 9.0, 9.0, 8.0), ("[not sampled]", 1.0, 1.0, 0.0), ("app", 9.0, 0.0, 0.0)];
    assert_eq!(report["libraries"].as_array().unwrap().len(), wanted.len());
    for (row, (name, all, own, unnamed)) in
        report["libraries"].as_array().unwrap().iter().zip(wanted)
    {
        assert_eq!(row["name"], name);
        for (key, amount) in [("inclusive", all), ("exclusive", own), ("unnamed", unnamed)] {
            assert_near(&row[key], amount);
        }
    }
    let view = text(&scratch, &profile, &["--view", "libraries"]);
    assert!(view.contains("libs.so  mostly through Step") && view.contains("-dbgsym"), "{view}");
}

#[test]
fn a_functions_source_includes_its_parallel_region() {
    let scratch = Scratch::default();
    for compiler in ["gcc", "clang"] {
        let profile =
            scratch.profile([scratch.compile(compiler, "source/outlined.c", &["-fopenmp"])]);
        for name in ["smooth", "smoo", "region in smooth"] {
            let listing = text(&scratch, &profile, &["--source", name]);
            let mut calls = listing.lines().filter(|line| line.ends_with(" row();"));
            assert!(calls.next().is_some_and(|line| line.contains('%')), "{listing}");
            assert_eq!(calls.next(), None, "{listing}");
        }
    }
}
