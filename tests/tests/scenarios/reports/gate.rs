//! The exit status of `--fail-above`, and `compare`.

use super::synthetic::{CPU, Program, write};
use super::{assert_near, changes, diff};
use libsampler::profile::Ending;
use scenarios::Scratch;
use std::path::PathBuf;

fn taking(scratch: &Scratch, walls: &[f64]) -> Vec<PathBuf> {
    let run = |&wall: &f64| {
        let program = Program::new(None).spend("main;solve", 0.6 * wall);
        write(scratch, [program.spend("main;mix", 0.3 * wall).spend("main;tidy", 0.1 * wall)])
    };
    walls.iter().map(run).collect()
}

/// The status under a limit of 5%, and the first word of the answer.
fn gate(scratch: &Scratch, base: &[PathBuf], new: &[PathBuf]) -> (i32, String) {
    let outcome = diff(scratch, base, new).args(["--fail-above", "5"]).finish();
    (outcome.status, outcome.stdout.split(' ').next().unwrap().into())
}

#[test]
fn the_wall_times_alone_decide() {
    let scratch = Scratch::default();
    let steady = [10.0, 10.1, 9.9];
    for (base, new, status, word) in [
        (&steady[..], &[10.05, 9.95, 10.0][..], 0, "Same"),
        (&steady, &[10.3, 10.4, 10.35], 0, "Slower"),
        (&steady, &[11.0, 11.1, 10.9], 1, "Slower"),
        (&steady, &[50.0, 52.0, 49.0], 1, "Slower"),
        (&steady, &[8.0, 8.1, 7.9], 0, "Faster"),
        (&[10.0, 10.1, 30.0], &[11.0, 11.1, 10.9], 1, "Slower"),
        (&steady, &[10.0, 30.0, 10.1], 0, "Same"),
        (&[10.0, 10.1, 13.0], &[13.0, 13.1, 10.0], 3, "Unclear"),
        (&[10.0], &[11.0], 3, "Unclear"),
        (&[10.0], &[50.0], 1, "Slower"),
    ] {
        let found = gate(&scratch, &taking(&scratch, base), &taking(&scratch, new));
        assert_eq!(found, (status, word.into()), "{base:?} against {new:?}");
    }
}

#[test]
fn runs_made_in_turns_see_through_a_machine_that_changes_speed() {
    let scratch = Scratch::default();
    let started = |second: u64, wall| {
        let mut program = Program::new(None).spend("main;solve", wall);
        program.0.id.start_unix_ns = second * 1_000_000_000;
        write(&scratch, [program])
    };
    // The speed falls between the two runs of the third turn.
    let base = [1.0, 1.01, 0.99, 2.0, 2.02, 1.98];
    let new = [1.1, 1.12, 2.2, 2.18, 2.21, 2.2];
    let side = |walls: [f64; 6], first: u64| {
        Vec::from_iter((0..).zip(walls).map(|(turn, wall)| started(first + 10 * turn, wall)))
    };
    let found = diff(&scratch, &side(base, 100), &side(new, 105)).arg("--json").succeed().json();
    assert_near(&found["regression"], 0.1);
    assert_eq!(gate(&scratch, &side(base, 100), &side(new, 200)), (3, "Unclear".into()));
}

#[test]
fn a_killed_run_is_no_speed_up() {
    let scratch = Scratch::default();
    let killed = |seconds| {
        let mut program = Program::new(None).spend("main;solve", seconds);
        program.0.ending = Ending::Killed;
        vec![write(&scratch, [program])]
    };
    let whole = taking(&scratch, &[10.0, 10.1, 9.9]);
    let short = [2.0, 2.1, 1.9].map(killed).concat();
    let one_short = [taking(&scratch, &[10.0, 10.1]), killed(2.0)].concat();
    for (base, new) in [(&whole, &short), (&short, &whole), (&whole, &one_short)] {
        assert_eq!(gate(&scratch, base, new), (3, "Unknown".into()));
        let found = diff(&scratch, base, new).arg("--json").succeed().json();
        assert!(changes(&found, "cause").is_empty(), "{found:#}");
    }
    let hung = [60.0, 60.1, 59.9].map(killed).concat();
    assert_eq!(gate(&scratch, &whole, &hung), (1, "Slower".into()));
}

#[test]
fn a_run_that_fails_early_is_no_speed_up_unless_all_have_its_status() {
    let scratch = Scratch::default();
    let runs = |line: &str| {
        let run = |_| {
            let profile = scratch.new_path("profile");
            scratch.hpcrun().arg("-o").arg(&profile).args(["bash", "-c", line]).finish();
            profile
        };
        Vec::from_iter((0..3).map(run))
    };
    let early = runs("sleep 0.01; exit 7");
    assert_eq!(gate(&scratch, &runs("sleep 0.4; exit 0"), &early), (3, "Unknown".into()));
    assert_eq!(gate(&scratch, &runs("sleep 0.4; exit 7"), &early), (0, "Faster".into()));
}

