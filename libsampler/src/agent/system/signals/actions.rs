//! The program's view of its signal actions.
//!
//! Its action for the sampling signal is only recorded. Its other handlers are installed with that
//! signal left out of their masks, so that they are sampled too, and those that ask for an
//! alternate stack go through `delivery`.

use super::{SAMPLING_SIGNAL, bit, bits, delivery, mask, set_bits};
use crate::agent::system::handler::seqlock::{SeqLock, Words};
use crate::agent::system::{self, process};
use libc::{SA_ONSTACK, SA_SIGINFO, SIG_DFL, SIG_IGN, sigaction};

const LAST_SIGNAL: usize = 64;

#[derive(Clone, Copy, Default)]
pub struct Action {
    pub handler: usize,
    pub flags: i32,
    pub mask: u64,
}

impl Action {
    pub fn is_handler(self) -> bool {
        !matches!(self.handler, SIG_DFL | SIG_IGN)
    }
}

impl From<system::KernelAction> for Action {
    fn from(action: system::KernelAction) -> Self {
        Self { handler: action.handler, flags: action.flags as i32, mask: action.mask }
    }
}

impl Words<2> for Action {
    fn to_words(self) -> (u32, [u64; 2]) {
        (self.flags as u32, [self.handler as u64, self.mask])
    }

    unsafe fn from_words(flags: u32, [handler, mask]: [u64; 2]) -> Self {
        Self { handler: handler as usize, flags: flags as i32, mask }
    }
}

/// What the program last asked for.
static ACTIONS: [SeqLock<Action>; LAST_SIGNAL + 1] = [const { SeqLock::new() }; _];

pub fn get(signal: i32) -> Action {
    let mut action = None;
    if let Some(cell) = ACTIONS.get(signal as usize).filter(|cell| !cell.is_empty()) {
        system::wait_until(|| {
            action = cell.read();
            action.is_some()
        });
    }
    action.unwrap_or_default()
}

pub fn set(signal: i32, action: Action) {
    let Some(cell) = ACTIONS.get(signal as usize) else { return };
    // A handler that interrupted the write would wait for it in vain.
    let mask = system::change_mask(libc::SIG_SETMASK, u64::MAX);
    system::wait_until(|| cell.try_write(action));
    system::change_mask(libc::SIG_SETMASK, mask);
}

/// Takes over the sampling signal's action. If the parent was profiled too, `exec` has lost an
/// order to ignore it, but not the same order for other signals that nobody uses.
pub fn inherit(real: system::KernelAction) {
    let is_ignored = |signal: i32| {
        // SAFETY: it only asks.
        unsafe { system::signal_action(signal, None) }.is_ok_and(|action| action.handler == SIG_IGN)
    };
    if real.handler != SIG_DFL {
        set(SAMPLING_SIGNAL, real.into());
    } else if is_ignored(mask::TWIN) && is_ignored(mask::TWIN + 1) {
        set(SAMPLING_SIGNAL, Action { handler: SIG_IGN, ..Action::default() });
    }
}

/// For when an earlier seccomp filter forbids stopping the timers, or the collector has not closed
/// its clocks.
pub fn ignore_sampling_signal() {
    let ignore = system::KernelAction { handler: SIG_IGN, flags: 0, restorer: 0, mask: 0 };
    // SAFETY: it installs no handler.
    let _ = unsafe { system::signal_action(SAMPLING_SIGNAL, Some(&ignore)) };
}

/// Gives the kernel the program's own handlers again, in place of `delivery`.
pub fn stop_diverting() {
    for signal in 1..=LAST_SIGNAL as i32 {
        // SAFETY: it only asks, and then installs what the program asked for.
        unsafe {
            let Ok(real) = system::signal_action(signal, None) else { continue };
            if real.handler == delivery::entry() {
                let Action { handler, flags, mask } = get(signal);
                let flags = real.flags & !(SA_SIGINFO as u64) | (flags & SA_SIGINFO) as u64;
                let theirs = system::KernelAction { handler, flags, mask, ..real };
                let _ = system::signal_action(signal, Some(&theirs));
            }
        }
    }
}

/// Whether a bare system call on the sampling signal, which the program has not claimed, is a step
/// in wrapping the agent's handler. A tool that does so reads the action, and writes it back with
/// only the handler changed. Both steps need the kernel's action.
pub fn wraps_ours(new: Option<&system::KernelAction>) -> bool {
    let keeps_the_rest = |new: &system::KernelAction| {
        // SAFETY: it only asks.
        let real = unsafe { system::signal_action(SAMPLING_SIGNAL, None) }.unwrap_or_default();
        Action::from(*new).is_handler()
            && (new.flags, new.restorer, new.mask) == (real.flags, real.restorer, real.mask)
    };
    ACTIONS[SAMPLING_SIGNAL as usize].is_empty() && new.is_none_or(keeps_the_rest)
}

/// The program's handler, given the one that the kernel has.
pub fn handler_as_seen(signal: i32, real: usize) -> usize {
    if real == delivery::entry() { get(signal).handler } else { real }
}

/// Does what `sigaction` would, returning the old action. `real` is libc's.
pub fn change(
    signal: i32,
    new: Option<sigaction>,
    real: impl Fn(Option<&sigaction>) -> Option<sigaction>,
) -> Option<sigaction> {
    if !(1..=LAST_SIGNAL as i32).contains(&signal) {
        return real(new.as_ref());
    }
    let recorded = get(signal);
    // A child of `vfork` has actions of its own, but shares the record with its parent.
    let is_recorded = new.is_some() && process::owns_state();
    let mut old = match new {
        Some(mut new) if is_recorded => {
            let action =
                Action { handler: new.sa_sigaction, flags: new.sa_flags, mask: bits(&new.sa_mask) };
            set(signal, action);
            let mut mask = mask::without_ours(action.mask);
            if action.flags & SA_ONSTACK != 0 && action.is_handler() {
                (new.sa_sigaction, mask) = (delivery::entry(), u64::MAX);
                new.sa_flags |= SA_SIGINFO;
            }
            set_bits(&mut new.sa_mask, mask);
            real(Some(&new).filter(|_| signal != SAMPLING_SIGNAL))?
        }
        new => real(new.as_ref())?,
    };
    let unblockable = bit(libc::SIGKILL) | bit(libc::SIGSTOP);
    // After `SA_RESETHAND` the handler is gone, but not its mask.
    let was_diverted = old.sa_sigaction == delivery::entry()
        || old.sa_sigaction == SIG_DFL && old.sa_flags & recorded.flags & SA_ONSTACK != 0;
    if signal == SAMPLING_SIGNAL {
        (old.sa_sigaction, old.sa_flags) = (recorded.handler, recorded.flags);
        set_bits(&mut old.sa_mask, recorded.mask & !unblockable);
    } else if was_diverted {
        old.sa_sigaction = if old.sa_sigaction == SIG_DFL { SIG_DFL } else { recorded.handler };
        old.sa_flags = old.sa_flags & !SA_SIGINFO | recorded.flags & SA_SIGINFO;
        set_bits(&mut old.sa_mask, recorded.mask & !unblockable);
    } else if bits(&old.sa_mask) == mask::without_ours(recorded.mask) & !unblockable
        && old.sa_sigaction == recorded.handler
    {
        set_bits(&mut old.sa_mask, recorded.mask & !unblockable);
    }
    Some(old)
}
