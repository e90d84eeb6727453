//! What is known of a request from when it is prepared or posted until it completes.
//!
//! Any thread may complete a request, so the table is the process's. Nothing is removed: MPI reuses
//! the handles of freed requests.

use super::abi::{Arrival, Handle, Kind};
use super::meetings::{Attendance, Chosen, Part};
use super::peers::Context;
use super::sequences::Link;
use super::wrapper::{Wrapper, reached};
use super::{State, has_several_threads};
use crate::agent::loader::redirect::{Call, Hook};
use crate::agent::record::handler::table::{Pointer, Table};
use crate::agent::record::{Counter, store};
use crate::agent::sources::calls::{self, Drawn, Site};
use crate::shared::{Limit, NEEDS, plain};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicI32, AtomicU32, AtomicU64};

pub static REQUESTS: Table<Request, 1024> = Table::new();

#[repr(C)]
pub struct Request {
    /// MPI may hand the handle out again while other threads are still reading what they completed. Then
    /// this leads to a later one in the chain that starts with `first`.
    current: Pointer<Posting>,
    first: Posting,
    pub prepared: Prepared,
    /// A packed [`crate::shared::Need`]. It holds while there is a posting.
    pub need: AtomicU64,
}
plain!(Request);

/// What a persistent request does at each start.
#[repr(C)]
pub struct Prepared {
    /// A [`Plan`].
    pub plan: AtomicU32,
    pub flags: AtomicU32,
    pub peer: AtomicI32,
    pub tag: AtomicI32,
    pub bytes: AtomicU64,
    pub ends: Ends,
}

#[derive(Clone, Copy)]
pub enum Plan {
    /// Its bytes are counted, and that is all.
    Plain,
    Send,
    /// A send in parts, which is in no sequence.
    PartitionedSend,
    Receive,
    Collective,
}

/// Who is at the other end. The program may free the communicator before the request completes.
#[repr(C)]
pub struct Ends {
    /// If that was known at once.
    pub link: Pointer<Link>,
    context: Pointer<Context>,
    generation: AtomicU32,
}

#[repr(C)]
pub struct Posting {
    /// One of the four below.
    state: AtomicU32,
    /// Those of a meeting, or the cell of a receipt.
    flags: AtomicU32,
    posted: AtomicU64,
    /// The most that a receive can take.
    bytes: AtomicU64,
    ends: Ends,
    /// The number of the thread that posted it.
    owner: AtomicU32,
    /// The [`Receipt`].
    is_alone: AtomicU32,
    site: Pointer<Site>,
    path: AtomicU32,
    path_calls: AtomicU32,
    /// A hook and a return address; or a [`Chosen`].
    words: [AtomicU64; 2],
    next: Pointer<Posting>,
}
plain!(Posting);

/// For one handle. Postings whose ends were never seen must not make the chain grow for ever.
const MOST_POSTINGS: usize = 16;

const IDLE: u32 = 0;
const RECEIVING: u32 = 1;
const CHOSEN: u32 = 2;
/// It is followed only for its need.
const FOLLOWED: u32 = 3;

/// Where a receive was counted, before its size was known.
#[derive(Clone, Copy)]
pub struct Receipt {
    pub hook: &'static Hook<Wrapper>,
    address: usize,
    pub site: Option<&'static Site>,
    pub drawn: Option<Drawn>,
    /// Whether it is all that its call did, so that the call takes its size.
    pub is_alone: bool,
    /// The offset of a cell at its site, or 0.
    pub cell: u32,
}

impl Receipt {
    /// Counts a call that has so many bytes besides those that are yet to arrive.
    #[inline(always)]
    pub fn count(hook: &'static Hook<Wrapper>, call: &Call, bytes: u64, is_alone: bool) -> Self {
        let address = call.return_address();
        let site = Site::of(hook, address);
        let drawn = site.and_then(|site| site.draw::<Wrapper>(call));
        let tally = site.and_then(|site| site.tally::<Wrapper>(bytes)).inspect(|it| it.add(1));
        if let Some(drawn) = drawn.filter(|_| !is_alone) {
            drawn.weigh::<Wrapper>(1, bytes);
        }
        let cell = tally.map_or(0, |it| it.calls.offset());
        Self { hook, address, site: site.filter(|_| cell != 0), drawn, is_alone, cell }
    }

