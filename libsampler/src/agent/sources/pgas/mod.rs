//! Counts the calls of runtimes with a global address space.

mod chapel;
mod gasnet;
mod shmem;

use super::Source;
use super::calls::Metrics;
use super::handler::{Links, Sampler};
use crate::agent::loader::elf::Image;
use crate::agent::loader::redirect::Object;
use crate::agent::loader::symbol_table::SymbolTable;
use crate::agent::record::{self, store};
use crate::metric;
use core::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

static METRICS: Metrics = Metrics::new();

pub struct Pgas;

impl Links for Pgas {}
impl Sampler for Pgas {}

impl Source for Pgas {
    fn start() {
        record::declare(&METRICS.calls, &metric::PGAS_CALLS);
        record::declare(&METRICS.bytes, &metric::PGAS_BYTES);
        gasnet::start();
    }

    fn on_object(image: Image, object: Object) {
        static IS_SEARCHED: AtomicBool = AtomicBool::new(false);
        shmem::adopt(image, object);
        // Chapel's counts have lines, and GASNet's under them would count each transfer again.
        if object.is_executable()
            && !IS_SEARCHED.swap(true, Relaxed)
            && may_hold_runtime(object)
            && let Some(symbols) = SymbolTable::of_executable(image)
            && chapel::adopt(&symbols).is_none()
        {
            gasnet::adopt(image, &symbols);
        }
    }
}

/// Chapel and GASNet are linked in and export nothing, and reading every program's symbols would slow
/// every start. But GASNet calls a function that few others do, and Chapel's launchers start `NAME_real`.
fn may_hold_runtime(executable: Object) -> bool {
    let path = &store::header().executable;
    let path =
        store::region().slice::<AtomicU8>(path.offset.load(Relaxed), path.len.load(Relaxed) as _);
    let ending =
        path.and_then(<[_]>::last_chunk).map(|it| it.each_ref().map(|it| it.load(Relaxed)));
    ending == Some(*b"_real") || executable.imports().any(|import| import.name() == c"gethostid")
}
