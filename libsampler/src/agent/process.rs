//! The agent's life in one process: start, fork and end.

use super::recovery::guarded;
use super::sys::{self, Descriptor};
use super::text::Text;
use super::{collector, glibc, handler, modules, signals, store, switch, thread};
use crate::launchers;
use crate::settings::{self, Settings};
use crate::shared::Limit;
use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char, c_void};
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32};

pub const PATH_BYTES: usize = libc::PATH_MAX as usize;
const SETTINGS_BYTES: usize = 16 << 10;
/// A longer command line is cut.
const ARGUMENT_BYTES: usize = 2048;
/// Enough for the first few thousand contexts.
const TOUCHED_AT_START: usize = 128 << 10;

unsafe extern "C" {
    static environ: *const *const c_char;
    fn __cxa_atexit(
        run: extern "C" fn(*mut c_void),
        argument: *mut c_void,
        owner: *mut c_void,
    ) -> i32;
}

static TRIED: AtomicBool = AtomicBool::new(false);
/// The process that is being profiled, or 0.
static PID: AtomicU32 = AtomicU32::new(0);

static PTRACER_IS_PROGRAMS: AtomicBool = AtomicBool::new(false);

/// A copy of the environment entry, which the program is free to overwrite.
struct SavedSettings(UnsafeCell<Text<SETTINGS_BYTES>>);
// SAFETY: only `start` writes it, before there is a second thread that could read it.
unsafe impl Sync for SavedSettings {}
static SETTINGS: SavedSettings = SavedSettings(UnsafeCell::new(Text::new()));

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

/// Whether the agent runs here, or did in the process that this one is a copy of.
#[inline]
pub fn is_profiled() -> bool {
    PID.load(Acquire) != 0
}

/// Whether the agent's state is this process's own. A child of `vfork` shares it, and a child of a
/// bare `clone` has a stale copy. This takes a system call.
pub fn owns_state() -> bool {
    // The program's seccomp filter may keep us from asking.
    is_profiled() && [0, PID.load(Relaxed)].contains(&sys::pid())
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

/// Starts profiling, if this is the first call since libc became ready.
#[inline]
pub fn start_once() {
    // SAFETY: a plain read, before any thread can write it.
    if !TRIED.load(Relaxed) && unsafe { !environ.is_null() } {
        start_for_thread();
    }
}

/// The same even sooner, since a function in `.preinit_array` may create a thread.
#[inline]
pub fn start_for_thread() {
    if !TRIED.load(Relaxed) && !TRIED.swap(true, Relaxed) && glibc::is_present() {
        guarded(start);
    }
}

#[inline(never)]
fn start() {
    let is_ours = |entry: &&[u8]| {
        entry.strip_prefix(settings::VARIABLE.as_bytes()).is_some_and(|rest| rest.starts_with(b"="))
    };
    let Some([entry @ .., _]) = environment().find(is_ours) else { return };
    // SAFETY: see `SavedSettings`.
    unsafe { &mut *SETTINGS.0.get() }.push(entry);
    // A seccomp filter of an earlier program's would kill this one for our calls.
    if settings().0.is_empty() {
        return;
    }

    let executable = executable();
    let name = executable.as_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    if launchers::is_launcher(name) {
        return super::open_mpi::merge_lists(arguments().as_bytes());
    }
    if !super::ranks::is_chosen(environment()) {
        return;
    }
    let started = store::create().and_then(|memory| {
        let header = store::header();
        store::save(&header.executable, executable.as_bytes().iter().copied());
        store::save(&header.arguments, arguments().as_bytes().iter().copied());
        store::save(
            &header.variables,
            environment().filter(|entry| launchers::describes_job(entry)).flatten().copied(),
        );
        modules::refresh();
        begin_image(&memory)
    });
    if let Err(reason) = started {
        let parts = [b"hpcrun-rs: ", name, b" runs unprofiled: ", reason.as_bytes(), b"\n"];
        return sys::write_error(Text::<512>::of(parts.into_iter().flatten().copied()).as_bytes());
    }
    signals::take_signal();
    thread::adopt_main();
    // SAFETY: the agent is never unloaded. With no owner, and registered before the loader's own
    // exit handler, `at_exit` runs after every destructor.
    unsafe {
        __cxa_atexit(at_exit, ptr::null_mut(), ptr::null_mut());
        glibc::__cxa_at_quick_exit(at_exit, ptr::null_mut());
        glibc::__register_atfork(
            modules::pause_for_fork,
            modules::resume_after_fork,
            in_child,
            ptr::null_mut(),
        );
    }
}

fn executable() -> Text<PATH_BYTES> {
    let mut path = Text::new();
    // SAFETY: `getauxval` has no preconditions, and that entry is a C string.
    unsafe {
        // With no interpreter, the loader itself was run, with the program as its argument.
        if libc::getauxval(libc::AT_BASE) != 0 {
            path.fill(|room| sys::read_link(c"/proc/self/exe", room).unwrap_or(0));
        }
        if path.as_bytes().is_empty() {
            path =
                modules::absolute(CStr::from_ptr(libc::getauxval(libc::AT_EXECFN) as _).to_bytes());
        }
    }
    path
}

fn arguments() -> Text<ARGUMENT_BYTES> {
    let mut words = Text::new();
    let file = Descriptor::open(c"/proc/self/cmdline", libc::O_RDONLY);
    words.fill(|room| file.and_then(|file| file.read(room)).unwrap_or(0));
    words
}

fn begin_image(memory: &Descriptor) -> Result<(), &'static str> {
    let header = store::header();
    header.parent_pid.store(sys::parent_pid(), Relaxed);
    header.start_ns.store(sys::clock_ns(libc::CLOCK_MONOTONIC), Relaxed);
    header.cpu_at_start_ns.store(sys::clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID), Relaxed);
    switch::begin_image();
    collector::register(memory)?;
    if settings().get(settings::WATCHED).is_some() && !PTRACER_IS_PROGRAMS.load(Relaxed) {
        collector::allow_inspection();
    }
    store::touch_ahead(TOUCHED_AT_START);
    handler::rule_cache::touch();
    PID.store(sys::pid(), Release);
    Ok(())
}

