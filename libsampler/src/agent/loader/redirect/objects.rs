//! The loader's objects, and the order in which it searches them on behalf of one of them.
//!
//! `dlsym` would answer the same questions, but it allocates and clears the program's `dlerror`.

use crate::agent::loader::elf::Dynamic;
use crate::agent::loader::link_map::{self, LinkMap};
use core::ffi::CStr;
use core::ptr::NonNull;
use core::slice;

/// glibc's `struct r_scope_elem`.
#[repr(C)]
struct SearchList {
    objects: *const Object,
    len: u32,
}

/// A loaded object. Keep it no longer than the loader's lock.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Object(NonNull<LinkMap>);

impl Object {
    /// In the order of `elf::each_image`.
    pub(super) fn all() -> impl Iterator<Item = Self> {
        core::iter::successors(link_map::executable(), |map| map.next).map(|map| Self(map.into()))
    }

    fn map(self) -> &'static LinkMap {
        // SAFETY: it came from the loader's lists.
        unsafe { self.0.as_ref() }
    }

    /// The whole link map, of which [`LinkMap`] is only the start.
    fn words(self) -> *const usize {
        core::ptr::with_exposed_provenance(self.0.addr().get())
    }

    pub fn is_executable(self) -> bool {
        Self::all().next() == Some(self)
    }

    /// Empty for the executable.
    pub fn file_name(self) -> &'static [u8] {
        // SAFETY: the loader gives every object a name.
        let path = unsafe { CStr::from_ptr(self.map().name) }.to_bytes();
        path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
    }

    pub fn dynamic(self) -> Dynamic {
        Dynamic { bias: self.map().bias, entries: self.map().dynamic }
    }

    pub fn lookup(self, name: &CStr) -> Option<usize> {
        (self.map().dynamic != 0).then(|| self.dynamic().symbols())??.lookup(name)
    }

    /// The names of the symbols that it defines.
    pub fn exports(self) -> impl Iterator<Item = &'static CStr> {
        self.dynamic().symbols().into_iter().flat_map(|symbols| symbols.defined_names())
    }

    /// `None` for the loader itself, and with a loader whose records are not glibc's.
    pub fn scope(self) -> Option<Scope> {
        let word = scope_word()?;
        // SAFETY: all link maps have the same layout.
        Some(unsafe { *self.words().add(word).cast::<Scope>() }).filter(|scope| !scope.0.is_null())
    }
}

/// Which word of a link map is `l_scope`. That is private and moves between versions, but it follows
/// `l_scope_mem[4]` and `l_scope_max`, and the executable's points to the former.
fn scope_word() -> Option<usize> {
    const BUILT_IN_LISTS: usize = 4;
    const WORDS_SEARCHED: core::ops::Range<usize> = 64..160;
    let words = Object::all().next()?.words();
    // SAFETY: the search stops inside the executable's link map, which is over 1 KiB long.
    WORDS_SEARCHED.into_iter().find(|&word| unsafe {
        *words.add(word - 1) == BUILT_IN_LISTS
            && *words.add(word) == words.add(word - 1 - BUILT_IN_LISTS) as usize
    })
}

/// Where an object's symbols are looked for. It reflects `RTLD_LOCAL` and `RTLD_DEEPBIND`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Scope(*const Option<&'static SearchList>);

impl Scope {
    /// The global objects, and those of each `dlopen` that needs this object.
    pub fn lists(self) -> impl Iterator<Item = &'static [Object]> {
        // SAFETY: a null pointer ends the array, and only the thread that loads changes it.
        let lists = (0..).map_while(move |index| unsafe { *self.0.add(index) });
        // SAFETY: the loader searches the same lists.
        lists
            .filter(|list| list.len > 0)
            .map(|list| unsafe { slice::from_raw_parts(list.objects, list.len as usize) })
    }

    pub fn find(self, name: &CStr) -> Option<Definition> {
        self.lists().flatten().find_map(|&object| Definition::within(object, name))
    }
}

#[derive(Clone, Copy)]
pub struct Definition {
    pub object: Object,
    pub address: usize,
}

impl Definition {
    /// That which `dlsym` has found.
    pub fn at(address: usize, name: &CStr) -> Option<Self> {
        Object::all().filter_map(|it| Self::within(it, name)).find(|it| it.address == address)
    }

    pub(super) fn within(object: Object, name: &CStr) -> Option<Self> {
        Some(Self { object, address: object.lookup(name)? })
    }
}
