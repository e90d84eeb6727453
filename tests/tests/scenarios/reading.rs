//! What hpcprof-rs makes of profiles that are incomplete, damaged or extreme.

use libsampler::profile::{Ending, Process, Track};
use scenarios::{
    Outcome, Scratch, every_command, file_of, framed, hpcprof_path, made_up_rank, repository,
};
use std::path::Path;

fn rank(number: u32, ranks: u32) -> Process {
    made_up_rank(number, ranks, &[("main;solve", 10)])
}

fn export(scratch: &Scratch, profile: &Path, flags: &[&str]) -> Outcome {
    scratch.hpcprof().arg("export").arg(profile).args(["--format", "folded"]).args(flags).finish()
}

/// The files must give this folded export and these warnings, which `--strict` must refuse.
#[track_caller]
fn assert_reads(files: &[(&str, Vec<u8>)], folded: &str, warnings: &[&str]) {
    let scratch = Scratch::default();
    let profile = scratch.directory_of(files);
    let Outcome { status, stdout, stderr, .. } = export(&scratch, &profile, &[]);
    assert_eq!(
        (status, stdout.trim(), stderr.lines().count()),
        (0, folded, warnings.len()),
        "{stderr}"
    );
    assert!(warnings.iter().all(|warning| stderr.contains(warning)), "{stderr}");
    let strict = export(&scratch, &profile, &["--strict"]);
    assert_eq!(
        (strict.status == 0, strict.stdout.is_empty()),
        (warnings.is_empty(), !warnings.is_empty())
    );
}

pub fn assert_every_command_takes(input: &Path) {
    let scratch = Scratch::default();
    for line in every_command() {
        let words = line.split(' ').map(|word| if word == "DIR" { input } else { Path::new(word) });
        scratch.hpcprof().args(words).succeed();
    }
}

fn assert_every_command_succeeds(processes: Vec<Process>) {
    let scratch = Scratch::default();
    assert_every_command_takes(&scratch.directory_of(&[("a.hpcrs", file_of(processes))]));
}

#[test]
fn every_command_takes_every_kept_sample() {
    let samples = Vec::from_iter(repository().join("tests/samples").read_dir().unwrap());
    assert!(samples.len() >= 4);
    samples.into_iter().for_each(|sample| assert_every_command_takes(&sample.unwrap().path()));
}

#[test]
fn a_checkpoint_that_has_just_been_removed_is_no_damage() {
    let scratch = Scratch::default();
    let profile = scratch.directory_of(&[("a.hpcrs", file_of([rank(0, 1)]))]);
    // It is listed, and then cannot be opened.
    std::os::unix::fs::symlink("gone", profile.join("a-0.hpcrs-checkpoint")).unwrap();
    assert_eq!(export(&scratch, &profile, &["--strict"]).stdout, "main;solve 10000\n");
}

#[test]
fn damaged_files_are_named_and_the_rest_is_reported() {
    let mut cut = file_of([rank(0, 5), rank(1, 5)]);
    cut.pop();
    let mut corrupt = file_of([rank(2, 5), rank(3, 5)]);
    corrupt[30] ^= 1;
    let files =
        [("a.hpcrs", cut), ("b.hpcrs", corrupt), ("c.hpcrs", vec![]), ("notes.txt", b"hi".into())];
    let warnings = [
        "missing ranks 1-2, 4 of 5",
        "cut short",
        "wrong checksum",
        "c.hpcrs: the file is empty",
        "notes.txt: skipped: not a profile",
    ];
    assert_reads(&files, "main;solve 20000", &warnings);
}

#[test]
fn a_newer_format_asks_for_a_newer_program() {
    let newer = framed(99, b"whatever");
    let scratch = Scratch::default();
    let outcome = export(&scratch, &scratch.directory_of(&[("a.hpcrs", newer)]), &[]);
    assert_eq!(outcome.status, 2);
    assert!(
        outcome.stderr.contains("a.hpcrs") && outcome.stderr.contains("format version 99"),
        "{outcome:?}"
    );
}

