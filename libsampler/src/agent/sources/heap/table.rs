//! The functions that are wrapped. Adding one means adding its name.

use super::mappings;
use super::wrappers::{self, Shape};
use crate::agent::loader::elf::Image;
use crate::agent::loader::redirect::{Caller, Object, Observer, common_functions};
use crate::agent::record::note_about;
use Definer::*;
use Shape::*;

/// Whose definition of a name is wrapped.
#[derive(Clone, Copy)]
enum Definer {
    AnyAllocator,
    /// Those of libc and of the C++ library call `malloc` and its kin, and are seen there.
    Replacement,
    Libc,
}

const ALLOCATE: Observer<Shape> = wrappers::allocate;
const RESIZE: Observer<Shape> = wrappers::resize;
const FREE: Observer<Shape> = wrappers::free;

common_functions! {
    (Definer, Observer<Shape>, Shape):
    b"malloc" | b"valloc" | b"pvalloc" => (AnyAllocator, ALLOCATE, Size(0));
    b"calloc" => (AnyAllocator, ALLOCATE, Product(0));
    b"memalign" | b"aligned_alloc" => (AnyAllocator, ALLOCATE, Size(1));
    b"posix_memalign" => (AnyAllocator, ALLOCATE, Stored);
    b"realloc" => (AnyAllocator, RESIZE, Size(1));
    b"free" | b"cfree" => (AnyAllocator, FREE, Unsized);
    b"reallocarray" => (Replacement, RESIZE, Product(1));
    b"mallocx" | b"tc_malloc" => (Replacement, ALLOCATE, Size(0));
    b"rallocx" | b"tc_realloc" => (Replacement, RESIZE, Size(1));
    b"free_sized" | b"free_aligned_sized" | b"dallocx" | b"sdallocx" | b"tc_free" => (Replacement, FREE, Unsized);
    b"_Znwm" | b"_ZnwmRKSt9nothrow_t" | b"_ZnwmSt11align_val_t" | b"_ZnwmSt11align_val_tRKSt9nothrow_t"
        | b"_Znam" | b"_ZnamRKSt9nothrow_t" | b"_ZnamSt11align_val_t" | b"_ZnamSt11align_val_tRKSt9nothrow_t"
        => (Replacement, ALLOCATE, Size(0));
    b"_ZdlPv" | b"_ZdlPvm" | b"_ZdlPvRKSt9nothrow_t" | b"_ZdlPvSt11align_val_t" | b"_ZdlPvmSt11align_val_t"
        | b"_ZdlPvSt11align_val_tRKSt9nothrow_t" | b"_ZdaPv" | b"_ZdaPvm" | b"_ZdaPvRKSt9nothrow_t"
        | b"_ZdaPvSt11align_val_t" | b"_ZdaPvmSt11align_val_t" | b"_ZdaPvSt11align_val_tRKSt9nothrow_t"
        => (Replacement, FREE, Unsized);
    b"mmap" | b"mmap64" => (Libc, mappings::map, Size(1));
    b"mremap" => (Libc, mappings::remap, Size(2));
    b"munmap" => (Libc, mappings::unmap, Size(1));
}

fn is_allocator(object: Object) -> bool {
    object.lookup(c"malloc").is_some()
}

impl Definer {
    /// An executable calls its own allocator directly, so blocks could be freed unseen.
    fn includes(self, object: Object) -> bool {
        match self {
            AnyAllocator => is_allocator(object) && !object.is_executable(),
            Replacement => AnyAllocator.includes(object) && !object.is_libc(),
            Libc => object.stands_for_libc() || is_allocator(object),
        }
    }
}

/// Redirects a new object's calls. libc calls its own `malloc` through a slot too.
pub fn adopt(image: Image, object: Object) {
    if is_allocator(object) && object.is_executable() {
        note_about(
            object,
            "has a malloc of its own, so only what it gets from mmap counts as its heap",
        );
    } else if Replacement.includes(object) {
        // What it maps and allocates is what it hands out.
        return;
    }
    let Some(caller) = Caller::of(image, object) else { return };
    for import in object.references() {
        if let Some(((definer, observer, shape), common)) =
            common_function(import.name().to_bytes())
        {
            caller.redirect_common((&import, common), |it| definer.includes(it), observer, shape);
        }
    }
}