/// A forked child is a process of its own, with empty trees and the parent's libraries.
extern "C" fn in_child() {
    guarded(begin_child);
}

fn begin_child() {
    modules::resume_in_child();
    PTRACER_IS_PROGRAMS.store(false, Relaxed);
    if PID.swap(0, Relaxed) == 0 {
        return;
    }
    let stack = thread::forget_all();
    let inherited = store::region();
    let started = store::create().and_then(|memory| {
        let (old, new) = (inherited.header(), store::header());
        for (from, to) in [
            (&old.executable, &new.executable),
            (&old.arguments, &new.arguments),
            (&old.variables, &new.variables),
        ] {
            store::save(to, inherited.bytes(from));
        }
        new.forked.store(1, Relaxed);
        modules::inherit(inherited);
        begin_image(&memory)
    });
    // By now descriptor 2 may be any file, so the parent's profile carries the news.
    if started.is_err() {
        inherited.header().limits[Limit::Children as usize].fetch_add(1, Relaxed);
        return;
    }
    // SAFETY: the threads that referred to it are forgotten.
    unsafe { store::discard(inherited) };
    thread::adopt(stack);
}

/// Records what only the process itself can tell, in case this is its end.
pub fn record_end() {
    let header = store::header();
    if let Some(thread) = thread::current() {
        thread.record_end();
    }
    header.peak_memory_bytes.store(
        sys::usage(libc::RUSAGE_SELF).map_or(0, |usage| usage.ru_maxrss as u64 * 1024),
        Relaxed,
    );
    header.cpu_at_end_ns.store(sys::clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID), Relaxed);
    header.end_ns.store(sys::clock_ns(libc::CLOCK_MONOTONIC), Release);
}

/// Yama lets a process name one other that may inspect it, and the program's choice stands.
pub fn leave_ptracer_to_program() {
    PTRACER_IS_PROGRAMS.store(true, Relaxed);
}

/// Ends the profile here, and leaves the program to itself.
pub fn stop_for_good(reason: &str) {
    if !owns_state() {
        return;
    }
    let parts = ["The rest of a process's run was not profiled, because ", reason];
    store::note(Text::<256>::of(parts.into_iter().flat_map(str::bytes)).as_bytes());
    thread::silence_all();
    signals::actions::stop_diverting();
    signals::stack::give_back();
    record_end();
    collector::await_release();
    PID.store(0, Release);
}

pub extern "C" fn at_exit(_: *mut c_void) {
    guarded(end_image);
}

fn end_image() {
    if !owns_state() {
        return;
    }
    record_end();
    if store::region().list(&store::header().threads).any(|(_, record)| thread::has_data(record)) {
        collector::await_release();
    } else {
        store::header().state.store(crate::shared::EXITING, Release);
    }
}
