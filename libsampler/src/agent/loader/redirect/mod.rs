//! Sends an object's calls of an imported function past an observer, by rewriting its own slots.
//!
//! The agent exports none of these functions, so weak symbols, private scopes and several copies of
//! a runtime all resolve as they do natively. Redirect only while the object is being announced:
//! the loader's lock is held then, and the object's code has not run.

mod common;
mod deep_binding;
mod entries;
mod hook;
mod imports;
mod objects;

pub use common::Common;
pub(crate) use common::common_functions;
pub use entries::Entries;
pub use hook::{Call, Hook, MOST_ARGUMENTS, Observer, behind_stub, stub_for};
pub use imports::Import;
pub use objects::{Definition, Object, Scope};

use super::elf::{self, Image};
use super::modules;
use crate::agent::system::{self, syscall};
use core::cell::Cell;
use core::ffi::CStr;
use core::ops::{ControlFlow, Range};
use core::sync::atomic::Ordering::{Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

/// How many objects came with the program. They start the global scope, and are never unloaded.
static LASTING_OBJECTS: AtomicUsize = AtomicUsize::new(0);

/// The loader's count of loads at the last announcement.
static ANNOUNCED_LOADS: AtomicU64 = AtomicU64::new(0);

/// False with a loader whose private records are not the ones that `objects` expects.
pub fn is_possible() -> bool {
    Object::all().next().and_then(Object::scope).is_some()
}

/// Lets `announce` redirect the calls of the objects that have been loaded since the last time.
/// Only the thread that is loading may call it: another might find them not yet relocated.
pub fn announce_new_objects(announce: impl Fn(Image, Object)) {
    modules::with_list_locked(|first| {
        let loads = first.loads - ANNOUNCED_LOADS.swap(first.loads, Relaxed);
        if loads == 0 {
            return;
        }
        if LASTING_OBJECTS.load(Relaxed) == 0 {
            let global = Object::all().next().and_then(|program| program.scope()?.lists().next());
            LASTING_OBJECTS.store(global.map_or(0, <[_]>::len), Relaxed);
        }
        // New objects are at the end of the list. It does no harm to take an old one for new.
        let old = Object::all().count().saturating_sub(loads as usize);
        let mut objects = Object::all().enumerate();
        elf::each_image(|image| {
            if let Some((_, object)) = objects.next().filter(|&(index, _)| index >= old) {
                announce(image, object);
                deep_binding::adopt(image, object);
            }
            ControlFlow::Continue(())
        });
    });
}

/// Makes the loader pass over the executable's definition of a symbol, if it has one, for the objects
/// that are yet to be loaded. It takes a value of 0 for no definition.
pub fn hide_executables_symbol(name: &CStr) {
    elf::each_image(|image| {
        let place = image.dynamic().and_then(|it| it.symbols()?.place_of_value(name));
        let mut segments = image.segments(libc::PT_LOAD);
        if let Some(place) = place
            && let Some(segment) = segments.find(|it| image.range(it).contains(&place))
            && segment.p_flags & libc::PF_W == 0
        {
            let runs = if segment.p_flags & libc::PF_X != 0 { libc::PROT_EXEC } else { 0 };
            let (page, usual) = (place & !(system::page_size() as u64 - 1), libc::PROT_READ | runs);
            // SAFETY: the page keeps its rights meanwhile, and only the loader reads the value.
            unsafe {
                if syscall!(SYS_mprotect, page, 1, usual | libc::PROT_WRITE).is_ok() {
                    (place as *mut u64).write_volatile(0);
                    let _ = syscall!(SYS_mprotect, page, 1, usual);
                }
            }
        }
        ControlFlow::Break(())
    });
}

/// Whether any object has defined a symbol. Without a runtime, no one's imports need be read.
pub struct Presence {
    symbol: &'static CStr,
    /// The loader's count of loads at the last search.
    searched_loads: AtomicU64,
    found: AtomicBool,
}

impl Presence {
    pub const fn of(symbol: &'static CStr) -> Self {
        Self { symbol, searched_loads: AtomicU64::new(0), found: AtomicBool::new(false) }
    }

    pub fn was_found(&self) -> bool {
        self.found.load(Relaxed)
    }

    /// It searches the objects that arrive with `image`, once.
    pub fn holds_for(&self, image: Image) -> bool {
        let loads = image.loads - self.searched_loads.swap(image.loads, Relaxed);
        if loads > 0 && !self.found.load(Relaxed) {
            let mut new = Object::all().skip(Object::all().count().saturating_sub(loads as usize));
            self.found.store(new.any(|object| object.lookup(self.symbol).is_some()), Relaxed);
        }
        self.found.load(Relaxed)
    }
}

/// An object whose calls may be redirected.
pub struct Caller<'a> {
    image: Image<'a>,
    pub object: Object,
    pub scope: Scope,
    /// Whether its RELRO pages are writable for the moment.
    unprotected: Cell<bool>,
}

