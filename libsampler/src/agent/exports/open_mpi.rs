//! Has the `mpirun` of Open MPI 4 send the agent to other nodes.
//!
//! It sends only its own variables and those that the user lists. There are many ways to list
//! them, and each one hides or refuses some other, so none is left for us. But every way ends in
//! `opal_setenv`, which builds the ranks' environment, so the agent stands in front of that.

use super::launcher::{self, PRELOAD, definition, permanent_string, variable};
use crate::agent::system::recovery::guarded;
use crate::launchers::preload;
use core::ffi::{CStr, c_char};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// `mpirun` copies this into each application's environment, for its prefix alone.
const MARKER: &CStr = c"OMPI_HPCRUN_RS";
const SETTINGS: &CStr = c"HPCRUN_RS_SETTINGS";
const SEARCH_PATH: &CStr = c"LD_LIBRARY_PATH";
/// The variables that jobs get which `MPI_Comm_spawn` starts.
const FOR_SPAWNED: &CStr = c"orte_forwarded_envars";
const OPAL_ERROR: i32 = -1;

type Environment = *mut *mut *mut c_char;
type Set = unsafe extern "C" fn(*const c_char, *const c_char, bool, Environment) -> i32;

static IS_FORWARDING: AtomicBool = AtomicBool::new(false);

/// Runs before `main`, in any launcher.
pub fn start_forwarding() {
    if definition(FOR_SPAWNED).is_some() {
        launcher::set_variable(MARKER, "1".bytes());
        IS_FORWARDING.store(true, Relaxed);
    }
}

/// # Safety
/// As for Open MPI's own: `name` is a C string, `value` one or null, and the list is its own kind.
#[unsafe(no_mangle)]
unsafe extern "C" fn opal_setenv(
    name: *const c_char,
    value: *const c_char,
    overwrite: bool,
    environment: Environment,
) -> i32 {
    // The library may be unloaded and loaded again, so its address is not kept.
    let Some(original) = guarded(|| definition(c"opal_setenv")).flatten() else {
        return OPAL_ERROR;
    };
    // SAFETY: that is its type, and the rest is the caller's promise.
    unsafe {
        let set = core::mem::transmute::<usize, Set>(original);
        let both = (IS_FORWARDING.load(Relaxed) && !value.is_null()).then(|| {
            guarded(|| forward(CStr::from_ptr(name), CStr::from_ptr(value), environment, set))
        });
        set(name, both.flatten().flatten().map_or(value, CStr::as_ptr), overwrite, environment)
    }
}

/// Adds our variables beside the marker. Returns what is to be set in place of `value`, if anything.
///
/// # Safety
/// `set` must be able to take `environment`.
unsafe fn forward(
    name: &CStr,
    value: &CStr,
    environment: Environment,
    set: Set,
) -> Option<&'static CStr> {
    let agent = preload::agent_in(variable(PRELOAD)?)?;
    if name == MARKER {
        let search_path = launcher::needs_search_path(agent).then_some(SEARCH_PATH);
        let for_spawned = definition(FOR_SPAWNED).map(|address| address as Environment);
        let injection = Some(crate::settings::CUDA_INJECTION)
            .filter(|&name| variable(name).and_then(preload::agent_in).is_some());
        for ours in [PRELOAD, SETTINGS].into_iter().chain(search_path).chain(injection) {
            let Some(value) = variable(ours) else { continue };
            for list in [environment].into_iter().chain(for_spawned) {
                // SAFETY: both lists are Open MPI's, and a NUL follows a value in the environment.
                unsafe { set(ours.as_ptr(), value.as_ptr().cast(), false, list) };
            }
        }
    }
    (name == PRELOAD).then(|| permanent_string(preload::with_agent(agent, value.to_bytes())))?
}
