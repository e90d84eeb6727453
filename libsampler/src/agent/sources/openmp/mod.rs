//! Follows OpenMP regions, tasks, waits and locks, at the calls that the compiler has generated.
//!
//! One method serves GCC's runtime, which has no interface for tools, and LLVM's, whose interface
//! has room for only one tool.

mod handler;
mod locks;
mod regions;
mod runtime;
mod table;
mod tasks;
mod waits;

pub use handler::OpenMp;

use super::{Change, Source};
use crate::agent::loader::elf::Image;
use crate::agent::loader::modules;
use crate::agent::loader::redirect::{Caller, Import, Object, Presence, Unresolved};
use crate::agent::record::{self, Thread, note_about};
use crate::metric;
use handler::{IDLE_BLAME, MEMBER, Side, Status, set_side};
use runtime::Runtime;
use table::Entry;

static ANY_RUNTIME: Presence = Presence::of(runtime::MARK);

impl Source for OpenMp {
    fn start() {
        MEMBER.reserve();
        record::declare(&IDLE_BLAME, &metric::IDLE_BLAME);
    }

    fn on_thread(thread: &'static Thread, change: Change) {
        if matches!(change, Change::Ending | Change::Gone | Change::LeftInParent) {
            MEMBER.of(thread).inspect(|member| member.clear());
        }
    }

    fn on_object(image: Image, object: Object) {
        adopt(image, object);
    }
}

/// Redirects the OpenMP calls of a new object, or says why they are not followed.
fn adopt(image: Image, object: Object) {
    if !ANY_RUNTIME.holds_for(image) {
        return;
    }
    let side = match Runtime::of(object) {
        Some(_) => Side::Runtime,
        None if object.imports().any(|import| table::is_openmp(import.name())) => Side::Program,
        None => return,
    };
    for code in image.segments(libc::PT_LOAD).filter(|header| header.p_flags & libc::PF_X != 0) {
        set_side(modules::frame_at(image.range(code).start), side);
    }
    let (Side::Program, Some(caller)) = (side, Caller::of(image, object)) else { return };
    if runtime::serves_tool(caller.scope) {
        return note_about(
            object,
            "runs under an OMPT tool, so its OpenMP regions are not followed.",
        );
    }
    if object.imports().filter(|import| redirect(&caller, import).is_none()).count() > 0 {
        note_about(object, "makes OpenMP calls that are not followed.");
    }
}

/// `None` if calls that matter will be missed.
fn redirect(caller: &Caller, import: &Import) -> Option<()> {
    let Some(entry) = table::entry(import.name()) else { return Some(()) };
    let target = match caller.resolve(import) {
        Ok(definition) => Runtime::of(definition.object).map(|_| definition.address)?,
        Err(reason) => return (reason == Unresolved::NotNeeded).then_some(()),
    };
    match entry {
        Entry::Region(shape) => caller.redirect(import, target, regions::on_open, shape),
        Entry::Task(shape) => caller.redirect(import, target, tasks::on_create, shape),
        Entry::Wait => caller.redirect(import, target, waits::on_wait, ()),
        Entry::Acquire(name) => caller.redirect(import, target, locks::on_acquire, name),
        Entry::Try(name) => caller.redirect(import, target, locks::on_try, name),
        Entry::Release(name) => caller.redirect(import, target, locks::on_release, name),
        Entry::Unsupported => None,
    }
}

/// The calling thread's status, if it has been in a region.
#[inline(always)]
fn status() -> Option<&'static Status> {
    MEMBER.current()?.status.get()
}
