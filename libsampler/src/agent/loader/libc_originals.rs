//! Finds the functions that the agent's exports hide.
//!
//! `dlsym` would do, but it may allocate, and it clears an error that the program has yet to
//! fetch with `dlerror`. So this walks the loader's list of objects itself.

use super::elf::{Dynamic, each_image};
use super::link_map::objects;
use crate::agent::system::glibc;
use crate::agent::system::recovery::guarded;
use core::ffi::{CStr, c_void};
use core::ops::ControlFlow;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The next definition of a function after the agent's own.
pub struct Next {
    name: &'static CStr,
    address: AtomicUsize,
}

impl Next {
    /// `name` must end with NUL.
    pub const fn new(name: &'static str) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else { panic!() };
        Self { name, address: AtomicUsize::new(0) }
    }

    /// The function's address, or that of one which fails with `ENOSYS`.
    #[inline]
    pub fn address(&self) -> usize {
        match self.address.load(Relaxed) {
            0 => self.look_up(),
            address => address,
        }
    }

    #[cold]
    fn look_up(&self) -> usize {
        extern "C" fn absent() -> i32 {
            fail(libc::ENOSYS)
        }
        let (mut is_past_us, mut found) = (false, None);
        let mut visit = |dynamic: Dynamic| {
            found = is_past_us.then(|| dynamic.symbols()?.lookup(self.name)).flatten();
            is_past_us |= dynamic.entries == crate::agent::system::machine::own_dynamic_section();
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        guarded(|| match glibc::is_present() {
            true => _ = objects().try_for_each(visit),
            false => {
                each_image(|image| image.dynamic().map_or(ControlFlow::Continue(()), &mut visit))
            }
        });
        found
            .inspect(|&address| self.address.store(address, Relaxed))
            .unwrap_or(absent as *const () as usize)
    }
}

/// Sets `errno` and returns -1, as libc would.
pub fn fail(error: i32) -> i32 {
    // SAFETY: libc gives the calling thread's `errno`.
    unsafe { *libc::__errno_location() = error };
    -1
}

/// `next!(name)` is the address of the hidden function, and `next!(name: fn(A) -> R)` is that
/// function.
macro_rules! next {
    ($name:ident) => {{
        static NEXT: $crate::agent::loader::libc_originals::Next = $crate::agent::loader::libc_originals::Next::new(concat!(stringify!($name), "\0"));
        NEXT.address()
    }};
    ($name:ident: fn($($argument:ty),*) -> $result:ty) => {
        core::mem::transmute::<usize, unsafe extern "C" fn($($argument),*) -> $result>($crate::agent::loader::libc_originals::next!($name))
    };
}
pub(crate) use next;

type Visit = unsafe extern "C" fn(*mut libc::dl_phdr_info, usize, *mut c_void) -> i32;

/// libc's own. Some runtimes replace it with a cached copy of the list, or with code that must not
/// run before their constructors.
pub fn dl_iterate_phdr() -> unsafe extern "C" fn(Visit, *mut c_void) -> i32 {
    static ADDRESS: AtomicUsize = AtomicUsize::new(0);
    if ADDRESS.load(Relaxed) == 0 {
        let mut tables = objects().filter_map(Dynamic::symbols);
        let glibc = tables.find(|symbols| symbols.lookup(c"gnu_get_libc_version").is_some());
        let found = glibc.and_then(|symbols| symbols.lookup(c"dl_iterate_phdr"));
        ADDRESS.store(found.unwrap_or(libc::dl_iterate_phdr as *const () as usize), Relaxed);
    }
    // SAFETY: that is its type.
    unsafe { core::mem::transmute::<usize, _>(ADDRESS.load(Relaxed)) }
}