    /// In the thread that counted it.
    #[inline(always)]
    pub fn add(self, bytes: u64) {
        let Some(tally) = self.site.and_then(|site| site.tally::<Wrapper>(bytes)) else { return };
        tally.total.add(bytes);
        if self.is_alone
            && let Some(counted) = Counter::at(self.cell)
        {
            counted.add(u64::MAX);
            tally.calls.add(1);
        }
        if let Some(drawn) = self.drawn {
            drawn.weigh::<Wrapper>(u64::from(self.is_alone), bytes);
        }
    }
}

impl Ends {
    pub fn set(&self, state: &State, wrapper: &Wrapper, communicator: Option<Handle>, peer: i32) {
        let route = |it| state.route(wrapper.library, (Kind::Communicator, it), peer);
        let link = communicator.and_then(route).and_then(|route| route.link.get());
        let context = communicator.filter(|_| link.is_none());
        let context = context.and_then(|it| Context::of(Kind::Communicator, it));
        self.link.set(link);
        self.context.set(context);
        self.generation.store(context.map_or(0, |it| it.generation.load(Relaxed)), Relaxed);
    }

    pub fn copy(&self, other: &Self) {
        self.link.set(other.link.get());
        self.context.set(other.context.get());
        self.generation.store(other.generation.load(Relaxed), Relaxed);
    }

    fn link_to(&self, state: &State, wrapper: &Wrapper, peer: i32) -> Option<&'static Link> {
        self.link.get().or_else(|| {
            let context = self.context.get()?;
            let is_alive = context.generation.load(Relaxed) == self.generation.load(Relaxed);
            let handle = Handle::new(context.handle.load(Relaxed) as usize).filter(|_| is_alive)?;
            state.route(wrapper.library, (Kind::Communicator, handle), peer)?.link.get()
        })
    }
}

impl Request {
    #[inline(always)]
    pub fn find(handle: Handle) -> Option<&'static Self> {
        REQUESTS.find([handle.get() as u64, 0])
    }

    #[inline(always)]
    pub fn of(handle: Handle) -> Option<&'static Self> {
        let request = REQUESTS.find_or_add([handle.get() as u64, 0]);
        request.is_none().then(|| reached(Limit::MpiRequests));
        request
    }

    #[inline(always)]
    fn current(&self) -> &Posting {
        self.current.get().unwrap_or(&self.first)
    }

    /// To a posting that no other thread is reading.
    #[cold]
    fn switch(&self) {
        let later = || core::iter::successors(self.first.next.get(), |it| it.next.get());
        let is_idle = |it: &Posting| it.state.load(Acquire) == IDLE;
        let add = || {
            (later().take(MOST_POSTINGS).count() + 1 < MOST_POSTINGS).then_some(())?;
            let (_, posting) = store::allocate::<Posting>()?;
            posting.next.set(self.first.next.get());
            self.first.next.set(Some(posting));
            Some(posting)
        };
        let idle = || later().take(MOST_POSTINGS).find(|it| is_idle(it));
        let other = || idle().or_else(add).or(self.current().next.get());
        self.current.set(if is_idle(&self.first) { None } else { other() });
    }

    /// If anything is to be done when it completes.
    #[inline(always)]
    pub fn posting(&self) -> Option<&Posting> {
        let posting = self.current();
        (posting.state.load(Acquire) != IDLE).then_some(posting)
    }

    #[inline(always)]
    fn post(&self, state: &State) -> &Posting {
        calls::settle();
        match self.posting() {
            Some(_) if has_several_threads() => self.switch(),
            Some(_) => {}
            None => state.pending.update(|it| it.wrapping_add(1)),
        }
        let posting = self.current();
        posting.owner.store(state.number.get(), Relaxed);
        posting
    }

    /// For a call that began while its thread was the only one. A second may have got the handle since.
    #[inline(always)]
    pub fn posting_when_alone(&self, state: &State) -> Option<&Posting> {
        let is_posted = self.first.state.load(Acquire) != IDLE;
        (is_posted && self.first.owner.load(Relaxed) == state.number.get()).then_some(&self.first)
    }

    /// For a handle that MPI has just handed out. Another thread may have yet to end its last posting.
    #[inline(always)]
    pub fn renew(handle: Option<Handle>) {
        if let Some(request) = handle.and_then(Self::find).filter(|it| it.posting().is_some()) {
            request.switch();
        }
    }

    /// Returns the place for its ends.
    #[inline(always)]
    pub fn receive(&self, state: &State, receipt: Receipt, most_bytes: u64, posted: u64) -> &Ends {
        let posting = self.post(state);
        posting.posted.store(posted, Relaxed);
        posting.bytes.store(most_bytes, Relaxed);
        posting.is_alone.store(receipt.is_alone.into(), Relaxed);
        posting.site.set(receipt.site);
        posting.flags.store(receipt.cell, Relaxed);
        posting.path.store(receipt.drawn.map_or(0, |it| it.path.offset()), Relaxed);
        posting.path_calls.store(receipt.drawn.map_or(0, |it| it.calls), Relaxed);
        posting.words[0].store(receipt.hook.number() as u64, Relaxed);
        posting.words[1].store(receipt.address as u64, Relaxed);
        posting.state.store(RECEIVING, Release);
        &posting.ends
    }

    pub fn await_again(&self, state: &State, chosen: Chosen, part: Part) {
        let posting = self.post(state);
        let [weight, priority] = [chosen.weight, chosen.priority].map(|it| u64::from(it.to_bits()));
        posting.flags.store(part.flags.into(), Relaxed);
        posting.bytes.store(part.bytes, Relaxed);
        posting.words[0].store(chosen.id, Relaxed);
        posting.words[1].store(weight << u32::BITS | priority, Relaxed);
        posting.state.store(CHOSEN, Release);
    }

    #[inline(always)]
    pub fn follow(&self, state: &State) {
        if self.posting().is_none() {
            self.post(state).state.store(FOLLOWED, Release);
        }
    }

    pub fn free(&self, state: &State) {
        self.posting().inspect(|posting| posting.end(state));
        self.prepared.plan.store(Plan::Plain as u32, Relaxed);
        self.prepared.bytes.store(0, Relaxed);
    }
}

