//! The calls with which a program starts and stops sampling.

use crate::agent::record::start_stop;
use crate::agent::system::process;

/// What the files in `include/` look for. `command` is 0 to stop, 1 to start, and negative only to
/// ask. It returns whether sampling is now on.
#[unsafe(no_mangle)]
extern "C" fn hpcrun_rs_sampling(command: i32) -> i32 {
    if command >= 0 {
        start_stop::set(command > 0);
    }
    (process::is_profiled() && !start_stop::is_stopped()).into()
}

/// For programs linked with HPCToolkit's library, under the names that C and Fortran give them.
macro_rules! export_commands {
    ($($command:literal => $($name:ident),+;)+) => {$($(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> i32 {
            hpcrun_rs_sampling($command)
        }
    )+)+};
}
export_commands! {
    1 => hpctoolkit_sampling_start, hpctoolkit_sampling_start_, hpctoolkit_sampling_start__;
    0 => hpctoolkit_sampling_stop, hpctoolkit_sampling_stop_, hpctoolkit_sampling_stop__;
    -1 => hpctoolkit_sampling_is_active;
}
