//! Resolves the functions that nearly every object imports, with one search for all objects.

use super::{Caller, Definition, Import, LASTING_OBJECTS, Object, Observer, hook};
use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;

/// Where the global scope defines one function, once that is known. The definer came with the program.
pub struct Common(Cell<Option<Definition>>);

// SAFETY: it is only used under the loader's lock.
unsafe impl Sync for Common {}

impl Common {
    pub const fn new() -> Self {
        Self(Cell::new(None))
    }
}

/// Defines `fn common_function(name)`, which gives a name's row and its [`Common`].
macro_rules! common_functions {
    ($type:ty: $($($name:literal)|+ => $row:expr;)+) => {
        fn common_function(name: &[u8]) -> Option<($type, &'static $crate::agent::loader::redirect::Common)> {
            use $crate::agent::loader::redirect::Common;
            match name {
                $($($name => {
                    static COMMON: Common = Common::new();
                    Some(($row, &COMMON))
                })+)+
                _ => None,
            }
        }
    };
}
pub(crate) use common_functions;

impl Object {
    pub fn is_libc(self) -> bool {
        let parts: [&[u8]; 3] = [b"libc.so", b"libpthread.so", b"librt.so"];
        parts.iter().any(|part| self.file_name().starts_with(part))
    }

    /// Whether what it defines under one of libc's names is that function. Any other object may have a
    /// variable called `stat`.
    pub fn stands_for_libc(self) -> bool {
        self.is_libc()
            || self.imports().any(|it| matches!(it.name().to_bytes(), b"dlsym" | b"dlvsym"))
    }
}

impl Caller<'_> {
    /// [`Self::redirect`] to what the import leads to, if its definer `is_fit`.
    pub fn redirect_common<T: PartialEq>(
        &self,
        (import, common): (&Import, &Common),
        is_fit: impl FnOnce(Object) -> bool,
        observer: Observer<T>,
        data: T,
    ) -> Option<()> {
        let target = match hook::is_stub_of_another(import.bound(), observer) {
            true => import.bound(),
            false => self.resolve_common(import, common, is_fit)?,
        };
        self.redirect(import, target, observer, data)
    }

    fn resolve_common(
        &self,
        import: &Import,
        common: &Common,
        is_fit: impl FnOnce(Object) -> bool,
    ) -> Option<usize> {
        let global = self
            .scope
            .lists()
            .next()
            .filter(|list| list.first().is_some_and(|it| it.is_executable()));
        let is_lazy = import.is_for_plt && self.image.contains(import.bound() as u64);
        let will_reach = |known: &Definition| {
            known.address == import.bound()
                || is_lazy
                    && global.is_some()
                    && self.object.accepts_version_of(import, known.object)
        };
        if let Some(known) = common.0.get().filter(will_reach) {
            return Some(known.address);
        }
        let found = self.resolve(import).ok()?;
        ((found.object.is_libc() || import.is_function) && is_fit(found.object)).then_some(())?;
        // What a slot holds need not be what the loader would find first.
        let mut lasting = global.into_iter().flatten().take(LASTING_OBJECTS.load(Relaxed));
        let first = lasting.find_map(|&object| Definition::within(object, import.name()));
        common.0.set(first.filter(|it| it.address == found.address).or(common.0.get()));
        Some(found.address)
    }
}
