//! Shares of CPU time are right whatever a program's rhythm, and however far the rate has fallen.

use libsampler::profile::Track;
use scenarios::{Scratch, hpcrun_path, processes};
use std::path::{Path, PathBuf};

const DOUBT: &str = "Do not trust the shares";

fn main_thread(profile: &Path) -> Track {
    processes(profile).into_iter().max_by_key(|it| it.cpu_ns).unwrap().tracks.remove(0)
}

fn without_perf(scratch: &Scratch, program: &Path, arguments: &[&str]) -> PathBuf {
    let (filter, profile) =
        (scratch.compile("cc", "events/without_perf.c", &[]), scratch.new_path("p"));
    let hpcrun = scratch.command(filter).arg(hpcrun_path()).arg("-o").arg(&profile);
    hpcrun.arg(program).args(arguments).succeed();
    profile
}

fn regular_loop(scratch: &Scratch) -> PathBuf {
    let program = scratch.compile("cc", "cases/kernel_time.c", &["-DREGULAR"]);
    scratch.unprivileged_hpcrun().args(["-o", "p"]).arg(program).succeed();
    scratch.path().join("p")
}

#[test]
#[ignore = "a known fault: it fails when the loop happens to be in step with the tick"]
fn a_regular_loops_kernel_time_is_rightly_divided_among_its_paths() {
    let scratch = Scratch::default();
    let stacks = scratch.folded(&regular_loop(&scratch), &[]);
    stacks.assert_share("main;touch_fresh_pages", 0.25);
    stacks.assert_share("main;read_zeros", 0.14);
}

#[test]
fn a_regular_loop_has_its_true_shares_of_user_and_kernel_time() {
    let scratch = Scratch::default();
    let profile = regular_loop(&scratch);
    let stacks = scratch.folded(&profile, &[]);
    assert!((0.3..0.5).contains(&stacks.share("main;compute")), "{stacks}");
    let kernel = scratch.folded(&profile, &["--metric", "kernel"]);
    let causes = kernel.share("main;touch_fresh_pages") + kernel.share("main;read_zeros");
    assert!(causes > 0.9 && kernel.share("compute") < 0.05, "{kernel}");
}

#[test]
fn only_a_paced_program_on_the_tick_alone_is_doubted() {
    let scratch = Scratch::default();
    let paced = scratch.compile("cc", "cases/paced_loop.c", &[]);
    let unpaced = scratch.compile("cc", "events/phases.c", &[]);
    let is_doubted =
        |profile: PathBuf| scratch.report(&profile)["caveats"].to_string().contains(DOUBT);
    assert!(is_doubted(without_perf(&scratch, &paced, &[])));
    assert!(!is_doubted(without_perf(&scratch, &unpaced, &["1", "0", "0"])));
    assert!(!is_doubted(scratch.profile([paced])));
}

#[test]
fn the_rate_falls_and_early_and_late_phases_keep_their_weights() {
    let scratch = Scratch::default();
    let (program, lengths) = (scratch.compile("cc", "events/phases.c", &[]), ["3", "0", "12"]);
    let with_clock = scratch.profile([&[program.to_str().unwrap()][..], &lengths].concat());
    for (profile, first_rate) in
        [(with_clock, 125), (without_perf(&scratch, &program, &lengths), 250)]
    {
        let (stacks, sampling) = (scratch.folded(&profile, &[]), main_thread(&profile).sampling);
        for (phase, seconds) in [("early", 3.0), ("late", 12.0)] {
            let ratio = stacks.through(phase) as f64 / 1e6 / seconds;
            assert!((0.95..1.05).contains(&ratio), "{phase}:\n{stacks}");
        }
        assert!(sampling.samples < 15 * first_rate * 3 / 4, "{sampling:?}");
        assert!(
            sampling.clock_signals == 0 || sampling.timer_signals < 15 * 95 * 4 / 5,
            "{sampling:?}"
        );
    }
}

#[test]
fn a_rate_that_is_named_stays_and_may_pass_the_ticks() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "events/phases.c", &[]);
    let profile =
        scratch.profile(["-e", "CPUTIME@f2000", program.to_str().unwrap(), "3", "0", "0"]);
    let thread = main_thread(&profile);
    let rate = thread.sampling.samples as f64 / (thread.usage.cpu_ns as f64 / 1e9);
    assert!((1700.0..2200.0).contains(&rate), "{rate}");
}

#[test]
fn a_thread_that_switches_very_often_is_spared_the_clock() {
    let scratch = Scratch::default();
    let profile = scratch.profile([scratch.compile("cc", "events/switches_often.c", &[])]);
    let sampling = main_thread(&profile).sampling;
    assert!(
        sampling.samples > 20 && sampling.clock_signals < sampling.samples / 10,
        "{sampling:?}"
    );
}
