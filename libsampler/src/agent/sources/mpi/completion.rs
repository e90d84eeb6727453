//! Waits and tests. They forget the requests that they complete, so those are noted beforehand.

use super::abi::{Handle, Kind, Status};
use super::repeats::Counting;
use super::requests::{Posting, Request};
use super::row::{Completes, Completion, Role};
use super::stopwatch::Start;
use super::wrapper::{Visit, Wrapper, observe_plain_call, reached};
use super::{State, has_several_threads, testing};
use crate::agent::loader::redirect::{Call, Hook};
use crate::agent::sources::calls::Site;
use crate::agent::system::{self, handler::local};
use crate::shared::Limit;
use core::mem::MaybeUninit;

/// So many requests are noted on the stack.
pub const FEW: usize = 16;
/// For one request: a word to know it by, and a status.
pub const BYTES_EACH: usize = size_of::<usize>() + size_of::<Status>();

/// Memory for more, which a thread keeps from one call to the next.
#[derive(Clone, Copy, Default)]
pub struct Scratch {
    start: usize,
    len: usize,
}

impl Scratch {
    /// A callback that waits meanwhile finds none, and gets its own.
    #[cold]
    fn take(state: &State, len: usize) -> Option<Self> {
        let own = state.scratch.take();
        if own.len >= len {
            return Some(own);
        }
        own.unmap();
        let len = len.checked_next_power_of_two()?.max(system::page_size());
        Some(Self { start: system::map(len, None).ok()?, len })
    }

    fn unmap(self) {
        if self.len != 0 {
            // SAFETY: it is ours, and no call is using it.
            unsafe { system::unmap(self.start, self.len) };
        }
    }
}

#[inline(never)]
pub extern "C" fn observe(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    let (Some(visit), Role::Completion(completion)) =
        (Visit::new(hook, &call), hook.data.function.row.role)
    else {
        return observe_plain_call(hook, call);
    };
    if completion.polls {
        testing::watch_passes(hook, completion.completes);
    }
    if visit.state.pending.get() == 0 && !has_several_threads() {
        visit.awaits_nothing();
        local().wants_polls.set(None);
        return observe_plain_call(hook, call);
    }
    let site = Site::of(hook, call.return_address());
    let tally = site.and_then(|site| site.count::<Wrapper>(&call, 0));
    if let Some((site, tally)) = site.zip(tally).filter(|_| completion.polls) {
        visit.state.repeats.test(&call).keep(hook, &call, Counting::new(site, tally));
    }
    let cell = tally.map_or(0, |it| it.calls.offset());
    let count = match completion.completes {
        Completes::One => 1,
        _ => visit.arguments.integer(0).unwrap_or(0).max(0) as usize,
    };
    let result = if count <= FEW {
        let mut room = MaybeUninit::<[u64; FEW * BYTES_EACH / 8]>::uninit();
        complete(&visit, completion, (count, room.as_mut_ptr().cast()), cell)
    } else if let Some(scratch) = Scratch::take(visit.state, count * BYTES_EACH) {
        let result = complete(&visit, completion, (count, scratch.start as *mut usize), cell);
        visit.state.scratch.replace(scratch).unmap();
        result
    } else {
        reached(Limit::MpiRequests);
        return hook.target;
    };
    call.return_with(result)
}

/// The requests of a call, as they were before it.
#[derive(Clone, Copy)]
pub struct Noted {
    pub count: usize,
    /// It has [`BYTES_EACH`] for each, and starts with their words.
    pub room: *mut usize,
    /// Or else the words are handles.
    pub are_postings: bool,
}

fn posting_of(handle: usize) -> Option<&'static Posting> {
    Request::find(Handle::new(handle)?)?.posting()
}

impl Noted {
    #[inline(always)]
    fn posting(self, state: &State, index: usize) -> Option<&'static Posting> {
        // SAFETY: each word was written before the call.
        let word = (index < self.count).then(|| unsafe { self.room.add(index).read() })?;
        match self.are_postings {
            // SAFETY: it was made from a reference to memory that is never freed.
            true => unsafe { (word as *const Posting).as_ref() },
            false => Request::find(Handle::new(word)?)?.posting_when_alone(state),
        }
    }
}

#[inline(always)]
fn complete(
    visit: &Visit,
    completion: Completion,
    (count, room): (usize, *mut usize),
    cell: u32,
) -> usize {
    let (Completion { completes, polls, statuses }, arguments) = (completion, visit.arguments);
    // Another thread may be given a handle as soon as this call has freed it.
    let (array, are_postings) = (u8::from(completes != Completes::One), has_several_threads());
    for index in 0..count {
        let handle = arguments.handle_in(Kind::Request, array, index).map_or(0, Handle::get);
        let word = match are_postings {
            true => posting_of(handle).map_or(0, |it| core::ptr::from_ref(it) as usize),
            false => handle,
        };
        // SAFETY: it lies within the room.
        unsafe { room.add(index).write(word) };
    }
    arguments.statuses(statuses, room.wrapping_add(count) as usize);
    visit.awaits_requests(polls, array, count);
    let start = visit.begin_wait(polls);
    // SAFETY: no binding has more arguments.
    let result = unsafe { arguments.call.make(visit.hook.target, 8) };
    conclude(visit, completion, Noted { count, room, are_postings }, (start, cell), result)
}

/// Counts what a call has completed, and passes its result on.
#[inline(never)]
pub fn conclude(
    visit: &Visit,
    Completion { completes, polls, statuses }: Completion,
    noted: Noted,
    (start, cell): (Start, u32),
    result: usize,
) -> usize {
    let (arguments, wrapper, count) = (visit.arguments, &visit.hook.data, noted.count);
    let (array, statuses_at) = (u8::from(completes != Completes::One), arguments.word(statuses));
    let posting = |index| noted.posting(visit.state, index);
    if !arguments.succeeded(result, statuses + 1) || statuses_at == 0 {
        let is_gone = |&index: &usize| arguments.handle_in(Kind::Request, array, index).is_none();
        (0..count).filter(is_gone).filter_map(posting).for_each(|it| it.end(visit.state));
        return result;
    }
    let output = |position, index| arguments.element::<i32>(position, index).unwrap_or(-1);
    let first = wrapper.first_index();
    let done = match completes {
        Completes::Some => output(2, 0).max(0) as usize,
        _ if polls && output(statuses - 1, 0) == 0 => 0,
        Completes::All => count,
        Completes::One | Completes::Any => 1,
    };
    if done == 0 {
        return result;
    }
    let attendance = visit.complete(start, cell);
    for nth in 0..done.min(count) {
        let index = match completes {
            Completes::Some => output(3, nth).wrapping_sub(first.into()) as usize,
            Completes::Any => output(2, 0).wrapping_sub(first.into()) as usize,
            Completes::One | Completes::All => nth,
        };
        let abi = &wrapper.library.abi;
        // SAFETY: the call has filled in so many.
        let arrival = || unsafe { abi.arrival(statuses_at + nth * abi.status_bytes()) };
        if let Some(posting) = posting(index) {
            posting.complete((visit.state, wrapper), arrival, attendance.as_ref());
        }
    }
    result
}
