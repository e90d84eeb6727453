//! Reaches the node's collector, and starts one if there is none.

use super::store;
use crate::agent::system::text::Text;
use crate::agent::system::{self, Descriptor, process, syscall};
use crate::settings::{self, COLLECTOR_FLAG, COLLECTOR_SOCKET_FD};
use crate::shared::{EXIT_WAIT_SECONDS, EXITING};
use core::ffi::CStr;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::{mem, ptr};

const PATH_BYTES: usize = 1024;
const NO_COLLECTOR: &str = "cannot reach a collector on this node";

/// Gives the collector the process's shared memory.
pub fn register(memory: &Descriptor) -> Result<(), &'static str> {
    let address = Address::from_settings();
    let mut outcome = Err(NO_COLLECTOR);
    // Of the processes that find no collector, the one that can bind its name starts it. The
    // others see the name taken, and connect as soon as that one listens.
    system::wait_until(|| match address.connect() {
        Ok(socket) => {
            outcome = check_user(&socket).and_then(|()| send(&socket, memory));
            // A collector that was just leaving refuses the message.
            outcome != Err(NO_COLLECTOR)
        }
        Err(libc::ECONNREFUSED) => address.listen().is_ok_and(|listener| {
            outcome = start(&listener).and(Err(NO_COLLECTOR));
            outcome != Err(NO_COLLECTOR)
        }),
        Err(_) => true,
    });
    outcome
}

/// Waits, briefly, until the collector has saved the process: batch systems kill what is left of a
/// job as soon as its ranks have ended.
pub fn await_release() {
    let state = &store::header().state;
    if state.compare_exchange(0, EXITING, Release, Acquire).is_err()
        || Address::from_settings().connect().is_err()
    {
        return;
    }
    let patience_ns = EXIT_WAIT_SECONDS as u64 * system::NS_PER_SECOND;
    system::wait_while(state, EXITING, system::clock_ns(libc::CLOCK_MONOTONIC) + patience_ns);
}

/// Lets the collector, and no other process, read this one's memory despite Yama.
/// A choice that the process inherited, and that lets the collector in too, stands.
pub fn allow_inspection() {
    const ONLY_WHOM_IT_NAMES: u8 = b'1';
    /// The collector's pid, which a forked child need not wait for again.
    static ALLOWED: AtomicU32 = AtomicU32::new(0);
    if store::header().forked.load(Relaxed) == 0 {
        let mut scope = [0];
        let file = Descriptor::open(c"/proc/sys/kernel/yama/ptrace_scope", libc::O_RDONLY);
        if file.and_then(|file| file.read(&mut scope)).is_ok() && scope == [ONLY_WHOM_IT_NAMES] {
            ALLOWED.store(await_acknowledgement(), Relaxed);
        }
        if store::header().is_closed_to_collector.load(Acquire) == 0 {
            return;
        }
    }
    if let collector @ 1.. = ALLOWED.load(Relaxed) {
        system::allow_inspection_by(collector);
    }
}

/// Returns the collector's pid, or 0 if it has not answered within a second.
pub fn await_acknowledgement() -> u32 {
    let pid = &store::header().collector_pid;
    system::wait_while(pid, 0, system::clock_ns(libc::CLOCK_MONOTONIC) + system::NS_PER_SECOND);
    pid.load(Acquire)
}

struct Address {
    socket: libc::sockaddr_un,
    len: usize,
}

impl Address {
    fn from_settings() -> Self {
        let mut socket = libc::sockaddr_un { sun_family: libc::AF_UNIX as _, sun_path: [0; _] };
        let name = process::settings().get(settings::SOCKET).into_iter().flatten();
        let len =
            socket.sun_path[1..].iter_mut().zip(name).map(|(slot, byte)| *slot = byte as _).count();
        Self { socket, len: mem::offset_of!(libc::sockaddr_un, sun_path) + 1 + len }
    }

    fn new_socket() -> system::Result<Descriptor> {
        // SAFETY: it touches no memory.
        unsafe { syscall!(SYS_socket, libc::AF_UNIX, libc::SOCK_STREAM | libc::SOCK_CLOEXEC, 0) }
            .map(Descriptor)
    }

    fn connect(&self) -> system::Result<Descriptor> {
        let socket = Self::new_socket()?;
        // It bounds the wait for a collector that has stopped and whose queue is full.
        let patience = libc::timeval { tv_sec: 1, tv_usec: 0 };
        // SAFETY: the kernel reads the two structures.
        unsafe {
            syscall!(
                SYS_setsockopt,
                socket.0,
                libc::SOL_SOCKET,
                libc::SO_SNDTIMEO,
                &raw const patience,
                size_of_val(&patience)
            )?;
            syscall!(SYS_connect, socket.0, &raw const self.socket, self.len)?;
        }
        Ok(socket)
    }

    fn listen(&self) -> system::Result<Descriptor> {
        let socket = Self::new_socket()?;
        // SAFETY: the kernel reads the address.
        unsafe {
            syscall!(SYS_bind, socket.0, &raw const self.socket, self.len)?;
            syscall!(SYS_listen, socket.0, libc::SOMAXCONN)?;
        }
        Ok(socket)
    }
}

