//! What every thread has, sampled or not. A forked child inherits it, as it does the signal state
//! that most of this stands in for.

use crate::agent::system::machine::{LOCAL_BYTES, thread_local};
use core::cell::Cell;
use core::mem::offset_of;
use core::sync::atomic::AtomicU32;

/// It starts as zeros.
#[repr(C)]
pub struct Local {
    /// Its wrapped calls come so fast that each instruction ahead of them shows. Stubs read it here.
    pub is_hurried: Cell<bool>,
    /// What its last call received is yet to be noted. A `light_call` sets it, and calls the second.
    pub owes_outcome: Cell<bool>,
    pub light_target: Cell<usize>,
    /// While its tests with a pass may complete a request that is being followed: the word by which the
    /// collector asks to hear of each.
    pub wants_polls: Cell<Option<&'static AtomicU32>>,
    /// Its `record::Thread` while it is sampled, or null.
    pub thread: Cell<*const ()>,
    /// The thread's ID while it is sampled, so that its handler need not ask; otherwise 0.
    pub tid: Cell<u32>,
    /// The start and size of the program's own alternate signal stack; size 0 if it has none.
    pub program_stack: Cell<(usize, usize)>,
    /// The same of the one that the agent has installed.
    pub agent_stack: Cell<(usize, usize)>,
    /// See `recovery`.
    pub guard: Cell<usize>,
    /// See `signals::mask`.
    pub mask_differs: Cell<bool>,
    pub yielded: Cell<bool>,
    /// `dlopen` has been called, and nothing has reported new objects since.
    pub load_pending: Cell<bool>,
    /// The same, and no sample has met unknown code since either.
    pub expects_new_code: Cell<bool>,
}

const _: () = assert!(size_of::<Local>() <= LOCAL_BYTES);
const _: () = assert!(offset_of!(Local, owes_outcome) == 1 && offset_of!(Local, light_target) == 8);

#[inline(always)]
pub fn local() -> &'static Local {
    // SAFETY: the bytes are this thread's, and `Local` is not `Sync`, so no other can get them.
    unsafe { &*thread_local().cast() }
}
