//! A loop whose turns are all alike can fall in step with the kernel's tick, on which samples are taken.

use scenarios::Scratch;
use std::path::PathBuf;

fn profile(scratch: &Scratch) -> PathBuf {
    scratch.profile([scratch.compile("cc", "cases/kernel_time.c", &["-DREGULAR"])])
}

#[test]
fn kernel_time_goes_to_the_code_that_caused_it() {
    let scratch = Scratch::default();
    let kernel = scratch.folded(&profile(&scratch), &["--metric", "kernel"]);
    let causes = kernel.share("main;touch_fresh_pages") + kernel.share("main;read_zeros");
    assert!(causes > 0.9 && kernel.share("compute") < 0.05, "{kernel}");
}

#[test]
#[ignore = "fails now and then, by a fault of the profiler that docs/limits.md describes"]
fn each_turn_has_its_true_share() {
    let scratch = Scratch::default();
    let stacks = scratch.folded(&profile(&scratch), &[]);
    stacks.assert_share("main;compute", 0.33);
    stacks.assert_share("main;touch_fresh_pages", 0.25);
    stacks.assert_share("main;read_zeros", 0.14);
}