#[test]
fn compare_goes_on_after_a_run_unlike_the_others() {
    let scratch = Scratch::default();
    let every_third = "echo >>runs; [ $(($(wc -l <runs) % 3)) = 0 ] && sleep 0.6; sleep 0.1";
    let flags = ["compare", "--keep", "kept", "--fail-above", "50", "sleep 0.1", every_third];
    assert_ne!(scratch.hpcprof().args(flags).finish().status, 0);
    assert!(scratch.path().join("kept/new-6").is_dir());
}

#[test]
fn a_helper_thread_does_not_make_it_a_study_of_scaling() {
    let scratch = Scratch::default();
    let run = |_| Program::new(None).spend("main;solve", 11.0).add(1, CPU, "logger;format", 5.0);
    let new = [(); 3].map(|it| write(&scratch, [run(it)]));
    let base = [(); 3].map(|()| write(&scratch, [Program::new(None).spend("main;solve", 10.0)]));
    assert_eq!(gate(&scratch, &base, &new), (1, "Slower".into()));
    let found = diff(&scratch, &base, &new).arg("--json").succeed().json();
    assert_eq!(changes(&found, "cause")[0].0, "main;solve", "{found:#}");
}

#[test]
fn work_that_moves_between_ranks_fails_in_one_direction_only() {
    let scratch = Scratch::default();
    let [even, uneven] = [[5.0, 5.0], [8.0, 2.0]].map(|work| {
        let rank = |rank: u32| {
            let own = work[rank as usize];
            let program = Program::new(Some(rank)).spend("main;force", own);
            program.call("main", "MPI_Barrier", 10, 0, work[0] - own + 0.1)
        };
        [(); 3].map(|()| write(&scratch, (0..2).map(rank)))
    });
    assert_eq!(gate(&scratch, &even, &uneven), (1, "Slower".into()));
    assert_eq!(gate(&scratch, &uneven, &even), (0, "Faster".into()));
    let cure = diff(&scratch, &uneven, &even).succeed().stdout;
    let lines = Vec::from_iter(cure.lines());
    assert!(lines[0].contains("load balance 0.62 → 1.00"), "{cure}");
    assert!(lines[1].starts_with("Faster   -3.00 s") && lines[1].ends_with("force"), "{cure}");
}

#[test]
fn compare_runs_both_commands_in_turns_and_leaves_nothing() {
    let scratch = Scratch::default();
    let commands = ["echo base >>order; sleep 0.05", "echo new >>order; sleep 1"];
    let compare = scratch.hpcprof().args(["compare", "--json", "--runs", "3"]).args(commands);
    let found = compare.succeed().json();
    let order = std::fs::read_to_string(scratch.path().join("order")).unwrap();
    assert_eq!(order.replace('\n', " "), "base new new base base new ");
    assert_eq!(found["new"]["label"], commands[1]);
    assert!(found["new"]["wall_seconds"].as_f64().unwrap() >= 1.0, "{found:#}");
    assert_eq!(std::fs::read_dir(scratch.path()).unwrap().count(), 1);
}

#[test]
fn compare_decides_how_often_to_run_and_can_keep_the_profiles() {
    let scratch = Scratch::default();
    let flags = ["compare", "--keep", "kept", "--fail-above", "100000", "echo hello", "true"];
    scratch.hpcprof().args(flags).succeed();
    let kept = scratch.path().join("kept");
    assert!(kept.join("new-3").is_dir() && !kept.join("new-11").exists());
    assert!(std::fs::read_to_string(kept.join("base-1.log")).unwrap().contains("hello"));
    diff(&scratch, &[kept.join("base-1")], &[kept.join("new-1")]).succeed();
}

#[test]
fn compare_stops_at_a_command_that_fails() {
    let scratch = Scratch::default();
    for (new, reason) in [
        ("echo out of luck; exit 7", "| out of luck"),
        ("kill -9 $$", "run 1 of the new command failed"),
        ("kill -INT 0", "it was interrupted"),
        ("hpcrun-rs true", "leave it out"),
        (" ", "is empty"),
        (".", "is a directory"),
    ] {
        let refused = scratch.hpcprof().args(["compare", "true", new]).finish();
        assert!(refused.status == 2 && refused.stderr.contains(reason), "{refused:?}");
    }
    assert_eq!(std::fs::read_dir(scratch.path()).unwrap().count(), 0);
}
