//! Whether this process is being profiled, and what it was told.

use super::glibc;
use super::text::Text;
use crate::agent::system;
use crate::settings::{self, Settings};
use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char};
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub const PATH_BYTES: usize = libc::PATH_MAX as usize;
const SETTINGS_BYTES: usize = 16 << 10;

unsafe extern "C" {
    static environ: *const *const c_char;
}

/// The process that is being profiled, or 0.
static PID: AtomicU32 = AtomicU32::new(0);

/// A copy of the environment entry, which the program is free to overwrite.
struct SavedSettings(UnsafeCell<Text<SETTINGS_BYTES>>);
// SAFETY: only `save_settings` writes it, before there is a second thread that could read it.
unsafe impl Sync for SavedSettings {}
static SETTINGS: SavedSettings = SavedSettings(UnsafeCell::new(Text::new()));

/// Returns whether the environment has any.
///
/// # Safety
/// There must be no other thread yet.
pub unsafe fn save_settings() -> bool {
    let is_ours = |entry: &&[u8]| {
        entry.strip_prefix(settings::VARIABLE.as_bytes()).is_some_and(|rest| rest.starts_with(b"="))
    };
    if let Some([entry @ .., _]) = environment().find(is_ours) {
        // SAFETY: the caller's promise.
        unsafe { &mut *SETTINGS.0.get() }.push(entry);
    }
    // They are emptied where an earlier program's seccomp filter would kill this one for our calls.
    !settings().0.is_empty()
}

pub fn settings_entry() -> &'static CStr {
    // SAFETY: see `SavedSettings`.
    unsafe { &*SETTINGS.0.get() }.as_c_str()
}

pub fn settings() -> Settings<'static> {
    // SAFETY: see `SavedSettings`.
    Settings(
        unsafe { &*SETTINGS.0.get() }
            .as_bytes()
            .get(settings::VARIABLE.len() + 1..)
            .unwrap_or_default(),
    )
}

pub fn set_profiled(is_profiled: bool) {
    PID.store(if is_profiled { system::pid() } else { 0 }, Release);
}

pub fn is_libc_ready() -> bool {
    // SAFETY: a plain read, before any thread can write it.
    unsafe { !environ.is_null() }
}

/// Whether the agent runs here, or did in the process that this one is a copy of.
#[inline]
pub fn is_profiled() -> bool {
    PID.load(Acquire) != 0
}

/// Whether the agent's state is this process's own. A child of `vfork` shares it, and a child of a
/// bare `clone` has a stale copy. This takes a system call.
pub fn owns_state() -> bool {
    // The program's seccomp filter may keep us from asking.
    is_profiled() && [0, PID.load(Relaxed)].contains(&system::pid())
}

/// It may be null.
pub fn environment_list() -> *const *const c_char {
    // SAFETY: until libc is ready, the list is only on the first stack: after the count of
    // arguments, the arguments and a null. Later there is none once the program has cleared it.
    unsafe {
        if !environ.is_null() || is_profiled() || !glibc::is_present() {
            return environ;
        }
        let count = glibc::first_stack_pointer() as *const usize;
        count.add(*count + 2).cast()
    }
}

pub fn environment() -> impl Iterator<Item = &'static [u8]> + Clone {
    let list = environment_list();
    // SAFETY: a null ends the list.
    let entry = move |index| (!list.is_null()).then(|| unsafe { *list.add(index) });
    let entries = (0..).map_while(entry).take_while(|entry| !entry.is_null());
    // SAFETY: each entry is a C string.
    entries.map(|entry| unsafe { CStr::from_ptr(entry) }.to_bytes_with_nul())
}
