//! The instructions that only the agent needs. Each processor's folder offers the same items.

mod origin;
#[cfg_attr(target_arch = "aarch64", path = "aarch64/mod.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64/mod.rs")]
mod processor;

pub use origin::{Origin, linked_return_address};
pub use processor::*;

use core::cell::{Cell, UnsafeCell};
use core::mem::MaybeUninit;
use stubs::{HOOK_BYTES, STUB_COUNT};

/// What a thread was doing when its timer ran out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    User,
    SystemCall,
    #[cfg_attr(target_arch = "aarch64", expect(dead_code, reason = "its signal frame cannot tell"))]
    PageFault,
}

/// A thread's own storage has so many bytes for `handler::local`, and then its [`Passes`].
pub const LOCAL_BYTES: usize = 128;
pub const PASSES: usize = 64;
type Passes = [Cell<Pass>; PASSES];

/// Lets a thread's next calls from one place go by their observer.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Pass {
    /// The low half of the return address.
    pub place: u32,
    pub calls: u32,
}

impl Pass {
    const CLOSEST_CALLS: usize = 4;

    /// The number of the entry that a stub looks at.
    pub fn number(return_address: usize) -> usize {
        return_address / Self::CLOSEST_CALLS % PASSES
    }

    /// The calling thread's.
    pub fn entry(number: usize) -> &'static Cell<Self> {
        // SAFETY: the bytes are this thread's, and a `Cell` cannot be passed to another.
        let passes: &Passes = unsafe { &*thread_local().add(LOCAL_BYTES).cast() };
        &passes[number % PASSES]
    }
}

/// The record that belongs to each stub.
#[repr(C, align(64))]
pub struct Hooks(pub UnsafeCell<MaybeUninit<[[u8; HOOK_BYTES]; STUB_COUNT]>>);

// SAFETY: apart from its atomics, a hook is written once, under the loader's lock, before its stub is published.
unsafe impl Sync for Hooks {}

pub static HOOKS: Hooks = Hooks(UnsafeCell::new(MaybeUninit::uninit()));