#[test]
fn the_latest_sound_revision_counts_and_a_checkpoint_says_so() {
    let revision = |revision, ending| Process {
        revision,
        ending,
        ..made_up_rank(0, 1, &[("main", revision.into())])
    };
    let checkpoint = ("a.hpcrs-checkpoint", file_of([revision(1, Ending::Running)]));
    let with = |last| [checkpoint.clone(), ("a.hpcrs", last)];
    assert_reads(&with(file_of([revision(2, Ending::Exited)])), "main 2000", &[]);
    assert_reads(std::slice::from_ref(&checkpoint), "main 1000", &["only a checkpoint of rank 0"]);
    let mut senseless = revision(2, Ending::Exited);
    senseless.tracks[0].nodes[0].parent = Some(1);
    assert_reads(
        &with(file_of([senseless])),
        "main 1000",
        &["only a checkpoint", "before its parent"],
    );
}

#[test]
fn two_jobs_do_not_mix() {
    let mut other = made_up_rank(0, 1, &[("other", 1)]);
    (other.job.key, other.id.pid) = ("stray".into(), 7);
    let files = [("a.hpcrs", file_of([rank(0, 2), rank(1, 2)])), ("b.hpcrs", file_of([other]))];
    assert_reads(
        &files,
        "main;solve 20000",
        &["b.hpcrs: left out the records of another job (stray)"],
    );
}

#[test]
fn only_ranks_that_were_chosen_can_be_missing() {
    let mut chosen = rank(2, u32::MAX);
    chosen.job.chosen_ranks = vec![(9, 9), (2, 3)];
    assert_reads(&[("a.hpcrs", file_of([chosen]))], "main;solve 10000", &["missing ranks 3, 9 of"]);
}

#[test]
fn a_selection_that_does_not_exist_says_what_does() {
    let scratch = Scratch::default();
    let mut second = made_up_rank(1, 2, &[("main;wait", 3)]);
    second.tracks.push(Track { index: 2, ..second.tracks[0].clone() });
    let profile = scratch.directory_of(&[("a.hpcrs", file_of([rank(0, 2), second]))]);
    for (flags, answer) in [
        ("--rank 1", "main;wait 6000\n"),
        ("--thread 2 --metric CPU", "main;wait 3000\n"),
        ("--rank 2", "there is no rank 2; this profile has rank 0-1\n"),
        ("--rank 1 --thread 1", "there is no thread 1; rank 1 has thread 0, 2\n"),
        (
            "--metric wall",
            "this profile has cpu; it is measured in every new run of a dynamically linked program\n",
        ),
    ] {
        let outcome = export(&scratch, &profile, &Vec::from_iter(flags.split(' ')));
        let is_refusal = outcome.status == 2 && outcome.stderr.ends_with(answer);
        assert!(outcome.stdout == answer || is_refusal, "{flags}: {outcome:?}");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let scratch = Scratch::default();
    let long = vec!["frame"; 50_000].join(";");
    let profile =
        scratch.directory_of(&[("a.hpcrs", file_of([made_up_rank(0, 1, &[(&long, 1)])]))]);
    let script = r#"set -o pipefail; "$0" export "$1" --format folded | head -c 5"#;
    let outcome =
        scratch.command("bash").args(["-c", script]).args([hpcprof_path(), profile]).succeed();
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("frame", ""));
}

#[test]
fn names_stay_one_frame_of_plain_text() {
    let mut process = rank(0, 1);
    process.modules[0].symbols[1].name = "a;b\n\x1b[2J".into();
    assert_reads(&[("a.hpcrs", file_of([process]))], "main;a,b \u{fffd}[2J 10000", &[]);
}

#[test]
fn every_command_takes_very_deep_paths() {
    let deep = vec!["ping;pong"; 10_000].join(";");
    assert_every_command_succeeds(vec![made_up_rank(0, 1, &[(&deep, 1000)])]);
}

#[test]
fn every_command_takes_extreme_numbers_and_empty_processes() {
    let mut extreme = rank(0, u32::MAX);
    (extreme.rank, extreme.wall_ns, extreme.cpu_ns) = (Some(u32::MAX), u64::MAX, u64::MAX);
    extreme.id.start_unix_ns = u64::MAX;
    let thread = &mut extreme.tracks[0];
    (thread.index, thread.end_ns, thread.affinity) =
        (u32::MAX, u64::MAX, vec![(0, u32::MAX), (9, 1)]);
    (thread.values[0].amount, thread.values[0].samples) = (u64::MAX, u64::MAX);
    (thread.usage.cpu_ns, thread.sampling.dropped) = (u64::MAX, u64::MAX);
    let empty = Process { tracks: vec![], metrics: vec![], ..rank(1, 2) };
    assert_every_command_succeeds(vec![extreme, rank(2, 0), empty.clone()]);
    assert_every_command_succeeds(vec![empty]);
}
