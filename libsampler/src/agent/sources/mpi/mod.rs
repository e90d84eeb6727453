//! Counts MPI calls. This file decides which of an object's calls are the program's own.

mod abi;
mod arguments;
mod awaited;
mod collectives;
mod completion;
mod groups;
mod handler;
mod library;
mod meetings;
mod messages;
mod payload;
mod peers;
mod persistent;
mod reception;
mod repeats;
mod requests;
mod row;
mod sequences;
mod spelling;
mod state;
mod stopwatch;
mod table;
mod testing;
mod wrapper;

pub use handler::Mpi;

use super::calls::Metrics;
use super::{Change, Source};
use crate::agent::loader::elf::Image;
use crate::agent::loader::redirect::{
    self, Caller, Definition, Import, Object, Presence, Unresolved,
};
use crate::agent::record::{self, Thread, note_about, store};
use crate::metric;
use core::ffi::CStr;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use library::{Library, MARK};
use row::Role;
use spelling::{Function, without_profiling_prefix};
use state::{STATE, State, has_several_threads};
use wrapper::{Route, Wrapper};

static ANY_MPI: Presence = Presence::of(MARK);
static METRICS: Metrics = Metrics::new();

impl Source for Mpi {
    fn start() {
        state::start();
        record::declare(&METRICS.calls, &metric::MPI_CALLS);
        record::declare(&METRICS.bytes, &metric::MPI_BYTES);
    }

    fn on_thread(thread: &'static Thread, change: Change) {
        match (STATE.of(thread), change) {
            (Some(state), Change::Began) => state.reset(),
            (Some(state), Change::Ending) => state.settle(),
            _ => {}
        }
    }

    fn on_object(image: Image, object: Object) {
        adopt(image, object);
    }

    fn wants_symbol(name: &CStr) -> bool {
        Function::named(name).is_some()
    }

    fn on_symbol(name: &CStr, found: Definition) -> Option<usize> {
        let (function, scope) = (Function::named(name)?, found.object.scope()?);
        let library_object = scope.find(MARK)?.object;
        let is_real = found.object == library_object || forwards(found.object);
        let library =
            recognise(library_object).filter(|_| is_real && !found.object.is_executable())?;
        let wrapper = Wrapper::new(function, library, scope, Route::Direct);
        redirect::stub_for(wrapper.observer(), found.address, wrapper)
    }

    /// A program that only wants to know whether there is an MPI asks for `MPI_Init`.
    fn on_unseen_symbol(name: &CStr) {
        static IS_NOTED: AtomicBool = AtomicBool::new(false);
        let is_probe = |it: Function| matches!(it.row.role, Role::Initializes | Role::Finalizes);
        if Function::named(name).is_some_and(|it| !is_probe(it))
            && ANY_MPI.was_found()
            && !IS_NOTED.swap(true, Relaxed)
        {
            store::note(b"MPI calls through a pointer from dlsym(RTLD_DEFAULT) are not counted");
        }
    }
}

/// Redirects the MPI calls of a new object, or says why they are not counted.
fn adopt(image: Image, object: Object) {
    if offers_mpi(object) && !forwards(object) && recognise(object).is_none() {
        note_about(
            object,
            "is a stub MPI, or one that is not recognised. Calls to it are not counted.",
        );
    }
    if ANY_MPI.holds_for(image) && object.imports().any(|import| function_of(&import).is_some()) {
        Importer::of(image, object).inspect(Importer::redirect_all);
    }
}

fn offers_mpi(object: Object) -> bool {
    [c"MPI_Init", c"mpi_init_", c"mpi_init_f08_"].iter().any(|name| object.lookup(name).is_some())
}

/// Whether it passes calls on to a real MPI, as bindings and tools do and stubs do not.
fn forwards(object: Object) -> bool {
    object.imports().any(|import| without_profiling_prefix(import.name()).is_some())
}

/// An executable's calls to an MPI inside itself go through no slot.
fn recognise(object: Object) -> Option<&'static Library> {
    Library::recognise(Some(object).filter(|object| !object.is_executable())?, object.scope()?)
}

fn function_of(import: &Import) -> Option<Function> {
    let name = import.name();
    Function::named(without_profiling_prefix(name).unwrap_or(name))
}

/// An object that imports MPI functions.
struct Importer<'a> {
    caller: Caller<'a>,
    /// The MPI in its scope.
    library: &'static Library,
    library_object: Object,
    /// It is a part of MPI, a binding or a tool, or an executable with a tool linked in.
    implements_mpi: bool,
}

impl<'a> Importer<'a> {
    fn of(image: Image<'a>, object: Object) -> Option<Self> {
        let caller = Caller::of(image, object)?;
        let library_object = caller.scope.find(MARK)?.object;
        let is_component = object.file_name().starts_with(b"mca_");
        let defines_any = || object.exports().any(|name| Function::named(name).is_some());
        let implements_mpi =
            object == library_object || forwards(object) && (is_component || defines_any());
        Some(Self { caller, library: recognise(library_object)?, library_object, implements_mpi })
    }

    fn redirect_all(&self) {
        let object = self.caller.object;
        let failures = object.imports().filter(|import| self.redirect(import).is_none());
        if failures.count() > 0 {
            note_about(object, "makes MPI calls that are not counted. LD_BIND_NOW=1 may help.");
        }
        if self.implements_mpi && object.is_executable() {
            note_about(object, "holds a PMPI tool, so its wrappers appear as the MPI call sites.");
        }
    }

    /// `None` if the program's calls through this slot will be missed.
    fn redirect(&self, import: &Import) -> Option<()> {
        let Some(function) = function_of(import) else { return Some(()) };
        let definition = match self.caller.resolve(import) {
            Ok(definition) => definition,
            Err(reason) => {
                return (reason == Unresolved::NotNeeded || self.implements_mpi).then_some(());
            }
        };
        let Some(route) = self.route(import, definition.object) else { return Some(()) };
        let wrapper = Wrapper::new(function, self.library, self.caller.scope, route);
        self.caller.redirect(import, definition.address, wrapper.observer(), wrapper)
    }

    /// `None` if the slot is to be left alone.
    fn route(&self, import: &Import, definer: Object) -> Option<Route> {
        let object = self.caller.object;
        let route = match without_profiling_prefix(import.name()) {
            Some(wrapped) if !object.is_executable() || object.lookup(wrapped).is_none() => {
                return None;
            }
            _ if self.implements_mpi && object.is_executable() => Route::OutOfTool,
            _ if self.implements_mpi => {
                definer.is_executable().then_some(Route::IntoToolUncounted)?
            }
            // The address must stay equal to the one that the executable takes with no slot.
            _ if definer.is_executable() => import.is_for_plt.then_some(Route::IntoTool)?,
            _ => Route::Direct,
        };
        (definer == self.library_object || forwards(definer)).then_some(route)
    }
}
