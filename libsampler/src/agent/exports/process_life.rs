//! The agent's life in one process: start, fork and end.

use super::{children, libraries, thread_life};
use crate::agent::loader::{elf, modules, redirect};
use crate::agent::record::threads::{self, bounds};
use crate::agent::record::{self, Thread, collector, start_stop, store};
use crate::agent::sources::{self, All, Change, Source};
use crate::agent::system::handler::seccomp;
use crate::agent::system::process::{self, PATH_BYTES, environment, owns_state};
use crate::agent::system::recovery::guarded;
use crate::agent::system::text::Text;
use crate::agent::system::{self, Descriptor, glibc, signals};
use crate::agent::unwind;
use crate::shared::Limit;
use crate::{launchers, tuning};
use core::ffi::{CStr, c_void};
use core::ops::ControlFlow;
use core::ptr;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Relaxed, Release};

/// A longer command line is cut.
const ARGUMENT_BYTES: usize = 2048;
/// Enough for the first few thousand contexts.
const TOUCHED_AT_START: usize = 128 << 10;

const UNKNOWN_LOADER: &str = "This glibc's loader is not one that the profiler knows, so MPI calls are \
                              not counted and OpenMP regions are not followed";

static TRIED: AtomicBool = AtomicBool::new(false);
static PTRACER_IS_PROGRAMS: AtomicBool = AtomicBool::new(false);

/// Starts profiling, if this is the first call since libc became ready.
#[inline]
pub fn start_once() {
    if !TRIED.load(Relaxed) && process::is_libc_ready() {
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
    // SAFETY: the first thread that the program creates waits for this.
    if !unsafe { process::save_settings() } {
        return;
    }
    let executable = executable();
    let name = executable.as_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    if super::launcher::is_launcher(name) {
        return super::launcher::pass_agent_on();
    }
    if !super::ranks::is_chosen(environment()) {
        return;
    }
    let started = require_libc().and_then(|()| store::create()).and_then(|memory| {
        let header = store::header();
        store::save(&header.executable, executable.as_bytes().iter().copied());
        store::save(&header.arguments, arguments().as_bytes().iter().copied());
        store::save(
            &header.variables,
            environment().filter(|entry| launchers::describes_job(entry)).flatten().copied(),
        );
        store::save(
            &header.tuning,
            environment().filter(|entry| tuning::is_listed(entry)).flatten().copied(),
        );
        libraries::refresh();
        if !redirect::is_possible() {
            store::note(UNKNOWN_LOADER.as_bytes());
        }
        begin_image(&memory)
    });
    if let Err(reason) = started {
        let parts = [b"hpcrun-rs: ", name, b" runs unprofiled: ", reason.as_bytes(), b"\n"];
        return system::write_error(
            Text::<512>::of(parts.into_iter().flatten().copied()).as_bytes(),
        );
    }
    signals::take_signal(on_signal, thread_life::set_signalling);
    thread_life::adopt(bounds::of_main());
    // SAFETY: the agent is never unloaded. Registered before the loader's own
    // exit handler, `at_exit` runs after every destructor.
    unsafe {
        glibc::on_exit(at_whole_exit, ptr::null_mut());
        glibc::__cxa_at_quick_exit(at_exit, ptr::null_mut());
        glibc::__register_atfork(
            modules::pause_for_fork,
            modules::resume_after_fork,
            in_child,
            ptr::null_mut(),
        );
    }
}

/// A program that needs no library, as Go makes them without cgo, sets its signal handlers behind our
/// back. Go's would take the first sample for a fatal fault.
fn require_libc() -> Result<(), &'static str> {
    const DT_NEEDED: i64 = 1;
    let mut needed = None;
    elf::each_image(|executable| {
        needed = executable.dynamic().and_then(|dynamic| dynamic.value(DT_NEEDED));
        ControlFlow::Break(())
    });
    needed.map(drop).ok_or("it does not use the C library")
}

#[unsafe(link_section = "sampler_signal")]
unsafe extern "C" fn on_signal(
    signal: i32,
    info: *mut libc::siginfo_t,
    context: *mut libc::ucontext_t,
) {
    // SAFETY: the kernel passes a whole signal frame, with every signal blocked.
    unsafe {
        if !sources::handler::take_samples::<All>(&*info, &*context) {
            signals::forward(signal, info, context);
        }
    }
}

