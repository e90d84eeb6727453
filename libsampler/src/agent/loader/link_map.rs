//! The loader's lists of objects, as it publishes them for debuggers.

use super::elf::{Dynamic, Image};
use crate::agent::system::{self, glibc};
use core::ffi::c_char;
use core::iter::successors;
use libc::Elf64_Ehdr;

/// The public start of the loader's `struct link_map`.
#[repr(C)]
pub struct LinkMap {
    pub bias: u64,
    pub name: *const c_char,
    pub dynamic: u64,
    pub next: Option<&'static LinkMap>,
}

/// `struct r_debug`, one for each namespace.
#[repr(C)]
struct Namespace {
    version: i32,
    first: Option<&'static LinkMap>,
    _for_debuggers: [usize; 3],
    /// Only from version 2, which glibc has set since 2.35 once there is a second namespace.
    next: *const Namespace,
}

/// The program's own. There is none under musl.
fn first_namespace() -> Option<*const Namespace> {
    glibc::is_present().then(|| glibc::debugger_interface().cast())
}

/// # Safety
/// The namespace must be the loader's, and the objects that are visited must stay loaded.
unsafe fn maps(namespace: *const Namespace) -> impl Iterator<Item = &'static LinkMap> {
    // SAFETY: the caller's promise.
    successors(unsafe { (*namespace).first }, |map| map.next).filter(|map| map.dynamic != 0)
}

pub fn executable() -> Option<&'static LinkMap> {
    // SAFETY: the loader sets it before any of our code runs.
    unsafe { (*first_namespace()?).first }
}

/// The program's objects, without a lock. That is for finding what libc defines: the objects loaded
/// at start-up come first and are never unloaded.
pub fn objects() -> impl Iterator<Item = Dynamic> {
    // SAFETY: see above.
    first_namespace()
        .into_iter()
        .flat_map(|first| unsafe { maps(first) })
        .map(|map| Dynamic { bias: map.bias, entries: map.dynamic })
}

/// The objects that `dlmopen` has loaded, which `dl_iterate_phdr` does not show us. `first` proves
/// that the list lock is held.
pub fn in_other_namespaces(first: Image<'_>) -> impl Iterator<Item = Image<'_>> {
    // SAFETY: the lock keeps the lists still. A header is only read where the kernel finds one.
    unsafe {
        let next = |namespace: &*const Namespace| {
            ((**namespace).version >= 2).then(|| (**namespace).next).filter(|next| !next.is_null())
        };
        successors(first_namespace(), next)
            .skip(1)
            .flat_map(|namespace| maps(namespace))
            .filter_map(move |map| {
                let header: Elf64_Ehdr = system::copy_of(map.bias)?;
                header.e_ident.starts_with(b"\x7fELF").then(|| Image {
                    raw_name: map.name,
                    bias: map.bias,
                    headers: core::slice::from_raw_parts(
                        (map.bias + header.e_phoff) as _,
                        header.e_phnum.into(),
                    ),
                    ..first
                })
            })
    }
}
