//! The system calls that the agent makes outside a sample.

use super::handler::{Result, filled, syscall};
use super::text::Text;
use super::{NS_PER_SECOND, timespec};
use core::ffi::CStr;
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering};

pub struct Descriptor(pub usize);

impl Descriptor {
    pub fn open(path: &CStr, flags: i32) -> Result<Self> {
        // SAFETY: the path is a C string.
        unsafe { syscall!(SYS_openat, libc::AT_FDCWD, path.as_ptr(), flags | libc::O_CLOEXEC) }
            .map(Self)
    }

    pub fn read(&self, buffer: &mut [u8]) -> Result<usize> {
        // SAFETY: the kernel writes within the buffer.
        unsafe { syscall!(SYS_read, self.0, buffer.as_mut_ptr(), buffer.len()) }
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        let _ = unsafe { syscall!(SYS_close, self.0) };
    }
}

pub fn write_error(text: &[u8]) {
    // SAFETY: the kernel reads within the text.
    let _ = unsafe { syscall!(SYS_write, libc::STDERR_FILENO, text.as_ptr(), text.len()) };
}

pub fn read_link(path: &CStr, buffer: &mut [u8]) -> Result<usize> {
    // SAFETY: the kernel writes within the buffer.
    unsafe {
        syscall!(SYS_readlinkat, libc::AT_FDCWD, path.as_ptr(), buffer.as_mut_ptr(), buffer.len())
    }
}

/// What one of the calling thread's descriptors leads to.
pub fn descriptor_path(descriptor: u32, buffer: &mut [u8]) -> Result<usize> {
    let places = (0..=descriptor.max(1).ilog10()).rev();
    let digits = places.map(|place| b'0' + (descriptor / 10_u32.pow(place) % 10) as u8);
    let link = Text::<40>::of(b"/proc/thread-self/fd/".iter().copied().chain(digits));
    read_link(link.as_c_str(), buffer)
}

/// The length of the working directory's path.
pub fn working_directory(buffer: &mut [u8]) -> Result<usize> {
    // SAFETY: the kernel writes within the buffer.
    unsafe { syscall!(SYS_getcwd, buffer.as_mut_ptr(), buffer.len()) }
        .map(|len| len.saturating_sub(1))
}

pub fn stat(path: &CStr) -> Result<libc::stat> {
    // SAFETY: libc's structure is the kernel's on 64-bit Linux.
    filled(|status| unsafe { syscall!(SYS_newfstatat, libc::AT_FDCWD, path.as_ptr(), status, 0) })
}

pub fn pid() -> u32 {
    // SAFETY: it has no arguments.
    unsafe { syscall!(SYS_getpid) }.unwrap_or(0) as u32
}

pub fn parent_pid() -> u32 {
    // SAFETY: it has no arguments.
    unsafe { syscall!(SYS_getppid) }.unwrap_or(0) as u32
}

/// Signal 0 only asks whether the thread exists.
pub fn signal_thread(tid: u32, signal: i32) -> Result<usize> {
    // SAFETY: it touches no memory.
    unsafe { syscall!(SYS_tgkill, pid(), tid, signal) }
}

pub fn clock_ns(clock: libc::clockid_t) -> u64 {
    // SAFETY: the kernel fills one timespec.
    filled(|time| unsafe { syscall!(SYS_clock_gettime, clock, time) }).map_or(0, nanoseconds)
}

/// The time between the kernel's ticks, at which it checks CPU-time timers.
pub fn tick_ns() -> u64 {
    // SAFETY: the kernel fills one timespec.
    filled(|time| unsafe { syscall!(SYS_clock_getres, libc::CLOCK_MONOTONIC_COARSE, time) })
        .map_or(0, nanoseconds)
}

fn nanoseconds(time: libc::timespec) -> u64 {
    time.tv_sec as u64 * NS_PER_SECOND + time.tv_nsec as u64
}

/// Sleeps while a word of shared memory has this value, but not past the deadline on
/// `CLOCK_MONOTONIC`.
pub fn wait_while(word: &AtomicU32, value: u32, deadline_ns: u64) {
    let (deadline, operation) = (timespec(deadline_ns), libc::FUTEX_WAIT_BITSET);
    // SAFETY: the kernel reads the word and the deadline.
    let wait = || unsafe {
        syscall!(SYS_futex, word.as_ptr(), operation, value, &raw const deadline, 0, u32::MAX)
    };
    while word.load(Ordering::Acquire) == value && matches!(wait(), Ok(_) | Err(libc::EINTR)) {}
}

/// Waits until `done`, but for only about a second: a guest must never hang its host.
pub fn wait_until(mut done: impl FnMut() -> bool) {
    let pause = timespec(50_000);
    for _ in 0..10_000 {
        if done() {
            return;
        }
        // SAFETY: the kernel reads one timespec.
        let _ = unsafe { syscall!(SYS_nanosleep, &raw const pause, 0) };
    }
}

pub fn thread_name() -> [u64; 2] {
    // SAFETY: the kernel writes 16 bytes.
    filled(|name| unsafe { syscall!(SYS_prctl, libc::PR_GET_NAME, name) }).unwrap_or_default()
}

pub fn adopts_orphans() -> bool {
    // SAFETY: the kernel writes one integer.
    let is_reaper =
        filled(|flag| unsafe { syscall!(SYS_prctl, libc::PR_GET_CHILD_SUBREAPER, flag) });
    is_reaper.unwrap_or(0_i32) != 0 || pid() == 1
}

/// Lets this process read our memory despite Yama.
pub fn allow_inspection_by(pid: u32) {
    // SAFETY: it touches no memory.
    let _ = unsafe { syscall!(SYS_prctl, libc::PR_SET_PTRACER, pid) };
}

