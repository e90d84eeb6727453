//! What runs in place of `malloc` and its kin. A call that is not sampled goes straight on.

use super::blocks::{Block, Blocks};
use super::sampling;
use crate::agent::loader::redirect::{Call, Hook};
use crate::agent::system::process;
use crate::agent::system::recovery::guarded;

/// The most that any of the functions takes.
pub const ARGUMENTS: usize = 6;

/// By address.
pub static BLOCKS: Blocks<65536> = Blocks::new();

/// Where a function's arguments have the size.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Size(u8),
    /// This argument times the next.
    Product(u8),
    /// The third. The block's address is stored through the first.
    Stored,
    Unsized,
}

impl Shape {
    #[inline(always)]
    pub fn size(self, call: &Call) -> u64 {
        let argument = |position: u8| call.argument(usize::from(position) % ARGUMENTS) as u64;
        match self {
            Self::Size(at) => argument(at),
            Self::Product(at) => argument(at).saturating_mul(argument(at.wrapping_add(1))),
            Self::Stored => argument(2),
            Self::Unsized => 0,
        }
    }
}

pub extern "C" fn allocate(hook: &'static Hook<Shape>, call: Call) -> usize {
    if sampling::skips(hook.data.size(&call)) { hook.target } else { allocate_sampled(hook, call) }
}

#[cold]
#[inline(never)]
fn allocate_sampled(hook: &'static Hook<Shape>, call: Call) -> usize {
    // SAFETY: it takes no more.
    let result = unsafe { call.make(hook.target, ARGUMENTS) };
    let address = match hook.data {
        Shape::Stored if result as i32 != 0 => 0,
        // SAFETY: the function has just stored it.
        Shape::Stored => unsafe { *(call.argument(0) as *const usize) },
        _ => result,
    };
    follow(address as u64, hook.data.size(&call), &call);
    call.return_with(result)
}

fn follow(address: u64, size: u64, call: &Call) {
    guarded(|| {
        let block = sampling::sample(address, size, call)?;
        // The allocator has handed this address out again, so its last block was freed unseen.
        take(address).inspect(Block::release);
        BLOCKS.add(address, block).then(|| block.acquire())
    });
}

/// A child of a bare `clone` must leave its parent's records alone.
fn take(address: u64) -> Option<Block> {
    BLOCKS.take(address, |block| block.address == address && process::owns_state())
}

/// It forgets the block first, since another thread may have the address the moment it is free.
pub extern "C" fn free(hook: &'static Hook<Shape>, call: Call) -> usize {
    let address = call.argument(0) as u64;
    if BLOCKS.may_hold(address) {
        release(address);
    }
    hook.target
}

#[cold]
#[inline(never)]
fn release(address: u64) -> Option<Block> {
    guarded(|| take(address).inspect(Block::release))?
}

/// It counts as freeing one block and allocating another.
pub extern "C" fn resize(hook: &'static Hook<Shape>, call: Call) -> usize {
    let (address, size) = (call.argument(0) as u64, hook.data.size(&call));
    let old = BLOCKS.may_hold(address).then(|| release(address)).flatten();
    let is_sampled = !sampling::skips(size);
    if old.is_none() && !is_sampled {
        return hook.target;
    }
    // SAFETY: it takes no more.
    let result = unsafe { call.make(hook.target, ARGUMENTS) };
    if let Some(old) = old.filter(|_| result == 0 && size != 0) {
        guarded(|| BLOCKS.add(address, old).then(|| old.acquire()));
    } else if is_sampled {
        follow(result as u64, size, &call);
    }
    call.return_with(result)
}
