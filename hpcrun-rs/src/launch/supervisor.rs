//! Stands in for the command: signals sent to us reach it, and we stop and end as it does.

use super::group_probe::GroupProbe;
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{Pid, getpgid, getpgrp, getpid, getppid};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::time::Duration;

/// Commands that end sooner than this are spared the cost of a probe.
const PROBE_DELAY: Duration = Duration::from_millis(25);
const STOPS: [i32; 3] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

/// Leaves all signals blocked, so that none cuts short the writing of the profile.
pub fn run(mut command: Command) -> io::Result<ExitStatus> {
    SigSet::all().thread_block()?;
    let supervisor = getpid();
    // SIGKILL cannot be passed on, so the kernel does it.
    let die_with_us = move || {
        nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
        if getppid() == supervisor { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
    };
    // SAFETY: it makes only async-signal-safe calls.
    let child = Pid::from_raw(unsafe { command.pre_exec(die_with_us) }.spawn()?.id() as i32);
    // Whoever is at the other end of a pipe must notice when the command closes it.
    let _ = crate::descriptors::silence(&[0, 1]);

    let (mut probe, mut patience) = (None, Some(PROBE_DELAY));
    let (mut stop_asked, mut stopped) = (None, false);
    loop {
        match next_signal(SigSet::all().as_ref(), patience) {
            None if patience.take().is_some() => probe = GroupProbe::start().ok(),
            None => {}
            Some(libc::SIGCHLD) => {
                while let Some(status) = next_change(child)? {
                    stopped = status.stopped_signal().is_some();
                    if !stopped && !status.continued() {
                        return Ok(status);
                    }
                }
            }
            Some(signal) => {
                let to_group = probe.as_mut().is_some_and(|probe| probe.also_got(signal));
                if !to_group || getpgid(Some(child)) != Ok(getpgrp()) {
                    // SAFETY: `kill` touches no memory, and the child has not been reaped.
                    unsafe { libc::kill(child.as_raw(), signal) };
                }
                if STOPS.contains(&signal) || signal == libc::SIGCONT {
                    stop_asked = STOPS.contains(&signal).then_some(signal);
                }
            }
        }
        // A debugger that stops only the command would never continue us, so both are needed.
        if stopped && let Some(signal) = stop_asked.take() {
            raise_with_default_action(signal);
        }
    }
}

/// Takes a blocked signal. nix cannot name the real-time ones.
pub fn next_signal(among: &libc::sigset_t, patience: Option<Duration>) -> Option<i32> {
    let limit = patience.map(nix::sys::time::TimeSpec::from);
    let limit = limit.as_ref().map_or(std::ptr::null(), |limit| limit.as_ref());
    // SAFETY: both pointers are valid or null.
    let signal = unsafe { libc::sigtimedwait(among, std::ptr::null_mut(), limit) };
    (signal > 0).then_some(signal)
}

pub fn only(signal: i32) -> libc::sigset_t {
    let mut set = *SigSet::empty().as_ref();
    // SAFETY: the set is initialised.
    unsafe { libc::sigaddset(&mut set, signal) };
    set
}

fn next_change(child: Pid) -> io::Result<Option<ExitStatus>> {
    let (mut status, flags) = (0, libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED);
    // SAFETY: `status` outlives the call.
    let found = nix::Error::result(unsafe { libc::waitpid(child.as_raw(), &mut status, flags) })?;
    Ok((found != 0).then(|| ExitStatus::from_raw(status)))
}

/// Has the signal's default action happen to us.
fn raise_with_default_action(signal: i32) {
    // SAFETY: no handler is installed, and the set outlives the calls.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
        libc::sigprocmask(libc::SIG_UNBLOCK, &only(signal), std::ptr::null_mut());
        libc::sigprocmask(libc::SIG_BLOCK, &only(signal), std::ptr::null_mut());
    }
}

pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or_default() as u8);
    };
    // A core of ours would replace the program's.
    let _ = nix::sys::prctl::set_dumpable(false);
    raise_with_default_action(signal);
    // The first process of a container cannot signal itself.
    ExitCode::from(128 + signal as u8)
}