/// The kernel's release, such as `4.18.0-553.el8`, padded with NULs.
pub fn kernel_release() -> [u8; 65] {
    // SAFETY: the kernel fills one utsname.
    let names: Result<libc::utsname> = filled(|names| unsafe { syscall!(SYS_uname, names) });
    names.map_or([0; _], |names| names.release.map(|letter| letter.to_ne_bytes()[0]))
}

pub fn affinity() -> [u64; 16] {
    // SAFETY: the kernel writes at most the size that it is told.
    filled(|set| unsafe { syscall!(SYS_sched_getaffinity, 0, size_of::<[u64; 16]>(), set) })
        .unwrap_or_default()
}

pub fn limit(resource: u32) -> libc::rlimit {
    // SAFETY: the kernel fills one rlimit.
    filled(|old| unsafe { syscall!(SYS_prlimit64, 0, resource, 0, old) })
        .unwrap_or(libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY })
}

pub fn set_limit(resource: u32, limit: libc::rlimit) {
    // SAFETY: the kernel reads one rlimit.
    let _ = unsafe { syscall!(SYS_prlimit64, 0, resource, &raw const limit, 0) };
}

pub fn page_size() -> usize {
    // SAFETY: it has no preconditions, and this entry always exists.
    unsafe { libc::getauxval(libc::AT_PAGESZ) as usize }
}

static LOCKS_NEW_MAPPINGS: AtomicBool = AtomicBool::new(false);

/// The program is about to have all its future mappings locked.
pub fn keep_new_mappings_unlocked() {
    LOCKS_NEW_MAPPINGS.store(true, Ordering::Relaxed);
}

/// New writable memory: a shared mapping of `file`, or else private zeros.
pub fn map(len: usize, file: Option<&Descriptor>) -> Result<usize> {
    const WRITABLE: i32 = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the kernel chooses unused addresses, and the later calls act on those.
    unsafe {
        match file {
            Some(file) => syscall!(SYS_mmap, 0, len, WRITABLE, libc::MAP_SHARED, file.0, 0),
            None if LOCKS_NEW_MAPPINGS.load(Ordering::Relaxed) => {
                // The kernel does not fill in what cannot be read.
                let start = syscall!(SYS_mmap, 0, len, libc::PROT_NONE, ZEROS, usize::MAX, 0)?;
                syscall!(SYS_munlock, start, len)
                    .and(syscall!(SYS_mprotect, start, len, WRITABLE))
                    .inspect_err(|_| unmap(start, len))
                    .and(Ok(start))
            }
            None => syscall!(SYS_mmap, 0, len, WRITABLE, ZEROS, usize::MAX, 0),
        }
    }
}

const ZEROS: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// Replaces a mapping with zeros, which another thread may go on reading and writing.
///
/// # Safety
/// The pages must be the agent's.
pub unsafe fn replace_with_zeros(start: usize, len: usize) {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, ZEROS | libc::MAP_FIXED);
    // SAFETY: the caller's promise.
    let _ = unsafe { syscall!(SYS_mmap, start, len, access, flags, usize::MAX, 0) };
}

/// # Safety
/// Nothing may use these pages again.
pub unsafe fn unmap(start: usize, len: usize) {
    // SAFETY: the caller's promise.
    let _ = unsafe { syscall!(SYS_munmap, start, len) };
}

/// Takes the page faults now that the handler would otherwise take.
///
/// # Safety
/// The range must be mapped and writable.
pub unsafe fn touch_pages(start: usize, len: usize) {
    let (page, end) = (page_size(), start + len);
    let first = start & !(page - 1);
    // SAFETY: neither way changes a byte. Linux has had the first since 5.14.
    unsafe {
        if syscall!(SYS_madvise, first, end - first, libc::MADV_POPULATE_WRITE).is_err() {
            for address in (first..end).step_by(page) {
                let byte = AtomicU8::from_ptr(address.max(start) as *mut u8);
                let value = byte.load(Ordering::Relaxed);
                let _ = byte.compare_exchange(value, value, Ordering::Relaxed, Ordering::Relaxed);
            }
        }
    }
}

/// Changes the thread's real signal mask, and returns the old one.
pub fn change_mask(how: i32, mask: u64) -> u64 {
    // SAFETY: the kernel reads one mask and writes one.
    filled(|old| unsafe {
        syscall!(SYS_rt_sigprocmask, how, &raw const mask, old, size_of::<u64>())
    })
    .unwrap_or(0)
}

pub fn pending_signals() -> u64 {
    // SAFETY: the kernel writes one mask.
    filled(|mask| unsafe { syscall!(SYS_rt_sigpending, mask, size_of::<u64>()) }).unwrap_or(0)
}

/// `struct sigaction` as the kernel has it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct KernelAction {
    pub handler: usize,
    pub flags: u64,
    pub restorer: usize,
    pub mask: u64,
}

/// Returns the old action.
///
/// # Safety
/// A new action's handler must be fit to handle the signal.
pub unsafe fn signal_action(signal: i32, new: Option<&KernelAction>) -> Result<KernelAction> {
    let new = new.map_or(core::ptr::null(), core::ptr::from_ref);
    // SAFETY: the caller's promise.
    filled(|old| unsafe { syscall!(SYS_rt_sigaction, signal, new, old, size_of::<u64>()) })
}

/// Returns the thread's old alternate signal stack.
///
/// # Safety
/// A new stack must stay mapped while it is in use.
pub unsafe fn signal_stack(new: Option<&libc::stack_t>) -> Result<libc::stack_t> {
    let new = new.map_or(core::ptr::null(), core::ptr::from_ref);
    // SAFETY: the caller's promise.
    filled(|old| unsafe { syscall!(SYS_sigaltstack, new, old) })
}
