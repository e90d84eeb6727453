//! What only AArch64 has. The programs in `programs/aarch64` have the headers of cases.

use crate::cases::behaves_natively;
use scenarios::Scratch;

macro_rules! cases {
    ($($name:ident)+) => {
        $(#[test]
        #[ignore = "tests/platforms/aarch64 runs it"]
        fn $name() {
            behaves_natively("aarch64", stringify!($name));
        })+
    };
}

cases! { large_pages leaf_functions signed_returns sve_frames sve_signal_frames }

#[test]
#[ignore = "tests/platforms/aarch64 runs it"]
fn a_thread_blocked_in_a_leaf_function_has_its_callers() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "aarch64/blocked_in_leaves.c", &["-fopenmp"]);
    let profile = scratch.profile(["-e", "REALTIME", program.to_str().unwrap()]);
    let stacks = scratch.folded(&profile, &["--metric", "wall", "--thread", "0"]);
    for function in ["sleep_directly;syscall", "await_lock", "await_team"] {
        stacks.assert_share(&format!("_start;*;main;{function}"), 0.25);
    }
}
