//! The program's view of its alternate signal stack.
//!
//! The real one is always the agent's: the program's may be too small for a sample, or long since
//! freed. `delivery` moves the program's own handlers onto the stack that it asked for.

use crate::agent::system::handler::local;
use crate::agent::system::{self, process};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use libc::{SS_DISABLE, SS_ONSTACK, stack_t};

static ADOPTED: AtomicBool = AtomicBool::new(false);

/// Go's runtime asks the kernel itself, adopts the stack that it finds, and needs its handlers there.
pub fn expect_adoption() {
    ADOPTED.store(true, Relaxed);
}

pub fn is_adopted() -> bool {
    ADOPTED.load(Relaxed)
}

pub fn contains((start, size): (usize, usize), address: usize) -> bool {
    address > start && address - start <= size
}

pub fn bounds(stack: &stack_t) -> (usize, usize) {
    (stack.ss_sp as usize, stack.ss_size)
}

pub fn install(ours: stack_t) -> system::Result<()> {
    // SAFETY: the agent's stacks are never unmapped.
    let old = unsafe { system::signal_stack(Some(&ours)) }?;
    // After a fork, the old one is the agent's too.
    if old.ss_flags & SS_DISABLE == 0 && old.ss_size != ours.ss_size {
        local().program_stack.set(bounds(&old));
    }
    local().agent_stack.set(bounds(&ours));
    Ok(())
}

/// Gives the calling thread the stack that the program asked for, or none.
pub fn give_back() {
    let (start, size) = local().program_stack.get();
    let flags = if size == 0 { SS_DISABLE } else { 0 };
    if local().agent_stack.take() != (0, 0) {
        let theirs = stack_t { ss_sp: start as _, ss_flags: flags, ss_size: size };
        // SAFETY: it is the program's own choice.
        let _ = unsafe { system::signal_stack(Some(&theirs)) };
    }
}

/// Does what `sigaltstack` would, returning the old stack or an `errno`. `None` if the call should
/// go to the kernel: because the real stack is not the agent's, or for a flag that only the kernel
/// can honour.
pub fn change(new: Option<stack_t>) -> Option<Result<stack_t, i32>> {
    process::is_profiled().then_some(())?;
    // SAFETY: it only asks.
    let real = unsafe { system::signal_stack(None) }.ok()?;
    let is_plain = new.is_none_or(|new| matches!(new.ss_flags, 0 | SS_ONSTACK | SS_DISABLE));
    if real.ss_size == 0
        || bounds(&real) != local().agent_stack.get()
        || !is_plain
        || !process::owns_state()
    {
        return None;
    }
    let (start, size) = local().program_stack.get();
    let is_on_it = contains((start, size), (&raw const real).addr());
    let flags = if size == 0 {
        SS_DISABLE
    } else if is_on_it {
        SS_ONSTACK
    } else {
        0
    };
    match new {
        Some(_) if is_on_it => return Some(Err(libc::EPERM)),
        Some(new) if new.ss_flags == SS_DISABLE => local().program_stack.set((0, 0)),
        Some(new) if new.ss_size < libc::MINSIGSTKSZ => return Some(Err(libc::ENOMEM)),
        Some(new) => local().program_stack.set(bounds(&new)),
        None => {}
    }
    Some(Ok(stack_t { ss_sp: start as _, ss_flags: flags, ss_size: size }))
}
