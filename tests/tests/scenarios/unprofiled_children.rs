//! A child that takes no agent is named, with the reason and the CPU time that is missing.

use crate::launching::busy;
use scenarios::{Mpi, Scratch, processes};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

fn notes(profile: &Path) -> Vec<String> {
    let found = processes(profile);
    assert!(!found.is_empty());
    found.into_iter().flat_map(|process| process.notes).collect()
}

/// The seconds in the only note that gives a missing time.
#[track_caller]
fn missing_seconds(notes: &[String]) -> f64 {
    let mut amounts = notes.iter().filter_map(|note| note.split_once(" s of CPU time is missing"));
    let (Some((amount, _)), None) = (amounts.next(), amounts.next()) else { panic!("{notes:?}") };
    amount.rsplit(' ').next().unwrap().parse().unwrap()
}

#[track_caller]
fn assert_named(notes: &[String], program: &Path, reason: &str) {
    let start = format!("{program:?} was not profiled: ");
    assert!(notes.iter().any(|it| it.starts_with(&start) && it.contains(reason)), "{notes:?}");
}

fn static_busy(scratch: &Scratch) -> std::path::PathBuf {
    scratch.compile("cc", "run/busy.c", &["-static"])
}

#[test]
fn every_way_to_start_a_brief_program_is_noticed() {
    let scratch = Scratch::default();
    let (starts, dynamic) = (scratch.compile("cc", "run/starts.c", &[]), busy(&scratch));
    let fixed = static_busy(&scratch);
    let path = format!("{}:{}", scratch.path().display(), std::env::var("PATH").unwrap());
    let run = |way: &str, program: &Path| {
        let profile = scratch.new_path("profile");
        let hpcrun = scratch.hpcrun().env("PATH", &path).arg("-o").arg(&profile);
        hpcrun.arg(&starts).args([way, "10"]).arg(program).arg("0.02").succeed();
        let notes = notes(&profile);
        assert!((0.15..0.3).contains(&missing_seconds(&notes)), "{way}: {notes:?}");
        notes
    };
    for way in ["fork", "vfork", "fexecve", "spawn", "system", "popen"] {
        assert_named(&run(way, &fixed), &fixed, "statically linked");
    }
    for way in ["fork", "spawnp"] {
        assert_named(&run(way, fixed.file_name().unwrap().as_ref()), &fixed, "statically linked");
    }
    for way in ["spawn-bare", "execle-bare"] {
        assert_named(&run(way, &dynamic), &dynamic, "without LD_PRELOAD");
    }
    assert_named(&run("system-bare", &dynamic), "/bin/sh".as_ref(), "without LD_PRELOAD");
    // This one cannot be named, but its time is still found.
    run("syscall", &fixed);
}

#[test]
fn the_report_names_each_kind_of_program_at_any_depth() {
    let scratch = Scratch::default();
    let mut kinds = vec![
        (static_busy(&scratch), "statically linked"),
        (scratch.compile("musl-gcc", "run/busy.c", &[]), "musl"),
    ];
    if cfg!(target_arch = "x86_64") {
        kinds.push((scratch.compile("cc", "run/busy.c", &["-m32"]), "32-bit"));
    }
    let lines: String = kinds.iter().map(|it| format!("{} 0.1\n", it.0.display())).collect();
    let inner = scratch.path().join("inner");
    std::fs::write(&inner, format!("#!/bin/sh\n{lines}{} 0.3", busy(&scratch).display())).unwrap();
    std::fs::set_permissions(&inner, PermissionsExt::from_mode(0o755)).unwrap();
    let profile = scratch.profile(["sh", "-c", "(bash -c './inner; true'); true"]);
    let caveats = scratch.report(&profile)["caveats"].clone();
    let caveats: Vec<String> = serde_json::from_value(caveats).unwrap();
    kinds.iter().for_each(|(program, reason)| assert_named(&caveats, program, reason));
    assert!((missing_seconds(&caveats) - 0.1 * kinds.len() as f64).abs() < 0.06, "{caveats:?}");
}

#[test]
fn the_profiled_children_of_an_unprofiled_program_are_not_missing() {
    let scratch = Scratch::default();
    let (fixed, dynamic) = (static_busy(&scratch), busy(&scratch));
    let line = format!("{} 0.2 run '{} 0.4'; true", fixed.display(), dynamic.display());
    let notes = notes(&scratch.profile(["sh", "-c", &line]));
    assert!((0.15..0.3).contains(&missing_seconds(&notes)), "{notes:?}");
}

#[test]
fn launchers_and_crowds_of_profiled_children_raise_no_alarm() {
    let scratch = Scratch::default();
    let launcher = Mpi::Mpich.launcher(2).join(" ");
    let line = format!(
        "{launcher} {} 0.3; for i in $(seq 200); do /bin/true; done; {0} 0.2 crash; true",
        busy(&scratch).display()
    );
    for flags in [&[][..], &["--ranks", "0"]] {
        assert_eq!(notes(&scratch.profile([flags, &["sh", "-c", &line]].concat())), [""; 0]);
    }
    let without_launcher = line.split_once(';').unwrap().1;
    assert_eq!(notes(&scratch.profile(["sh", "-c", without_launcher])), [""; 0]);

    let fixed = static_busy(&scratch);
    let line = format!("{launcher} {} 0.1; true", fixed.display());
    assert_named(&notes(&scratch.profile(["sh", "-c", &line])), &fixed, "statically linked");
}