impl Posting {
    #[inline(always)]
    pub fn end(&self, state: &State) {
        self.state.store(IDLE, Release);
        state.pending.update(|it| it.wrapping_sub(1));
    }

    #[inline(always)]
    pub fn complete(
        &self,
        (state, wrapper): (&State, &Wrapper),
        arrival: impl FnOnce() -> Option<Arrival>,
        attendance: Option<&Attendance>,
    ) {
        let [flags, words @ ..] = [
            self.flags.load(Relaxed).into(),
            self.words[0].load(Relaxed),
            self.words[1].load(Relaxed),
        ];
        let most_bytes = self.bytes.load(Relaxed);
        if self.state.load(Relaxed) == RECEIVING {
            let arrival = arrival().filter(|it| it.bytes <= most_bytes);
            self.receipt(state, words).inspect(|it| it.add(arrival.map_or(0, |it| it.bytes)));
            if let Some(Arrival { source, tag, bytes }) = arrival
                && let Some(link) = self.ends.link_to(state, wrapper, source)
            {
                let (turn, posted) = (link.incoming(tag), self.posted.load(Relaxed));
                attendance.map(|it| it.meet(turn, Part { flags: NEEDS, bytes, posted }));
            }
        } else if self.state.load(Relaxed) == CHOSEN
            && let Some(attendance) = attendance.filter(|it| it.is_long())
        {
            let [weight, priority] =
                [words[1] >> u32::BITS, words[1]].map(|it| f32::from_bits(it as u32));
            let part = Part { flags: flags as u8, bytes: most_bytes, posted: 0 };
            attendance.meet_again(Chosen { id: words[0], weight, priority }, part);
        }
        self.end(state);
    }

    /// Counters are their thread's own. So another thread adds the bytes at its copy of the site.
    #[inline(always)]
    fn receipt(&self, state: &State, [hook, address]: [u64; 2]) -> Option<Receipt> {
        let (site, address) = (self.site.get()?, address as usize);
        // SAFETY: it is the number of such a hook.
        let hook = unsafe { Hook::<Wrapper>::numbered(hook as usize) };
        if self.owner.load(Relaxed) != state.number.get() {
            let site = Site::of(hook, address);
            return Some(Receipt { hook, address, site, drawn: None, is_alone: false, cell: 0 });
        }
        let drawn = Counter::at(self.path.load(Relaxed));
        Some(Receipt {
            hook,
            address,
            site: Some(site),
            drawn: drawn.map(|path| Drawn { path, calls: self.path_calls.load(Relaxed) }),
            is_alone: self.is_alone.load(Relaxed) != 0,
            cell: self.flags.load(Relaxed),
        })
    }
}