/// Why an import is left to the loader.
#[derive(PartialEq)]
pub enum Unresolved {
    /// It has no definition, or its slot leads somewhere that needs no redirecting: to a stub, or to
    /// the PLT of an executable that has taken the function's address.
    NotNeeded,
    /// It is bound lazily, and binding it now could differ from what the loader will do.
    Uncertain,
}

impl<'a> Caller<'a> {
    pub fn of(image: Image<'a>, object: Object) -> Option<Self> {
        Some(Self { image, object, scope: object.scope()?, unprotected: Cell::new(false) })
    }

    /// The function that calls through this slot reach, or will once it is bound.
    pub fn resolve(&self, import: &Import) -> Result<Definition, Unresolved> {
        let address = import.bound();
        if !(import.is_for_plt && self.image.contains(address as u64)) {
            let objects = self.scope.lists().flatten();
            let mut all = objects.filter_map(|&object| Definition::within(object, import.name()));
            return all.find(|found| found.address == address).ok_or(Unresolved::NotNeeded);
        }
        let found = self.scope.find(import.name()).ok_or(Unresolved::NotNeeded)?;
        let certain = self.object.accepts_version_of(import, found.object)
            && self.is_outlived_by(found.object);
        if certain { Ok(found) } else { Err(Unresolved::Uncertain) }
    }

    /// In binding a slot, the loader would also keep the definer loaded, which we cannot do. So it
    /// must have come with the program, or with the same `dlopen` as the caller.
    fn is_outlived_by(&self, definer: Object) -> bool {
        let is_global = |list: &[Object]| list.first().is_some_and(|first| first.is_executable());
        self.scope.lists().any(|list| match is_global(list) {
            true => {
                list.iter().take(LASTING_OBJECTS.load(Relaxed)).any(|&object| object == definer)
            }
            false => list.contains(&definer),
        })
    }

    /// Has `observer` called ahead of `target`. Returns `None`, and changes nothing, if no stub is
    /// left or the slot cannot be written.
    pub fn redirect<T: PartialEq>(
        &self,
        import: &Import,
        target: usize,
        observer: Observer<T>,
        data: T,
    ) -> Option<()> {
        let mut segments = self.image.segments(libc::PT_LOAD);
        let segment = segments.find(|header| self.image.range(header).contains(&import.slot))?;
        if segment.p_flags & libc::PF_W == 0
            || !import.slot.is_multiple_of(size_of::<usize>() as u64)
        {
            return None;
        }
        let stub = hook::stub_for(observer, target, data)?;
        if self.relro().contains(&import.slot) && !self.unprotected.get() {
            self.protect_relro(libc::PROT_READ | libc::PROT_WRITE)?;
            self.unprotected.set(true);
        }
        // SAFETY: the slot is aligned and writable, and the stub does what the target does.
        unsafe { AtomicUsize::from_ptr(import.slot as *mut usize) }.store(stub, Release);
        Some(())
    }

    /// The pages that the loader has made read-only. It rounds both ends down.
    fn relro(&self) -> Range<u64> {
        let header = self.image.segments(libc::PT_GNU_RELRO).next();
        let range = header.map_or(0..0, |header| self.image.range(header));
        let page_mask = !(system::page_size() as u64 - 1);
        range.start & page_mask..range.end & page_mask
    }

    fn protect_relro(&self, protection: i32) -> Option<()> {
        let pages = self.relro();
        // SAFETY: the pages stay readable, and only we write them.
        unsafe { syscall!(SYS_mprotect, pages.start, pages.end - pages.start, protection) }
            .ok()
            .map(drop)
    }
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        if self.unprotected.get() {
            self.protect_relro(libc::PROT_READ);
        }
    }
}
