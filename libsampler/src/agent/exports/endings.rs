//! The ways to end a process image that run no exit handler, and the ways to start a program.
//!
//! The samples are safe in shared memory either way. This adds the kernel's exact counts, and the
//! names of the programs.

use super::children::Environment::{self, Given, Own, Unknown};
use super::children::Program::{self, At, Path, Searched};
use super::children::{self, Words};
use super::confinement::protect_successor;
use super::export_observed;
use super::limits::spare_successor;
use super::process_life;
use crate::agent::system::recovery::guarded;
use crate::agent::system::{process, signals};
use core::ptr::null;

export_observed!(|[status, ..]| process_life::exit_with(status as i32) => _exit, _Exit);
// It ends its caller by libc's own `_exit`.
export_observed!(|_| process_life::exit_with(0) => daemon);

/// Like `export_observed`, with the six arguments that registers hold.
macro_rules! export_starters {
    ($before:ident => $($($name:ident)|+: $describe:expr,)+) => {$($(
        const _: () = {
            extern "C" fn hook(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> usize {
                let describe: fn([usize; 6]) -> Start = $describe;
                guarded(|| $before(describe([a, b, c, d, e, f])));
                $crate::agent::loader::libc_originals::next!($name)
            }
            $crate::agent::system::machine::export_with_hook!($name, hook);
        };
    )+)+};
}

/// The program, its arguments where they are a list, and its environment.
type Start = (Program, Words, Environment);

export_starters!(before_exec =>
    execve: |it| (Path(it[0] as _), it[1] as _, Given(it[2] as _)),
    execv: |it| (Path(it[0] as _), it[1] as _, Own),
    execvp: |it| (Searched(it[0] as _), it[1] as _, Own),
    execvpe: |it| (Searched(it[0] as _), it[1] as _, Given(it[2] as _)),
    execl: |it| (Path(it[0] as _), null(), Own),
    execlp: |it| (Searched(it[0] as _), null(), Own),
    execle: |it| {
        let after_null = it.into_iter().skip(1).skip_while(|&word| word != 0).nth(1);
        (Path(it[0] as _), null(), after_null.map_or(Unknown, |list| Given(list as _)))
    },
    fexecve: |it| (At(it[0] as _, c"".as_ptr()), it[1] as _, Given(it[2] as _)),
    execveat: |it| (At(it[0] as _, it[1] as _), it[2] as _, Given(it[3] as _)),
);

// These call `execve` inside libc, where it cannot be seen.
export_starters!(before_spawn =>
    posix_spawn: |it| (Path(it[1] as _), it[4] as _, Given(it[5] as _)),
    posix_spawnp: |it| (Searched(it[1] as _), it[4] as _, Given(it[5] as _)),
    system | popen: |_| (Path(c"/bin/sh".as_ptr()), null(), Own),
);

fn before_spawn((program, arguments, environment): Start) {
    // SAFETY: the program is about to pass these to the kernel.
    unsafe {
        let list = if let Given(list) = environment { list } else { process::environment_list() };
        protect_successor(list);
        spare_successor(list);
        children::log(program, arguments, environment);
    }
}

/// The kernel deletes the timers, with any signal that they have pending, and the collector's clocks.
fn before_exec(start: Start) {
    before_spawn(start);
    if process::owns_state() {
        process_life::record_end();
        signals::mask::drop_pending_sample();
    }
}
