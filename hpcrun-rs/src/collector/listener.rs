//! The socket through which processes hand over their memory. Only our own user gets in.

use nix::sys::socket::{ControlMessageOwned, MsgFlags, getsockopt, recvmsg, sockopt};
use nix::unistd::Uid;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

/// Descriptors that handling a message may need: the memory's, and some for `/proc` and binaries.
const SPARE_DESCRIPTORS: usize = 6;

pub fn listen(name: &[u8]) -> io::Result<UnixListener> {
    UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)
}

pub enum Message {
    /// A new process image, with its memory.
    Hello { pid: u32, memory: anyhow::Result<OwnedFd> },
    /// Some process wants to exit.
    Exiting,
}

pub struct Listener {
    listener: Option<UnixListener>,
    user: Uid,
    /// Connections that have not spoken yet, oldest first, with their pids.
    waiting: Vec<(UnixStream, u32)>,
}

impl Listener {
    pub fn new(listener: UnixListener) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        Ok(Self { listener: Some(listener), user: Uid::effective(), waiting: Vec::new() })
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let waiting = self.waiting.iter().map(|(stream, _)| stream.as_fd());
        accepting(&self.listener, &self.waiting).map(AsFd::as_fd).into_iter().chain(waiting)
    }

    pub fn is_open(&self) -> bool {
        self.listener.is_some()
    }

    pub fn is_quiet(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Handles all who have come, one at a time, so that a crowd needs few descriptors.
    pub fn receive(&mut self, mut handle: impl FnMut(Message)) {
        let mut listen = |(stream, pid): &(UnixStream, u32)| {
            read_message(stream, *pid).map(&mut handle).is_none()
        };
        self.waiting.retain(&mut listen);
        while let Some((stream, _)) =
            accepting(&self.listener, &self.waiting).and_then(|listener| listener.accept().ok())
        {
            let Ok(peer) = getsockopt(&stream, sockopt::PeerCredentials) else { continue };
            if peer.uid() == self.user.as_raw() {
                // An earlier image of this process may have spoken since it was last asked.
                self.waiting.retain(&mut listen);
                let connection = (stream, peer.pid() as u32);
                if listen(&connection) {
                    self.waiting.push(connection);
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
        self.receive(handle);
        self.listener = None;
    }

    /// Takes the name again, unless another collector has it by now.
    pub fn reopen(&mut self, name: &[u8]) {
        self.listener = listen(name).ok().filter(|listener| listener.set_nonblocking(true).is_ok());
    }
}

/// The socket, unless silent connections hold so many descriptors that the next must stay queued.
fn accepting<'a>(
    listener: &'a Option<UnixListener>,
    waiting: &[(UnixStream, u32)],
) -> Option<&'a UnixListener> {
    let crowds =
        |(stream, _): &(UnixStream, u32)| !crate::descriptors::leaves(stream, SPARE_DESCRIPTORS);
    listener.as_ref().filter(|_| !waiting.last().is_some_and(crowds))
}

/// `None` if the peer has yet to speak.
fn read_message(stream: &UnixStream, pid: u32) -> Option<Message> {
    let (mut byte, mut control) = ([0], nix::cmsg_space!(RawFd));
    let mut buffers = [IoSliceMut::new(&mut byte)];
    let flags = MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_CMSG_CLOEXEC;
    let message = match recvmsg::<()>(stream.as_raw_fd(), &mut buffers, Some(&mut control), flags) {
        Err(nix::Error::EAGAIN) => return None,
        Err(_) => return Some(Message::Exiting),
        Ok(message) => message,
    };
    if message.flags.contains(MsgFlags::MSG_CTRUNC) {
        let memory = Err(anyhow::anyhow!("the collector has no descriptor left; raise ulimit -n"));
        return Some(Message::Hello { pid, memory });
    }
    let received = message.cmsgs().into_iter().flatten().flat_map(|control| match control {
        ControlMessageOwned::ScmRights(descriptors) => descriptors,
        _ => Vec::new(),
    });
    // SAFETY: the kernel has just made these descriptors for us.
    let memory = received
        .map(|descriptor| unsafe { OwnedFd::from_raw_fd(descriptor) })
        .reduce(|first, _| first);
    Some(memory.map_or(Message::Exiting, |memory| Message::Hello { pid, memory: Ok(memory) }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use nix::sys::socket::{ControlMessage, sendmsg};

    /// Says hello to a collector that runs as `user`. Returns the pids that it hears from.
    fn greet(user: Uid) -> Vec<u32> {
        let name = format!("hpcrun-rs-test-{}-{user}", std::process::id());
        let socket = listen(name.as_bytes()).unwrap();
        let stream = UnixStream::connect_addr(&socket.local_addr().unwrap()).unwrap();
        let mut listener = Listener { user, ..Listener::new(socket).unwrap() };
        let memory = tempfile::tempfile().unwrap();
        let (byte, sent) = ([io::IoSlice::new(&[0])], [memory.as_raw_fd()]);
        let rights = [ControlMessage::ScmRights(&sent)];
        sendmsg::<()>(stream.as_raw_fd(), &byte, &rights, MsgFlags::empty(), None).unwrap();
        let mut heard = Vec::new();
        listener.receive(|message| {
            if let Message::Hello { pid, memory: Ok(_) } = message {
                heard.push(pid);
            }
        });
        assert!(listener.is_quiet());
        heard
    }

    #[test]
    fn only_the_collectors_own_user_is_heard() {
        assert_eq!(greet(Uid::effective()), [std::process::id()]);
        assert_eq!(greet(Uid::from_raw(Uid::effective().as_raw() + 1)), [0; 0]);
    }
}