/// Anyone can bind an abstract name, and the memory tells a good deal about the program.
fn check_user(socket: &Descriptor) -> Result<(), &'static str> {
    let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: u32::MAX };
    let mut len = size_of_val(&peer) as u32;
    // SAFETY: the kernel writes at most `len` bytes.
    let user = unsafe {
        syscall!(
            SYS_getsockopt,
            socket.0,
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            &raw mut peer,
            &raw mut len
        )
        .and(syscall!(SYS_geteuid))
    };
    if user == Ok(peer.uid as usize) {
        Ok(())
    } else {
        Err("the collector's socket belongs to another user")
    }
}

fn send(socket: &Descriptor, memory: &Descriptor) -> Result<(), &'static str> {
    #[repr(C)]
    struct Rights(libc::cmsghdr, i32);
    let cmsg_len = size_of::<libc::cmsghdr>() + size_of::<i32>();
    let mut rights = Rights(
        libc::cmsghdr { cmsg_len, cmsg_level: libc::SOL_SOCKET, cmsg_type: libc::SCM_RIGHTS },
        memory.0 as i32,
    );
    let mut byte = 0_u8;
    let mut part = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
    let message = libc::msghdr {
        msg_name: ptr::null_mut(),
        msg_namelen: 0,
        msg_iov: &raw mut part,
        msg_iovlen: 1,
        msg_control: (&raw mut rights).cast(),
        msg_controllen: size_of::<Rights>(),
        msg_flags: 0,
    };
    // SAFETY: the kernel reads the message, all of which is alive.
    match unsafe { syscall!(SYS_sendmsg, socket.0, &raw const message, libc::MSG_NOSIGNAL) } {
        Ok(_) => Ok(()),
        // A user may have only `ulimit -n` descriptors in flight, so a crowd of ranks takes turns.
        Err(libc::EPIPE | libc::ECONNRESET | libc::ETOOMANYREFS) => Err(NO_COLLECTOR),
        Err(_) => Err("cannot pass shared memory to the collector"),
    }
}

/// Starts a collector as a grandchild. The child between them sends no `SIGCHLD`, and the
/// program's `wait` cannot see it.
#[inline(never)]
fn start(listener: &Descriptor) -> Result<(), &'static str> {
    if system::adopts_orphans() {
        // It would inherit the collector, and each might wait for the other's end.
        return Err("it is the first process of its container; start it from a shell there");
    }
    let path =
        Text::<PATH_BYTES>::of(process::settings().get(settings::COLLECTOR).into_iter().flatten());
    // SAFETY: `clone` without `CLONE_VM` is a fork, and the copies only make system calls.
    unsafe {
        syscall!(SYS_faccessat, libc::AT_FDCWD, path.as_c_str().as_ptr(), libc::X_OK)
            .map_err(|_| "hpcrun-rs is not on this node; install it on a shared file system")?;
        let mask = system::change_mask(libc::SIG_SETMASK, u64::MAX);
        let child = syscall!(SYS_clone, 0);
        if child == Ok(0) {
            if syscall!(SYS_setsid).and(syscall!(SYS_clone, libc::SIGCHLD)) == Ok(0) {
                let _ = become_collector(path.as_c_str(), listener);
            }
            let _ = syscall!(SYS_exit_group, 0);
        }
        let reaped = child.and_then(|child| syscall!(SYS_wait4, child, 0, libc::__WCLONE, 0));
        system::change_mask(libc::SIG_SETMASK, mask);
        reaped.map(drop).map_err(
            |_| "cannot start a collector; is the number of processes limited (ulimit -u)?",
        )
    }
}

/// # Safety
/// It closes every descriptor, so only a process that is about to end may call it.
unsafe fn become_collector(path: &CStr, listener: &Descriptor) -> system::Result<usize> {
    let first_unused = COLLECTOR_SOCKET_FD as usize + 1;
    // SAFETY: the caller's promise. The lists end with null.
    unsafe {
        let copy = syscall!(SYS_fcntl, listener.0, libc::F_DUPFD, first_unused)?;
        for fd in 0..COLLECTOR_SOCKET_FD {
            let _ = syscall!(SYS_close, fd);
            syscall!(SYS_openat, libc::AT_FDCWD, c"/dev/null".as_ptr(), libc::O_RDWR)?;
        }
        syscall!(SYS_dup3, copy, COLLECTOR_SOCKET_FD, 0)?;
        // Linux has had the first since 5.9.
        if syscall!(SYS_close_range, first_unused, u32::MAX, 0).is_err() {
            (first_unused..system::limit(libc::RLIMIT_NOFILE).rlim_cur.min(1 << 16) as usize)
                .for_each(|fd| drop(Descriptor(fd)));
        }
        system::change_mask(libc::SIG_SETMASK, 0);
        let arguments = [path.as_ptr(), COLLECTOR_FLAG.as_ptr(), ptr::null()];
        let variables = [process::settings_entry().as_ptr(), ptr::null()];
        syscall!(SYS_execve, path.as_ptr(), arguments.as_ptr(), variables.as_ptr())
    }
}
