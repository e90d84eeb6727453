//! Notes whom a call may wait for, so that the collector can tell if the call does not return.
//!
//! Following a request takes about 1% of the time between timed calls. So a hurried thread notes only
//! its blocking receives, probes and collectives, which is next to free.

use super::abi::{Handle, Kind};
use super::messages::{COMMUNICATOR, PEER, TAG};
use super::requests::Request;
use super::wrapper::Visit;
use crate::agent::system::handler::local;
use crate::shared::{MOST_NEEDS, Need};
use core::sync::atomic::Ordering::Relaxed;

/// Where most calls have their peer, tag and communicator.
const USUAL: [u8; 3] = [PEER, TAG, COMMUNICATOR];

#[inline(always)]
fn is_hurried() -> bool {
    local().is_hurried.get()
}

impl Request {
    #[inline(always)]
    pub fn set_need(&self, need: Option<Need>) {
        self.need.store(need.unwrap_or(Need::Unknown).pack(), Relaxed);
    }
}

impl Visit<'_> {
    /// The peer and tag in these arguments. `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    pub fn message(&self, sends: bool, [peer, tag, communicator]: [u8; 3]) -> Option<Need> {
        let rank = self.arguments.integer(peer).filter(|&it| it != self.hook.data.no_process)?;
        let route = self.route(Kind::Communicator, communicator, rank);
        let peer = route.and_then(|it| it.traffic.get()).map(|it| it.rank());
        let tag = self.arguments.integer(tag).and_then(|it| it.try_into().ok());
        Some(match () {
            () if peer.is_none() && rank >= 0 => Need::Unknown,
            () if sends => Need::Send { peer, tag },
            () => Need::Receive { peer, tag },
        })
    }

    #[inline(always)]
    fn note(&self, count: usize, need_at: impl Fn(usize) -> Option<u64>) {
        let Some(awaited) = self.thread.awaited() else { return };
        let mut len = 0;
        for index in 0..count {
            let Some(need) = need_at(index) else { continue };
            // Whatever does not fit may be for any rank.
            let need = if len < MOST_NEEDS { need } else { Need::Unknown.pack() };
            awaited.needs[len.min(MOST_NEEDS - 1)].store(need, Relaxed);
            len += 1;
            if len > MOST_NEEDS {
                break;
            }
        }
        awaited.len.store(len.min(MOST_NEEDS) as u32, Relaxed);
        awaited.return_address.store(self.arguments.call.return_address() as u64, Relaxed);
    }

    #[inline(always)]
    pub fn awaits<const N: usize>(&self, needs: [Option<Need>; N]) {
        self.note(N, |index| Some((*needs.get(index)?)?.pack()));
    }

    #[inline(always)]
    pub fn awaits_send(&self) {
        self.awaits([self.message(true, USUAL)]);
    }

    #[inline(always)]
    pub fn awaits_receive(&self) {
        self.awaits([self.message(false, USUAL)]);
    }

    /// For a send and a receive in one. The tag and the communicator follow the `source`.
    #[inline(always)]
    pub fn awaits_exchange(&self, source: u8) {
        if is_hurried() {
            return self.awaits_nothing();
        }
        let [to, from] = [[PEER, TAG, source + 2], [source, source + 1, source + 2]];
        self.awaits([self.message(false, from), self.message(true, to)]);
    }

    /// The next call from this place may note nothing, and must not be taken for this one.
    #[inline(always)]
    pub fn awaits_nothing(&self) {
        self.thread.awaited().inspect(|it| it.return_address.store(0, Relaxed));
    }

    #[inline(always)]
    fn is_worth_noting(&self, polls: bool) -> bool {
        !polls || self.thread.awaited().is_some_and(|it| it.wants_polls.load(Relaxed) != 0)
    }

    #[inline(always)]
    pub fn awaits_probe(&self, polls: bool) {
        if self.is_worth_noting(polls) {
            self.awaits([self.message(false, [0, 1, 2])]);
        }
    }

    /// For a wait or a test of so many requests in the argument `array`.
    #[inline(always)]
    pub fn awaits_requests(&self, polls: bool, array: u8, count: usize) {
        let need = |handle: Handle| {
            let request = Request::find(handle).filter(|it| it.posting().is_some());
            request.map_or(Need::Unknown.pack(), |it| it.need.load(Relaxed))
        };
        if !polls && is_hurried() {
            self.awaits_nothing();
        } else if self.is_worth_noting(polls) {
            self.note(count, |index| {
                Some(need(self.arguments.handle_in(Kind::Request, array, index)?))
            });
        }
    }

    /// For a call that has stored a request in this argument. What else is to be done when that
    /// completes must have been noted.
    #[inline(always)]
    pub fn posts(&self, position: u8, need: Option<Need>) {
        if let Some(request) = self.request(position) {
            request.set_need(need);
            request.follow(self.state);
        }
    }

    /// After a send, which may have stored a request in this argument.
    #[inline(always)]
    pub fn has_sent(&self, request: Option<u8>) {
        self.awaits_nothing();
        if let Some(position) = request.filter(|_| !is_hurried()) {
            self.posts(position, self.message(true, USUAL));
        }
    }

    /// What a receive that is being posted needs, if that is worth noting.
    #[inline(always)]
    pub fn need_of_receive(&self) -> Option<Need> {
        if is_hurried() { None } else { self.message(false, USUAL) }
    }
}
