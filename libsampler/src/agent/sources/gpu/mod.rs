//! Kernels and copies on devices. Each programming interface finds out what ran and when, and tells
//! the `ledger`. None of this runs in the signal handler.

mod cuda;
mod hint;
mod ledger;
mod opencl;

use super::handler::{Links, Sampler};
use super::{Change, Source};
use crate::agent::loader::elf::Image;
use crate::agent::loader::redirect::{Definition, Object};
use crate::agent::record::{PerThread, Thread};
use crate::agent::system::process;
use crate::settings;
use core::cell::Cell;
use core::ffi::{CStr, c_void};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

struct Interface {
    /// What follows `-e gpu=`.
    name: &'static str,
    title: &'static str,
    /// How the file names of its libraries start.
    libraries: &'static [&'static str],
    is_measured: AtomicBool,
    was_loaded: AtomicBool,
}

impl Interface {
    const fn new(name: &'static str, title: &'static str, files: &'static [&'static str]) -> Self {
        let (is_measured, was_loaded) = (AtomicBool::new(false), AtomicBool::new(false));
        Self { name, title, libraries: files, is_measured, was_loaded }
    }

    fn is_measured(&self) -> bool {
        self.is_measured.load(Relaxed)
    }
}

static INTERFACES: [&Interface; 2] = [&opencl::INTERFACE, &cuda::INTERFACE];

/// Tells the launch that a thread is in, since one function of an interface may call another.
// SAFETY: it is an integer, which only the thread itself uses.
static OUTER_CALL: PerThread<Cell<u64>> = unsafe { PerThread::new() };

pub struct Gpu;

impl Links for Gpu {}
impl Sampler for Gpu {}

impl Source for Gpu {
    fn start() {
        for interface in INTERFACES {
            let mut wanted = process::settings().all(settings::GPU);
            interface.is_measured.store(wanted.any(|it| it.eq(interface.name.bytes())), Relaxed);
        }
        if INTERFACES.iter().any(|it| it.is_measured()) {
            OUTER_CALL.reserve();
            ledger::start();
        }
    }

    fn on_thread(thread: &'static Thread, change: Change) {
        OUTER_CALL.of(thread).filter(|_| change == Change::Began).inspect(|it| it.set(0));
    }

    fn on_object(image: Image, object: Object) {
        match hint::newly_loaded(object) {
            Some(interface) if !interface.is_measured() => hint::suggest(interface),
            Some(interface) if core::ptr::eq(interface, &cuda::INTERFACE) => {
                cuda::check_injection()
            }
            _ => {}
        }
        if opencl::INTERFACE.is_measured() {
            opencl::wrap_imports(image, object);
        }
    }

    fn wants_symbol(name: &CStr) -> bool {
        opencl::INTERFACE.is_measured() && opencl::is_wrapped(name)
    }

    fn on_symbol(name: &CStr, found: Definition) -> Option<usize> {
        opencl::INTERFACE.is_measured().then(|| opencl::wrap_symbol(name, found))?
    }

    fn on_unseen_symbol(name: &CStr) {
        if opencl::INTERFACE.is_measured() && name == opencl::MARK {
            hint::note(&["OpenCL calls through dlsym(RTLD_DEFAULT) are not measured"]);
        }
    }
}

/// Has `handler` run before those that a driver has registered so far.
fn at_exit(handler: extern "C" fn(*mut c_void)) {
    unsafe extern "C" {
        fn __cxa_atexit(run: extern "C" fn(*mut c_void), _: *mut c_void, _: *mut c_void) -> i32;
    }
    // SAFETY: the agent is never unloaded.
    unsafe { __cxa_atexit(handler, core::ptr::null_mut(), core::ptr::null_mut()) };
}
