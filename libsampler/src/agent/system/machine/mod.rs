//! The instructions that only the agent needs. Each processor's folder offers the same items.

mod origin;
#[cfg_attr(target_arch = "aarch64", path = "aarch64/mod.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64/mod.rs")]
mod processor;

pub use origin::{Origin, linked_return_address};
pub use processor::*;

use core::cell::UnsafeCell;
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

/// The record that belongs to each stub.
#[repr(C, align(64))]
pub struct Hooks(pub UnsafeCell<MaybeUninit<[[u8; HOOK_BYTES]; STUB_COUNT]>>);

// SAFETY: a hook is written once, under the loader's lock, before its stub is published.
unsafe impl Sync for Hooks {}

pub static HOOKS: Hooks = Hooks(UnsafeCell::new(MaybeUninit::uninit()));
