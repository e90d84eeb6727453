//! How the agent calls the kernel, and the few calls that a sample may make. None goes through libc,
//! sets `errno` or is a cancellation point.

use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// An error is the `errno` value that libc would have set.
pub type Result<T> = core::result::Result<T, i32>;

/// Every call that the agent may make, for judging a seccomp filter.
pub const CALLS: &[i64] = {
    use libc::*;
    &[
        SYS_bind,
        SYS_clock_getres,
        SYS_clock_gettime,
        SYS_clone,
        SYS_close,
        SYS_close_range,
        SYS_connect,
        SYS_dup3,
        SYS_execve,
        SYS_exit_group,
        SYS_faccessat,
        SYS_fcntl,
        SYS_ftruncate,
        SYS_futex,
        SYS_getcwd,
        SYS_geteuid,
        SYS_getpid,
        SYS_getppid,
        SYS_getrusage,
        SYS_getsockopt,
        SYS_gettid,
        SYS_listen,
        SYS_madvise,
        SYS_memfd_create,
        SYS_mlock2,
        SYS_mlockall,
        SYS_mmap,
        SYS_mprotect,
        SYS_munlock,
        SYS_munlockall,
        SYS_munmap,
        SYS_nanosleep,
        SYS_newfstatat,
        SYS_openat,
        SYS_perf_event_open,
        SYS_prctl,
        SYS_pread64,
        SYS_prlimit64,
        SYS_process_vm_readv,
        SYS_read,
        SYS_readlinkat,
        SYS_rt_sigaction,
        SYS_rt_sigpending,
        SYS_rt_sigprocmask,
        SYS_rt_sigqueueinfo,
        SYS_rt_sigreturn,
        SYS_rt_sigtimedwait,
        SYS_rt_tgsigqueueinfo,
        SYS_sched_getaffinity,
        SYS_sendmsg,
        SYS_setsid,
        SYS_setsockopt,
        SYS_shmctl,
        SYS_sigaltstack,
        SYS_socket,
        SYS_tgkill,
        SYS_timer_create,
        SYS_timer_delete,
        SYS_timer_settime,
        SYS_uname,
        SYS_wait4,
        SYS_write,
    ]
};

pub const fn is_listed(number: i64) -> bool {
    let mut rest = CALLS;
    while let [first, others @ ..] = rest {
        if *first == number {
            return true;
        }
        rest = others;
    }
    false
}

/// A call that the program's seccomp filter would not allow is not made, and fails.
///
/// # Safety
/// The arguments must be valid for the call.
#[inline(always)]
pub unsafe fn call(number: i64, arguments: [usize; 6]) -> Result<usize> {
    if !super::seccomp::allows(number, &arguments) {
        return Err(libc::EPERM);
    }
    // SAFETY: the caller's promise.
    match unsafe { crate::agent::system::machine::syscall(number, arguments) } {
        error @ -4095..0 => Err(-error as i32),
        value => Ok(value as usize),
    }
}

/// `syscall!(SYS_name, arguments...)`, in an `unsafe` block.
macro_rules! syscall {
    ($name:ident $(, $argument:expr)* $(,)?) => {{
        const { assert!($crate::agent::system::handler::is_listed(libc::$name), "add it to CALLS") };
        let given: &[usize] = &[$($argument as usize),*];
        let arguments = core::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
        $crate::agent::system::handler::call(libc::$name, arguments)
    }};
}
pub(crate) use syscall;

/// A value that the kernel fills in. All-zero bytes must be a valid `T`.
#[inline(always)]
pub fn filled<T>(call: impl FnOnce(*mut T) -> Result<usize>) -> Result<T> {
    let mut value = MaybeUninit::zeroed();
    // SAFETY: this file uses it only for C structures of integers.
    call(value.as_mut_ptr()).map(|_| unsafe { value.assume_init() })
}

pub const NS_PER_SECOND: u64 = 1_000_000_000;

pub fn timespec(ns: u64) -> libc::timespec {
    libc::timespec { tv_sec: (ns / NS_PER_SECOND) as _, tv_nsec: (ns % NS_PER_SECOND) as _ }
}

pub fn tid() -> u32 {
    // SAFETY: it has no arguments.
    unsafe { syscall!(SYS_gettid) }.unwrap_or(0) as u32
}

#[inline(always)]
pub fn usage(whose: i32) -> Result<libc::rusage> {
    // SAFETY: the kernel fills one rusage.
    filled(|usage| unsafe { syscall!(SYS_getrusage, whose, usage) })
}

/// Copies as much as can be read at `address`, up to the first page that cannot, and returns how
/// many bytes that was. Unlike a check followed by a read, it is safe while another thread unmaps.
pub fn copy_from(address: u64, buffer: &mut [u8]) -> usize {
    let here = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let there = libc::iovec { iov_base: address as _, iov_len: buffer.len() };
    // The process's own ID would fail once its main thread has ended.
    let tid = Some(super::local().tid.get()).filter(|&tid| tid != 0).unwrap_or_else(tid);
    // SAFETY: the kernel writes within the buffer, and checks the address.
    let copied =
        unsafe { syscall!(SYS_process_vm_readv, tid, &raw const here, 1, &raw const there, 1, 0) };
    if matches!(copied, Err(libc::EPERM | libc::ENOSYS | libc::EACCES)) {
        COPYING_IS_DENIED.store(true, SeqCst);
    }
    copied.unwrap_or(0)
}

#[unsafe(link_section = ".bss.sample")]
static COPYING_IS_DENIED: AtomicBool = AtomicBool::new(false);

/// Whether [`copy_from`] has turned out to be forbidden, as it is in some containers.
pub fn copying_is_denied() -> bool {
    COPYING_IS_DENIED.load(SeqCst)
}

/// A copy of the value at `address`, if all of it can be read.
///
/// # Safety
/// Any bytes must be a valid `T`.
pub unsafe fn copy_of<T>(address: u64) -> Option<T> {
    let mut value = MaybeUninit::<T>::zeroed();
    // SAFETY: the bytes are initialised, and the caller promises that any will do.
    unsafe {
        let bytes = core::slice::from_raw_parts_mut(value.as_mut_ptr().cast(), size_of::<T>());
        (copy_from(address, bytes) == size_of::<T>()).then(|| value.assume_init())
    }
}
