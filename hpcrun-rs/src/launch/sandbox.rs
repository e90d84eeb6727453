//! Gives way where a seccomp filter from before hpcrun-rs would kill for a call of the agent's.
//!
//! Such a filter cannot be read without privileges, so a child of ours tries the calls.

use anyhow::{Result, ensure};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};

/// Those that a filter is likely to forbid. Each fails, and does nothing, with all bits set.
const RARE_CALLS: [libc::c_long; 8] = [
    libc::SYS_memfd_create,
    libc::SYS_process_vm_readv,
    libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_sendmsg,
    libc::SYS_socket,
    libc::SYS_timer_create,
    libc::SYS_timer_delete,
    libc::SYS_timer_settime,
];

pub fn require_harmless() -> Result<()> {
    // SAFETY: it only asks.
    if unsafe { libc::prctl(libc::PR_GET_SECCOMP) } <= 0 {
        return Ok(());
    }
    // SAFETY: there is one thread. A child leaves no status while its signal is ignored.
    let (earlier, forked) = unsafe { (signal(Signal::SIGCHLD, SigHandler::SigDfl)?, fork()) };
    if let Ok(ForkResult::Child) = forked {
        let _ = (setrlimit(Resource::RLIMIT_CORE, 0, 0), nix::sys::prctl::set_dumpable(false));
        // SAFETY: the calls fail, and then the child ends without the parent's destructors.
        unsafe {
            RARE_CALLS.iter().for_each(|&call| _ = libc::syscall(call, -1, -1, -1, -1, -1, -1));
            libc::_exit(0)
        }
    }
    let ending = forked.and_then(|forked| match forked {
        ForkResult::Parent { child } => waitpid(child, None),
        ForkResult::Child => unreachable!("it has exited"),
    });
    // SAFETY: it is what the process began with.
    unsafe { signal(Signal::SIGCHLD, earlier) }?;
    ensure!(
        matches!(ending?, WaitStatus::Exited(..)),
        "a seccomp filter here kills for a system call that the profiler needs"
    );
    Ok(())
}
