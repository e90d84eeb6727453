//! Learns of libraries as they come and go.
//!
//! `dlopen` picks its search path by its caller, so it cannot be wrapped, and `LD_AUDIT` slows every
//! call between libraries before glibc 2.35. But the start files give every library an `_init` that
//! calls `__gmon_start__` if someone defines it. That comes after relocation and before the
//! library's constructors, for libc's own hidden loads too.

use super::{export_observed, process_life};
use crate::agent::loader::elf::Image;
use crate::agent::loader::handler::code_map::{self, Removed};
use crate::agent::loader::libc_originals::next;
use crate::agent::loader::modules;
use crate::agent::loader::redirect::{self, Definition};
use crate::agent::record::{self, start_stop, store, threads};
use crate::agent::sources::{All, Source};
use crate::agent::system::handler::local;
use crate::agent::system::machine::export_with_hook;
use crate::agent::system::recovery::guarded;
use crate::agent::system::{self, process, signals};
use crate::agent::unwind::handler::rule_cache;
use crate::shared::Limit;
use core::ffi::{CStr, c_char, c_void};
use core::sync::atomic::Ordering::SeqCst;

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = construct;

/// A program that was built with `-pg` defines `__gmon_start__` itself. It needs only the first call,
/// which its own start files make.
extern "C" fn construct() {
    announce();
    if process::is_profiled() {
        guarded(|| redirect::hide_executables_symbol(c"__gmon_start__"));
    }
}

struct EveryLayer;

impl modules::Watcher for EveryLayer {
    fn number(image: Image, unloadable: bool) -> Option<u16> {
        record::modules::find_or_add(image, unloadable)
    }

    fn out_of_room() {
        store::reached(Limit::Modules);
    }

    fn code_removed(code: Removed) {
        rule_cache::forget(code);
        threads::forget_rules();
    }

    fn objects_changed() {
        All::on_objects_changed();
        start_stop::begin_epoch();
        store::header().loader_changes.fetch_add(1, SeqCst);
        store::keep_ahead();
    }
}

/// Catches up with whatever has been loaded or unloaded.
pub fn refresh() {
    modules::refresh::<EveryLayer>();
}

#[unsafe(export_name = "__gmon_start__")]
extern "C" fn objects_relocated() {
    announce();
}

#[inline(never)]
fn announce() {
    objects_loaded();
    if process::owns_state() {
        redirect::announce_new_objects(|image, object| {
            All::on_object(image, object);
            // Go's runtime defines it.
            object.lookup(c"_cgo_topofstack").inspect(|_| signals::stack::expect_adoption());
        });
    }
}

fn objects_loaded() {
    process_life::start_once();
    local().load_pending.set(false);
    if process::owns_state() {
        refresh();
    }
    local().expects_new_code.set(false);
}

fn about_to_load() {
    // What is loaded before the agent starts would pass for a library that can never be unloaded.
    if code_map::len() == 0 {
        system::wait_until(code_map::stop_reading_in_place);
    }
    local().load_pending.set(true);
    local().expects_new_code.set(true);
}

export_observed!(|_| about_to_load() => dlopen, dlmopen);
export_with_hook!(dlsym, before_lookup);

/// A library without start files is noticed when the program first looks for a symbol. The loader's
/// lock is not held then, so another thread's objects may be listed but not yet relocated.
extern "C" fn before_lookup(handle: *mut c_void, name: *const c_char) -> usize {
    let is_ours = guarded(|| {
        if local().load_pending.get() {
            objects_loaded();
        }
        // SAFETY: `dlsym` is about to read it too.
        let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) });
        let wanted = name.filter(|name| All::wants_symbol(name) && process::owns_state());
        // What these two find depends on who asks. The first is for tools, which pass calls on.
        match handle {
            libc::RTLD_NEXT => None,
            libc::RTLD_DEFAULT => wanted.map(All::on_unseen_symbol).and(None),
            _ => wanted,
        }
    });
    if is_ours.flatten().is_some() { look_up as *const () as usize } else { next!(dlsym) }
}

unsafe extern "C" fn look_up(handle: *mut c_void, name: *const c_char) -> usize {
    // SAFETY: that is its type, and the arguments are the program's.
    let (address, name) = unsafe {
        (next!(dlsym: fn(*mut c_void, *const c_char) -> usize)(handle, name), CStr::from_ptr(name))
    };
    let mut instead = None;
    guarded(|| {
        modules::with_list_locked(|_| {
            instead = Definition::at(address, name).and_then(|it| All::on_symbol(name, it));
        })
    });
    instead.unwrap_or(address)
}

/// Programs find a library by the address of one of its functions, which may be a stub's.
#[unsafe(no_mangle)]
unsafe extern "C" fn dladdr(address: usize, info: *mut c_void) -> i32 {
    // SAFETY: that is its type, and the arguments are the program's.
    unsafe { next!(dladdr: fn(usize, *mut c_void) -> i32)(redirect::behind_stub(address), info) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn dladdr1(address: usize, info: *mut c_void, more: usize, which: i32) -> i32 {
    let address = redirect::behind_stub(address);
    // SAFETY: that is its type, and the arguments are the program's.
    unsafe { next!(dladdr1: fn(usize, *mut c_void, usize, i32) -> i32)(address, info, more, which) }
}

fn before_protecting(start: usize, len: usize, protection: usize) {
    if protection as i32 & libc::PROT_READ == 0 {
        let end = start.saturating_add(len).checked_next_multiple_of(system::page_size());
        if code_map::is_read_in_place(start as u64..end.unwrap_or(usize::MAX) as u64) {
            system::wait_until(code_map::stop_reading_in_place);
        }
    }
}

export_observed!(|[start, len, protection]| before_protecting(start, len, protection) => mprotect, pkey_mprotect);

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut c_void) -> i32 {
    let unload = code_map::Unload::begin();
    system::wait_until(|| unload.is_safe());
    if !unload.is_safe() {
        // A handler is stalled in some library. POSIX allows this one to stay loaded.
        return 0;
    }
    // SAFETY: that is its type, and the argument is the program's.
    let result = unsafe { next!(dlclose: fn(*mut c_void) -> i32)(handle) };
    if process::owns_state() {
        refresh();
    }
    result
}
