//! The socket through which processes hand over their memory. Only our own user gets in.

use nix::sys::socket::{ControlMessageOwned, MsgFlags, getsockopt, recvmsg, sockopt};
use std::io::{self, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

pub fn listen(name: &[u8]) -> io::Result<UnixListener> {
    UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)
}

pub enum Message {
    /// A new process image, with its memory.
    Hello { pid: u32, memory: OwnedFd },
    /// Some process wants to exit.
    Exiting,
}

pub struct Listener {
    listener: Option<UnixListener>,
    /// Connections that have not spoken yet, oldest first, with their pids.
    waiting: Vec<(UnixStream, u32)>,
}

impl Listener {
    pub fn new(listener: UnixListener) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        Ok(Self { listener: Some(listener), waiting: Vec::new() })
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.listener
            .iter()
            .map(AsFd::as_fd)
            .chain(self.waiting.iter().map(|(stream, _)| stream.as_fd()))
    }

    pub fn is_open(&self) -> bool {
        self.listener.is_some()
    }

    pub fn is_quiet(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Handles all who have come, one at a time, so that a crowd needs few descriptors.
    pub fn admit(&mut self, mut handle: impl FnMut(Message)) {
        let mut listen =
            |(stream, pid): &(UnixStream, u32)| hear(stream, *pid).map(&mut handle).is_none();
        self.waiting.retain(&mut listen);
        while let Some((stream, _)) =
            self.listener.as_ref().and_then(|listener| listener.accept().ok())
        {
            let Ok(peer) = getsockopt(&stream, sockopt::PeerCredentials) else { continue };
            if peer.uid() == nix::unistd::geteuid().as_raw() {
                // An earlier image of this process may have spoken since it was last asked.
                self.waiting.retain(&mut listen);
                let visitor = (stream, peer.pid() as u32);
                if listen(&visitor) {
                    self.waiting.push(visitor);
                }
            }
        }
    }

    /// Gives up the socket's name. Whoever connected in time is handled; later ones are refused,
    /// and start a collector of their own.
    pub fn close(&mut self, handle: impl FnMut(Message)) {
        if let Some(listener) = &self.listener {
            let _ =
                nix::sys::socket::shutdown(listener.as_raw_fd(), nix::sys::socket::Shutdown::Read);
        }
        self.admit(handle);
        self.listener = None;
    }

    /// Takes the name again, unless another collector has it by now.
    pub fn reopen(&mut self, name: &[u8]) {
        self.listener = listen(name).ok().filter(|listener| listener.set_nonblocking(true).is_ok());
    }
}

/// `None` if the peer has yet to speak.
fn hear(stream: &UnixStream, pid: u32) -> Option<Message> {
    let (mut byte, mut control) = ([0], nix::cmsg_space!(RawFd));
    let mut buffers = [IoSliceMut::new(&mut byte)];
    let flags = MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_CMSG_CLOEXEC;
    let message = match recvmsg::<()>(stream.as_raw_fd(), &mut buffers, Some(&mut control), flags) {
        Err(nix::Error::EAGAIN) => return None,
        Err(_) => return Some(Message::Exiting),
        Ok(message) => message,
    };
    let received = message.cmsgs().into_iter().flatten().flat_map(|control| match control {
        ControlMessageOwned::ScmRights(descriptors) => descriptors,
        _ => Vec::new(),
    });
    // SAFETY: the kernel has just made these descriptors for us.
    let memory = received
        .map(|descriptor| unsafe { OwnedFd::from_raw_fd(descriptor) })
        .reduce(|first, _| first);
    Some(memory.map_or(Message::Exiting, |memory| Message::Hello { pid, memory }))
}