fn executable() -> Text<PATH_BYTES> {
    let mut path = Text::new();
    // SAFETY: `getauxval` has no preconditions, and that entry is a C string.
    unsafe {
        // With no interpreter, the loader itself was run, with the program as its argument.
        if libc::getauxval(libc::AT_BASE) != 0 {
            path.fill(|room| system::read_link(c"/proc/self/exe", room).unwrap_or(0));
        }
        if path.as_bytes().is_empty() {
            path = record::modules::absolute(
                CStr::from_ptr(libc::getauxval(libc::AT_EXECFN) as _).to_bytes(),
            );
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
    header.parent_pid.store(system::parent_pid(), Relaxed);
    header.start_ns.store(system::clock_ns(libc::CLOCK_MONOTONIC), Relaxed);
    header.cpu_at_start_ns.store(system::clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID), Relaxed);
    children::record_cpu_time(&header.children_cpu_at_start_ns);
    start_stop::begin_image();
    All::start();
    collector::register(memory)?;
    if !PTRACER_IS_PROGRAMS.load(Relaxed) {
        collector::allow_inspection();
    }
    store::touch_ahead(TOUCHED_AT_START);
    unwind::prepare_cache();
    process::set_profiled(true);
    Ok(())
}

/// A forked child is a process of its own, with empty trees and the parent's libraries.
extern "C" fn in_child() {
    guarded(begin_child);
}

fn begin_child() {
    modules::resume_in_child();
    PTRACER_IS_PROGRAMS.store(false, Relaxed);
    if !process::is_profiled() {
        return;
    }
    process::set_profiled(false);
    thread_life::tell_all(Change::LeftInParent);
    let stack = threads::forget_all();
    let inherited = store::region();
    let started = store::create().and_then(|memory| {
        let (old, new) = (inherited.header(), store::header());
        for (from, to) in [
            (&old.executable, &new.executable),
            (&old.arguments, &new.arguments),
            (&old.variables, &new.variables),
            (&old.tuning, &new.tuning),
        ] {
            store::save(to, inherited.bytes(from));
        }
        new.forked.store(1, Relaxed);
        new.loader_changes.store(old.loader_changes.load(Relaxed), Relaxed);
        record::modules::inherit(inherited);
        begin_image(&memory)
    });
    // By now descriptor 2 may be any file, so the parent's profile carries the news.
    if started.is_err() {
        inherited.header().limits[Limit::Children as usize].fetch_add(1, Relaxed);
        return;
    }
    // SAFETY: the threads that referred to it are forgotten.
    unsafe { store::discard(inherited) };
    thread_life::adopt(stack.unwrap_or_default());
}

/// Records what only the process itself can tell, in case this is its end.
pub fn record_end() {
    let header = store::header();
    if let Some(thread) = Thread::current() {
        thread.record_end();
    }
    header.peak_memory_bytes.store(
        system::usage(libc::RUSAGE_SELF).map_or(0, |usage| usage.ru_maxrss as u64 * 1024),
        Relaxed,
    );
    header.cpu_at_end_ns.store(system::clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID), Relaxed);
    children::record_cpu_time(&header.children_cpu_at_end_ns);
    header.end_ns.store(system::clock_ns(libc::CLOCK_MONOTONIC), Release);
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
    thread_life::tell_all(Change::Silenced);
    signals::actions::stop_diverting();
    record_end();
    collector::await_release();
    // A collector that has answered has closed its clocks.
    if !seccomp::allows(libc::SYS_timer_settime, &[0; _]) || threads::any_has_clock() {
        signals::actions::ignore_sampling_signal();
    }
    signals::stack::give_back();
    process::set_profiled(false);
}

/// Only `exit` goes on to empty stdio's buffers.
extern "C" fn at_whole_exit(status: i32, _: *mut c_void) {
    guarded(sources::files::count_unflushed);
    exit_with(status);
}

pub fn exit_with(status: i32) {
    guarded(|| {
        if owns_state() {
            store::header().exit_status.store((status as u8).into(), Relaxed);
        }
        end_image();
    });
}

extern "C" fn at_exit(_: *mut c_void) {
    guarded(end_image);
}

fn end_image() {
    if !owns_state() {
        return;
    }
    record_end();
    if store::region().list(&store::header().threads).any(|(_, record)| threads::has_data(record)) {
        collector::await_release();
    } else {
        // The collector may need a rank's launcher to tell its job, and that ends with the rank.
        let header = store::header();
        if header.variables.len.load(Relaxed) != 0 && header.forked.load(Relaxed) == 0 {
            collector::await_acknowledgement();
        }
        header.files.can_reconcile.store(0, Relaxed);
        header.state.store(crate::shared::EXITING, Release);
    }
}
